//! What planning does differently when the journal is shared: its guards, and how it treats another machine's plan.

use super::{Error, ListingGaps, Planner, Resolver, Result, Selector};
use crate::fleet::{Resource, SourceName};
use crate::journal::{OpenPlan, Patience};
use crate::plan::{
    Gate, GateId, GroupPlan, GuardId, Impact, Intent, Plan, PlanId, RunOptions, Step, VerifyCommand,
    Violation,
};
use crate::text::Text;

impl Planner {
    /// Reads the team's bucket, and returns whether a cancel has to be planned without its answer.
    pub(super) async fn is_team_slow(&self, intent: &Intent) -> bool {
        let journal = &self.state.journal;
        let Some(team) = journal.team().filter(|_| intent.policy().is_urgent) else { return false };
        self.state.load().await;
        team.error().is_none() && journal.team_status().is_some_and(|status| status.error.is_some())
    }

    /// Waits for a slow bucket if a cancel has no call to make, since a plan on another machine may be pacing the
    /// group. Returns whether it did.
    pub(super) async fn wait_for_team(&self, plan: &Plan) -> bool {
        let has_a_call = plan.group_plans.iter().flat_map(GroupPlan::steps).any(Step::is_write);
        let running = self.state.journal.running();
        let runs_here = |id: &PlanId| running.iter().any(|it| it.id == *id && !it.process.is_remote);
        let stops_a_plan_here = plan.group_plans.iter().flat_map(|group| &group.held_by).any(runs_here);
        let can_go_ahead = (has_a_call || stops_a_plan_here) && plan.blocking_violations().next().is_none();
        !can_go_ahead && self.state.on_disk(|state| state.sync_with_team(Patience::Full)).await.is_ok()
    }

    /// Adds the guard `team-unreachable`, if the bucket cannot be reached.
    pub(super) fn check_team(&self, plan: &mut Plan) {
        let journal = &self.state.journal;
        let Some(status) = journal.team_status() else { return };
        let Some(why) = &status.error else { return };
        let is_cancel = plan.intent == Intent::Cancel;
        if !is_cancel
            && (journal.team().and_then(|team| team.error()).is_none() || plan.impact() == Impact::Nothing)
        {
            return;
        }
        let mut last_seen = Vec::new();
        for group_plan in &mut plan.group_plans {
            let ids = if is_cancel { group_plan.request.group_ids() } else { group_plan.locks() };
            for holder in journal.remote_holders(&ids) {
                last_seen.push(format!("{} by {}", holder.id, holder.origin.describe(&holder.operator)));
                if is_cancel && !group_plan.held_by.contains(&holder.id) {
                    group_plan.held_by.push(holder.id);
                }
            }
        }
        last_seen.dedup();
        let risk = match last_seen.as_slice() {
            [] => "a plan on another machine would go unseen".to_owned(),
            plans => format!("plan {} may still be running", Text::list(plans, 3)),
        };
        let message = format!("the team's bucket {} cannot be reached ({why}), so {risk}", status.url);
        let violation = Violation::new(GuardId::TeamUnreachable, message);
        let is_repair = plan.intent.policy().preempts_plans;
        if let Some(first) = plan.group_plans.first_mut() {
            first.violations.push(if is_repair { violation.into_warning() } else { violation });
        }
    }

    /// Returns this machine's source for a group that the journal names. Another machine may use the same name for
    /// another account, or a laxer guard, so the source is chosen as for a command that gives the group's id.
    async fn own_source(&self, journalled: &SourceName, resource: &Resource) -> Result<SourceName> {
        if self.state.journal.team().is_none() {
            return Ok(journalled.clone());
        }
        let uncovered =
            || Error::usage(format!("no source here covers {}; add one to the config", resource.id));
        if self.sources.parse_id(resource.id.as_str()).is_empty() {
            return Err(uncovered());
        }
        let selector = Selector::Text(resource.id.to_string());
        let resolved = Resolver::new(&self.sources, ListingGaps::Refuse).resolve(&selector).await?;
        let mut resolved = resolved.into_iter().next().ok_or_else(uncovered)?;
        self.use_narrowest_source(&mut resolved).await;
        Ok(resolved.source)
    }

    /// Gives each group of an open plan this machine's source for it.
    pub(super) async fn use_own_sources(&self, open: &mut OpenPlan) -> Result<()> {
        for (stored, _) in &mut open.group_plans {
            let mut chosen = Vec::new();
            // A record need not agree with itself, and the request is what gets planned.
            let unlisted = stored.request.group_ids().into_iter();
            let unlisted = unlisted.filter(|id| stored.resources.iter().all(|it| it.id != *id));
            let unlisted: Vec<_> = unlisted.map(Resource::unread).collect();
            for resource in stored.resources.iter().chain(&unlisted) {
                chosen.push(self.own_source(&stored.source, resource).await?);
            }
            let strictness = |name: &SourceName| self.sources.named(name).map(|source| source.config.guard);
            stored.source =
                chosen.into_iter().min_by_key(strictness).unwrap_or_else(|| stored.source.clone());
        }
        Ok(())
    }

    /// Lists the overrides that a resumed plan takes from the bucket, since whoever confirms it may not have given them.
    pub(super) fn warn_of_inherited_overrides(
        &self,
        plan: &mut Plan,
        open: &OpenPlan,
        inherited: &[GuardId],
    ) {
        if inherited.is_empty() || self.state.journal.team().is_none() {
            return;
        }
        let warning = format!(
            "Keeps the overrides from the run by {}: {}.",
            open.origin.name(&open.operator),
            Text::list(inherited, usize::MAX)
        );
        for group_plan in &mut plan.group_plans {
            group_plan.proposal.warn(warning.as_str());
        }
    }

    /// Chooses the `--verify` command of a resumed plan. One that came from the bucket is never run: it must be given
    /// again, or be in this machine's own journal. Otherwise the guard `verify` objects.
    pub(super) async fn own_verify_command(
        &self,
        open: &OpenPlan,
        extra: &RunOptions,
    ) -> Result<(Option<VerifyCommand>, Option<Violation>)> {
        match (&extra.deploy.verify, &open.options.deploy.verify) {
            (None, Some(_)) if self.state.journal.team().is_some() => {}
            (given, stored) => return Ok((given.clone().or(stored.clone()), None)),
        }
        let id = open.id.clone();
        let own = self.state.on_disk(move |state| state.journal.own_verify_command(&id)).await?;
        let schedule = &open.deploy.schedule;
        let is_over =
            schedule.progress.passed >= Some(GateId { wave: schedule.wave_count(), gate: Gate::Verify });
        if own.is_some() || is_over || open.has_failed() {
            return Ok((own, None));
        }
        let message = format!(
            "plan {} checks each wave with a command from another machine, which is not shared; give it again with --verify COMMAND",
            open.id
        );
        Ok((None, Some(Violation::new(GuardId::Verify, message))))
    }
}

/// Adds a violation of the whole plan. With no group left to carry it, it is decided here.
pub(super) fn add_violation(plan: &mut Plan, violation: Violation) -> Result<()> {
    match plan.group_plans.first_mut() {
        Some(first) => first.violations.push(violation),
        None if violation.blocks(&plan.options.overrides) || plan.options.reason.is_none() => {
            let guard = violation.guard;
            return Err(Error::Refused(
                format!("{violation}, or add --override {guard} --reason TEXT").into(),
            ));
        }
        None => {}
    }
    Ok(())
}
