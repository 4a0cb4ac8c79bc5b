//! `rolltop cancel` stops rollouts where they are.

use crate::cli::exit::CommandResult;
use crate::cli::flags::{WriteFlags, non_blank, requested_groups};
use crate::cli::selection;
use crate::cli::session::{Session, print_reminders};
use crate::cli::write::WriteCommand;
use crate::engine::PlanRequest;
use crate::plan::{Intent, RunOptions};

#[derive(clap::Args)]
#[command(after_help = "\
Updated instances stay updated, and the group keeps its new image or template. To undo, use `rollback`.

Examples:
  rolltop cancel checkout-api
  rolltop cancel 'web-*' --yes --reason 'error rate is up'")]
pub struct Args {
    /// A group's name, a glob or an id
    #[arg(value_name = "TARGET", required_unless_present_any = selection::FLAGS, default_value_ifs = selection::ALL_SELECTED, value_parser = non_blank())]
    targets: Vec<String>,
    /// Send the cancel even if the journal cannot be written
    #[arg(long)]
    without_journal: bool,
    #[command(flatten)]
    write: WriteFlags,
}

pub async fn run(session: &Session, Args { targets, without_journal, write }: Args) -> CommandResult {
    let options = RunOptions { without_journal, ..write.run_options() };
    let request = PlanRequest { intent: Intent::Cancel, groups: requested_groups(targets), options };
    let engine = session.engine_without_reminders().await?;
    session.hurry(&engine);
    print_reminders(&engine).await;
    WriteCommand { session, engine, flags: &write }.run_request(request).await
}
