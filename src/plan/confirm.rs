//! What the operator must answer before a plan may run.

use super::{Effect, GuardId, Plan, Refusal, Selection};
use crate::fleet::{GuardLevel, Text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Question {
    /// `y` is enough.
    Yes,
    /// The name must be typed.
    Name(Text),
    /// The number of groups must be typed.
    Count(usize),
}

impl Question {
    /// What must be typed, if anything must.
    pub fn expected(&self) -> Option<String> {
        match self {
            Self::Yes => None,
            Self::Name(name) => Some(name.to_string()),
            Self::Count(count) => Some(count.to_string()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The operator pressed or typed `y`.
    Yes,
    Typed(String),
    /// `--yes`, with `--confirm` if that was given.
    Unattended {
        confirm: Option<String>,
    },
}

/// A plan that no guard refuses and that the operator has agreed to. The executor takes nothing else.
#[derive(Clone, Debug)]
pub struct Confirmed(Plan);

impl Confirmed {
    pub fn plan(&self) -> &Plan {
        &self.0
    }
}

impl Plan {
    pub fn question(&self) -> Question {
        let mut deleted: Vec<_> =
            self.turns.iter().flat_map(|t| t.steps()).filter_map(|s| s.deletes.as_ref()).collect();
        deleted.dedup();
        let subjects: Vec<_> = self.subjects().collect();
        match (deleted.as_slice(), subjects.as_slice()) {
            ([name], _) => Question::Name((*name).clone()),
            ([_, ..], _) => Question::Name(Text::list(&deleted, usize::MAX)),
            _ if !self.replaces_in_production() => Question::Yes,
            (_, [only]) => Question::Name(only.name.clone()),
            _ => Question::Count(subjects.len()),
        }
    }

    /// What `--confirm` must say beside `--yes`, if it is needed.
    pub fn unattended_confirmation(&self) -> Option<String> {
        match self.effect() {
            Effect::Deletes => self.question().expected(),
            _ if self.selection == Selection::Glob && self.replaces_in_production() => {
                Some(self.subjects().count().to_string())
            }
            _ => None,
        }
    }

    fn replaces_in_production(&self) -> bool {
        self.turns
            .iter()
            .any(|turn| turn.effect() >= Effect::Replaces && turn.policy.level != GuardLevel::Relaxed)
    }

    pub fn confirm(&self, answer: &Answer) -> Result<Confirmed, Refusal> {
        if let Some(refusal) = self.refusals().next() {
            return Err(refusal.clone());
        }
        let unconfirmed = |message: String| Err(Refusal::new(GuardId::Confirmation, message));
        let overrides =
            self.turns.iter().flat_map(|turn| &turn.objections).any(|refusal| !refusal.is_advice());
        if overrides && self.options.reason.as_ref().is_none_or(|reason| reason.trim().is_empty()) {
            return unconfirmed("overriding a guard needs a reason".into());
        }
        match (answer, self.question().expected()) {
            (Answer::Unattended { confirm }, _) => match self.unattended_confirmation() {
                Some(needed) if confirm.as_deref().map(str::trim) != Some(&needed) => {
                    unconfirmed(format!("not confirmed: this plan needs --yes --confirm {needed}"))
                }
                _ => Ok(Confirmed(self.clone())),
            },
            (Answer::Yes, None) => Ok(Confirmed(self.clone())),
            (Answer::Typed(typed), Some(expected)) if typed.trim() == expected => Ok(Confirmed(self.clone())),
            (_, Some(expected)) => unconfirmed(format!("not confirmed: the answer was not {expected}")),
            (Answer::Typed(_), None) => unconfirmed("not confirmed".into()),
        }
    }
}
