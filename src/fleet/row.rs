//! A group as the operator sees it: the last read, its phase, and its age.

mod kinds;

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    Batch, Coverage, Family, Finding, FindingKind, Group, GroupHistory, Hold, LocalRollout,
    LocalRolloutState, Member, Phase, ReadDepth, RowKey, Shortfall, SourceName, Timing, UpdateStatus,
    Visibility, assess, count, tally,
};
use crate::text::Text;

/// One line of the console or of `status`.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub source: SourceName,
    pub group: Arc<Group>,
    /// The phase as of `observed_at`. To show a phase, call [`Row::phase`], which allows for a stale read.
    pub last_known: Phase,
    /// This is `None` until a read has returned enough to work out the phase.
    pub observed_at: Option<Timestamp>,
    pub last_progress_at: Option<Timestamp>,
    /// It has been rolling for longer than the stall limit, and nothing says when it last made progress.
    pub may_be_stalled: bool,
    pub freshness: Freshness,
    /// Why the last read failed, if it did.
    pub error: Option<Text>,
    /// The failed or stopped rollout that `ack` would dismiss.
    pub failed_rollout: Option<Text>,
    /// The last rollout that rolltop drove or stopped here.
    pub local_rollout: Option<Box<LocalRollout>>,
    pub hold: Option<Hold>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    Fresh,
    /// No poll was missed, but the last read was so long ago that what it showed is unverified.
    Old,
    /// Three polls were missed.
    Stale,
}

impl Row {
    /// The kinds of finding that a group can have when no cloud's rule explains its phase.
    pub const FINDING_KINDS: [&'static FindingKind; 7] = [
        &kinds::UNHEALTHY,
        &kinds::MISSING,
        &kinds::ALL_STOPPED,
        &kinds::STALLED,
        &kinds::PROCESS_SUSPENDED,
        FindingKind::STOPPED,
        FindingKind::UNRECOGNISED,
    ];

    /// Works out the phase of a read made at `now`, and updates `history` from it.
    pub fn evaluate(
        source: SourceName,
        group: Arc<Group>,
        history: &mut GroupHistory,
        timing: Timing,
        now: Timestamp,
    ) -> Self {
        let is_read = matches!(group.depth, ReadDepth::Summary | ReadDepth::Full);
        if is_read {
            history.notice(&group, now);
        }
        let assessment = assess(&group, history, timing, now);
        if assessment.recovered
            && let Some(failed_rollout) = &assessment.failed_rollout
        {
            history.dismiss(failed_rollout);
        }
        if let Some(target) = &group.target {
            let has_members_up = group.counts.total > Some(group.counts.transitional.unwrap_or(0));
            // A target that is only saved has not shown that it is good.
            let is_running_it = group.update_status == UpdateStatus::OnTarget || history.past.is_empty();
            if assessment.phase == Phase::Settled
                && has_members_up
                && is_running_it
                && group.stable_target.is_none()
            {
                history.note_good(target, now);
            } else if !assessment.phase.is_active() && is_target_unhealthy(&group) {
                history.forget_good(target);
            }
        }
        let last_progress_at = match group.running() {
            Some(_) => history.stall.as_ref().and_then(|clock| clock.progressed_at),
            None => history
                .plans
                .local_rollout
                .as_ref()
                .map(|local| local.at)
                .max(group.rollout.as_ref().and_then(|r| r.progressed_at)),
        };
        Self {
            source,
            group,
            last_known: assessment.phase,
            observed_at: is_read.then_some(now),
            last_progress_at,
            may_be_stalled: assessment.may_be_stalled,
            freshness: Freshness::Fresh,
            error: None,
            failed_rollout: if assessment.recovered { None } else { assessment.failed_rollout },
            local_rollout: history.plans.local_rollout.clone(),
            hold: history.plans.hold,
        }
    }

    pub fn key(&self) -> RowKey {
        RowKey { source: self.source.clone(), id: self.group.id.clone() }
    }

    pub fn is(&self, key: &RowKey) -> bool {
        self.group.id == key.id && self.source == key.source
    }

