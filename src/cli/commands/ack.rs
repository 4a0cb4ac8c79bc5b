//! `rolltop ack` acknowledges a failed or stopped rollout.

use serde::Serialize;

use crate::cli::exit::{CommandResult, Exit};
use crate::cli::flags::{WriteFlags, non_blank};
use crate::cli::selection;
use crate::cli::session::Session;
use crate::cli::{output, refresh};
use crate::fleet::Resource;
use crate::watch::RefreshDetail;

#[derive(clap::Args)]
#[command(after_help = "\
Nothing is sent to the cloud. A later failure is reported again.

Example:
  rolltop ack checkout-api --reason 'fixed forward in 1.42.1'")]
pub struct Args {
    /// A group's name, a glob or an id
    #[arg(value_name = "TARGET", required_unless_present_any = selection::FLAGS, default_value_ifs = selection::ALL_SELECTED, value_parser = non_blank())]
    targets: Vec<String>,
    #[command(flatten)]
    write: WriteFlags,
}

#[derive(Serialize)]
struct AckJson {
    acknowledged: Vec<Resource>,
}

pub async fn run(session: &Session, Args { targets, write }: Args) -> CommandResult {
    let engine = session.engine().await?;
    let snapshot = refresh::run(&engine, &targets, RefreshDetail::Full).await?;
    if refresh::report_errors(&snapshot) != Exit::Success {
        return Ok(Exit::Incomplete);
    }
    let mut acknowledged = Vec::new();
    for row in &snapshot.rows {
        let message = match row.failed_rollout {
            None => format!("it is {}, with no failed or stopped rollout to acknowledge", row.phase()),
            Some(_) if write.dry_run => "its last rollout would be acknowledged".into(),
            Some(_) => {
                engine.ack(row, write.run_options().reason).await?;
                acknowledged.push(row.group.resource());
                "its last rollout is acknowledged; nothing was sent to the cloud".into()
            }
        };
        if !session.wants_json() {
            output::print(format!("{}: {message}.", row.group.name));
        }
    }
    if session.wants_json() {
        output::print_json(&AckJson { acknowledged });
    }
    Ok(Exit::Success)
}
