//! Plans the replacement of named instances. A refresh cannot name instances, so rolltop terminates them in batches,
//! and Auto Scaling launches their replacements.

use super::{Planner, TARGET_KEY};
use crate::clouds::PlanError;
use crate::clouds::aws::asg::action::{AsgOperation, Terminate};
use crate::clouds::aws::asg::wire::LaunchSettings;
use crate::clouds::aws::launch_template::TemplateSpec;
use crate::clouds::shared::batches::{MemberFilter, Retry, batches};
use crate::fleet::{Member, count};
use crate::plan::{Disruption, DrivenBy, GuardId, RollOptions, Step, TimeoutKind, Undo};
use crate::text::{Text, counted};

/// One call terminates at most this many instances.
const MAX_BATCH: usize = 100;

impl Planner<'_> {
    pub fn replace_members(&mut self, options: &RollOptions) -> Result<(), PlanError> {
        let resolved = self.effective_version()?;
        let (group, saved) = (self.group.clone(), self.state.effective_launch().clone());
        let version = resolved.map(|it| it.numbered);
        self.proposal
            .require(TARGET_KEY, version.as_ref().map_or_else(|| saved.describe(), ToString::to_string));
        let batches = batches(&group, MemberFilter::All, options, Retry::Never, 0).batches;
        let label = self.terminate(&batches, &saved, version.as_ref())?;
        // A plan that is queued behind a refresh is checked when that refresh has ended.
        if self.state.active_refresh().is_none() {
            self.check_warm_pool(&label);
            self.refuse_if_replacements_fail(&self.saved_launch(), &batches.concat());
        }
        Ok(())
    }

    /// Adds a step for each batch, and returns the label of what replaces them. `saved` is what the group uses when
    /// the steps run, and `version` is what that resolves to.
    pub fn terminate(
        &mut self,
        batches: &[Vec<&Member>],
        saved: &LaunchSettings,
        version: Option<&TemplateSpec>,
    ) -> Result<Text, PlanError> {
        let change = self.proposal.steps.iter().flat_map(|step| &step.target_changes).next_back();
        let target = change.map(|it| &it.to).or(self.group.target.as_ref());
        let label: Text = target.map_or_else(|| saved.describe().into(), |it| it.label.clone());
        let original: Vec<_> = self.state.asg.instances.iter().map(|it| it.instance_id.clone()).collect();
        for batch in batches.iter().flat_map(|batch| batch.chunks(MAX_BATCH)) {
            let members: Vec<_> = batch.iter().map(|it| it.id.clone()).collect();
            let terminate = Terminate {
                instances: members.iter().map(ToString::to_string).collect(),
                original: original.clone(),
                saved: saved.clone(),
                version: version.cloned(),
            };
            let summary = format!("terminate {}, to be replaced with {label}", Text::list(&members, 3));
            let step = self.step(summary, AsgOperation::Terminate(terminate))?;
            let disrupts = vec![Disruption::Named { group: self.group.id.clone(), members }];
            self.proposal.steps.push(Step { timeout_kind: TimeoutKind::Batch, disrupts, ..step });
        }
        self.proposal.driven_by = DrivenBy::Rolltop;
        self.proposal.undo = Undo::Impossible("replaced instances are terminated".into());
        if let Some(why) = self.state.replacement_error() {
            self.proposal.refuse(GuardId::Unsupported, why);
        }
        self.warn_of_termination(batches);
        Ok(label)
    }

    /// Auto Scaling takes a replacement from the warm pool, whatever version is there.
    fn check_warm_pool(&mut self, label: &str) {
        let (name, outdated) =
            (&self.group.name, self.state.outdated_warm_instances(&self.state.asg.launch).len());
        if outdated > 0 {
            let why = format!(
                "{name} takes replacements from its warm pool, which has {}, so they may not run {label}; run `rolltop roll {name}` first",
                counted(outdated, "outdated instance")
            );
            self.proposal.refuse(GuardId::WillFail, why);
        } else {
            self.warn_if_warm_pool_is_unknown(label);
        }
    }

    pub fn warn_if_warm_pool_is_unknown(&mut self, label: &str) {
        if self.state.is_warm_pool_unknown() {
            self.proposal.warn(format!(
                "The warm pool cannot be read (autoscaling:DescribeWarmPool), so a replacement from it may not run {label}."
            ));
        }
    }

    fn warn_of_termination(&mut self, batches: &[Vec<&Member>]) {
        let asg = &self.state.asg;
        self.proposal.note("Each instance is terminated before its replacement is launched.");
        let down =
            batches.iter().map(|batch| count(batch.iter().filter(|it| it.is_serving()))).max().unwrap_or(0);
        let size = self.size();
        if let Some(policy) = asg.maintenance_policy()
            && down > 0
            && size.saturating_sub(down).saturating_mul(100) < size.saturating_mul(policy.min)
        {
            self.proposal.warn(format!(
                "Terminating {down} of {size} goes below the {}% healthy of the group's maintenance policy.",
                policy.min
            ));
        }
        if let Some(orchestrator) = asg.orchestrator() {
            self.proposal.warn(format!(
                "{orchestrator} runs workloads on these instances. Drain them first, unless a termination lifecycle hook does."
            ));
        }
    }
}
