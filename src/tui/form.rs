//! The options that the operator can edit in the plan dialog.

use std::fmt::Display;
use std::num::NonZeroUsize;
use std::sync::Arc;

use tui_input::Input;

use super::event::PlanInput;
use super::form_field::{FieldValue, FormField};
use super::form_targets::FormTargets;
use super::record::Record;
use crate::config::parse_duration;
use crate::engine::PlanRequest;
use crate::fleet::{Capabilities, Group, RowKey, Support};
use crate::plan::{GuardId, Intent, Plan, RollOptions, RunOptions, Upgrade};
use crate::text::Text;

/// The editable request behind a plan. Its groups are fixed when the form is created.
#[derive(Clone, Debug)]
pub struct PlanForm {
    /// The request with the current switches. [`PlanForm::to_request`] adds the text fields.
    base: PlanInput,
    pub targets: FormTargets,
    canary: Input,
    waves: Input,
    bake: Input,
    verify: Input,
    /// Whether the plan is to be discarded, or the settings kept.
    only_records: bool,
    /// Whether it was opened as a deploy, which puts the options of one first.
    is_deploy_form: bool,
    batch: Input,
    parallel: Input,
    extensions: Input,
    reason: Input,
    /// The group's versions. It is empty unless planning found that the group runs two.
    pub versions: Vec<Text>,
    from: Option<usize>,
    /// The overridable guards that have refused a plan from this form.
    overridable: Vec<GuardId>,
    /// The capabilities of each kind of group that is known to be in the plan.
    capabilities: Vec<&'static Capabilities>,
    pub journal_failed: bool,
}

impl PlanForm {
    /// `find` looks a group up in the table.
    pub fn new(plan_input: PlanInput, find: impl Fn(&RowKey) -> Option<Arc<Group>>) -> Self {
        let targets = match &plan_input {
            PlanInput::New(request) => FormTargets::new(request, find),
            _ => FormTargets::default(),
        };
        let mut capabilities = Vec::new();
        for group in targets.groups.iter().flat_map(|target| &target.group) {
            add_capabilities(&mut capabilities, group.capabilities);
        }
        Self {
            is_deploy_form: matches!(&plan_input, PlanInput::New(request) if matches!(request.intent, Intent::Repoint { roll: Some(_) })),
            base: plan_input,
            targets,
            canary: Input::default(),
            waves: Input::default(),
            bake: Input::default(),
            verify: Input::default(),
            only_records: false,
            batch: Input::default(),
            parallel: Input::default(),
            extensions: Input::default(),
            reason: Input::default(),
            versions: Vec::new(),
            from: None,
            overridable: Vec::new(),
            capabilities,
            journal_failed: false,
        }
    }

    pub fn request(&self) -> Option<&PlanRequest> {
        match &self.base {
            PlanInput::New(request) => Some(request),
            _ => None,
        }
    }

    fn intent(&self) -> Option<&Intent> {
        self.request().map(|request| &request.intent)
    }

    pub fn title(&self) -> String {
        match &self.base {
            PlanInput::New(request) => {
                let part = if request.intent.members().is_empty() { "" } else { "part of " };
                format!(
                    "{} {part}{}",
                    request.intent.verb(),
                    Text::list(self.targets.groups.iter().map(|it| &it.name), 3)
                )
            }
            PlanInput::Resume(plan, _) => format!("resume {plan}"),
            PlanInput::Restore(..) => "restore".into(),
            PlanInput::Promote(plan, _) => format!("promote {plan}"),
            PlanInput::Pause(plan, _) => format!("pause {plan}"),
            PlanInput::RollbackPlan(plan, ..) => format!("roll back {plan}"),
            PlanInput::Ack(..) => "acknowledge".into(),
        }
    }

    /// What to journal in place of making a plan, if the form asks for that.
    pub fn record(&self) -> Option<Record> {
        match &self.base {
            PlanInput::Resume(plan, _) if self.only_records => Some(Record::Discard(plan.clone())),
            PlanInput::Restore(group, _) if self.only_records => Some(Record::Keep(group.clone())),
            PlanInput::Ack(rows, _) => Some(Record::Ack(rows.clone())),
            _ => None,
        }
    }

