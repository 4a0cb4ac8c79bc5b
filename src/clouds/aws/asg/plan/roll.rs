//! Plans a roll, with or without a new version.

use super::{DESTINATION_KEY, Planner, TARGET_KEY};
use crate::clouds::PlanError;
use crate::clouds::aws::asg::model::Replace;
use crate::clouds::aws::launch_template::{ResolvedVersion, TemplateSpec};
use crate::http::Result;
use crate::plan::{GuardId, RollOptions};

impl Planner<'_> {
    /// Returns the version that new instances launch with, or `None` for a launch configuration.
    pub fn effective_version(&self) -> Result<Option<ResolvedVersion>, PlanError> {
        let Some(spec) = self.state.effective_launch().spec() else { return Ok(None) };
        let Some(resolved) = self.state.resolved.get(&spec) else {
            let why = format!(
                "the launch template of {} cannot be read, so {} cannot be resolved to a version",
                self.group.name, spec.version
            );
            return Err(PlanError::refused(GuardId::Unreadable, why));
        };
        Ok(Some(resolved.clone()))
    }

    pub fn roll(&mut self, options: &RollOptions) -> Result<(), PlanError> {
        let (effective_launch, resolved) = (self.state.effective_launch().clone(), self.effective_version()?);
        self.proposal.require(
            TARGET_KEY,
            resolved.as_ref().map_or_else(|| effective_launch.describe(), |it| it.numbered.to_string()),
        );
        self.refresh(self.saved_launch(), resolved.clone(), options)?;
        if self.proposal.steps.is_empty() {
            return Ok(());
        }
        let Some(ResolvedVersion { numbered, .. }) = resolved else { return Ok(()) };
        let previous = self.group.previous.as_deref().and_then(TemplateSpec::of);
        if let Some(unfinished) = self.state.unfinished_version()
            && unfinished != numbered
            && previous.as_ref() == Some(&unfinished)
        {
            let finish_command = self.command("repoint --roll", &unfinished);
            self.proposal.warn(format!(
                "This undoes the unfinished refresh to v{}. To finish that instead, run `{finish_command}`.",
                unfinished.version
            ));
        }
        self.describe_outcome(&numbered, previous);
        Ok(())
    }

    pub fn repoint_and_roll(
        &mut self,
        to: &TemplateSpec,
        resolved: ResolvedVersion,
        options: &RollOptions,
    ) -> Result<(), PlanError> {
        let (mut saved, numbered) = (self.saved_launch(), resolved.numbered.clone());
        let (goal, is_saved) = (saved.with(&numbered), saved.spec().as_ref() == Some(to));
        self.proposal.require(TARGET_KEY, self.state.effective_launch().describe());
        self.proposal.require(DESTINATION_KEY, numbered.to_string());
        if !is_saved && !self.needs_refresh(&goal, options) {
            self.proposal.note("No instance needs replacing, so there is no refresh.");
            self.warn_of_skipped(
                &goal,
                if options.include_current { Replace::All } else { Replace::Outdated },
            );
            self.repoint(to, numbered.version.number())?;
            self.proposal.undo = self.undo("repoint", saved.spec());
            return Ok(());
        }
        if !is_saved
            && (self.why_no_desired_configuration(&goal).is_some() || self.state.has_parameter_image(&saved))
        {
            self.repoint(to, numbered.version.number())?;
            self.proposal.warn(format!(
                "The group is changed first, so it keeps v{} if the refresh fails.",
                numbered.version
            ));
            saved = saved.with(to);
        }
        self.refresh(saved, Some(resolved), options)?;
        if !self.proposal.steps.is_empty() {
            let earlier = self.state.saved_version().filter(|earlier| *earlier != numbered);
            self.describe_outcome(
                &numbered,
                earlier.or(self.group.previous.as_deref().and_then(TemplateSpec::of)),
            );
        }
        Ok(())
    }

    /// Describes the result of a refresh to `to`, and whether it can be undone.
    fn describe_outcome(&mut self, to: &TemplateSpec, earlier: Option<TemplateSpec>) {
        let changes_group =
            !self.is_repointed && self.why_no_desired_configuration(&self.saved_launch().with(to)).is_none();
        if changes_group {
            self.describe_change(to);
            if let Some(alias) = self.saved_launch().spec().filter(|spec| spec.version.number().is_none()) {
                self.proposal.warn(format!(
                    "Once the refresh succeeds, the group uses version {} instead of {}.",
                    to.version, alias.version
                ));
            }
        }
        self.proposal.note(
            if changes_group && earlier.as_ref().is_some_and(|it| self.can_roll_back_natively(it)) {
                "While it runs, Auto Scaling can roll this refresh back."
            } else {
                "Auto Scaling cannot roll this refresh back; a rollback needs a cancel and a second refresh."
            },
        );
        if self.state.asg.new_instances_protected_from_scale_in == Some(true) {
            self.proposal.warn(
                "New instances are protected from scale-in, so a rollback skips them until the protection is removed.",
            );
        }
        self.proposal.undo = self.undo("rollback", earlier);
    }
}
