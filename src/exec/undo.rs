//! Runs a rollback of a whole plan. That plan is stopped first, so that it cannot widen while it is being undone.

use super::abort::Abort;
use super::context::Context;
use super::results::earlier_report;
use super::{GroupReport, Report, plan_runner};
use crate::fleet::Resource;
use crate::plan::{GuardId, UndonePlan, Violation};

pub async fn run(context: &Context, undone: &UndonePlan) -> Report {
    let mut report = stop_and_revert(context, undone).await;
    report.deploy.undid = Some(undone.id.clone());
    report
}

async fn stop_and_revert(context: &Context, undone: &UndonePlan) -> Report {
    let plan = context.plan();
    let ready = async {
        if undone.is_unfinished {
            context.stop_plan(&undone.id).await?;
        }
        context.check_not_stopped().await?;
        check_no_more_repointed(context, undone)
    };
    let mut reports: Vec<_> = match ready.await {
        Ok(()) if plan.group_plans.is_empty() => Vec::new(),
        Ok(()) => return Box::pin(plan_runner::run(context)).await,
        Err(abort) if plan.group_plans.is_empty() => {
            let Abort { outcome, guard, message, .. } = abort;
            let report = GroupReport::new(plan.left_alone.clone(), outcome);
            vec![GroupReport { guard, message: Some(message), ..report }]
        }
        Err(abort) => plan.group_plans.iter().map(|it| GroupReport::aborted(it, abort.clone())).collect(),
    };
    reports.extend(plan.earlier.iter().map(earlier_report));
    plan_runner::report(context, reports)
}

/// The plan may have reached more groups between the rollback's being planned and its own stopping.
fn check_no_more_repointed(context: &Context, undone: &UndonePlan) -> Result<(), Abort> {
    let Some(status) = context.journal().plan_status(undone.id.text()) else { return Ok(()) };
    let is_new = |resource: &Resource| {
        status.repoints().iter().any(|change| change.group == resource.id)
            && !undone.repointed.contains(&resource.id)
    };
    let reached: Vec<_> = status.groups().into_iter().map(|group| group.resource).filter(is_new).collect();
    if reached.is_empty() {
        return Ok(());
    }
    let (id, names) = (&undone.id, Resource::title(&reached));
    let message =
        format!("plan {id} also repointed {names} before it stopped. Run the command again to include that");
    Err(Violation::new(GuardId::Changed, message).into())
}