    pub fn is_rollback(&self) -> bool {
        matches!(self.intent(), Some(Intent::Rollback(_)))
    }

    /// The field in which an image or template must be entered before there is anything to plan.
    pub fn missing_target(&self) -> Option<FormField> {
        if self.needs_target() { self.targets.first_missing() } else { None }
    }

    pub fn is_missing_reason(&self) -> bool {
        !self.options().overrides.is_empty() && self.reason().is_none()
    }

    fn needs_target(&self) -> bool {
        matches!(self.intent(), Some(Intent::Repoint { .. }))
    }

    /// Adds the options that `plan` shows to be relevant.
    pub fn update_from(&mut self, plan: &Plan) {
        for violation in plan.group_plans.iter().flat_map(|group_plan| &group_plan.violations) {
            if violation.is_overridable() && !self.overridable.contains(&violation.guard) {
                self.overridable.push(violation.guard);
            }
        }
        for proposal in plan.group_plans.iter().map(|group_plan| &group_plan.proposal) {
            for subject in &proposal.resources {
                let group = proposal.groups.iter().find(|group| group.id == subject.id);
                if let Some(kind) = group.map(|group| group.capabilities).or(proposal.capabilities) {
                    add_capabilities(&mut self.capabilities, kind);
                }
            }
        }
    }

    /// Whether the option affects some of the groups and none of them would refuse it. An option that is
    /// already set stays in the form, so that it can be cleared.
    fn is_supported(&self, field: FormField) -> bool {
        let is_set = match self.value(field) {
            FieldValue::Typed { input, .. } => non_empty(input).is_some(),
            FieldValue::Switch(is_on) => is_on,
            FieldValue::Chosen(chosen) => chosen.is_some(),
        };
        if is_set {
            return true;
        }
        let Some(feature) = field.feature() else { return true };
        let support = || self.capabilities.iter().map(|kind| kind.of(feature));
        // Only the groups of the first wave get a canary, so the others need not support one.
        if field == FormField::Canary {
            return support().any(|it| it == Support::Yes);
        }
        support().any(|it| it == Support::Yes) && !support().any(|it| matches!(it, Support::No(_)))
    }

    pub fn fields(&self) -> Vec<FormField> {
        let intent = self.intent();
        let is = |test: fn(&Intent) -> bool| intent.is_some_and(test);
        let (rolls, deploys) = (self.base.roll_options().is_some(), is(Intent::is_deploy));
        let is_many = self.targets.is_per_group() || matches!(self.base, PlanInput::RollbackPlan(..));
        let is_whole_roll = is(|intent| matches!(intent, Intent::Roll(roll) if roll.members.is_empty()));
        let is_staged = deploys && is(|intent| intent.members().is_empty());
        let takes_target = self.needs_target() || self.is_rollback();
        let offered = [
            (FormField::From, !self.versions.is_empty()),
            (FormField::Roll, self.needs_target()),
            (FormField::Batch, rolls),
            (FormField::Paced, rolls),
            (FormField::Queue, deploys),
            (FormField::IncludeCurrent, is_whole_roll),
            (FormField::IgnorePdb, rolls),
            (FormField::Parallel, is_many && rolls),
            (FormField::Upgrade, is_whole_roll),
            (FormField::Canary, is_staged),
            (FormField::Waves, is_staged && is_many),
            (FormField::Bake, is_staged),
            (FormField::Verify, is_staged),
            (FormField::Hold, is_staged),
            (FormField::Discard, matches!(self.base, PlanInput::Resume(..))),
            (FormField::Keep, matches!(self.base, PlanInput::Restore(..))),
            (FormField::Extensions, is(|intent| matches!(intent, Intent::Delete { .. }))),
            (FormField::Force, is(|intent| matches!(intent, Intent::Delete { .. }))),
            (FormField::WithoutJournal, self.journal_failed && intent == Some(&Intent::Cancel)),
        ];
        let offered = offered.into_iter().filter(|&(field, applies)| applies && self.is_supported(field));
        let mut offered: Vec<_> = offered.map(|(field, _)| field).collect();
        offered.sort_by_key(|field| self.is_deploy_form && !field.is_deploy_option());
        let targets = self.targets.fields().filter(|_| takes_target);
        targets
            .chain(offered)
            .chain(self.overridable.iter().copied().map(FormField::Override))
            .chain([FormField::Reason])
            .collect()
    }

