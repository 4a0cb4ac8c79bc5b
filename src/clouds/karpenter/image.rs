//! What an EC2NodeClass can be pointed at: an alias such as `al2023@v20260801`, or AMI ids.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::fleet::Target;

/// Each alias's family, and the `amiFamily` that it implies.
const FAMILIES: [(&str, &str); 6] = [
    ("al2", "AL2"),
    ("al2023", "AL2023"),
    ("bottlerocket", "Bottlerocket"),
    ("windows2019", "Windows2019"),
    ("windows2022", "Windows2022"),
    ("windows2025", "Windows2025"),
];

/// This is stored in the journal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Image {
    Alias {
        family: String,
        version: String,
    },
    /// Sorted. A class that launches several architectures needs an AMI for each.
    Ids(Vec<String>),
}

impl Image {
    /// Parses an alias, AMI ids with commas between them, or a bare version of the `current` alias.
    pub fn parse(reference: &str, current: Option<&Self>) -> Result<Self, String> {
        let reference = reference.trim().to_ascii_lowercase();
        let is_version = |text: &str| {
            text == "latest"
                || text.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())
                    && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-'))
        };
        let is_id = |id: &str| {
            id.strip_prefix("ami-")
                .is_some_and(|it| !it.is_empty() && it.chars().all(|c| c.is_ascii_alphanumeric()))
        };
        let ids = reference.split(',').map(str::trim);
        match (reference.split_once('@'), current) {
            (Some((family, version)), _) if ami_family(family).is_some() && is_version(version) => {
                Ok(Self::Alias { family: family.to_owned(), version: version.to_owned() })
            }
            (None, _) if ids.clone().all(is_id) => Ok(Self::of_ids(ids)),
            (None, Some(Self::Alias { family, .. }))
                if is_version(&reference) && reference.starts_with(['v', 'l']) =>
            {
                Ok(Self::Alias { family: family.clone(), version: reference })
            }
            _ => Err(format!(
                "{reference:?} is neither an AMI id nor an alias; give one like ami-0123456789abcdef0 or al2023@v20260801"
            )),
        }
    }

    pub fn of_ids<'a>(ids: impl Iterator<Item = &'a str>) -> Self {
        let mut ids: Vec<_> = ids.map(str::to_owned).collect();
        ids.sort();
        ids.dedup();
        Self::Ids(ids)
    }

    /// The `amiFamily` that an alias implies.
    pub fn ami_family(&self) -> Option<&'static str> {
        match self {
            Self::Alias { family, .. } => ami_family(family),
            Self::Ids(_) => None,
        }
    }

    pub fn target(&self) -> Target {
        Target::new(self.to_string(), self.to_string())
    }
}

fn ami_family(family: &str) -> Option<&'static str> {
    FAMILIES.iter().find(|(alias, _)| *alias == family).map(|(_, ami_family)| *ami_family)
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Alias { family, version } => write!(f, "{family}@{version}"),
            Self::Ids(ids) => f.write_str(&ids.join(",")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_have_one_spelling() {
        let current = Image::parse("al2023@v20260801", None).unwrap();
        for (reference, expected) in [
            (" AL2023@v20260701", Some("al2023@v20260701")),
            ("bottlerocket@v1.20.0", Some("bottlerocket@v1.20.0")),
            ("v20260701", Some("al2023@v20260701")),
            ("latest", Some("al2023@latest")),
            ("ami-0b, ami-0a,ami-0b", Some("ami-0a,ami-0b")),
            ("ubuntu@v1", None),
            ("al2023@", None),
            ("al2023", None),
            ("ami-", None),
            ("3", None),
            ("", None),
        ] {
            let parsed = Image::parse(reference, Some(&current)).ok().map(|image| image.to_string());
            assert_eq!(parsed.as_deref(), expected, "{reference}");
        }
    }
}
