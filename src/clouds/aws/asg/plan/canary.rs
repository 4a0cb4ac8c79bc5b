//! Plans a canary: the group is pointed at the new version, and a few instances are terminated.
//!
//! A refresh cannot do this. Its checkpoints are timed and small groups skip them, so it would go on by itself or
//! replace another number of instances.

use super::{DESTINATION_KEY, Planner, TARGET_KEY};
use crate::clouds::PlanError;
use crate::clouds::aws::asg::model::Replace;
use crate::clouds::aws::asg::wire::LaunchSettings;
use crate::clouds::aws::launch_template::{ResolvedVersion, TemplateSpec};
use crate::clouds::shared::batches::{MemberFilter, Retry, batches};
use crate::clouds::shared::canary;
use crate::plan::{GuardId, RollOptions};
use crate::text::counted;

impl Planner<'_> {
    /// `destination` is the version to repoint to, as it was spelled and by number. A plain roll has none.
    pub fn canary(
        &mut self,
        destination: Option<(TemplateSpec, ResolvedVersion)>,
        options: &RollOptions,
    ) -> Result<(), PlanError> {
        let earlier = self.state.saved_version();
        let (saved, version) = self.save_canary_version(destination)?;
        let goal = version.as_ref().map_or_else(|| saved.clone(), |version| saved.with(version));
        let mut group = self.group.clone();
        group.set_members(self.state.members(&goal));
        let filter = match self.replacement_scope(&goal, options) {
            Replace::All => MemberFilter::All,
            Replace::Outdated => MemberFilter::Outdated,
        };
        let existing = options.existing_canary(&self.group, &self.proposal.steps).len();
        let batches = batches(&group, filter, options, Retry::First, existing).batches;
        if batches.is_empty() {
            self.proposal.note(format!("{} has no instance for a canary to replace.", group.name));
        } else {
            let label = self.terminate(&batches, &saved, version.as_ref())?;
            // A plan that is queued behind a refresh is checked when that refresh has ended.
            if self.state.active_refresh().is_none() {
                self.refuse_outdated_warm_pool(&goal, &label);
                self.refuse_if_replacements_fail(&goal, &batches.concat());
            }
        }
        if !self.proposal.steps.is_empty() {
            let previous = self.group.previous.as_deref().and_then(TemplateSpec::of);
            self.proposal.undo = self.undo("rollback", earlier.filter(|_| self.is_repointed).or(previous));
            if let Some(settings) = self.state.asg.automatic_replacements() {
                self.proposal.warn(format!(
                    "Because of {settings}, Auto Scaling may replace more instances while the canary is held."
                ));
            }
        }
        canary::describe(&mut self.proposal);
        Ok(())
    }

    /// Returns the group's launch settings once any repoint has run, and the version that they resolve to.
    fn save_canary_version(
        &mut self,
        destination: Option<(TemplateSpec, ResolvedVersion)>,
    ) -> Result<(LaunchSettings, Option<TemplateSpec>), PlanError> {
        let current = self.state.effective_launch().clone();
        let Some((to, ResolvedVersion { numbered, .. })) = destination else {
            let version = self.effective_version()?.map(|it| it.numbered);
            let target = version.as_ref().map_or_else(|| current.describe(), ToString::to_string);
            self.proposal.require(TARGET_KEY, target);
            return Ok((current, version));
        };
        self.proposal.require(TARGET_KEY, current.describe());
        self.proposal.require(DESTINATION_KEY, numbered.to_string());
        let saved = self.saved_launch();
        if saved.spec().as_ref() == Some(&to) {
            return Ok((saved, Some(numbered)));
        }
        self.repoint(&to, numbered.version.number())?;
        Ok((saved.with(&to), Some(numbered)))
    }

    /// Auto Scaling takes a replacement from the warm pool, and only a refresh of the whole group updates that.
    fn refuse_outdated_warm_pool(&mut self, goal: &LaunchSettings, label: &str) {
        match self.state.outdated_warm_instances(goal).len() {
            0 => self.warn_if_warm_pool_is_unknown(label),
            outdated => {
                let why = format!(
                    "{} cannot have a canary: its replacements come from its warm pool, where {} would not run {label}; start with a whole small group instead, with --waves",
                    self.group.name,
                    counted(outdated, "instance")
                );
                self.proposal.refuse(GuardId::Unsupported, why);
            }
        }
    }
}
