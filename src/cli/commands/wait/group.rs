//! One group that `rolltop wait` watches: feeds each refresh to its gate, and prints what changed.

use std::sync::Arc;

use super::event::{self, UnsettledJson, WaitEvent};
use super::gate::{Deploy, Gate, GateInput, GateState};
use crate::cli::exit::Failure;
use crate::cli::flags::Format;
use crate::cli::json::GroupJson;
use crate::cli::output;
use crate::engine::{Engine, NamedGroup};
use crate::fleet::{
    Coverage, Expected, ExpectedTarget, Health, Obstacle, Phase, Row, RowKey, Shortfall, VersionEvidence,
    prove,
};
use crate::present::{self, Arrow, Tone};
use crate::text::Text;

/// What a group must show in order to pass.
#[derive(Clone)]
pub struct Criteria {
    pub deploy: Deploy,
    pub coverage: Coverage,
    pub version: VersionEvidence,
}

pub struct WatchedGroup {
    named: NamedGroup,
    criteria: Criteria,
    gate: Gate,
    /// The last successful refresh.
    row: Option<Arc<Row>>,
    /// Why the group cannot be read now, if it cannot.
    error: Option<Text>,
    /// `3 of 30 on REF (canary)`, in a group that runs two versions on purpose or whose canary is held.
    canary: Option<String>,
    last_line: String,
}

impl WatchedGroup {
    pub fn new(named: NamedGroup, criteria: Criteria) -> Self {
        let gate = Gate::new(criteria.deploy.clone());
        Self { named, criteria, gate, row: None, error: None, canary: None, last_line: String::new() }
    }

    pub fn key(&self) -> &RowKey {
        &self.named.key
    }

    pub fn name(&self) -> &Text {
        &self.named.name
    }

    pub fn reference(&self) -> Option<&Text> {
        self.criteria.deploy.reference.as_ref()
    }

    pub fn state(&self) -> GateState {
        self.gate.state()
    }

    /// Whether a pass may only mean that the deploy has not started yet.
    pub fn may_be_early(&self) -> bool {
        self.gate.may_be_early()
    }

    pub fn update(&mut self, engine: &Engine, row: &Arc<Row>) -> Result<(), Failure> {
        if let Some(error) = &row.error {
            self.record_error(error.clone());
            return Ok(());
        }
        if row.observed_at.is_none() {
            return Ok(());
        }
        let (target, was_attempted) = match self.reference() {
            Some(reference) => (
                engine.saved_target(row, reference)?.map_or(ExpectedTarget::NotSaved, ExpectedTarget::Saved),
                engine.was_attempted(row, reference)?,
            ),
            None => (ExpectedTarget::Any, false),
        };
        let held = match target {
            ExpectedTarget::Saved(target) => engine.held_canary(row, target),
            ExpectedTarget::Any | ExpectedTarget::NotSaved => None,
        };
        let judged: &Row = held.as_ref().filter(|_| self.criteria.coverage != Coverage::Full).unwrap_or(row);
        // The same refresh is evaluated again when the journal changes. That may undo a pass, but it must not
        // count as a second settled refresh.
        let is_repeat = self.row.as_ref().and_then(|last| last.observed_at) == row.observed_at;
        if is_repeat && judged.phase() == Phase::Settled {
            return Ok(());
        }
        let current = row.group.target.as_ref().map(|target| &target.reference);
        let saved = self.named.saved.as_ref().filter(|(known, _)| Some(known) == current);
        self.gate.update(&GateInput {
            row,
            uses_reference: !matches!(target, ExpectedTarget::NotSaved),
            was_attempted,
            proof: prove(
                judged,
                Expected { target, coverage: self.criteria.coverage, version: self.criteria.version },
            ),
            saved_by: saved.map(|(_, at)| *at),
        });
        self.canary = self.describe_canary(row, target, held.as_ref());
        self.named.name = row.group.name.clone();
        self.row = Some(Arc::clone(row));
        self.error = None;
        Ok(())
    }

    /// Keeps the first error. Later ones differ only in their request ids, and each would print a new line.
    pub fn record_error(&mut self, error: Text) {
        self.gate.reset();
        self.error.get_or_insert(error);
    }

    /// Prints the group's state, unless it is the same as last time.
    pub fn print_change(&mut self, format: Format) {
        let line = self.status_line();
        if line == self.last_line {
            return;
        }
        let Some(event) = self.event() else { return };
        match format {
            Format::Json => output::print_json_line(&event),
            Format::Table => output::print(output::timestamped(&line)),
        }
        self.last_line = line;
    }