    pub fn value(&self, field: FormField) -> FieldValue<'_> {
        let typed = |input, placeholder| FieldValue::Typed { input, placeholder };
        let roll = self.base.roll_options();
        let switch = |is_on: fn(&RollOptions) -> bool| FieldValue::Switch(roll.is_some_and(is_on));
        match field {
            FormField::Target if self.targets.is_per_group() => {
                typed(&self.targets.shared, "each has its own")
            }
            FormField::Target if self.needs_target() => typed(&self.targets.shared, "an image or a template"),
            FormField::Target => typed(&self.targets.shared, "the last good version"),
            FormField::GroupTarget(position) => {
                let input = self.targets.groups.get(position).map_or(&self.targets.shared, |it| &it.input);
                match non_empty(&self.targets.shared) {
                    Some(_) => typed(input, "the one for all"),
                    None if self.needs_target() => typed(input, "an image or a template"),
                    None => typed(input, "the last good version"),
                }
            }
            FormField::Canary => typed(&self.canary, "none"),
            FormField::Waves => typed(&self.waves, "one wave"),
            FormField::Bake => typed(&self.bake, "none"),
            FormField::Verify => typed(&self.verify, "no command"),
            FormField::Hold => FieldValue::Switch(self.options().deploy.hold),
            FormField::Discard | FormField::Keep => FieldValue::Switch(self.only_records),
            FormField::Upgrade => FieldValue::Chosen(roll.and_then(|roll| roll.upgrade).map(Text::of)),
            FormField::Batch => typed(&self.batch, "20%"),
            FormField::Parallel => typed(&self.parallel, "1"),
            FormField::Extensions => typed(&self.extensions, "none: delete it all"),
            FormField::Reason => {
                typed(&self.reason, if self.is_missing_reason() { "required to override" } else { "" })
            }
            FormField::From => FieldValue::Chosen(self.version().cloned()),
            FormField::Roll => switch(|_| true),
            FormField::Paced => switch(|roll| roll.paced),
            FormField::Queue => switch(|roll| roll.queue),
            FormField::IncludeCurrent => switch(|roll| roll.include_current),
            FormField::IgnorePdb => switch(|roll| roll.ignore_pdb),
            FormField::Force => {
                FieldValue::Switch(matches!(self.intent(), Some(Intent::Delete { force: true, .. })))
            }
            FormField::WithoutJournal => FieldValue::Switch(self.options().without_journal),
            FormField::Override(guard) => FieldValue::Switch(self.options().overrides.contains(&guard)),
        }
    }

    pub fn input(&mut self, field: FormField) -> Option<&mut Input> {
        match field {
            FormField::Target => Some(&mut self.targets.shared),
            FormField::GroupTarget(position) => self.targets.groups.get_mut(position).map(|it| &mut it.input),
            FormField::Canary => Some(&mut self.canary),
            FormField::Waves => Some(&mut self.waves),
            FormField::Bake => Some(&mut self.bake),
            FormField::Verify => Some(&mut self.verify),
            FormField::Batch => Some(&mut self.batch),
            FormField::Parallel => Some(&mut self.parallel),
            FormField::Extensions => Some(&mut self.extensions),
            FormField::Reason => Some(&mut self.reason),
            _ => None,
        }
    }

    pub fn toggle(&mut self, field: FormField) {
        let options = self.base.options_mut();
        match field {
            FormField::Override(guard) if options.overrides.contains(&guard) => {
                options.overrides.retain(|other| *other != guard)
            }
            FormField::Override(guard) => options.overrides.push(guard),
            FormField::WithoutJournal => options.without_journal ^= true,
            FormField::Hold => options.deploy.hold ^= true,
            FormField::Discard | FormField::Keep => self.only_records ^= true,
            FormField::From => {
                let next = self.from.map_or(0, |from| from + 1);
                self.from = Some(if next < self.versions.len() { next } else { 0 });
            }
            _ => {}
        }
        match (field, self.base.roll_options_mut()) {
            (FormField::Paced, Some(roll)) => roll.paced ^= true,
            (FormField::Queue, Some(roll)) => roll.queue ^= true,
            (FormField::IncludeCurrent, Some(roll)) => roll.include_current ^= true,
            (FormField::IgnorePdb, Some(roll)) => roll.ignore_pdb ^= true,
            (FormField::Upgrade, Some(roll)) => {
                roll.upgrade = match roll.upgrade {
                    None => Some(Upgrade::Os),
                    Some(Upgrade::Os) => Some(Upgrade::Extensions),
                    Some(Upgrade::Extensions) => None,
                };
            }
            _ => {}
        }
        let PlanInput::New(PlanRequest { intent, options, .. }) = &mut self.base else { return };
        match (field, intent) {
            (FormField::Roll, Intent::Repoint { roll }) => {
                *roll = if roll.is_some() { None } else { Some(RollOptions::default()) };
                options.deploy.hold = false;
            }
            (FormField::Force, Intent::Delete { force, .. }) => *force ^= true,
            _ => {}
        }
    }

    fn options(&self) -> &RunOptions {
        self.base.options()
    }

    fn version(&self) -> Option<&Text> {
        self.versions.get(self.from?)
    }

    pub fn reason(&self) -> Option<Text> {
        non_empty(&self.reason).map(Text::new)
    }

    /// Builds the request from the current values, or says which field is invalid.
    pub fn to_request(&self) -> Result<PlanInput, String> {
        let mut plan_input = self.base.clone();
        if let Some(roll) = plan_input.roll_options_mut() {
            roll.batch = non_empty(&self.batch).map(str::parse).transpose()?;
            roll.canary = parse(FormField::Canary, &self.canary, str::parse)?;
            let parallel = non_empty(&self.parallel).map_or(Ok(NonZeroUsize::MIN), str::parse);
            let options = plan_input.options_mut();
            options.parallel = parallel.map_err(|_| "parallel must be a whole number from 1")?;
            options.deploy.waves = parse(FormField::Waves, &self.waves, str::parse)?;
            options.deploy.bake = parse(FormField::Bake, &self.bake, parse_duration)?;
            options.deploy.verify = parse(FormField::Verify, &self.verify, str::parse)?;
        }
        let PlanInput::New(PlanRequest { intent, groups, .. }) = &mut plan_input else {
            return Ok(plan_input);
        };
        for (position, requested) in groups.iter_mut().enumerate() {
            requested.to = self.targets.reference(position).map(Text::new);
            requested.from = self.version().cloned();
        }
        if let Intent::Delete { extensions, .. } = intent {
            let names = self.extensions.value().split([',', ' ']).filter(|name| !name.is_empty());
            *extensions = names.map(Text::new).collect();
        }
        Ok(plan_input)
    }
}

/// Parses an optional field. The error names it.
fn parse<T, E: Display>(
    field: FormField,
    input: &Input,
    parser: fn(&str) -> Result<T, E>,
) -> Result<Option<T>, String> {
    non_empty(input).map(parser).transpose().map_err(|why| format!("{}: {why}", field.label()))
}

fn add_capabilities(capabilities: &mut Vec<&'static Capabilities>, kind: &'static Capabilities) {
    if !capabilities.contains(&kind) {
        capabilities.push(kind);
    }
}

pub fn non_empty(input: &Input) -> Option<&str> {
    Some(input.value().trim()).filter(|text| !text.is_empty())
}
