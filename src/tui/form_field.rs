//! The fields of the plan form.

use strum::{EnumIter, IntoEnumIterator};
use tui_input::Input;

use crate::fleet::Feature;
use crate::plan::{GuardId, Hint};
use crate::text::Text;

/// One option in the form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter)]
pub enum FormField {
    Target,
    /// The image or template of the group at this position in the request.
    #[strum(disabled)]
    GroupTarget(usize),
    /// Which of a group's two versions to change.
    From,
    Roll,
    Batch,
    Paced,
    Queue,
    IncludeCurrent,
    IgnorePdb,
    Parallel,
    Upgrade,
    Canary,
    Waves,
    Bake,
    Verify,
    Hold,
    /// Drop an unfinished plan instead of resuming it.
    Discard,
    /// Accept temporary changes instead of restoring them.
    Keep,
    Extensions,
    Force,
    WithoutJournal,
    #[strum(disabled)]
    Override(GuardId),
    Reason,
}

impl FormField {
    /// The field that applies a violation's hint, if the console has one.
    pub fn for_hint(hint: Hint) -> Option<Self> {
        let feature = match hint {
            Hint::Enable(feature) | Hint::Disable(feature) => feature,
            Hint::SmallerBatch => Feature::Batch,
        };
        Self::iter().find(|field| field.feature() == Some(feature))
    }

    /// The capability that this option needs. It is `None` if every kind of group supports the option, or if
    /// the form offers it only after planning has shown that it applies.
    pub fn feature(self) -> Option<Feature> {
        match self {
            Self::Roll => Some(Feature::Roll),
            Self::Batch => Some(Feature::Batch),
            Self::Paced => Some(Feature::Paced),
            Self::Queue => Some(Feature::Queue),
            Self::IncludeCurrent => Some(Feature::IncludeCurrent),
            Self::IgnorePdb => Some(Feature::IgnorePdb),
            Self::Extensions => Some(Feature::Extension),
            Self::Force => Some(Feature::Force),
            Self::Upgrade => Some(Feature::Upgrade),
            Self::Canary => Some(Feature::Canary),
            Self::Target
            | Self::GroupTarget(_)
            | Self::Waves
            | Self::Bake
            | Self::Verify
            | Self::Hold
            | Self::Discard
            | Self::Keep
            | Self::From
            | Self::Parallel
            | Self::WithoutJournal
            | Self::Override(_)
            | Self::Reason => None,
        }
    }

    pub fn is_target(self) -> bool {
        matches!(self, Self::Target | Self::GroupTarget(_))
    }

    pub fn is_deploy_option(self) -> bool {
        matches!(self, Self::Canary | Self::Waves | Self::Bake | Self::Verify | Self::Hold)
    }

    /// What the option does, where its label does not say.
    pub fn help(self) -> Option<&'static str> {
        Some(match self {
            Self::Canary => "instances of the first wave to update first: 1, or 10%",
            Self::Waves => "groups in each wave, in the order marked: 1,25%,rest",
            Self::Bake => "how long to watch health after each wave: 10m",
            Self::Verify => "a shell command that must pass after each wave",
            Self::Hold => "wait for a promote before each further wave",
            Self::Batch => "instances at a time: 2, or 25%",
            Self::Parallel => "groups at a time",
            _ => return None,
        })
    }

    /// The label, which follows the name of the matching command-line flag.
    pub fn label(self) -> String {
        let label = match self {
            Self::Target | Self::GroupTarget(_) => "to",
            Self::Upgrade => "upgrade",
            Self::Canary => "canary",
            Self::Waves => "waves",
            Self::Bake => "bake",
            Self::Verify => "verify",
            Self::Hold => "hold",
            Self::Discard => "discard the plan instead",
            Self::Keep => "keep the settings instead",
            Self::From => "from",
            Self::Roll => "roll",
            Self::Batch => "batch",
            Self::Paced => "paced",
            Self::Queue => "queue",
            Self::IncludeCurrent => "include current",
            Self::IgnorePdb => "ignore PDB",
            Self::Parallel => "parallel",
            Self::Extensions => "only extensions",
            Self::Force => "force",
            Self::WithoutJournal => "without journal",
            Self::Override(guard) => return format!("override {guard}"),
            Self::Reason => "reason",
        };
        label.into()
    }
}

/// A field's current value, for drawing.
pub enum FieldValue<'a> {
    Typed { input: &'a Input, placeholder: &'static str },
    Switch(bool),
    Chosen(Option<Text>),
}

/// What a hint asks the operator to do, such as `turn on queue`.
pub fn describe_hint(hint: Hint) -> String {
    match (hint, FormField::for_hint(hint)) {
        (Hint::SmallerBatch, _) => "use a smaller batch".into(),
        (Hint::Enable(_), Some(field)) => format!("turn on {}", field.label()),
        (Hint::Disable(_), Some(field)) => format!("turn off {}", field.label()),
        (Hint::Enable(feature), None) => format!("use the command line with {feature}"),
        (Hint::Disable(feature), None) => format!("use the command line without {feature}"),
    }
}
