//! Turning an order into steps.

mod cancel;
mod policy;
mod recover;
mod retarget;
mod roll;
mod template;

use super::client::{Gcp, Id};
use super::ids::{GroupId, TemplateId};
use super::manager::Manager;
use super::read::{Extras, Snapshot};
use super::settings::{Change, describe};
use super::steps::{Action, Patch};
use crate::clouds::partial::optional;
use crate::clouds::{PlanError, preview};
use crate::fleet::{Group, History, Recollection, ResourceId, Text};
use crate::http::Request;
use crate::plan::{Aim, Draft, GuardId, Intent, Marks, Order, Step, StepKind};

/// A draft in the making.
pub struct Drafter<'a> {
    pub gcp: &'a Gcp,
    pub order: &'a Order,
    pub aim: &'a Aim,
    pub memory: Recollection,
    pub draft: Draft,
    marks: Marks,
}

impl Gcp {
    pub(super) async fn plan(&self, order: &Order, history: &dyn History) -> Result<Draft, PlanError> {
        let [aim] = order.aims.as_slice() else {
            return Err(PlanError::usage("GCP resources are planned one at a time"));
        };
        let memory = history.recall(&aim.id);
        let mut drafter =
            Drafter { gcp: self, order, aim, memory, draft: Draft::default(), marks: order.marks() };
        if order.intent.roll_options().is_some_and(|options| options.upgrade.is_some()) {
            return Err(PlanError::usage("--upgrade is for Azure scale sets only"));
        }
        match Id::parse(aim.id.as_str())? {
            Id::Group(id) => drafter.for_group(&id).await?,
            Id::Template(id) => drafter.for_template(&id).await?,
            Id::Pool(id) => drafter.for_pool(&id).await?,
        }
        Ok(drafter.draft)
    }
}

impl Drafter<'_> {
    async fn for_group(&mut self, id: &GroupId) -> Result<(), PlanError> {
        self.draft.subjects.push(id.resource());
        let intent = &self.order.intent;
        if *intent == Intent::Cancel {
            return self.cancel(id).await;
        }
        let snapshot = self.gcp.snapshot(id, Extras::Needed).await?;
        let group = self.group_with_owner(&snapshot).await;
        self.draft.groups.push(group.clone());
        self.rely_on_settings(&snapshot.manager, "");
        match intent {
            Intent::Roll(options) => self.roll(&snapshot, &group, None, options),
            Intent::Repoint { roll: None } => self.repoint(&snapshot).await,
            Intent::Repoint { roll: Some(options) } | Intent::Rollback(options) => {
                let versions = self.new_versions(&snapshot).await?;
                self.roll(&snapshot, &group, versions, options)
            }
            Intent::Restore => self.restore(&snapshot),
            Intent::Recover { finding } => self.recover_group(&snapshot, finding),
            Intent::Cancel | Intent::Delete { .. } => {
                self.refuse(
                    GuardId::Unsupported,
                    "on GCP rolltop deletes templates only: name one as template/NAME",
                );
                Ok(())
            }
        }
    }

    async fn for_template(&mut self, id: &TemplateId) -> Result<(), PlanError> {
        self.draft.subjects.push(id.resource());
        match &self.order.intent {
            Intent::Delete { extensions, .. } if !extensions.is_empty() => {
                Err(PlanError::usage("--extension is for Azure scale sets only"))
            }
            Intent::Delete { .. } | Intent::Recover { .. } => self.free_template(id).await,
            intent => {
                Err(PlanError::usage(format!("{} is a template; {} takes a group", id.name, intent.verb())))
            }
        }
    }

    /// A group's name need not give its owner away; its template's labels do.
    async fn group_with_owner(&self, snapshot: &Snapshot) -> Group {
        let mut group = snapshot.group(&self.memory);
        if let Some(release) = snapshot.manager.newest().filter(|_| group.owner.is_none()) {
            group.owner = optional(self.gcp.api.template(&release.template))
                .await
                .and_then(|template| template.owner());
        }
        group
    }

    fn rely_on_settings(&mut self, manager: &Manager, prefix: &str) {
        self.draft.rely_on(format!("{prefix}target"), describe(manager.versions()));
        // Whoever started the rollout ahead may put the policy back when it ends.
        if !self.order.intent.queues() {
            self.draft.rely_on(format!("{prefix}policy"), Text::of(manager.policy()));
        }
    }

    pub fn refuse(&mut self, guard: GuardId, message: impl Into<Text>) {
        self.draft.refusals.push(crate::plan::Refusal::new(guard, message));
    }

    pub fn note(&mut self, note: impl Into<Text>) {
        self.draft.notes.push(note.into());
    }

    pub fn warn(&mut self, warning: impl Into<Text>) {
        self.draft.warnings.push(warning.into());
    }

    pub fn write(
        &self,
        on: &ResourceId,
        summary: impl Into<Text>,
        action: &Action,
        request: &Request,
    ) -> Step {
        Step {
            preview: preview(&self.gcp.api.reader, request),
            ..Step::new(StepKind::Write, on, summary, action)
        }
    }

    /// One PATCH. Whatever it does to the policy is recorded as temporary.
    fn patch(
        &mut self,
        manager: &Manager,
        change: Change,
        summary: impl Into<Text>,
    ) -> Result<Step, PlanError> {
        let loosens = self.loosened(manager, &change.policy);
        let retargets = retarget::retargets(manager, &change);
        let before = format!("{}; policy {}", describe(manager.versions()), manager.policy());
        let patch = Patch {
            group: manager.id.clone(),
            mark: self.marks.fresh(),
            before: manager.settings.clone(),
            change,
        };
        let request = patch.request(self.gcp, manager)?;
        let step = self.write(&manager.id.id(), summary, &Action::Patch(Box::new(patch)), &request);
        Ok(Step { before: Some(before.into()), loosens, retargets, ..step })
    }

    fn drifts(&mut self, attribute: &str) {
        if !self.draft.drift.iter().any(|known| *known == attribute) {
            self.draft.drift.push(attribute.into());
        }
    }
}
