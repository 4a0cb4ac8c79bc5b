//! Drafting an instance refresh.

use super::draft::Drafter;
use super::launch::Launch;
use super::members::Tally;
use super::refresh::Bounds;
use super::steps::{Start, Task};
use crate::clouds::PlanError;
use crate::clouds::aws::templates::{Resolved, Spec};
use crate::fleet::{Health, Member, Standing, Text, count, counted};
use crate::plan::{BatchSize, Disruption, GuardId, Refusal, RollOptions, Span, Step, Undo};

/// The percentage of `size` that comes closest to the batch without passing it.
fn percentage(batch: BatchSize, size: u32) -> u32 {
    let (size, wanted) = (size.max(1), batch.of(size));
    let rounded_up = wanted.saturating_mul(100).div_ceil(size);
    match batch {
        BatchSize::Percent(percent) => percent.get().into(),
        BatchSize::Count(_) if size.saturating_mul(rounded_up) / 100 <= wanted => rounded_up,
        BatchSize::Count(_) => (rounded_up - 1).max(1),
    }
}

fn is_due(member: &Member, everyone: bool) -> bool {
    member.health != Health::Leaving && (everyone || member.standing != Standing::OnTarget)
}

impl Drafter<'_> {
    pub fn size(&self) -> u32 {
        self.group.desired.unwrap_or_else(|| count(self.group.members().iter()))
    }

    pub fn due(&self, goal: &Launch, everyone: bool) -> Tally {
        Tally::of(self.snapshot.members(goal).iter().filter(|it| is_due(it, everyone) && !it.protected))
    }

    pub fn disruption(&self, due: Tally, bounds: Bounds) -> Disruption {
        let (group, (at_once, surge)) = (self.group.id.clone(), bounds.batch(self.size()));
        Disruption::Platform { group, total: due.total.max(1), serving: due.serving, at_once, surge }
    }

    pub fn warn_of_skipped(&mut self, goal: &Launch, everyone: bool) {
        let members = self.snapshot.members(goal);
        let skipped: Vec<_> =
            members.iter().filter(|it| is_due(it, everyone) && it.protected).map(|it| &it.name).collect();
        if !skipped.is_empty() {
            self.warn(format!(
                "Skips {}, protected or on standby: {}.",
                counted(skipped.len(), "instance"),
                Text::list(skipped, 10)
            ));
        }
    }

    pub fn refuse_if_suspended(&mut self) {
        if let Some(command) = self.snapshot.resume_command() {
            let why = format!(
                "{} has suspended processes that a refresh needs; first run `{command}`",
                self.group.name
            );
            self.draft.refusals.push(Refusal::new(GuardId::Unsupported, why));
        }
    }

    pub fn roll(&mut self, options: &RollOptions) -> Result<(), PlanError> {
        let heading = self.snapshot.heading().clone();
        let resolved = heading.spec().map(|spec| {
            let why = format!(
                "the launch template of {} cannot be read, so what {} stands for is not known",
                self.group.name, spec.version
            );
            self.snapshot
                .resolved
                .get(&spec)
                .cloned()
                .ok_or_else(|| PlanError::refused(GuardId::Unreadable, why))
        });
        let resolved = resolved.transpose()?;
        self.draft.rely_on(
            "target",
            resolved.as_ref().map_or_else(|| heading.describe(), |it| it.numbered.to_string()),
        );
        self.refresh(self.saved(), resolved.clone(), options)?;
        if self.draft.steps.is_empty() {
            return Ok(());
        }
        let Some(Resolved { numbered, .. }) = resolved else { return Ok(()) };
        let attempted = self.snapshot.attempted().filter(|attempted| *attempted != numbered);
        if let Some(attempted) = attempted
            .filter(|attempted| self.group.previous.as_ref().and_then(Spec::of).as_ref() == Some(attempted))
        {
            let onward = self.command("repoint --roll", &attempted);
            self.warn(format!(
                "This undoes the unfinished refresh to v{}. To finish that instead, run `{onward}`.",
                attempted.version
            ));
        }
        self.announce(&numbered, self.group.previous.as_ref().and_then(Spec::of));
        Ok(())
    }

    pub fn repoint_and_roll(
        &mut self,
        to: &Spec,
        resolved: Resolved,
        options: &RollOptions,
    ) -> Result<(), PlanError> {
        let (saved, numbered) = (self.saved(), resolved.numbered.clone());
        self.draft.rely_on("target", self.snapshot.heading().describe());
        self.draft.rely_on("destination", numbered.to_string());
        if self.due(&saved.with(&numbered), options.include_current).total == 0
            && saved.spec().as_ref() != Some(to)
        {
            self.note("No instance is to be replaced, so no refresh is needed.");
            self.warn_of_skipped(&saved.with(&numbered), options.include_current);
            self.repoint(to, numbered.version.number())?;
            self.draft.undo = self.undo("repoint", saved.spec());
            return Ok(());
        }
        self.refresh(saved, Some(resolved), options)?;
        if !self.draft.steps.is_empty() {
            let earlier = self.snapshot.saved().filter(|earlier| *earlier != numbered);
            self.announce(&numbered, earlier.or(self.group.previous.as_ref().and_then(Spec::of)));
        }
        Ok(())
    }

    /// Says what a refresh to `to` leaves, and whether it can be undone.
    fn announce(&mut self, to: &Spec, earlier: Option<Spec>) {
        self.describe_change(to);
        if let Some(alias) = self.saved().spec().filter(|spec| spec.version.number().is_none()) {
            self.warn(format!(
                "Once the refresh succeeds, the group names version {} in place of {}.",
                to.version, alias.version
            ));
        }
        self.note(match earlier.as_ref().is_some_and(|earlier| self.platform_can_return_to(earlier)) {
            true => "While it runs, Auto Scaling can roll this refresh back.",
            false => {
                "Auto Scaling cannot roll this refresh back; going back takes a cancel and a second refresh."
            }
        });
        self.draft.undo = self.undo("rollback", earlier);
    }

    /// Adds the refresh, unless it would replace nothing. `saved` is what the group names by then.
    pub fn refresh(
        &mut self,
        saved: Launch,
        to: Option<Resolved>,
        options: &RollOptions,
    ) -> Result<(), PlanError> {
        let desired = to.as_ref().map(|to| saved.with(&to.numbered));
        let goal = desired.as_ref().unwrap_or(&saved);
        let target = to.as_ref().map(|to| to.numbered.target(to.numbered.version.number()));
        let label = target.as_ref().map_or_else(|| saved.describe().into(), |target| target.label.clone());
        let cannot_tell = match &to {
            None => Some("With a launch configuration"),
            Some(to) if to.has_parameter_image => Some("With the image in a Systems Manager parameter"),
            Some(_) => None,
        };
        let everyone = options.include_current || cannot_tell.is_some();
        // A refresh that is being stopped may yet make instances of its own.
        let is_stopping = self.draft.handles_running && self.snapshot.live().is_some();
        let is_needless = self.due(goal, options.include_current).total == 0 && !is_stopping;
        if is_needless {
            self.note(format!("{} has no instance to move to {label}.", self.group.name));
        }
        self.warn_of_skipped(goal, everyone);
        if is_needless {
            return Ok(());
        }
        if let Some(case) = cannot_tell.filter(|_| !options.include_current) {
            self.warn(format!("{case}, a refresh cannot tell old instances from new, so it replaces all."));
        }
        self.refuse_if_suspended();
        self.warn_of_refresh();

        let (description, size, due) = (&self.snapshot.description, self.size(), self.due(goal, everyone));
        let gap = percentage(options.batch(), size);
        let bounds = match description.may_surge() {
            true => Bounds { least: 100, most: Some(100 + gap) },
            false => Bounds { least: 100 - gap, most: Some(100) },
        };
        let (at_once, surge) = bounds.batch(size);
        let order =
            if surge > 0 { "launching first" } else { "terminating first, as its maintenance policy asks" };
        if surge > 0 && !description.may_surge() {
            let warning = format!(
                "The maintenance policy asks to terminate first, but {gap}% of {size} is less than one instance, so Auto Scaling launches first and exceeds the group's size by one."
            );
            self.draft.warnings.push(warning.into());
        }
        let disruption = self.disruption(due, bounds);
        let is_repointed = self.draft.steps.iter().any(|step| !step.retargets.is_empty());
        let retargets =
            target.filter(|_| !is_repointed).map(|target| self.retarget(target)).unwrap_or_default();
        let start = Start {
            after: self.snapshot.refreshes.first().map(|refresh| refresh.id.clone()),
            warmup: description.warmup(),
            skip_matching: !everyone,
            saved,
            desired,
            bounds,
        };
        let step =
            self.step(format!("refresh to {label}, {at_once} at a time, {order}"), Task::Start(start))?;
        let before = Some(self.saved().describe().into());
        self.draft.steps.push(Step {
            span: Span::Rollout,
            before,
            disrupts: vec![disruption],
            retargets,
            ..step
        });
        self.draft.undo = Undo::Impossible("replaced instances are gone".into());
        Ok(())
    }

    fn warn_of_refresh(&mut self) {
        let description = &self.snapshot.description;
        let heaviest = description.instances.iter().map(|it| it.weight()).max().filter(|weight| *weight > 1);
        if heaviest.zip(description.desired_capacity).is_some_and(|(weight, desired)| weight >= desired) {
            self.warn("One instance weighs as much as the desired capacity, so Auto Scaling may replace all at once.");
        }
        if self.snapshot.latest().is_some_and(|refresh| refresh.preferences.alarm_specification.is_some()) {
            self.warn("The last refresh watched CloudWatch alarms. This one does not.");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_is_never_larger_than_was_asked_while_a_percentage_can_say_so() {
        for (size, wanted) in (1..=250u32).flat_map(|size| (1..=size).map(move |wanted| (size, wanted))) {
            let gap = percentage(wanted.to_string().parse().unwrap(), size);
            let (at_once, surge) = Bounds { least: 100, most: Some(100 + gap) }.batch(size);
            assert!(
                at_once == wanted || size > 100 && at_once <= wanted.max(size / 100),
                "{wanted} of {size}"
            );
            assert_eq!(surge, at_once);
        }
    }
}
