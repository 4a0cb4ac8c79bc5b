//! The rules of `wait`, for one group: it neither passes before a deploy has begun nor fails on an old failure.

use jiff::Timestamp;

use crate::fleet::{Health, Phase, RolloutState, Row, Standing, Text};

/// Reads in a row that must show a group settled.
const CALM_READS: u8 = 2;

/// What the deploy is known by.
#[derive(Clone, Debug, Default)]
pub struct Awaited {
    /// The target that it saves.
    pub reference: Option<Text>,
    /// A rollout must begin.
    pub new: bool,
}

/// A fresh read.
pub struct Sighting<'a> {
    pub row: &'a Row,
    /// Whether the awaited reference is the saved target. True when none is awaited.
    pub has_reference: bool,
    /// The saved target was saved no later than this, as far as was known before the wait.
    pub saved_by: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Unread,
    AwaitingTarget,
    AwaitingRollout,
    /// It is red from a rollout that is not the deploy's.
    PastOldTrouble,
    Moving,
    /// Settled, but not yet in enough reads.
    Confirming,
    Passed,
    Failed,
}

/// What a read showed before the deploy.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Before {
    rollouts: Vec<Text>,
    target: Option<Text>,
}

#[derive(Debug)]
pub struct Gate {
    awaited: Awaited,
    state: State,
    /// The first read, and the last one that lacked the reference.
    first: Option<Before>,
    unsaved: Option<Before>,
    is_saved: bool,
    /// The rollout that was running when the reference was last seen. On some clouds the reference goes with it.
    carrier: Option<Text>,
    saw_rollout: bool,
    /// Rollouts whose failure is none of this deploy's.
    excused: Vec<Text>,
    calm_reads: u8,
}

impl Gate {
    pub fn new(awaited: Awaited) -> Self {
        Self {
            is_saved: awaited.reference.is_none(),
            awaited,
            state: State::Unread,
            first: None,
            unsaved: None,
            carrier: None,
            saw_rollout: false,
            excused: Vec::new(),
            calm_reads: 0,
        }
    }

    pub fn state(&self) -> State {
        self.state
    }

    pub fn awaited(&self) -> &Awaited {
        &self.awaited
    }

    /// Whether the rollout to the reference ended without leaving it saved.
    pub fn lost_its_target(&self) -> bool {
        self.state == State::Failed && !self.is_saved
    }

    /// Whether a pass may only mean that the deploy has yet to begin.
    pub fn proves_nothing(&self) -> bool {
        self.awaited.reference.is_none() && !self.awaited.new && !self.saw_rollout
    }

    /// A read failed, or the group was not there.
    pub fn missed(&mut self) {
        (self.state, self.calm_reads) = (State::Unread, 0);
    }

    pub fn see(&mut self, sighting: &Sighting) {
        let row = sighting.row;
        if row.phase() == Phase::Unknown {
            return self.missed();
        }
        self.notice_rollout(row);
        self.notice_target(sighting);
        let is_excused = row.setback.as_ref().is_some_and(|setback| self.excused.contains(setback));
        let carrier = row.group.rollout.as_ref().filter(|rollout| self.carrier.as_ref() == Some(&rollout.id));
        let was_given_up =
            carrier.is_some_and(|it| matches!(it.state, RolloutState::Failed | RolloutState::Stopped));
        self.state = match row.phase() {
            _ if !self.is_saved && was_given_up => State::Failed,
            _ if !self.is_saved => State::AwaitingTarget,
            _ if self.awaited.new && !self.saw_rollout => State::AwaitingRollout,
            Phase::Failed | Phase::Halted if is_excused => State::PastOldTrouble,
            Phase::Failed | Phase::Halted | Phase::Stalled => State::Failed,
            Phase::Settled if self.calm_reads + 1 >= CALM_READS => State::Passed,
            Phase::Settled => State::Confirming,
            _ => State::Moving,
        };
        let is_calm = matches!(self.state, State::Confirming | State::Passed);
        self.calm_reads = if is_calm { (self.calm_reads + 1).min(CALM_READS) } else { 0 };
    }

    fn notice_rollout(&mut self, row: &Row) {
        let now = Before::of(row);
        if self.first.is_none() && self.awaited.new {
            self.excused.extend(row.setback.clone());
        }
        let first = self.first.get_or_insert_with(|| now.clone());
        // A short rollout can begin and end between two reads, and some clouds keep no record of it.
        self.saw_rollout |= row.phase() == Phase::Rolling
            || now.rollouts.iter().any(|rollout| !first.rollouts.contains(rollout))
            || row.phase() == Phase::Settled && now.target != first.target;
    }

    fn notice_target(&mut self, sighting: &Sighting) {
        let row = sighting.row;
        let was_saved = std::mem::replace(&mut self.is_saved, sighting.has_reference);
        if self.is_saved {
            self.carrier = row.group.running().map(|rollout| rollout.id.clone());
        }
        if !self.is_saved {
            self.unsaved = Some(Before::of(row));
        } else if !was_saved {
            let is_old = |setback: &Text| match &self.unsaved {
                Some(before) => before.rollouts.contains(setback),
                None => ended_before_the_target(sighting),
            };
            self.excused.extend(row.setback.clone().filter(is_old));
        }
    }
}

