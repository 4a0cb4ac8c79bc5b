//! `rolltop rollback` returns groups to their last good image or template, or undoes a whole plan.

use crate::cli::exit::{CommandResult, Failure};
use crate::cli::flags::{GroupWithRef, RollFlags, WriteFlags, non_blank};
use crate::cli::selection;
use crate::cli::session::Session;
use crate::cli::write::WriteCommand;
use crate::cli::{output, report};
use crate::engine::{PlanChoice, PlanRequest, RollbackPlanRequest};
use crate::exec::Verdict;
use crate::plan::{GuardId, Intent};

/// How often a rollback is planned for one command. The plan that it undoes can change things until it has stopped.
const MAX_ATTEMPTS: u32 = 3;

#[derive(clap::Args)]
#[command(mut_arg("queue", |it| it.hide(true)), mut_arg("upgrade", |it| it.hide(true)))]
#[command(after_help = "\
Running it again finishes the rollback. It never returns to the bad image or template.

Examples:
  rolltop rollback checkout-api
  rolltop rollback search --to search-3 --yes
  rolltop rollback --plan last")]
pub struct Args {
    /// A group's name, a glob or an id
    #[arg(value_name = "TARGET[=REF]", required_unless_present_any = ["plan", "tags", "view"], default_value_ifs = selection::ALL_SELECTED)]
    targets: Vec<GroupWithRef>,
    /// Stop this plan, and return each group that it repointed to what it had before
    #[arg(long, value_name = "PLAN|last", value_parser = non_blank(), conflicts_with_all = ["targets", "to"])]
    plan: Option<String>,
    /// The image or template to return to [default: the last one that was seen settled and healthy]
    #[arg(long, value_name = "REF", value_parser = non_blank())]
    to: Option<String>,
    #[command(flatten)]
    roll: RollFlags,
    #[command(flatten)]
    write: WriteFlags,
}

pub async fn run(session: &Session, Args { targets, plan, to, roll, write }: Args) -> CommandResult {
    let roll_options = roll.roll_options();
    if roll_options.queue || roll_options.upgrade.is_some() {
        return Err(Failure::usage(
            "a rollback takes neither --queue nor --upgrade: it cancels what is running",
        ));
    }
    if let Some(plan) = plan {
        session.global.selection.refuse("--plan undoes the whole plan, and")?;
        let (plan, options) = (plan.as_str().into(), roll.run_options(&write));
        let request = RollbackPlanRequest { plan, roll: roll_options, options };
        return undo_plan(&WriteCommand::open_urgently(session, &write).await?, request).await;
    }
    let targets = targets.iter().map(|target| target.requested_group(to.as_deref(), None)).collect();
    let request = PlanRequest {
        intent: Intent::Rollback(roll_options),
        groups: targets,
        options: roll.run_options(&write),
    };
    WriteCommand::open_urgently(session, &write).await?.run_request(request).await
}

/// The operator asked for the whole plan to be undone, so `--yes` also covers what it did just before it stopped.
async fn undo_plan(command: &WriteCommand<'_>, mut request: RollbackPlanRequest) -> CommandResult {
    let mut attempts = 0;
    loop {
        let plan = command.engine.plan_rollback(&request).await?;
        if command.flags.dry_run {
            return command.dry_run(&plan);
        }
        attempts += 1;
        let report = command.confirm_and_execute(&plan).await?;
        let has_changed = report.group_plans.iter().any(|group| group.guard == Some(GuardId::Changed));
        let Some(undone) = plan.undoes.as_deref() else { return Ok(report.verdict().into()) };
        let may_retry = (undone.is_unfinished || command.can_prompt()) && attempts < MAX_ATTEMPTS;
        if has_changed && !report.wrote && may_retry {
            output::eprint(
                "That changed before anything was written. Here is the plan for the current state.\n",
            );
            request.plan = PlanChoice::Id(undone.id.text().clone());
            continue;
        }
        report::print_summary(&report, command.session);
        if undone.repointed.is_empty() && report.verdict() == Verdict::Done {
            let stopped = if undone.is_unfinished { "is stopped. It " } else { "" };
            output::eprint(format!(
                "Plan {} {stopped}repointed no group, so none was rolled back. `rolltop rollback GROUP` stops a group's rollout and returns it to its last good version.",
                undone.id
            ));
        }
        return Ok(report.verdict().into());
    }
}
