//! One error from a pasted text: its diagnosis, the resources that it names, and its request id.

use crate::causes::{self, Diagnosis, Lookup, Pattern, Rank};
use crate::clouds::{ErrorMatch, PROVIDERS, PastedError, ResourceKind, ResourceRef};
use crate::fleet::{CloudName, Finding, FindingKind};
use crate::text::Text;

const MAX_RESOURCES: usize = 20;

/// For text with no white space. The second form is that of Spot's JSON.
static REQUEST_ID: Pattern = Pattern::new(concat!(
    r#"(?i-u:request(?:[-_]?id)?|activityid|correlation[-_]?id|trackingid(?:is)?)["':=]+(?:\{["']id["']:["'])?"#,
    r"([0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})",
));

/// Names and paths in quotes, for text with no white space.
static QUOTED_NAMES: Pattern = Pattern::new(concat!(
    r#"(?:ScaleSet|ResourceGroup|VirtualMachine|VM|NIC|Name:|Extension|Cluster|Pool)["']([\w.*-]+)["']"#,
    r#"|["'](?:https://[a-z./0-9]+/)?((?:projects|/subscriptions)/[^"']+)["']"#,
));

/// Unquoted ids, which end at a space or at punctuation.
static UNQUOTED_IDS: Pattern = Pattern::new(concat!(
    r"(?-u:\b)((?:o|ols|scr|sig|ami|lt|i)-[0-9a-f*]{5,})",
    r"|(arn:aws[a-z-]*:[\w:/.-]+[\w--_])",
    r"|[ (\[=]((?:projects|/subscriptions)/[\w/.*-]+[*\w--_])",
));

/// One error from the text, or a remark about the text as a whole. Secrets are hidden.
#[derive(Clone, Debug)]
pub struct ParsedError {
    pub diagnosis: Diagnosis,
    pub resources: Vec<ResourceRef>,
    pub request_id: Option<Text>,
    is_remark: bool,
}

impl ParsedError {
    pub(super) fn parse(raw: &str) -> Self {
        let text = causes::prepare(raw);
        let mut diagnosis = Diagnosis::of(None, &text);
        let pasted = PastedError::new(&text);
        let mut resources = Vec::new();
        if diagnosis.rank != Rank::Unrecognised
            && let Some(provider) = PROVIDERS.iter().find(|provider| Some(provider.name()) == diagnosis.cloud)
        {
            resources = provider.resources_in(&pasted);
        }
        if diagnosis.lookup != Lookup::Confirm {
            for name in QUOTED_NAMES.find_all(pasted.without_spaces()).chain(UNQUOTED_IDS.find_all(&text)) {
                if resources.len() < MAX_RESOURCES
                    && resources.iter().all(|known| known.name != name.as_str())
                {
                    resources.push(ResourceRef { kind: ResourceKind::Other, name: name.as_str().into() });
                }
            }
        }
        let request_id = REQUEST_ID.find(pasted.without_spaces()).map(Text::new);
        diagnosis.finding.evidence.extend(request_id.iter().map(|id| format!("request id: {id}").into()));
        Self { diagnosis, resources, request_id, is_remark: false }
    }

    pub(super) fn remark(summary: &str) -> Self {
        let diagnosis = Diagnosis {
            finding: Finding::new(FindingKind::UNRECOGNISED, summary),
            rank: Rank::Unrecognised,
            lookup: Lookup::GroupState,
            cloud: None,
            applied: None,
            code: None,
            detail: None,
        };
        Self { diagnosis, resources: Vec::new(), request_id: None, is_remark: true }
    }

    /// Whether this describes the text as a whole, for example to say that it contains no error.
    pub fn is_remark(&self) -> bool {
        self.is_remark
    }

    pub fn finding(&self) -> &Finding {
        &self.diagnosis.finding
    }

    /// The cloud to look it up in. An unrecognised error is never looked up.
    pub fn cloud(&self) -> Option<CloudName> {
        match self.diagnosis.rank {
            Rank::Unrecognised => None,
            _ => self.diagnosis.cloud,
        }
    }

    /// Whether its cloud can confirm it with a fresh read, and perhaps fix it.
    pub fn has_live_rule(&self) -> bool {
        self.diagnosis.lookup == Lookup::Confirm
    }

    /// Whether a fresh read of what it names can lead to a fix.
    pub fn may_have_fix(&self) -> bool {
        self.diagnosis.lookup != Lookup::GroupState
    }

    /// What a cloud needs in order to confirm it.
    pub fn to_match(&self) -> ErrorMatch {
        let Finding { kind, summary, .. } = self.finding();
        ErrorMatch { kind, summary: summary.clone(), resources: self.resources.clone() }
    }

    /// Whether the two errors give different names for the same kind of resource.
    pub(super) fn names_differ_from(&self, other: &Self) -> bool {
        let names_another = |one: &Self, other: &Self| {
            let mut own = one.resources.iter().filter(|resource| !other.resources.contains(resource));
            own.any(|own| {
                own.kind != ResourceKind::Other
                    && other.resources.iter().any(|theirs| theirs.kind == own.kind)
            })
        };
        names_another(self, other) || names_another(other, self)
    }
}
