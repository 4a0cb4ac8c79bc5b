//! Turning an order into steps for a group: cancel, repoint and rollback.

use super::launch::Launch;
use super::refresh::{Refresh, Status};
use super::snapshot::{Extras, Snapshot};
use super::steps::{GroupAction, Task};
use crate::clouds::PlanError;
use crate::clouds::aws::client::{Action, Aws};
use crate::clouds::aws::ids::GroupId;
use crate::clouds::aws::templates::{Resolved, Spec};
use crate::fleet::{Group, Health, Standing, Target, Text};
use crate::http::{Error, ErrorKind};
use crate::plan::{Destination, Draft, GuardId, Intent, Retarget, RollOptions, Span, Step, Undo};

pub(super) struct Drafter<'a> {
    aws: &'a Aws,
    pub snapshot: Snapshot,
    pub group: Group,
    pub draft: Draft,
}

impl Aws {
    pub(in crate::clouds::aws) async fn draft_group(
        &self,
        id: &GroupId,
        intent: &Intent,
        to: Option<&Destination>,
    ) -> Result<Draft, PlanError> {
        let snapshot = match self.snapshot(id, Extras::Needed).await {
            Err(error) if *intent == Intent::Cancel && error.kind != ErrorKind::NotFound => {
                return self.blind_cancel(id, &error);
            }
            snapshot => snapshot?,
        };
        let group = snapshot.group();
        let mut drafter = Drafter { aws: self, draft: Draft::about(vec![group.clone()]), snapshot, group };
        if let Some(operator) = &drafter.snapshot.description.operator.principal {
            return Ok(drafter
                .draft
                .refused(GuardId::Unsupported, format!("only {operator} may change {}", id.name)));
        }
        if let Some(options) =
            intent.roll_options().filter(|options| options.paced || options.upgrade.is_some())
        {
            let flag = if options.paced { "--paced" } else { "--upgrade" };
            let why = format!(
                "{flag} does not apply to {}: Auto Scaling runs the refresh, at the pace of --batch",
                id.name
            );
            return Ok(drafter.draft.refused(GuardId::Unsupported, why));
        }
        let (region, current) = (&id.arn.region, drafter.snapshot.heading().spec());
        let destination = match to {
            Some(to) => Some(
                self.api.destination(region, current.as_ref().map(|spec| spec.template.as_str()), to).await?,
            ),
            None => None,
        };
        match (intent, destination) {
            (Intent::Cancel, _) => drafter.cancel()?,
            (Intent::Roll(options), _) => drafter.roll(options)?,
            (Intent::Repoint { roll: None }, Some((spec, resolved))) => {
                drafter.repoint_alone(&spec, &resolved)?
            }
            (Intent::Repoint { roll: Some(options) }, Some((spec, resolved))) => {
                drafter.repoint_and_roll(&spec, resolved, options)?
            }
            (Intent::Rollback(options), Some((_, resolved))) => drafter.roll_back(resolved, options)?,
            (Intent::Recover { .. } | Intent::Restore, _) => {
                drafter.note(format!("{} needs nothing of that kind.", id.name))
            }
            (intent, _) => {
                let why = format!(
                    "rolltop does not {} an Auto Scaling group; a refresh does not block that",
                    intent.verb()
                );
                return Ok(drafter.draft.refused(GuardId::Unsupported, why));
            }
        }
        Ok(drafter.draft)
    }

    fn blind_cancel(&self, id: &GroupId, error: &Error) -> Result<Draft, PlanError> {
        // The call goes by name, and would stop a namesake's refresh.
        if self.is_elsewhere(&id.arn) {
            return Err(id.arn.gone().into());
        }
        let cancel = self.group_step(
            id,
            "cancel whichever refresh is running",
            Task::Cancel { refresh: None, at_once: false },
        )?;
        let draft = Draft { subjects: vec![id.resource()], steps: vec![cancel], ..Draft::default() };
        Ok(draft.refused(GuardId::Unreadable, format!("{} cannot be read: {error}", id.name)))
    }

    fn group_step(&self, id: &GroupId, summary: impl Into<Text>, task: Task) -> Result<Step, PlanError> {
        let action = GroupAction { group: id.clone(), task };
        Ok(self.step(&id.arn, summary, action.request()?, &Action::Group(action)))
    }
}

