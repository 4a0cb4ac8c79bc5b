//! `rolltop resume` continues a paused plan, or finishes or discards an interrupted one.

use crate::cli::exit::{CommandResult, Exit};
use crate::cli::flags::{WriteFlags, non_blank};
use crate::cli::session::Session;
use crate::cli::write::WriteCommand;
use crate::engine::{Continuation, Delivery};
use crate::plan::VerifyCommand;
use crate::text::Text;

const NO_PLAN: &str = "No plan is unfinished.";
const MAX_PLANS_NAMED: usize = 5;

#[derive(clap::Args)]
#[command(after_help = "\
It first checks how far the plan got, so that nothing is done twice. It does not end a hold: `rolltop promote` does.

Examples:
  rolltop resume
  rolltop resume p-1a2b3c4d --discard --reason 'finished by hand'")]
pub struct Args {
    /// The plan's id [default: the only paused or unfinished one]
    #[arg(value_parser = non_blank())]
    plan: Option<String>,
    /// Discard the plan without undoing its finished steps
    #[arg(long, conflicts_with = "dry_run")]
    discard: bool,
    /// Check each wave with this command. One that another machine gave the plan is never run here
    #[arg(long, value_name = "COMMAND")]
    verify: Option<VerifyCommand>,
    #[command(flatten)]
    write: WriteFlags,
}

pub async fn run(session: &Session, Args { plan, discard, verify, write }: Args) -> CommandResult {
    let command = WriteCommand::open_for_plan(session, &write).await?;
    let mut options = write.run_options();
    options.deploy.verify = verify;
    if discard {
        let discarded = command.engine.discard(plan.as_deref(), options.reason).await?;
        return command
            .finish_without_plan(&discarded.map_or(NO_PLAN.into(), |id| format!("Plan {id} is discarded.")));
    }
    let rest = match command.engine.continue_plan(plan.as_deref(), &options).await? {
        Some(Continuation::Message(message)) => match command.send_message(&message).await? {
            Delivery::Received(_) => return Ok(Exit::Success),
            Delivery::NoProcess => command.engine.resume(Some(message.plan.id.text()), &options).await?,
        },
        Some(Continuation::Run(plan)) => Some(*plan),
        None => None,
    };
    if let Some(plan) = rest {
        return command.run_plan(&plan).await;
    }
    let running = command.engine.outstanding().await.running;
    if running.is_empty() {
        return command.finish_without_plan(NO_PLAN);
    }
    let ids = Text::list(running.iter().map(|plan| &plan.id), MAX_PLANS_NAMED);
    let is_shared = command.engine.team_status().is_some();
    let lease =
        if is_shared { " If a plan's process is gone, its lease lapses within a minute." } else { "" };
    command.finish_without_plan(&format!("No plan needs resuming. Still running: {ids}.{lease}"))
}
