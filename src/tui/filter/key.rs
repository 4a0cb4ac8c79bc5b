//! The part of a filter's word before its colon, and the field of a row that it stands for.

use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};
use wildmatch::WildMatch;

use crate::config::closest_match;
use crate::fleet::{CloudName, GroupKind, Phase, Row};
use crate::text::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum FilterKey {
    Tag,
    View,
    Is,
    Phase,
    Cloud,
    Source,
    Account,
    Location,
    Kind,
    Cluster,
    Owner,
    Target,
    Finding,
    Name,
}

impl FilterKey {
    pub fn parse(name: &str) -> Result<Self, String> {
        let names = || Self::iter().map(<&str>::from);
        Self::iter().find(|key| <&str>::from(key).eq_ignore_ascii_case(name)).ok_or_else(|| {
            match synonym(name).map(<&str>::from).or_else(|| closest_match(name, names())) {
                Some(word) => format!("unknown filter term {name}:; did you mean {word}:?"),
                None => {
                    format!("unknown filter term {name}:; use one of {}", Text::list(names(), usize::MAX))
                }
            }
        })
    }

    /// Rejects a value that no row can have. An empty result for a typo would read as "no group has failed".
    pub fn check(self, value: &str) -> Result<(), String> {
        let known: Vec<&str> = match self {
            Self::Phase => Phase::iter().map(Into::into).collect(),
            Self::Cloud => CloudName::iter().map(Into::into).collect(),
            Self::Kind => GroupKind::iter().map(Into::into).collect(),
            Self::Is => vec!["marked"],
            _ => return Ok(()),
        };
        let start = if self == Self::Kind { "*" } else { "" };
        let pattern = WildMatch::new_case_insensitive(&format!("{start}{value}*"));
        if known.iter().any(|word| pattern.matches(word)) {
            return Ok(());
        }
        let name = <&str>::from(self);
        Err(match closest_match(value, known.iter().copied()) {
            _ if self == Self::Is => format!("unknown filter term is:{value}; did you mean is:marked?"),
            Some(word) => format!("unknown {name} {value}; did you mean {word}?"),
            None => format!("unknown {name} {value}; use one of {}", known.join(", ")),
        })
    }

    pub fn any_value(self, row: &Row, mut is_match: impl FnMut(&str) -> bool) -> bool {
        let group = &row.group;
        match self {
            // A stale row also matches its last known phase. Otherwise an outage would hide failed groups.
            Self::Phase => is_match(row.phase().into()) || is_match(row.last_known.into()),
            Self::Cloud => is_match(group.cloud.into()),
            Self::Source => is_match(row.source.as_str()),
            Self::Account => is_match(&group.account),
            Self::Location => is_match(&group.location),
            Self::Kind => is_match(group.kind.into()),
            Self::Cluster => group.parent.as_ref().is_some_and(|parent| is_match(&parent.name)),
            Self::Owner => group.owner.as_ref().is_some_and(|owner| is_match(&owner.to_string())),
            Self::Target => group
                .target
                .as_ref()
                .is_some_and(|target| is_match(&target.reference) || is_match(&target.label)),
            Self::Finding => row.findings().iter().any(|finding| is_match(finding.kind.id)),
            Self::Name | Self::Tag | Self::View | Self::Is => false,
        }
    }
}

/// The clouds' own words for the same thing, which no spelling check would find.
fn synonym(name: &str) -> Option<FilterKey> {
    Some(match name.to_ascii_lowercase().as_str() {
        "region" | "zone" => FilterKey::Location,
        "status" | "state" | "health" => FilterKey::Phase,
        "label" | "labels" | "team" | "env" => FilterKey::Tag,
        "subscription" | "project" => FilterKey::Account,
        "image" | "template" | "version" | "ami" => FilterKey::Target,
        "provider" => FilterKey::Cloud,
        "type" => FilterKey::Kind,
        "group" => FilterKey::Name,
        "marked" | "mark" => FilterKey::Is,
        _ => return None,
    })
}
