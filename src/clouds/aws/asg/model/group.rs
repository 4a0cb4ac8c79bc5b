//! Converts what was read about an Auto Scaling group to a [`Group`].

use std::time::Duration;

use super::AsgState;
use crate::clouds::aws::asg::CAPABILITIES;
use crate::clouds::aws::asg::wire::{
    AutoScalingGroup, Instance, LaunchSettings, LifecycleStage, ListedAsg, Refresh, RefreshStatus,
};
use crate::clouds::aws::ids::{self, AsgId};
use crate::clouds::aws::launch_template::TemplateSpec;
use crate::fleet::{
    Activity, CloudName, EventLevel, Group, GroupEvent, GroupKind, Health, HealthSignal, Member, Owner,
    ReadDepth, Target, UpdateStatus,
};
use crate::text::Text;

/// A launch or a failure explains why no instance is in service for this long.
const RECENT_ACTIVITY: Duration = Duration::from_secs(3600);

impl ListedAsg {
    /// Builds a group from the listing alone. The listing omits refreshes, and one can be running or stuck while
    /// every instance looks healthy.
    pub fn to_group(&self) -> Group {
        let asg = &self.asg;
        let main = asg.launch.spec();
        let may_be_active = asg.is_below_capacity()
            || asg.instances.iter().any(|it| {
                let is_other = |main: &TemplateSpec| {
                    main.version.number().is_some() && it.launch.spec().as_ref() != Some(main)
                };
                it.stage() != LifecycleStage::InService
                    || it.is_unhealthy()
                    || main.as_ref().is_some_and(is_other)
            });
        Group {
            depth: if may_be_active { ReadDepth::LikelyActive } else { ReadDepth::Named },
            target: main.map(|spec| spec.target(spec.version.number())),
            ..base_group(&self.id, asg)
        }
    }
}

fn base_group(id: &AsgId, asg: &AutoScalingGroup) -> Group {
    let region = id.arn.region.as_str();
    let mut group =
        Group::new(id.resource(), CloudName::Aws, GroupKind::AutoScalingGroup, &CAPABILITIES, region);
    let operator = asg.operator.principal.as_ref().and_then(|principal| principal.split('.').next());
    let service = operator.or(asg.tag("elasticbeanstalk:environment-name").and(Some("elastic-beanstalk")));
    group.parent = asg.node_group().map(|(cluster, _)| ids::cluster(&id.arn, cluster)).map(Box::new);
    group.owner = asg.node_group().map(|_| Owner::Eks).or(service.map(|name| Owner::Other(name.into())));
    group.tags = asg.all_tags();
    group.desired = asg.desired_instances();
    group
}

/// Ignores terminating instances, which get no new traffic but may drain for an hour after their replacements are
/// serving.
pub fn overall_status(members: &[Member]) -> UpdateStatus {
    let has = |update_status| {
        members.iter().any(|it| it.update_status == update_status && it.health != Health::Leaving)
    };
    [UpdateStatus::Outdated, UpdateStatus::Unknown]
        .into_iter()
        .find(|&it| has(it))
        .unwrap_or(UpdateStatus::OnTarget)
}

impl AsgState {
    /// Builds the group without its findings, which are computed from the result.
    pub fn to_group(&self) -> Group {
        let (asg, mut group) = (&self.asg, base_group(&self.id, &self.asg));
        group.target = self.target_of(self.effective_launch());
        group.set_members(self.members(self.effective_launch()));
        group.update_status = match overall_status(group.members()) {
            _ if !self.outdated_warm_instances(self.effective_launch()).is_empty() => UpdateStatus::Outdated,
            UpdateStatus::OnTarget if self.is_warm_pool_unknown() && !self.is_warm_pool_refreshed() => {
                UpdateStatus::Unknown
            }
            update_status => update_status,
        };
        if self.read_error.is_some() {
            group.depth = ReadDepth::LikelyActive;
        }
        group.previous = self
            .previous(group.members())
            .filter(|previous| {
                // With an image parameter, an outdated instance may have the same version as the group.
                group.target.as_ref().is_none_or(|target| !target.is_same(previous))
            })
            .map(Box::new);
        group.fallback = self.fallback().map(Box::new);
        group.health_signal =
            if asg.has_health_check() { HealthSignal::Present } else { HealthSignal::Absent };
        group.activity = self.activity();
        group.impaired = self.is_impaired();
        let rollout = self.latest_refresh().filter(|refresh| !refresh.has_unknown_outcome());
        group.rollout = rollout.map(|refresh| Box::new(self.rollout(refresh)));
        group.blocked_by = asg.status.as_ref().map(|_| "its deletion".into());
        group.events = self.refreshes.iter().flat_map(refresh_events).chain(self.activity_events()).collect();
        group.events.sort_by_key(|event| event.at);
        group.facts = self.facts();
        group
    }