    /// Says why the group did not pass, with its findings.
    pub fn describe_problem(&self) -> String {
        let mut text = format!("{} is {} ({})", self.name(), self.phase(), self.details());
        if self.gate.rollout_was_abandoned() {
            text += ", and the deploy's rollout did not finish";
        } else if let Some(condition) = self.waiting_for() {
            text += &format!(", waiting for {condition}");
        }
        for finding in self.row.iter().flat_map(|row| row.findings()) {
            text += &format!("\n    {}", present::finding::one_line(&finding));
        }
        text
    }

    pub fn unsettled_json(&self) -> UnsettledJson<'_> {
        UnsettledJson {
            id: &self.key().id,
            name: self.name(),
            phase: self.phase(),
            waiting_for: self.waiting_for(),
        }
    }

    fn describe_canary(&self, row: &Row, expected: ExpectedTarget, held: Option<&Row>) -> Option<String> {
        if let Some(canary) = held {
            let size =
                |row: &Row| row.group.members().iter().filter(|it| it.health != Health::Leaving).count();
            return Some(format!("{} of {} on {} (canary)", size(canary), size(row), self.reference()?));
        }
        let ExpectedTarget::Saved(target) = expected else { return None };
        let (count, total) = row.canary_share(target)?;
        let role = if row.group.target.as_ref() == Some(target) { "canary" } else { "beside a canary" };
        Some(format!("{count} of {total} on {} ({role})", self.reference()?))
    }

    fn phase(&self) -> Phase {
        match (&self.error, &self.row) {
            (None, Some(row)) => row.phase(),
            _ => Phase::Unknown,
        }
    }

    fn waiting_for(&self) -> Option<String> {
        let noun = self.row.as_ref().map_or("instance", |row| row.group.member_noun());
        let reference = self.reference().map_or("the new version", |reference| reference);
        Some(match self.state() {
            GateState::Passed | GateState::Failed => return None,
            GateState::Unread | GateState::NotYet(Obstacle::Unknown) => {
                "a refresh that shows its phase".into()
            }
            GateState::AwaitingReference | GateState::NotYet(Obstacle::NotSaved) => {
                format!("the group to use {reference}")
            }
            GateState::AwaitingRollout => "a rollout to begin".into(),
            GateState::IgnoringOldFailure => "a rollout later than the one that failed or was stopped".into(),
            GateState::Confirming => "a second refresh to confirm it".into(),
            GateState::NotYet(Obstacle::Rolling | Obstacle::MaybeStalled) => "the rollout to end".into(),
            GateState::NotYet(Obstacle::Split { on_it: 0, .. }) => {
                format!("the first {noun} to run {reference}")
            }
            GateState::NotYet(Obstacle::Split { .. }) => format!("every {noun} to run {reference}"),
            GateState::NotYet(Obstacle::VersionUnverified) => format!(
                "proof that its {noun}s run {reference}, such as a completed roll (--allow-unverified needs none)"
            ),
            GateState::NotYet(Obstacle::Shortfall(shortfall)) => match shortfall {
                Shortfall::Unhealthy(_) | Shortfall::Impaired => format!("its {noun}s to be healthy"),
                Shortfall::Outdated => format!("its {noun}s to be updated"),
                Shortfall::Starting => format!("its {noun}s to start"),
                Shortfall::Busy => "its operation to end".into(),
                other => format!("a change, since {other}"),
            },
        })
    }

    fn details(&self) -> String {
        match (&self.error, &self.row) {
            (Some(error), _) => error.to_string(),
            (None, Some(row)) => {
                let version =
                    self.canary.clone().unwrap_or_else(|| present::row::transition(row, Arrow::Ascii));
                format!("{version}, {}", present::row::counts(row))
            }
            (None, None) => "not read yet".into(),
        }
    }

    fn status_line(&self) -> String {
        let mut line = format!(
            "{}  {}  {}",
            self.name(),
            output::paint(&Tone::from(self.phase()).text(self.phase())),
            self.details()
        );
        // In the other states, the phase already says what the wait is for.
        let needs_reason = matches!(
            self.state(),
            GateState::AwaitingReference
                | GateState::AwaitingRollout
                | GateState::IgnoringOldFailure
                | GateState::NotYet(Obstacle::Split { .. } | Obstacle::VersionUnverified)
        );
        if needs_reason && let Some(condition) = self.waiting_for() {
            line += &format!("; waiting for {condition}");
        }
        line
    }

    /// Returns `None` until the first refresh has succeeded or failed.
    fn event(&self) -> Option<WaitEvent<'_>> {
        let (at, RowKey { source, id }) = (event::now(), self.key());
        if let Some(error) = &self.error {
            return Some(WaitEvent::Unreadable {
                at,
                id,
                name: self.name(),
                source,
                phase: self.phase(),
                error,
            });
        }
        Some(WaitEvent::Change {
            at,
            waiting_for: if self.state() == GateState::Confirming { None } else { self.waiting_for() },
            canary: self.canary.as_deref(),
            group: Box::new(GroupJson::new(self.row.as_ref()?)),
        })
    }
}
