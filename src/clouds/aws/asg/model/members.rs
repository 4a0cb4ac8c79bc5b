//! Converts instances to members. No field marks an instance as outdated, so each is compared with what the group
//! would launch now.

use super::AsgState;
use crate::clouds::aws::asg::wire::{Instance, LaunchSettings, LifecycleStage, TemplateOverride};
use crate::clouds::aws::launch_template::TemplateSpec;
use crate::fleet::{Health, Member, Target, UpdateStatus, count};
use crate::text::Text;

/// Which instances a rollout replaces.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Replace {
    Outdated,
    All,
}

impl Replace {
    /// Whether a rollout would want to replace `member`, regardless of its protection.
    pub fn includes(self, member: &Member) -> bool {
        member.health != Health::Leaving
            && (self == Self::All || member.update_status != UpdateStatus::OnTarget)
    }
}

/// Counts the instances that a rollout would replace.
#[derive(Clone, Copy)]
pub struct InstanceCounts {
    pub total: u32,
    pub serving: u32,
}

impl InstanceCounts {
    pub fn of<'a>(members: impl Iterator<Item = &'a Member> + Clone) -> Self {
        // An instance in its grace period is in service, and may already be taking traffic.
        let may_serve =
            |it: &&Member| it.is_serving() || it.health == Health::WarmingUp && it.action.is_none();
        Self { total: count(members.clone()), serving: count(members.filter(may_serve)) }
    }
}

impl AsgState {
    pub fn target_of(&self, launch: &LaunchSettings) -> Option<Target> {
        self.labelled_target(
            launch,
            self.effective_launch().spec().as_ref().map(|main| main.template.as_str()),
        )
    }

    /// A version of any template but the main one is labelled with its template id.
    fn labelled_target(&self, launch: &LaunchSettings, main_template: Option<&str>) -> Option<Target> {
        let Some(spec) = launch.spec() else {
            return launch.launch_configuration_name.as_ref().map(|name| Target::new(name, name));
        };
        let mut target = spec.target(self.numbered(&spec).and_then(|it| it.version.number()));
        if main_template.is_some_and(|main| main != spec.template) {
            target.label = target.exact().clone();
        }
        Some(target)
    }

    pub fn numbered(&self, spec: &TemplateSpec) -> Option<TemplateSpec> {
        let known = self.resolved.get(spec).map(|resolved| resolved.numbered.clone());
        known.or_else(|| spec.version.number().map(|_| spec.clone()))
    }

    /// Returns the Systems Manager parameter that supplies the image of `spec`.
    pub fn image_parameter(&self, spec: &TemplateSpec) -> Option<&str> {
        let by_number = || self.resolved.values().find(|resolved| resolved.numbered == *spec);
        self.resolved.get(spec).or_else(by_number)?.image_parameter.as_deref()
    }

    pub fn has_parameter_image(&self, launch: &LaunchSettings) -> bool {
        launch.specs().any(|spec| self.image_parameter(&spec).is_some())
    }

    /// Returns the instances as members, in the same order, each compared with `goal`.
    pub fn members(&self, goal: &LaunchSettings) -> Vec<Member> {
        let (update_status, joins) = (self.status_against(goal), self.join_activities());
        let main_template = self.effective_launch().spec().map(|spec| spec.template);
        let none_serves = self.all_fail_ignored_check();
        let loops_from = self.replacement_loop.as_ref().and_then(|it| it.continues_from);
        let member = |instance: &Instance| {
            let (stage, id) = (instance.stage(), &instance.instance_id);
            let join = joins.get(id.as_str()).copied();
            let (health, error) = match self.health(instance, join) {
                Health::Unhealthy => (Health::Unhealthy, self.health_error(instance)),
                _ if none_serves && stage == LifecycleStage::InService => {
                    (Health::Unhealthy, self.health_error(instance))
                }
                health => (health, self.ignored_health_error(instance, join)),
            };
            let is_in_flight = matches!(stage, LifecycleStage::Starting | LifecycleStage::Leaving)
                && !instance.is_retained();
            Member {
                zone: instance.availability_zone.as_ref().map(Into::into),
                version: self.version_of(instance, main_template.as_deref()),
                update_status: update_status(instance),
                health,
                action: is_in_flight.then(|| (&instance.lifecycle_state).into()),
                protected: instance.is_protected() || stage == LifecycleStage::Standby,
                in_repair_loop: loops_from.is_some() && join.and_then(|it| it.start_time) >= loops_from,
                error,
                created_at: join.filter(|it| it.is_launch()).and_then(|it| it.start_time),
                ..Member::new(id, id)
            }
        };
        self.asg.instances.iter().map(member).collect()
    }

    /// Returns the label of the instance's version. It includes the AMI if the image parameter has changed since the
    /// launch.
    fn version_of(&self, instance: &Instance, main_template: Option<&str>) -> Option<Text> {
        let label = self.labelled_target(&instance.launch, main_template)?.label;
        let current = instance.launch.spec().and_then(|spec| self.current_image(&spec));
        Some(match self.image_of(instance).zip(current) {
            Some((image, current)) if image != current => format!("{label} {image}").into(),
            _ => label,
        })
    }

    pub fn status_against<'a>(&'a self, goal: &'a LaunchSettings) -> impl Fn(&Instance) -> UpdateStatus + 'a {
        let (main, overrides) = (goal.spec(), goal.overrides());
        move |instance| match &main {
            Some(main) => self.update_status(instance, main, &overrides),
            None if goal.launch_configuration_name.is_none() => UpdateStatus::Unknown,
            None if goal.launch_configuration_name == instance.launch.launch_configuration_name => {
                UpdateStatus::OnTarget
            }
            None => UpdateStatus::Outdated,
        }
    }

    fn update_status(
        &self,
        instance: &Instance,
        main: &TemplateSpec,
        overrides: &[TemplateOverride],
    ) -> UpdateStatus {
        let own_override = overrides
            .iter()
            .find(|it| it.instance_type.is_some() && it.instance_type == instance.instance_type);
        let lists_every_type = !overrides.is_empty() && overrides.iter().all(|it| it.instance_type.is_some());
        let has_other_image = own_override
            .and_then(|it| it.image_id.as_ref())
            .zip(instance.image_id.as_ref())
            .is_some_and(|(a, b)| a != b);
        if has_other_image || own_override.is_none() && lists_every_type && instance.instance_type.is_some() {
            return UpdateStatus::Outdated;
        }
        let Some(running) = instance.launch.spec() else { return UpdateStatus::Outdated };
        // An override with instance requirements may have its own template, and an instance of any type may come
        // from it.
        let by_requirements = overrides.iter().filter(|it| it.instance_type.is_none());
        let mut by_requirements = by_requirements.filter_map(|it| it.launch_template_specification.as_ref());
        let wanted = own_override.and_then(|it| it.launch_template_specification.as_ref());
        let wanted =
            wanted.or_else(|| by_requirements.find(|it| it.template == running.template)).unwrap_or(main);
        if running.template != wanted.template {
            return UpdateStatus::Outdated;
        }
        if running.version.number().is_none() {
            return UpdateStatus::Unknown;
        }
        match self.numbered(wanted) {
            Some(numbered) if numbered != running => UpdateStatus::Outdated,
            Some(_) if self.image_parameter(wanted).is_none() => UpdateStatus::OnTarget,
            Some(_) => match self.image_of(instance).zip(self.current_image(wanted)) {
                Some((image, current)) if image == current => UpdateStatus::OnTarget,
                Some(_) => UpdateStatus::Outdated,
                None => UpdateStatus::Unknown,
            },
            None => UpdateStatus::Unknown,
        }
    }
}
