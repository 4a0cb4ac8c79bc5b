//! What the operator must answer before a plan may run.

use super::{GuardId, Impact, Plan, SelectedBy, Violation};
use crate::fleet::GuardLevel;
use crate::text::Text;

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
            self.group_plans.iter().flat_map(|t| t.steps()).filter_map(|s| s.deletes.as_ref()).collect();
        deleted.dedup();
        let resources: Vec<_> = self.resources().collect();
        match (deleted.as_slice(), resources.as_slice()) {
            ([name], _) => Question::Name((*name).clone()),
            ([_, ..], _) => Question::Name(Text::list(&deleted, usize::MAX)),
            _ if !self.replaces_in_production() => Question::Yes,
            (_, [only]) => Question::Name(only.name.clone()),
            _ => Question::Count(resources.len()),
        }
    }

    /// What `--confirm` must say beside `--yes`, if it is needed.
    pub fn unattended_confirmation(&self) -> Option<String> {
        match self.impact() {
            Impact::Deletes => self.question().expected(),
            _ if self.selection == SelectedBy::Glob && self.replaces_in_production() => {
                Some(self.resources().count().to_string())
            }
            _ => None,
        }
    }

    /// A `--confirm` states what the operator believes the plan to be about, so a wrong one refuses even where
    /// none is needed.
    pub fn check_confirm(&self, confirm: &str) -> Result<(), Violation> {
        let names: Vec<_> = self.resources().map(|subject| subject.name.to_string()).collect();
        let untouched = self.left_alone.len() + self.earlier_resources().count();
        let counts = [names.len(), names.len() + untouched].map(|count| count.to_string());
        let right: Vec<_> = match self.question().expected() {
            Some(name) if self.impact() == Impact::Deletes => vec![name],
            // A resumed plan is named by its id, and any group that it has left may be all that remains.
            _ if names.len() == 1 || self.selection == SelectedBy::Resumed => {
                names.into_iter().chain(counts).collect()
            }
            _ => counts.into(),
        };
        if right.iter().any(|value| value == confirm.trim()) {
            return Ok(());
        }
        let (confirm, title) = (Text::from(confirm), self.title());
        let expected = self.unattended_confirmation().or(right.into_iter().next()).unwrap_or_default();
        let message =
            format!("not confirmed: the plan is to {title}, which takes --confirm {expected}, not {confirm}");
        Err(Violation::new(GuardId::Confirmation, message))
    }

    fn replaces_in_production(&self) -> bool {
        self.group_plans.iter().any(|group_plan| {
            group_plan.impact() >= Impact::Replaces && group_plan.policy.level != GuardLevel::Relaxed
        })
    }

    pub fn confirm(&self, answer: &Answer) -> Result<Confirmed, Violation> {
        if let Some(violation) = self.blocking_violations().next() {
            return Err(violation.clone());
        }
        let unconfirmed = |message: String| Err(Violation::new(GuardId::Confirmation, message));
        let overrides = self
            .group_plans
            .iter()
            .flat_map(|group_plan| &group_plan.violations)
            .any(|violation| !violation.is_warning());
        if overrides && self.options.reason.as_ref().is_none_or(|reason| reason.trim().is_empty()) {
            return unconfirmed("overriding a guard needs a reason".into());
        }
        match (answer, self.question().expected()) {
            (Answer::Unattended { confirm: Some(confirm) }, _) => {
                self.check_confirm(confirm)?;
                match self.unattended_confirmation() {
                    // A glob needs its count, which the name of its only match does not state.
                    Some(needed)
                        if self.impact() != Impact::Deletes && confirm.trim().parse::<usize>().is_err() =>
                    {
                        unconfirmed(format!("not confirmed: this plan needs --yes --confirm {needed}"))
                    }
                    _ => Ok(Confirmed(self.clone())),
                }
            }
            (Answer::Unattended { confirm: None }, _) => match self.unattended_confirmation() {
                Some(needed) => {
                    unconfirmed(format!("not confirmed: this plan needs --yes --confirm {needed}"))
                }
                None => Ok(Confirmed(self.clone())),
            },
            (Answer::Yes, None) => Ok(Confirmed(self.clone())),
            (Answer::Typed(typed), Some(expected)) if typed.trim() == expected => Ok(Confirmed(self.clone())),
            (_, Some(expected)) => unconfirmed(format!("not confirmed: the answer was not {expected}")),
            (Answer::Typed(_), None) => unconfirmed("not confirmed".into()),
        }
    }
}
