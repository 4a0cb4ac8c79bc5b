//! Detects a group that keeps replacing unhealthy instances. Each new instance is `Healthy` until its check fails,
//! so a single read of the instances does not show the loop.

use std::time::Duration;

use jiff::Timestamp;

use super::AsgState;
use crate::clouds::aws::asg::wire::{RefreshStatus, ScalingActivity, TargetHealth};
use crate::fleet::{count, elapsed};

const MIN_FAILURES: u32 = 3;
/// How long after the grace period a health check may take to fail an instance that was never healthy.
const DETECTION_TIME: Duration = Duration::from_secs(900);
/// Only activities within this many cycles of launch and failure are considered.
const MAX_CYCLES: u32 = 4;

pub struct ReplacementLoop {
    pub failures: u32,
    pub started_at: Timestamp,
    /// Auto Scaling's description of the last failure.
    pub cause: String,
    /// The instances that joined from this time on are part of it. It is `None` if no instance has failed that was
    /// launched after the last termination by name, with which a canary or an operator may have ended the loop.
    pub continues_from: Option<Timestamp>,
}

impl AsgState {
    /// Instances launched before this time are no evidence about the current version.
    fn last_change_of_version(&self) -> Option<Timestamp> {
        let latest = self.latest_refresh()?;
        match latest.status() {
            _ if latest.is_active() => latest.rollback_details.rollback_start_time.or(latest.start_time),
            RefreshStatus::Successful | RefreshStatus::RollbackSuccessful => latest.end_time,
            _ => self.unfinished_version().and(latest.end_time),
        }
    }

    pub fn find_replacement_loop(&self) -> Option<ReplacementLoop> {
        let cycle = Duration::from_secs(self.asg.grace_period().into()) + DETECTION_TIME;
        let (joins, since) = (self.join_activities(), self.last_change_of_version());
        let launched_at = |failure: &ScalingActivity| joins.get(failure.instance()?)?.start_time;
        let is_relevant = |it: &&ScalingActivity| {
            it.age() < cycle * MAX_CYCLES && launched_at(it).or(it.start_time) > since
        };
        let recent = || self.activities().iter().filter(is_relevant);
        let failures: Vec<_> = recent().filter(|it| it.is_instance_failure()).collect();
        let (last, started_at) = (failures.first()?, failures.last()?.start_time?);

        let lifetimes = failures.iter().filter_map(|it| Some(elapsed(launched_at(it)?, it.time()?)));
        let lifetimes: Vec<_> = lifetimes.filter(|lifetime| *lifetime < cycle).collect();
        let (short_lived, total) = (count(lifetimes.iter()), count(failures.iter()));
        // These thresholds avoid false alarms: a large group loses a few instances every hour, and one outage may
        // replace every instance once.
        let is_most_launches = short_lived * 4 >= count(recent().filter(|it| it.is_launch()));
        let size = count(self.asg.instances.iter());
        let is_loop =
            short_lived >= MIN_FAILURES && is_most_launches || total >= (size * 2).max(MIN_FAILURES);

        // The loop has ended once the last replacement has outlived the earlier ones.
        let quiet_for = match lifetimes.iter().max() {
            Some(longest) if self.is_all_healthy_at_load_balancer() => cycle.min(*longest * 2),
            _ => cycle,
        };
        let by_name = self.activities().iter().filter(|it| it.is_termination_by_name());
        let replaced_at = by_name.filter_map(|it| it.start_time).max();
        let launches =
            failures.iter().filter_map(|it| if it.is_launch() { it.start_time } else { launched_at(it) });
        let continues_from = match replaced_at {
            Some(replaced_at) => launches.filter(|at| *at >= replaced_at).min(),
            None => Some(started_at),
        };
        // After a canary of another version, the loop itself can replace the rest, which ends it with no refresh.
        let is_newer = |id: &str| joins.get(id).is_some_and(|join| join.start_time >= replaced_at);
        let mut instances = self.asg.instances.iter().filter(|it| it.counts_as_capacity());
        let is_over = continues_from.is_none()
            && self.is_all_healthy_at_load_balancer()
            && instances.all(|it| is_newer(it.instance_id.as_str()));
        (is_loop && !is_over && last.age() < quiet_for).then(|| ReplacementLoop {
            failures: total,
            started_at,
            continues_from,
            cause: if last.is_launch() { last.description.clone() } else { last.cause.clone() },
        })
    }

    fn is_all_healthy_at_load_balancer(&self) -> bool {
        let mut instances = self.asg.instances.iter().filter(|it| it.counts_as_capacity());
        !self.asg.is_below_capacity()
            && instances.all(|it| self.target_health(it) == Some(&TargetHealth::Healthy))
    }
}
