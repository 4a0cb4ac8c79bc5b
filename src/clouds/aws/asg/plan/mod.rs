//! Plans changes to an Auto Scaling group. Each command has its own file, and this one has what they share.

mod canary;
mod cancel;
mod members;
mod refresh;
mod repoint;
mod retry;
mod roll;
mod rollback;

use super::action::{AsgAction, AsgOperation};
use super::model::AsgState;
use super::read::{self, ReadDetail};
use super::wire::{LaunchSettings, TemplateOverride};
use crate::clouds::PlanError;
use crate::clouds::aws::action::Action;
use crate::clouds::aws::client::Client;
use crate::clouds::aws::ids::AsgId;
use crate::clouds::aws::launch_template::{self, ResolvedVersion, TemplateSpec};
use crate::clouds::aws::preflight::{self, InstanceTypes, Launch};
use crate::fleet::{Group, History, Target};
use crate::http::{ErrorKind, Result};
use crate::plan::{GuardId, Intent, Proposal, Step, TargetChange, TargetSpec, Undo};
use crate::text::{Text, quoted};

// These are the keys of a plan's preconditions. They are stored in the journal, and must keep their spelling.
const REFRESH_KEY: &str = "refresh";
const LAUNCH_TEMPLATE_KEY: &str = "launch template";
const TARGET_KEY: &str = "target";
const DESTINATION_KEY: &str = "destination";

/// Builds the proposal for one group.
struct Planner<'a> {
    client: &'a Client,
    state: AsgState,
    group: Group,
    proposal: Proposal,
    is_rollback: bool,
    /// Whether an earlier step of this plan changes the group's own launch settings.
    is_repointed: bool,
}

pub async fn plan(
    client: &Client,
    id: &AsgId,
    intent: &Intent,
    to: Option<&TargetSpec>,
    history: &dyn History,
) -> Result<Proposal, PlanError> {
    let detail = match intent {
        Intent::Cancel | Intent::Rollback(_) => ReadDetail::Urgent,
        Intent::Roll(_) | Intent::Repoint { roll: Some(_) } => ReadDetail::Full,
        Intent::Repoint { roll: None } | Intent::Recover { .. } | Intent::Restore | Intent::Delete { .. } => {
            ReadDetail::Cached
        }
    };
    let state = match read::fetch(client, id, detail).await {
        Err(error) if *intent == Intent::Cancel && error.kind != ErrorKind::NotFound => {
            return cancel::without_reading(client, id, &error);
        }
        state => state?,
    };
    // The guards of a roll need every fact, so a transient error fails the plan instead of weakening them.
    if detail == ReadDetail::Full
        && let Some(error) = &state.read_error
        && error.is_transient()
    {
        return Err(error.clone().into());
    }
    let group = read::assemble(&state);
    let proposal = Proposal::about(vec![group.clone()]);
    if let Some(operator) = &state.asg.operator.principal {
        return Ok(proposal.refused(GuardId::Unsupported, format!("only {operator} may change {}", id.name)));
    }
    let is_rollback = matches!(intent, Intent::Rollback(_));
    let mut planner = Planner { client, state, group, proposal, is_rollback, is_repointed: false };
    let destination = match to {
        Some(to) => Some(planner.resolve(to).await?),
        None => None,
    };
    let launched = match &destination {
        Some((_, resolved)) => Some(resolved.numbered.clone()),
        None => planner.state.effective_launch().spec().and_then(|spec| planner.state.numbered(&spec)),
    };
    match (intent, destination) {
        (Intent::Cancel, _) => planner.cancel()?,
        (Intent::Roll(options), _) if !options.members.is_empty() => planner.replace_members(options)?,
        (Intent::Roll(options) | Intent::Repoint { roll: Some(options) }, destination)
            if options.canary.is_some() =>
        {
            planner.canary(destination, options)?
        }
        (Intent::Roll(options), _) => planner.roll(options)?,
        (Intent::Repoint { roll: None }, Some((spec, resolved))) => planner.repoint_only(&spec, &resolved)?,
        (Intent::Repoint { roll: Some(options) }, Some((spec, resolved))) => {
            planner.repoint_and_roll(&spec, resolved, options)?
        }
        (Intent::Rollback(options), Some((_, resolved))) => {
            let earlier = history.get(&planner.group.id).plans.rolled_back_to;
            planner.roll_back(resolved, options, earlier.as_deref())?;
        }
        (Intent::Repoint { .. } | Intent::Rollback(_), None) => {
            return Err(PlanError::usage(format!("no launch template version is given for {}", id.name)));
        }
        (Intent::Recover { .. } | Intent::Restore | Intent::Delete { .. }, _) => {
            planner.proposal.note(format!("There is nothing to do for {}.", id.name));
        }
    }
    if *intent != Intent::Cancel
        && planner.proposal.steps.iter().any(Step::is_write)
        && let Some(version) = launched
    {
        planner.preflight(&version).await;
    }
    Ok(planner.proposal)
}

