//! `rolltop pause` keeps a running plan from starting anything more.

use crate::cli::exit::{CommandResult, Exit, Failure};
use crate::cli::flags::non_blank;
use crate::cli::json::ReportJson;
use crate::cli::output;
use crate::cli::session::Session;
use crate::engine::{Delivery, PlanMessage};

#[derive(clap::Args)]
#[command(after_help = "\
A batch that has begun, and a rollout that the cloud paces, go on. `rolltop resume` continues the plan.

Examples:
  rolltop pause
  rolltop pause p-1a2b3c4d --reason 'latency is up'")]
pub struct Args {
    /// The plan's id [default: the only running one]
    #[arg(value_parser = non_blank())]
    plan: Option<String>,
    /// The reason for the pause, recorded in the journal
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// A pause asks nothing. This is accepted because scripts pass it to every command that changes something.
    #[arg(short, long, hide = true)]
    yes: bool,
}

pub async fn run(session: &Session, Args { plan, reason, yes: _ }: Args) -> CommandResult {
    let engine = session.offline_engine().await?;
    let message = PlanMessage { reason: reason.map(Into::into), ..engine.pause(plan.as_deref()).await? };
    if let Some(refusal) = &message.refusal {
        return Err(Failure::new(Exit::Refused, refusal));
    }
    let id = &message.plan.id;
    let text = match engine.send_message(&message).await? {
        Delivery::Received(text) => text,
        Delivery::NoProcess => {
            format!("The process of plan {id} has exited, so it starts nothing more.").into()
        }
    };
    if session.wants_json() {
        output::print_json(&ReportJson::of_message(id, &text));
    } else {
        output::print(text);
    }
    Ok(Exit::Success)
}