impl Before {
    fn of(row: &Row) -> Self {
        let clouds = row.group.rollout.iter().map(|rollout| rollout.id.clone());
        Self {
            rollouts: clouds.chain(row.own.iter().map(|own| own.plan.clone())).collect(),
            target: row.group.target.as_ref().map(|target| target.reference.clone()),
        }
    }
}

/// For a reference that was saved before the wait began. Few clouds say when, so the members must tell too.
fn ended_before_the_target(Sighting { row, saved_by, .. }: &Sighting) -> bool {
    let group = &row.group;
    let ended_at = match row.own.as_ref().filter(|own| row.setback.as_ref() == Some(&own.plan)) {
        Some(own) => Some(own.at),
        None => group.rollout.as_ref().and_then(|rollout| rollout.moved_at.or(rollout.started_at)),
    };
    let target_is_sick =
        group.members().iter().any(|m| m.standing == Standing::OnTarget && m.health == Health::Unhealthy);
    match saved_by.or(group.saved_at).zip(ended_at) {
        Some((saved_by, ended_at)) => ended_at < saved_by && !target_is_sick,
        None => group.counts.on_target == Some(0),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use super::State::*;
    use super::*;
    use crate::fleet::{Recollection, Rollout, RolloutState, SourceName, TimeScale, Timing, sample};

    /// Members as `sample::group` takes them, then the rollout as `ID:STATE`, then `*` if it has the reference.
    fn row(read: &str) -> Row {
        let mut words = read.split(' ');
        let mut group = sample::group(words.next().unwrap());
        group.rollout = words.find_map(|word| word.split_once(':')).map(|(id, state)| {
            let state = match state {
                "running" => RolloutState::Running,
                "failed" => RolloutState::Failed,
                "stopped" => RolloutState::Stopped,
                _ => RolloutState::Completed,
            };
            Rollout { started_at: Some(sample::at(-60)), ..Rollout::new(id, state) }
        });
        let timing = Timing { stall_after: Duration::from_secs(600), scale: TimeScale::REAL };
        Row::observe(
            SourceName::new("a"),
            Arc::new(group),
            &mut Recollection::default(),
            timing,
            sample::at(0),
        )
    }

    fn play(awaited: Awaited, saved_by: Option<i64>, reads: &[&str]) -> Vec<State> {
        let needs_reference = awaited.reference.is_some();
        let mut gate = Gate::new(awaited);
        let see = |read: &&str| {
            let has_reference = !needs_reference || read.ends_with('*');
            match *read {
                "error" => gate.missed(),
                _ => {
                    gate.see(&Sighting { row: &row(read), has_reference, saved_by: saved_by.map(sample::at) })
                }
            }
            gate.state()
        };
        reads.iter().map(see).collect()
    }

    fn plain(reads: &[&str]) -> Vec<State> {
        play(Awaited::default(), None, reads)
    }

    fn to(saved_by: Option<i64>, reads: &[&str]) -> Vec<State> {
        play(Awaited { reference: Some("2".into()), new: false }, saved_by, reads)
    }

    fn new(reads: &[&str]) -> Vec<State> {
        play(Awaited { reference: None, new: true }, None, reads)
    }

    #[test]
    fn it_takes_two_settled_reads_in_a_row() {
        let states = plain(&["TT", "TX", "TT", "error", "TT", "TT", "To"]);
        assert_eq!(states, [Confirming, Moving, Confirming, Unread, Confirming, Passed, Moving]);
    }

    #[test]
    fn with_nothing_awaited_any_failure_fails_it() {
        assert_eq!(plain(&["Xo a:failed"]), [Failed]);
        assert_eq!(plain(&["To a:stopped"]), [Failed]);
    }

    #[test]
    fn a_reference_excuses_what_came_before_it_and_nothing_after() {
        let states = to(None, &["TT", "Xo a:failed", "xo a:failed *", "To b:running *", "Xo b:failed *"]);
        assert_eq!(states, [AwaitingTarget, AwaitingTarget, PastOldTrouble, Moving, Failed]);
        assert_eq!(to(None, &["To a:running", "oT a:stopped *"]), [AwaitingTarget, PastOldTrouble]);
        assert_eq!(to(None, &["TT", "Xo a:failed *"]), [AwaitingTarget, Failed]);
        assert_eq!(to(None, &["TT a:running", "oo a:running *", "To a:stopped *"]).last(), Some(&Failed));
    }

    #[test]
    fn a_late_start_tells_the_deploy_s_failure_from_yesterday_s() {
        assert_eq!(to(None, &["Xo a:failed *"]), [Failed]);
        assert_eq!(to(None, &["xo a:failed *"]), [PastOldTrouble]);
        assert_eq!(to(Some(-90), &["oo a:failed *"]), [Failed]);
        assert_eq!(to(Some(-30), &["xT a:failed *"]), [PastOldTrouble]);
        assert_eq!(to(Some(-30), &["Xo a:failed *"]), [Failed]);
    }

    #[test]
    fn new_waits_for_a_rollout_however_short() {
        assert_eq!(
            new(&["TT a:done", "TT a:done", "TT b:done"]),
            [AwaitingRollout, AwaitingRollout, Confirming]
        );
        assert_eq!(new(&["Xo a:failed", "Xo b:running", "Xo b:failed"]), [AwaitingRollout, Moving, Failed]);
    }
}