impl Planner<'_> {
    /// Looks up the version that the plan goes to. Returns it as it was spelled, and by number.
    async fn resolve(&mut self, to: &TargetSpec) -> Result<(TemplateSpec, ResolvedVersion), PlanError> {
        let (region, current) = (&self.state.id.arn.region, self.state.effective_launch().spec());
        let template = current.as_ref().map(|spec| spec.template.as_str());
        let (spec, resolved) =
            launch_template::resolve_destination(self.client, region, template, to).await?;
        self.state.resolved.insert(resolved.numbered.clone(), resolved.clone());
        Ok((spec, resolved))
    }

    /// Overrides with their own template or image do not use `version`, so they are not checked.
    async fn preflight(&mut self, version: &TemplateSpec) {
        let overrides = self.state.asg.launch.overrides();
        let instance_types = if overrides.is_empty() {
            InstanceTypes::TemplateOr(Vec::new())
        } else if overrides.iter().all(TemplateOverride::has_own_image) {
            return;
        } else {
            let using_version = overrides.into_iter().filter(|it| !it.has_own_image());
            InstanceTypes::Overrides(using_version.filter_map(|it| it.instance_type).collect())
        };
        let launch =
            Launch { group: &self.group.name, region: &self.state.id.arn.region, version, instance_types };
        preflight::check(self.client, launch, &mut self.proposal).await;
    }

    fn step(&self, summary: impl Into<Text>, operation: AsgOperation) -> Result<Step> {
        let action = AsgAction { group: self.state.id.clone(), operation };
        Action::Asg(action).into_step(self.client, summary)
    }

    fn saved_launch(&self) -> LaunchSettings {
        self.state.asg.launch.clone()
    }

    /// Formats a rolltop command for this group, with the shortest reference to `spec` that is still exact.
    fn command(&self, verb: &str, spec: &TemplateSpec) -> String {
        let is_own = self.state.effective_launch().spec().is_some_and(|own| own.template == spec.template);
        let changes_template = self
            .proposal
            .steps
            .iter()
            .flat_map(|step| &step.target_changes)
            .any(|it| !it.to.exact().starts_with(&spec.template));
        let reference = if is_own && !changes_template { spec.version.to_string() } else { spec.to_string() };
        format!("rolltop {verb} {} --to {}", quoted(&self.group.name), quoted(&reference))
    }

    fn target_changes(&self, to: Target) -> Vec<TargetChange> {
        // After an unfinished refresh, the change is away from the version that it was rolling out.
        let is_current = self.group.target.as_ref().is_some_and(|it| it.is_same(&to));
        let from = match self.state.unfinished_version() {
            Some(spec) if is_current => Some(spec.target(spec.version.number())),
            _ => self.group.target.clone(),
        };
        // A rollback always records its destination, so that repeating it does not go back further.
        if self.is_rollback || from.as_ref() != Some(&to) {
            vec![TargetChange { group: self.group.id.clone(), from, to }]
        } else {
            Vec::new()
        }
    }

    /// Records the drift and the warnings that follow from the group changing to `to`.
    fn describe_change(&mut self, to: &TemplateSpec) {
        let saved = self.saved_launch();
        let block = if saved.is_mixed() {
            "mixed_instances_policy.launch_template.launch_template_specification"
        } else {
            "launch_template"
        };
        let attribute = match saved.spec() {
            Some(own) if own == *to => return,
            Some(own) if own.template == to.template => format!("{block}.version"),
            Some(_) => block.to_owned(),
            None => "launch_configuration".to_owned(),
        };
        self.proposal.drift.push(attribute.into());
        let overridden = saved.overrides().into_iter().filter(TemplateOverride::has_own_image);
        let overridden: Vec<_> = overridden
            .map(|it| it.instance_type.unwrap_or_else(|| "those chosen by requirements".into()))
            .collect();
        if !overridden.is_empty() {
            self.proposal.warn(format!(
                "These instance types keep their own template or image: {}.",
                Text::list(overridden, 6)
            ));
        }
    }

    fn undo(&self, verb: &str, earlier: Option<TemplateSpec>) -> Undo {
        match earlier {
            Some(spec) => Undo::By(self.command(verb, &spec).into()),
            None => Undo::Impossible("no earlier launch template version is known".into()),
        }
    }
}