impl Drafter<'_> {
    pub fn step(&self, summary: impl Into<Text>, task: Task) -> Result<Step, PlanError> {
        self.aws.group_step(&self.snapshot.id, summary, task)
    }

    pub fn note(&mut self, note: impl Into<Text>) {
        self.draft.notes.push(note.into());
    }

    pub fn warn(&mut self, warning: impl Into<Text>) {
        self.draft.warnings.push(warning.into());
    }

    pub fn saved(&self) -> Launch {
        self.snapshot.description.launch.clone()
    }

    /// A command on this group. `spec` is spelled as briefly as stays exact.
    pub fn command(&self, verb: &str, spec: &Spec) -> String {
        let is_own = self.snapshot.heading().spec().is_some_and(|own| own.template == spec.template);
        let is_moving = self
            .draft
            .steps
            .iter()
            .flat_map(|step| &step.retargets)
            .any(|it| !it.to.exact().starts_with(&spec.template));
        let reference = if is_own && !is_moving { spec.version.to_string() } else { spec.to_string() };
        let words = shlex::try_join([self.group.name.as_str(), "--to", &reference]).unwrap_or_default();
        format!("rolltop {verb} {words}")
    }

    pub fn retarget(&self, to: Target) -> Vec<Retarget> {
        // After a refresh that did not finish, what is left behind is what it was rolling out.
        let attempted = self
            .snapshot
            .attempted()
            .filter(|_| self.group.target.as_ref().is_some_and(|it| it.is_same(&to)));
        let from = attempted.map(|spec| spec.target(spec.version.number())).or(self.group.target.clone());
        // A rollback always says where it went, so that repeating it goes no further.
        let is_news = self.draft.handles_running || from.as_ref() != Some(&to);
        Vec::from_iter(is_news.then(|| Retarget { group: self.group.id.clone(), from, to }))
    }

    /// Says what follows from the group coming to name `to`.
    pub fn describe_change(&mut self, to: &Spec) {
        let saved = self.saved();
        let block = match saved.is_mixed() {
            true => "mixed_instances_policy.launch_template.launch_template_specification",
            false => "launch_template",
        };
        let attribute = match saved.spec() {
            Some(own) if own == *to => return,
            Some(own) if own.template == to.template => format!("{block}.version"),
            Some(_) => block.to_owned(),
            None => "launch_configuration".to_owned(),
        };
        self.draft.drift.push(attribute.into());
        let apart = saved
            .overrides()
            .into_iter()
            .filter(|it| it.launch_template_specification.is_some() || it.image_id.is_some());
        let apart: Vec<_> = apart
            .map(|it| it.instance_type.unwrap_or_else(|| "those chosen by requirements".into()))
            .collect();
        if !apart.is_empty() {
            self.warn(format!(
                "These instance types keep a template or an image of their own: {}.",
                Text::list(apart, 6)
            ));
        }
    }

    fn cancel_step(&self, refresh: &Refresh, at_once: bool) -> Result<Step, PlanError> {
        let task = Task::Cancel { refresh: Some(refresh.id.clone()), at_once };
        let verb =
            if refresh.status() == Status::RollbackInProgress { "stop the rollback of" } else { "cancel" };
        let step = self.step(format!("{verb} the refresh {}", refresh.id), task)?;
        Ok(Step { before: Some(refresh.describe().into()), ..step })
    }

    fn cancel(&mut self) -> Result<(), PlanError> {
        self.draft.handles_running = true;
        let Some(refresh) = self.snapshot.live().filter(|refresh| refresh.status() != Status::Cancelling)
        else {
            self.note(format!("No refresh of {} is left to cancel.", self.group.name));
            return Ok(());
        };
        let is_going_back = refresh.status() == Status::RollbackInProgress;
        self.draft.steps.push(self.cancel_step(refresh, false)?);
        self.draft.rely_on("refresh", &refresh.id);
        let again = self.snapshot.heading().spec().map(|spec| self.command("repoint --roll", &spec));
        self.draft.undo =
            Undo::By(again.unwrap_or_else(|| format!("rolltop roll {}", self.group.name)).into());
        let saved = self.snapshot.target_of(&self.saved()).map(|target| target.label).unwrap_or_default();
        self.draft.leaves.push(format!("{} launches {saved} when it scales out.", self.group.name).into());
        self.warn(match is_going_back {
            true => "This stops the rollback that is running: instances not yet put back stay on the version that it is undoing.",
            false => "Cancel is not rollback: instances already replaced stay as they are, and Auto Scaling cannot roll this refresh back afterwards.",
        });
        Ok(())
    }

    pub fn repoint(&mut self, to: &Spec, number: Option<u64>) -> Result<(), PlanError> {
        let (from, target) = (self.saved(), to.target(number));
        let before = Some(from.describe().into());
        let step =
            self.step(format!("point the group at {to}"), Task::Repoint { to: from.with(to), from })?;
        self.draft.steps.push(Step { before, retargets: self.retarget(target), ..step });
        self.describe_change(to);
        Ok(())
    }

    fn repoint_alone(&mut self, to: &Spec, resolved: &Resolved) -> Result<(), PlanError> {
        let saved = self.saved();
        self.draft.rely_on("launch template", saved.describe());
        if saved.spec().as_ref() == Some(to) && self.snapshot.heading().spec().as_ref() == Some(to) {
            self.note(format!("{} names version {} already.", self.group.name, to.version));
            return Ok(());
        }
        self.repoint(to, resolved.numbered.version.number())?;
        let leaves = format!(
            "New instances get v{}. Those running stay as they are until a roll.",
            resolved.numbered.version
        );
        self.draft.leaves.push(leaves.into());
        self.warn("Auto Scaling cannot roll a later refresh back past this change. With --roll, the group changes only if the refresh succeeds.");
        self.draft.undo = self.undo("repoint", saved.spec());
        Ok(())
    }

    pub fn undo(&self, verb: &str, earlier: Option<Spec>) -> Undo {
        match earlier {
            Some(spec) => Undo::By(self.command(verb, &spec).into()),
            None => {
                Undo::Impossible("rolltop knows of no earlier launch template version to go back to".into())
            }
        }
    }

    /// Auto Scaling's own rollback goes to the version that the group names, and only if that is a plain number.
    pub fn platform_can_return_to(&self, spec: &Spec) -> bool {
        let saved = self.saved();
        saved.spec().as_ref() == Some(spec)
            && saved
                .specs()
                .all(|it| it.version.number().is_some() && !self.snapshot.has_parameter_image(&it))
    }

    fn roll_back(&mut self, good: Resolved, options: &RollOptions) -> Result<(), PlanError> {
        self.draft.handles_running = true;
        let (spec, saved) = (good.numbered.clone(), self.saved());
        self.draft.rely_on("launch template", saved.describe());
        let bad = self.snapshot.attempted().or(self.snapshot.saved()).filter(|bad| *bad != spec);
        let is_heading_there =
            self.snapshot.heading().spec().and_then(|it| self.snapshot.numbered(&it)) == Some(spec.clone());
        let plain = options.batch.is_none() && !options.include_current;
        match self.snapshot.live().map(|refresh| (refresh, refresh.status())) {
            Some((refresh, status)) if is_heading_there && status != Status::Cancelling => {
                let task = Task::Follow {
                    refresh: refresh.id.clone(),
                    backwards: status == Status::RollbackInProgress,
                };
                let step = self
                    .step(format!("wait for the refresh that is going to v{} already", spec.version), task)?;
                self.draft.steps.push(Step { span: Span::Rollout, ..step });
                return Ok(());
            }
            Some((refresh, Status::InProgress | Status::Baking))
                if plain && self.platform_can_return_to(&spec) =>
            {
                let disruption = self.disruption(self.due(&saved, false), refresh.bounds());
                let task = Task::RollBack { refresh: refresh.id.clone(), saved };
                let step =
                    self.step(format!("have Auto Scaling roll the refresh back to v{}", spec.version), task)?;
                let retargets = self.retarget(spec.target(spec.version.number()));
                self.draft.rely_on("refresh", &refresh.id);
                self.draft.steps.push(Step {
                    span: Span::Rollout,
                    disrupts: vec![disruption],
                    retargets,
                    ..step
                });
                self.refuse_if_suspended();
            }
            live => {
                if let Some((refresh, _)) = live {
                    // An instance of a broken build may sit in a lifecycle hook for an hour.
                    let steps = [
                        self.cancel_step(refresh, true)?,
                        self.step("wait until it has stopped", Task::AwaitStop)?,
                    ];
                    self.draft.rely_on("refresh", &refresh.id);
                    self.draft.steps.extend(steps);
                }
                // Before the refresh, so that scale-out is safe even if that fails.
                let is_saved = saved.spec().as_ref() == Some(&spec)
                    || self.snapshot.saved().as_ref() == Some(&spec) && self.is_all_on(&spec);
                if !is_saved {
                    self.repoint(&spec, spec.version.number())?;
                }
                let saved = if is_saved { saved } else { saved.with(&spec) };
                if good.has_parameter_image && !options.include_current && self.is_all_on(&spec) {
                    self.note(format!(
                        "{0} has no instance to move to v{1}. Its image is a Systems Manager parameter; if that has changed, `rolltop roll {0}` replaces all.",
                        self.group.name, spec.version
                    ));
                    self.warn_of_skipped(&saved, false);
                } else {
                    self.refresh(saved, Some(good), options)?;
                }
            }
        }
        if let Some(bad) = bad.filter(|_| !self.draft.steps.is_empty()) {
            self.draft.undo = Undo::By(self.command("repoint --roll", &bad).into());
        }
        Ok(())
    }

    /// Of those that a refresh would take. With a parameter image, the version's number is all there is to go by.
    fn is_all_on(&self, spec: &Spec) -> bool {
        let members = self.snapshot.members(&self.saved().with(spec));
        let mut instances = self.snapshot.description.instances.iter().zip(&members);
        self.snapshot.live().is_none()
            && instances.all(|(instance, member)| match member.standing {
                _ if member.protected || member.health == Health::Leaving => true,
                Standing::OnTarget => true,
                Standing::Outdated => false,
                Standing::Unknown => instance.launch.spec().as_ref() == Some(spec),
            })
    }
}
