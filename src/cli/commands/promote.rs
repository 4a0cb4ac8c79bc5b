//! `rolltop promote` ends a plan's present hold or bake.

use crate::cli::exit::{CommandResult, Exit, Failure};
use crate::cli::flags::{WriteFlags, non_blank};
use crate::cli::session::Session;
use crate::cli::write::WriteCommand;
use crate::engine::{Continuation, Delivery};
use crate::journal::Message;
use crate::plan::VerifyCommand;

#[derive(clap::Args)]
#[command(after_help = "\
If no rolltop is running the plan, this one runs it up to the next hold or the end.

Examples:
  rolltop promote
  rolltop promote p-1a2b3c4d --yes --reason 'dashboards look good'")]
pub struct Args {
    /// The plan's id [default: the only one that is baking or awaiting promotion]
    #[arg(value_parser = non_blank())]
    plan: Option<String>,
    /// Check each wave with this command. One that another machine gave the plan is never run here
    #[arg(long, value_name = "COMMAND")]
    verify: Option<VerifyCommand>,
    #[command(flatten)]
    write: WriteFlags,
}

pub async fn run(session: &Session, Args { plan, verify, write }: Args) -> CommandResult {
    let command = WriteCommand::open_for_plan(session, &write).await?;
    let mut options = write.run_options();
    options.deploy.verify = verify;
    let message = match command.engine.promote(plan.as_deref(), &options).await? {
        Continuation::Run(plan) => return command.run_plan(&plan).await,
        Continuation::Message(message) => message,
    };
    if command.send_message(&message).await? != Delivery::NoProcess {
        return Ok(Exit::Success);
    }
    // The plan's process exited just then, as one with --detach does at its hold.
    let id = &message.plan.id;
    match command.engine.promote(Some(id.text()), &options).await? {
        Continuation::Run(plan) if plan.schedule.promotes.map(Message::Promote) == Some(message.message) => {
            command.run_plan(&plan).await
        }
        _ => Err(Failure::new(
            Exit::Refused,
            format!("busy: another rolltop has taken plan {id} on meanwhile"),
        )),
    }
}
