//! Instances as members. No field says "outdated", so each is held against what the group would launch now.

use super::launch::{Launch, Override};
use super::snapshot::Snapshot;
use super::wire::{Instance, Stage};
use crate::clouds::aws::templates::Spec;
use crate::fleet::{Health, Member, Standing, Target, count};

/// The members that a rollout would replace.
#[derive(Clone, Copy)]
pub struct Tally {
    pub total: u32,
    pub serving: u32,
}

impl Tally {
    pub fn of<'a>(members: impl Iterator<Item = &'a Member> + Clone) -> Self {
        Self { total: count(members.clone()), serving: count(members.filter(|member| member.is_serving())) }
    }
}

impl Instance {
    pub fn is_unhealthy(&self) -> bool {
        self.health_status.eq_ignore_ascii_case("Unhealthy")
    }
}

impl Snapshot {
    pub fn target_of(&self, launch: &Launch) -> Option<Target> {
        let Some(spec) = launch.spec() else {
            return launch.launch_configuration_name.as_ref().map(|name| Target::new(name, name));
        };
        let mut target = spec.target(self.numbered(&spec).and_then(|it| it.version.number()));
        if self.heading().spec().is_some_and(|main| main.template != spec.template) {
            target.label = target.exact().clone();
        }
        Some(target)
    }

    pub fn numbered(&self, spec: &Spec) -> Option<Spec> {
        let known = self.resolved.get(spec).map(|resolved| resolved.numbered.clone());
        known.or_else(|| spec.version.number().map(|_| spec.clone()))
    }

    pub fn has_parameter_image(&self, spec: &Spec) -> bool {
        self.resolved.get(spec).is_some_and(|resolved| resolved.has_parameter_image)
    }

    /// Its members, judged against `goal`.
    pub fn members(&self, goal: &Launch) -> Vec<Member> {
        let (main, overrides) = (goal.spec(), goal.overrides());
        let member = |instance: &Instance| {
            let (stage, id) = (instance.stage(), &instance.instance_id);
            let standing = match &main {
                Some(main) => self.standing(instance, main, &overrides),
                None if goal.launch_configuration_name.is_none() => Standing::Unknown,
                None if goal.launch_configuration_name == instance.launch.launch_configuration_name => {
                    Standing::OnTarget
                }
                None => Standing::Outdated,
            };
            let health = match stage {
                Stage::Leaving => Health::Leaving,
                Stage::Aside => Health::Stopped,
                Stage::Starting => Health::WarmingUp,
                Stage::InService if instance.is_unhealthy() => Health::Unhealthy,
                Stage::InService
                    if self.description.has_health_check()
                        && instance.health_status.eq_ignore_ascii_case("Healthy") =>
                {
                    Health::Healthy
                }
                Stage::InService => Health::Unknown,
            };
            Member {
                zone: instance.availability_zone.as_ref().map(Into::into),
                version: self.target_of(&instance.launch).map(|target| target.label),
                standing,
                health,
                action: matches!(stage, Stage::Starting | Stage::Leaving)
                    .then(|| (&instance.lifecycle_state).into()),
                protected: instance.is_protected() || stage == Stage::Aside,
                ..Member::new(id, id)
            }
        };
        self.description.instances.iter().map(member).collect()
    }

    fn standing(&self, instance: &Instance, main: &Spec, overrides: &[Override]) -> Standing {
        let own = overrides
            .iter()
            .find(|it| it.instance_type.is_some() && it.instance_type == instance.instance_type);
        let names_every_type = !overrides.is_empty() && overrides.iter().all(|it| it.instance_type.is_some());
        let has_other_image = own
            .and_then(|it| it.image_id.as_ref())
            .zip(instance.image_id.as_ref())
            .is_some_and(|(a, b)| a != b);
        if has_other_image || own.is_none() && names_every_type && instance.instance_type.is_some() {
            return Standing::Outdated;
        }
        let Some(runs) = instance.launch.spec() else { return Standing::Outdated };
        // An override that states requirements may bring a template too, and any type may have come from it.
        let by_requirements = overrides.iter().filter(|it| it.instance_type.is_none());
        let mut by_requirements = by_requirements.filter_map(|it| it.launch_template_specification.as_ref());
        let wanted = own.and_then(|it| it.launch_template_specification.as_ref());
        let wanted =
            wanted.or_else(|| by_requirements.find(|it| it.template == runs.template)).unwrap_or(main);
        match self.numbered(wanted).filter(|_| runs.version.number().is_some()) {
            _ if runs.template != wanted.template => Standing::Outdated,
            Some(numbered) if numbered != runs => Standing::Outdated,
            Some(_) if !self.has_parameter_image(wanted) => Standing::OnTarget,
            _ => Standing::Unknown,
        }
    }
}