    /// A group below its desired capacity is busy, because within seconds Auto Scaling either launches an instance
    /// or records why it cannot.
    pub fn activity(&self) -> Activity {
        let asg = &self.asg;
        if asg.status.is_some() {
            Activity::Deleting
        } else if asg.desired_capacity.is_none()
            || self.latest_refresh().is_some_and(Refresh::has_unknown_outcome)
            || !asg.instances.iter().all(Instance::has_known_state)
        {
            Activity::Unknown
        } else if asg.is_below_capacity() && !self.cannot_launch() {
            Activity::Busy
        } else {
            Activity::Idle
        }
    }

    pub fn cannot_launch(&self) -> bool {
        let asg = &self.asg;
        asg.is_below_capacity() && asg.is_suspended("Launch")
            || (asg.is_below_capacity() || !asg.is_capacity_known()) && !self.failed_launches().is_empty()
    }

    /// Whether no instance is in service, for a reason other than scaling out from zero.
    pub fn is_down(&self) -> bool {
        if !self.asg.is_out_of_service() || self.activities.is_none() {
            return false;
        }
        let joins = self.join_activities();
        let mut starting =
            self.asg.instances.iter().filter(|it| it.stage() == LifecycleStage::Starting).peekable();
        let is_new =
            |it: &Instance| joins.get(it.instance_id.as_str()).is_some_and(|it| it.age() < RECENT_ACTIVITY);
        starting.peek().is_some() && !starting.any(is_new)
            || self.active_refresh().is_none()
                && self.activities().iter().any(|it| it.is_instance_failure() && it.age() < RECENT_ACTIVITY)
    }

    pub fn is_impaired(&self) -> bool {
        self.asg.status.is_none()
            && (self.cannot_launch() || self.is_down() || self.replacement_loop.is_some())
    }

    /// Returns the version that the outdated instances run. It prefers healthy instances, and those from an
    /// unfinished refresh come last.
    fn previous(&self, members: &[Member]) -> Option<Target> {
        let unfinished = self.unfinished_version();
        let outdated = self
            .asg
            .instances
            .iter()
            .zip(members)
            .filter(|(_, it)| it.update_status == UpdateStatus::Outdated);
        let is_attempt = |launch: &LaunchSettings| unfinished.is_some() && launch.spec() == unfinished;
        let best = outdated.min_by_key(|(instance, member)| {
            (is_attempt(&instance.launch), member.health == Health::Unhealthy)
        });
        self.target_of(&best?.0.launch)
    }

    fn fallback(&self) -> Option<Target> {
        let (saved, unfinished) = (self.saved_version()?, self.unfinished_version()?);
        let remaining = || self.asg.instances.iter().filter(|it| it.stage() != LifecycleStage::Leaving);
        let mut on_saved = remaining().filter(|it| it.launch.spec().as_ref() == Some(&saved)).peekable();
        let may_be_healthy = on_saved.peek().is_none() || on_saved.any(|it| !it.is_unhealthy());
        // A third version means that the group was repointed without a refresh, so its own version is unproven.
        let has_third_version =
            remaining().any(|it| it.launch.spec().is_none_or(|runs| runs != saved && runs != unfinished));
        if may_be_healthy && !has_third_version { self.target_of(&self.asg.launch) } else { None }
    }
}

fn refresh_events(refresh: &Refresh) -> impl Iterator<Item = GroupEvent> {
    let outcome =
        if refresh.status() == RefreshStatus::Successful { EventLevel::Info } else { EventLevel::Error };
    let events = [
        (refresh.start_time, EventLevel::Info, Text::from("instance refresh started")),
        (refresh.rollback_details.rollback_start_time, EventLevel::Error, "rollback started".into()),
        (refresh.end_time, outcome, format!("instance refresh ended: {}", refresh.describe()).into()),
    ];
    events.into_iter().filter_map(|(at, severity, text)| Some(GroupEvent { at: at?, severity, text }))
}
