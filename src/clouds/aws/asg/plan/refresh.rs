//! Builds the `StartInstanceRefresh` step that rolls and rollbacks share, with its disruption and its warnings.

use super::Planner;
use crate::clouds::PlanError;
use crate::clouds::aws::asg::action::{AsgOperation, StartRefresh};
use crate::clouds::aws::asg::model::{InstanceCounts, Replace, WarmPool};
use crate::clouds::aws::asg::wire::{HealthyRange, LaunchSettings};
use crate::clouds::aws::launch_template::ResolvedVersion;
use crate::fleet::{Member, count};
use crate::http::Result;
use crate::plan::{Disruption, GuardId, RollOptions, Step, TimeoutKind, Undo};
use crate::text::{Text, counted};

impl Planner<'_> {
    /// Adds the refresh step, unless it would replace nothing. `saved` is what the group uses when the step runs.
    pub fn refresh(
        &mut self,
        saved: LaunchSettings,
        to: Option<ResolvedVersion>,
        options: &RollOptions,
    ) -> Result<(), PlanError> {
        let goal = to.as_ref().map_or_else(|| saved.clone(), |to| saved.with(&to.numbered));
        let limitation = self.why_no_desired_configuration(&goal);
        // Without a desired configuration, the group stays on `$Latest` or `$Default`.
        let target = to.as_ref().and_then(|to| match limitation {
            Some(_) => saved.spec().map(|spec| spec.target(to.numbered.version.number())),
            None => Some(to.numbered.target(to.numbered.version.number())),
        });
        let label = target.as_ref().map_or_else(|| saved.describe().into(), |target| target.label.clone());
        if !self.needs_refresh(&goal, options) {
            self.proposal.note(format!("{} has no instance to update to {label}.", self.group.name));
            self.warn_of_skipped(&goal, self.replacement_scope(&goal, options));
            return Ok(());
        }
        let replace =
            if options.include_current || limitation.is_some() { Replace::All } else { Replace::Outdated };
        self.warn_of_skipped(&goal, replace);
        if !options.include_current
            && let Some(limitation) = limitation
        {
            self.proposal.warn(format!("With {limitation}, a refresh cannot tell old instances from new, so it replaces every instance."));
        }
        self.check_suspended_processes();
        self.describe_warm_pool(&goal, replace);
        self.warn_of_refresh();

        let bounds = self.bounds(options);
        // A plan that is queued behind a refresh is checked when that refresh has ended.
        if !self.is_rollback && self.state.active_refresh().is_none() {
            self.refuse_if_known_to_fail(&goal, bounds);
        }
        let (batch_size, surge) = bounds.batch(self.size());
        let order = if surge == batch_size {
            "launching first"
        } else {
            "terminating first, as its maintenance policy allows"
        };
        let disrupts = vec![self.disruption(&goal, replace, bounds)];
        let target_changes = match target {
            Some(target) if !self.is_repointed => self.target_changes(target),
            _ => Vec::new(),
        };
        let start = StartRefresh {
            after: self.state.refreshes.first().map(|refresh| refresh.id.clone()),
            warmup: self.state.asg.warmup(),
            skip_matching: replace == Replace::Outdated,
            saved,
            desired: limitation.is_none().then_some(goal),
            bounds,
        };
        let step = self.step(
            format!("refresh to {label}, {batch_size} at a time, {order}"),
            AsgOperation::Start(start),
        )?;
        let before = Some(self.saved_launch().describe().into());
        self.proposal.steps.push(Step {
            timeout_kind: TimeoutKind::Rollout,
            before,
            disrupts,
            target_changes,
            ..step
        });
        self.proposal.undo = Undo::Impossible("replaced instances are terminated".into());
        Ok(())
    }

    fn bounds(&mut self, options: &RollOptions) -> HealthyRange {
        let (policy, size) = (self.state.asg.maintenance_policy(), self.size());
        let bounds = HealthyRange::choose(policy, options.batch, size);
        let Some((policy, range)) = policy.zip(self.state.asg.describe_maintenance_policy()) else {
            return bounds;
        };
        if bounds.exceeds(policy, size) {
            self.proposal.warn(format!(
                "The batch size exceeds the group's maintenance policy of {range} healthy: this refresh allows {}% to {}%.",
                bounds.min,
                bounds.max.unwrap_or(100)
            ));
        } else if policy.max == Some(100) && policy.min < bounds.min && bounds.min == 100 {
            self.proposal.warn(format!(
                "The maintenance policy asks to terminate first, but the batch is less than one of {size} instances, so Auto Scaling launches first and exceeds the group's size by one."
            ));
        }
        bounds
    }

    fn describe_warm_pool(&mut self, goal: &LaunchSettings, replace: Replace) {
        let replaced = match &self.state.warm_pool {
            WarmPool::None => return,
            WarmPool::Unreadable => {
                return self.proposal.warn("The warm pool cannot be read (autoscaling:DescribeWarmPool). The refresh still includes it.");
            }
            WarmPool::Listed(instances) if replace == Replace::All => counted(instances.len(), "instance"),
            WarmPool::Listed(_) => {
                counted(self.state.outdated_warm_instances(goal).len(), "outdated instance")
            }
        };
        self.proposal
            .note(format!("The refresh replaces {replaced} in the warm pool, after those in service."));
    }

    fn has_oversized_instance(&self) -> bool {
        let asg = &self.state.asg;
        let heaviest = asg.instances.iter().map(|it| it.weight()).max().filter(|weight| *weight > 1);
        heaviest.zip(asg.desired_capacity).is_some_and(|(weight, desired)| weight >= desired)
    }

    fn warn_of_refresh(&mut self) {
        if self.has_oversized_instance() {
            self.proposal.warn("One instance's weight is at least the desired capacity, so Auto Scaling may replace every instance at once.");
        }
        if self.state.latest_refresh().is_some_and(|refresh| !refresh.alarms().is_empty()) {
            self.proposal.warn("The last refresh watched CloudWatch alarms. This one does not.");
        }
        if let Some(orchestrator) = self.state.asg.orchestrator() {
            self.proposal.warn(format!(
                "{orchestrator} runs workloads on these instances. A refresh drains them only through a termination lifecycle hook."
            ));
        }
    }

    pub fn size(&self) -> u32 {
        let instances = self.state.asg.instances.iter().filter(|it| it.counts_as_capacity());
        self.group.desired.unwrap_or_else(|| count(instances))
    }

    /// Returns the instances that a refresh to `goal` would replace, and those that it would skip.
    fn affected_instances(&self, goal: &LaunchSettings, replace: Replace) -> (Vec<Member>, Vec<Member>) {
        self.state.members(goal).into_iter().filter(|it| replace.includes(it)).partition(|it| !it.protected)
    }

    pub fn disruption(&self, goal: &LaunchSettings, replace: Replace, bounds: HealthyRange) -> Disruption {
        let ((replaced, skipped), size) = (self.affected_instances(goal, replace), self.size());
        let InstanceCounts { total, serving } = InstanceCounts::of(replaced.iter());
        // A refresh with nothing to replace now may find something later, unless every outdated instance is
        // protected.
        let total = if skipped.is_empty() { total.max(1) } else { total };
        let (batch_size, surge) = match bounds.batch(size) {
            (_, 0) if self.has_oversized_instance() => (size, 0),
            batch => batch,
        };
        Disruption::Platform { group: self.group.id.clone(), total, serving, at_once: batch_size, surge }
    }

    pub fn warn_of_skipped(&mut self, goal: &LaunchSettings, replace: Replace) {
        let (_, skipped) = self.affected_instances(goal, replace);
        if !skipped.is_empty() {
            self.proposal.warn(format!(
                "Skips {}, protected or on standby: {}.",
                counted(skipped.len(), "instance"),
                Text::list(skipped.iter().map(|it| &it.name), 10)
            ));
        }
    }

    pub fn check_suspended_processes(&mut self) {
        match (self.state.suspension_error(), self.state.resume_command()) {
            (Some(why), _) => self.proposal.refuse(GuardId::Unsupported, why),
            (None, Some(command)) if self.state.asg.has_load_balancer() => self.proposal.warn(format!(
                "Suspended processes keep Auto Scaling from finding or replacing unhealthy instances. To resume them, run `{command}`."
            )),
            _ => {}
        }
    }

    /// Returns the setting, if any, that rules out a desired configuration and skip matching in a refresh to `goal`.
    pub fn why_no_desired_configuration(&self, goal: &LaunchSettings) -> Option<&'static str> {
        if goal.spec().is_none() {
            Some("a launch configuration")
        } else if self.state.has_parameter_image(goal) {
            Some("the image in a Systems Manager parameter")
        } else {
            goal.has_requirements().then_some("instance requirements")
        }
    }

    /// Returns which instances call for a refresh. With an image parameter, any instance may be outdated.
    pub fn replacement_scope(&self, goal: &LaunchSettings, options: &RollOptions) -> Replace {
        if options.include_current || self.state.has_parameter_image(goal) {
            Replace::All
        } else {
            Replace::Outdated
        }
    }

    pub fn needs_refresh(&self, goal: &LaunchSettings, options: &RollOptions) -> bool {
        let state = &self.state;
        // A refresh that is being cancelled may still launch instances, and so may a replacement loop.
        let is_launching = self.is_rollback && state.active_refresh().is_some()
            || state.replacement_loop.is_some() && !state.is_same_version(goal, state.effective_launch());
        let may_miss_warm_pool = state.is_warm_pool_unknown()
            && (self.why_no_desired_configuration(goal).is_none() || !state.is_warm_pool_refreshed());
        let (replaced, _) = self.affected_instances(goal, self.replacement_scope(goal, options));
        !replaced.is_empty()
            || is_launching
            || may_miss_warm_pool
            || !state.outdated_warm_instances(goal).is_empty()
    }
}
