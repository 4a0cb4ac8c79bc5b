//! The guards on taking members down: `capacity`, `unhealthy-target` and `no-health-signal`.

use std::collections::HashSet;

use super::violation::Severity;
use super::{GuardId, GuardPolicy, Hint, Violation};
use crate::fleet::{Group, HealthSignal, Member, UpdateStatus, count};
use crate::plan::{Disruption, Intent, Step};
use crate::text::{Text, counted};

/// The ids of a group's serving members, if its members were read.
pub struct Serving<'a>(Option<HashSet<&'a Text>>);

impl<'a> Serving<'a> {
    pub fn of(group: &'a Group) -> Self {
        let ids = |members: &'a [Member]| members.iter().filter(|m| m.is_serving()).map(|m| &m.id).collect();
        Self(group.members.loaded().map(ids))
    }

    pub fn down_at_once(&self, disruption: &Disruption) -> u32 {
        match (disruption, &self.0) {
            (Disruption::Named { members, .. }, Some(ids)) => {
                count(members.iter().filter(|id| ids.contains(id)))
            }
            (Disruption::Named { .. }, None) => disruption.total(),
            (Disruption::Platform { serving, at_once, surge, .. }, _) => {
                at_once.saturating_sub(*surge).min(*serving)
            }
        }
    }
}

pub(super) fn check_capacity(
    intent: &Intent,
    group: &Group,
    steps: &[Step],
    policy: GuardPolicy,
) -> Option<Violation> {
    let desired = group.desired.or(group.counts.total)?;
    let at_first = Serving::of(group);
    let floor = policy.min_healthy.of_rounded_up(desired);
    let mut serving = match group.members.loaded() {
        Some(members) => count(members.iter().filter(|member| member.is_serving())),
        None => group.counts.healthy.unwrap_or(desired),
    };
    for disruption in steps.iter().flat_map(|step| &step.disrupts).filter(|d| *d.group() == group.id) {
        let down = at_first.down_at_once(disruption);
        let left = serving.saturating_sub(down);
        if down > 0 && left < floor {
            let way = match serving.saturating_sub(floor) {
                0 => "none can be spared".to_owned(),
                spare => format!("at most {spare} can be spared"),
            };
            let message = if desired <= 1 {
                format!(
                    "{} has only one {}, so it serves nothing until that one is healthy again",
                    group.name,
                    group.member_noun()
                )
            } else {
                format!(
                    "{}: a batch takes {down} of {desired} down and leaves {left} serving, below min_healthy {} ({floor}); {way}",
                    group.name, policy.min_healthy
                )
            };
            let only_warns = desired <= 1 || matches!(intent, Intent::Rollback(_));
            let mut violation = Violation::new(GuardId::Capacity, message);
            if serving > floor {
                violation = violation.with_hint(Hint::SmallerBatch);
            }
            return Some(if only_warns { violation.with_severity(Severity::Warning) } else { violation });
        }
        // The next batch starts only once all of this one are healthy, including those that were unhealthy before.
        if matches!(disruption, Disruption::Named { .. }) {
            serving = left + disruption.total();
        }
    }
    None
}

/// Keeps a retry from spreading a bad target. A batch of the unhealthy members alone passes, and so do the
/// batches after it, since they begin only once it is healthy.
pub(super) fn check_unhealthy_target(intent: &Intent, group: &Group, steps: &[Step]) -> Option<Violation> {
    let retarget =
        steps.iter().flat_map(|step| &step.target_changes).rfind(|retarget| retarget.group == group.id);
    let new_target =
        retarget.map(|it| &it.to).filter(|to| group.target.as_ref().is_none_or(|t| !t.is_same(to)));
    let runs_it = |member: &Member| match new_target {
        Some(target) => member.version.as_ref() == Some(&target.label),
        None => member.update_status == UpdateStatus::OnTarget,
    };
    // Replacing members with what they already run spreads nothing.
    let exposed: HashSet<_> =
        group.members().iter().filter(|m| m.is_serving() && !runs_it(m)).map(|m| &m.id).collect();
    let failing = || group.members().iter().filter(|m| m.is_unhealthy_or_looping() && runs_it(m));
    let mut unretried: HashSet<_> = failing().map(|member| &member.id).collect();
    for disruption in steps.iter().flat_map(|step| &step.disrupts).filter(|d| *d.group() == group.id) {
        let (spreads, retried) = match disruption {
            Disruption::Named { members, .. } => {
                (members.iter().any(|id| exposed.contains(id)), &members[..])
            }
            Disruption::Platform { serving, .. } => (*serving > 0 && !exposed.is_empty(), &[][..]),
        };
        if spreads && !unretried.is_empty() {
            let message = format!(
                "{name}: {} already on {} failed the health check ({}), and this would update healthy ones to it too; fix that first, or run `rolltop rollback {name}`",
                counted(failing().count(), group.member_noun()),
                new_target.or(group.target.as_ref()).map_or("the target", |target| &target.label),
                Text::list(failing().map(|member| &member.name), 3),
                name = group.name,
            );
            let violation = Violation::new(GuardId::UnhealthyTarget, message);
            let is_repair = matches!(intent, Intent::Rollback(_));
            return Some(if is_repair { violation.with_severity(Severity::Warning) } else { violation });
        }
        for id in retried {
            unretried.remove(id);
        }
    }
    None
}

pub(super) fn check_health_signal(intent: &Intent, group: &Group, steps: &[Step]) -> Option<Violation> {
    let disruptions = steps.iter().flat_map(|step| &step.disrupts).filter(|d| *d.group() == group.id);
    let replaced: u32 = disruptions.map(Disruption::total).sum();
    if group.health_signal != HealthSignal::Absent || replaced <= 1 || intent.roll_options().is_none() {
        return None;
    }
    let message = format!(
        "{} has no health check that rolltop can read, so a broken build would reach all {} unnoticed; add one, or allow reading it",
        group.name,
        counted(replaced, group.member_noun())
    );
    let violation = Violation::new(GuardId::NoHealthSignal, message);
    Some(if matches!(intent, Intent::Rollback(_)) {
        violation.with_severity(Severity::Warning)
    } else {
        violation
    })
}