    pub fn phase(&self) -> Phase {
        match self.freshness {
            Freshness::Fresh | Freshness::Old => self.last_known,
            Freshness::Stale => Phase::Unknown,
        }
    }

    /// Whether a running rollout has made a member that is unhealthy.
    pub fn is_at_risk(&self) -> bool {
        self.phase() == Phase::Rolling && self.group.members().iter().any(Member::is_unhealthy_on_target)
    }

    /// Whether an operator should look at it now.
    pub fn needs_attention(&self) -> bool {
        self.phase().needs_attention() || self.is_at_risk()
    }

    /// Returns the roll that a rolltop process is pacing on this group now.
    pub fn pacing(&self) -> Option<&LocalRollout> {
        self.local_rollout.as_deref().filter(|local| local.state == LocalRolloutState::Pacing)
    }

    pub fn batch(&self) -> Option<Batch> {
        let local =
            self.local_rollout.as_deref().filter(|local| self.failed_rollout.as_ref() == Some(&local.plan));
        match self.pacing().or(local) {
            Some(local) => local.batch,
            None => self.group.rollout.as_ref()?.batch,
        }
    }

    /// Returns the findings that apply in this phase. A group that needs attention always has one, even if it only
    /// quotes the cloud.
    pub fn findings(&self) -> Vec<Finding> {
        let applies = |finding: &&Finding| match finding.visibility {
            Visibility::Always => true,
            Visibility::WhenStalled => self.last_known == Phase::Stalled,
            Visibility::WhenAttentionNeeded => self.last_known.needs_attention(),
        };
        let mut findings: Vec<_> = self.group.findings.iter().filter(applies).cloned().collect();
        // A plan that has the group will update its members itself. The read may be older than the plan's last step.
        if (self.hold.is_some() || self.pacing().is_some()) && !self.last_known.needs_attention() {
            findings.retain(|finding| finding.family() != Some(Family::NotRolled));
        }
        if findings.is_empty() && self.last_known.needs_attention() {
            findings.push(self.unexplained());
        }
        findings
    }

    fn unexplained(&self) -> Finding {
        let group = &self.group;
        let shortfall = Shortfall::of(group, Coverage::Intended);
        let (kind, summary) = match (self.last_known, self.pacing(), shortfall) {
            (Phase::Failed, ..) => (FindingKind::UNRECOGNISED, "The last rollout failed.".to_owned()),
            (Phase::Stalled, Some(LocalRollout { plan, operator, .. }), _) if group.running().is_none() => (
                &kinds::PROCESS_SUSPENDED,
                format!("The rolltop process that runs {operator}'s plan {plan} is suspended or hung."),
            ),
            (Phase::Stalled, ..) => (&kinds::STALLED, "The rollout has stopped making progress.".into()),
            (Phase::Halted, ..) => (
                FindingKind::STOPPED,
                "The last rollout was stopped part way, and nothing was undone.".into(),
            ),
            (.., Some(shortfall)) => {
                (kinds::of_shortfall(shortfall), format!("The group is degraded: {shortfall}."))
            }
            (.., None) => (FindingKind::UNRECOGNISED, "The group is degraded.".into()),
        };
        let local =
            self.local_rollout.as_ref().filter(|local| self.failed_rollout.as_ref() == Some(&local.plan));
        let message = local
            .map_or(group.rollout.as_ref().and_then(|r| r.message.clone()), |local| local.message.clone());
        let failures = group.members().iter().filter_map(|member| {
            let unhealthy = (member.health == super::Health::Unhealthy).then(|| "unhealthy".into());
            Some((&member.name, member.error.clone().or(unhealthy)?))
        });
        Finding::new(kind, summary).with_evidence(message).with_evidence(tally(failures))
    }
}

/// Whether at least a third of the members on the target are unhealthy. One bad VM among many says
/// nothing of its image, and must not send a rollback one release further back.
fn is_target_unhealthy(group: &Group) -> bool {
    let on_it = || group.members().iter().filter(|member| member.update_status != UpdateStatus::Outdated);
    let unhealthy = count(on_it().filter(|member| member.health == super::Health::Unhealthy));
    unhealthy > 0 && unhealthy.saturating_mul(3) >= count(on_it())
}
