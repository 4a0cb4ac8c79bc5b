//! `rolltop events` prints a line for each change in the fleet, and can run a command for each.

mod event;
mod hook;
mod sources;

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use self::event::Event;
use self::hook::Hook;
use self::sources::SourceMonitor;
use crate::cli::exit::{CommandResult, Exit, Failure};
use crate::cli::flags::non_blank;
use crate::cli::output;
use crate::cli::session::Session;
use crate::engine::{self, Engine};
use crate::text::counted;
use crate::watch::{ChangeDetector, Watcher};

#[derive(clap::Args)]
#[command(after_help = "\
It runs until it is stopped, through outages too. At the start it reports only the groups that need attention.

Examples:
  rolltop events 'web-*'
  rolltop events -o json --exec ./notify.sh")]
pub struct Args {
    /// A group's name, a glob or an id [default: every group]
    #[arg(value_name = "TARGET", value_parser = non_blank())]
    targets: Vec<String>,
    /// Run this in the shell for each event, in order, with the event's JSON on standard input
    #[arg(long, value_name = "COMMAND", value_parser = non_blank())]
    exec: Option<String>,
}

pub async fn run(session: &Session, Args { targets, exec }: Args) -> CommandResult {
    let engine = session.engine().await?;
    check_targets(&engine, &targets).await?;
    let stop = CancellationToken::new();
    session.signals.forward_to(Some(stop.clone()));
    let hook = exec.map(Hook::start);
    let (sender, mut events) = mpsc::unbounded_channel();
    let queue = hook.as_ref().map(Hook::queue);
    // Detection has its own task and its queues have no limit, so neither a slow reader of the output nor a slow
    // command can make it miss a snapshot.
    let detection = detect(engine.watch(&targets), move |event| {
        queue.iter().for_each(|queue| queue.push(&event));
        // The receiver has gone only if the command is ending.
        sender.send(event).ok();
    });
    let detection = tokio::spawn(stop.clone().run_until_cancelled_owned(detection));

    let mut result = Err(Failure::failed("polling stopped unexpectedly"));
    while let Some(event) = events.recv().await {
        event.print(session.global.output);
        // With a command, the output is only a copy.
        if let Some(error) = output::stdout_error().filter(|_| hook.is_none()) {
            result = Ok(if error.kind() == ErrorKind::BrokenPipe { Exit::Success } else { Exit::Failed });
            break;
        }
    }
    detection.abort();
    if let Some(hook) = hook {
        hook.finish().await;
    }
    engine.save_history().await;
    if stop.is_cancelled() { Err(Failure::interrupted()) } else { result }
}

/// A typo must not watch nothing for ever. An outage only delays the answer, so the watch starts anyway.
async fn check_targets(engine: &Engine, targets: &[String]) -> Result<(), Failure> {
    match engine.check_targets(targets).await {
        Err(engine::Error::Incomplete(why)) => output::warn(why),
        checked => checked?,
    }
    Ok(())
}

async fn detect(watcher: Watcher, emit: impl Fn(Event)) {
    let (mut groups, mut sources) = (ChangeDetector::new(Timestamp::now()), SourceMonitor::default());
    let mut snapshots = watcher.snapshots();
    let mut is_ready = false;
    while snapshots.changed().await.is_ok() {
        let snapshot = Arc::clone(&snapshots.borrow_and_update());
        sources.observe(&snapshot, Instant::now()).into_iter().for_each(&emit);
        groups.observe_all(&snapshot.rows).into_iter().filter_map(Event::of_change).for_each(&emit);
        if !is_ready && snapshot.sources.iter().all(|source| !source.loading && source.read == source.total) {
            is_ready = true;
            output::eprint(format!("Watching {}.", counted(snapshot.rows.len(), "group")));
        }
    }
}
