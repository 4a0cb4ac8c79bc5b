//! A diagnosis: what is wrong, the evidence, and the fix.

use super::{Family, ResourceId};
use crate::text::Text;

/// The id of a [`FindingKind`], as an operator typed it or a plan stored it.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct FindingId(Text);

impl FindingId {
    pub fn new(id: &str) -> Self {
        Self(id.into())
    }
}

impl std::ops::Deref for FindingId {
    type Target = Text;

    fn deref(&self) -> &Text {
        &self.0
    }
}

impl std::fmt::Display for FindingId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// What holds for every finding of one id. Each cloud keeps its own as `static`s.
#[derive(Debug, PartialEq, Eq)]
pub struct FindingKind {
    pub id: &'static str,
    /// This is `None` only for [`Self::UNRECOGNISED`].
    pub family: Option<Family>,
    pub meaning: &'static str,
    pub remediation: &'static str,
    /// What not to do.
    pub avoid: &'static str,
}

impl FindingKind {
    /// For a failure that no rule matches. Its evidence is the cloud's own words.
    pub const UNRECOGNISED: &'static Self = &Self {
        id: "unrecognised",
        family: None,
        meaning: "rolltop does not recognise this, so it offers no diagnosis.",
        remediation: "Start from the evidence. If the failure came with a new image or template, roll back. If the \
                      cloud is at fault, quote the request id to its support.",
        avoid: "Do not retry a write until you know why it failed.",
    };

    /// For a rollout that was stopped before it finished.
    pub const STOPPED: &'static Self = &Self {
        id: "rollout-stopped",
        family: Some(Family::Stopped),
        meaning: "Stopping undoes nothing: old and new instances run side by side, and scale-out uses the saved image.",
        remediation: "Finish it with `rolltop roll`, undo it with `rolltop rollback`, or accept it with `rolltop ack`.",
        avoid: "Do not finish it before you know why it was stopped.",
    };
}

/// How sure a diagnosis is. No guess is stated as a fact.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Certainty {
    Certain,
    Likely,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub kind: &'static FindingKind,
    /// One sentence about this case, with its numbers.
    pub summary: Text,
    pub evidence: Vec<Text>,
    /// The fix, if it is a write that rolltop can make.
    pub fix: Option<Fix>,
    /// Commands of other tools that the operator could run, in order. The first one only reads.
    pub commands: Vec<Text>,
    pub visibility: Visibility,
    pub certainty: Certainty,
    /// What to look at in order to confirm the cause.
    pub check: Option<&'static str>,
    /// Replaces the kind's family, where one id covers several causes.
    pub family_override: Option<Family>,
}

impl Finding {
    pub fn new(kind: &'static FindingKind, summary: impl Into<Text>) -> Self {
        Self {
            kind,
            summary: summary.into(),
            evidence: Vec::new(),
            fix: None,
            commands: Vec::new(),
            visibility: Visibility::Always,
            certainty: Certainty::Certain,
            check: None,
            family_override: None,
        }
    }

    pub fn with_evidence<T: Into<Text>>(mut self, evidence: impl IntoIterator<Item = T>) -> Self {
        self.evidence.extend(evidence.into_iter().map(Into::into));
        self
    }

    pub fn with_fix(mut self, action: FixAction, on: Vec<ResourceId>, summary: impl Into<Text>) -> Self {
        self.fix = Some(Fix { action, on, summary: summary.into() });
        self
    }

    pub fn with_commands(mut self, commands: impl IntoIterator<Item = Text>) -> Self {
        self.commands.extend(commands);
        self
    }

    pub fn with_family(mut self, family: Family) -> Self {
        self.family_override = Some(family);
        self
    }

    pub fn family(&self) -> Option<Family> {
        self.family_override.or(self.kind.family)
    }

    pub fn visible(mut self, visibility: Visibility) -> Self {
        self.visibility = visibility;
        self
    }

    /// Returns the next step in words: this case's own fix if it has one, or else the kind's general advice.
    pub fn next_step(&self) -> &str {
        self.fix.as_ref().map_or(self.kind.remediation, |fix| &fix.summary)
    }
}

/// One read cannot tell slow from stuck, nor an old failure from a new one, so a finding can depend on the phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    Always,
    WhenStalled,
    /// While the group is failed, stalled, degraded or halted.
    WhenAttentionNeeded,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fix {
    pub action: FixAction,
    /// What the plan is aimed at; not always the group that shows the finding.
    pub on: Vec<ResourceId>,
    /// Imperative and short: `roll back to 1.41.0`.
    pub summary: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FixAction {
    Cancel,
    /// Rolls, after waiting for a running rollout if there is one.
    Roll,
    PacedRoll,
    Rollback,
    /// Needs the operator to name the target.
    RepointAndRoll,
    /// Steps of the finding's own, which its cloud plans.
    ProviderDefined,
}

/// Evidence lines from `(member, reason)` pairs: each reason once, commonest first, with who has it.
pub fn tally<M: Into<Text>, R: Into<Text>>(failures: impl IntoIterator<Item = (M, R)>) -> Vec<Text> {
    let mut reasons: Vec<(Text, Vec<Text>)> = Vec::new();
    for (member, reason) in failures {
        let member: Text = member.into();
        let mut reason: Text = reason.into();
        // A message that names its member is still the same reason. Short names would match anything.
        if member.len() > 3 {
            reason = reason.replace(member.as_str(), "…").into();
        }
        match reasons.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, members)) if members.contains(&member) => {}
            Some((_, members)) => members.push(member),
            None => reasons.push((reason, vec![member])),
        }
    }
    reasons.sort_by_key(|(_, members)| std::cmp::Reverse(members.len()));
    let line = |(reason, members): (Text, Vec<Text>)| {
        format!("{} × {reason} ({})", members.len(), Text::list(&members, 3)).into()
    };
    reasons.into_iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_that_failed_alike_are_shown_once() {
        let failures = [("web-1", "no disk"), ("web-2", "web-2 timed out"), ("web-3", "web-3 timed out")];
        assert_eq!(tally(failures), ["2 × … timed out (web-2, web-3)", "1 × no disk (web-1)"]);
    }
}
