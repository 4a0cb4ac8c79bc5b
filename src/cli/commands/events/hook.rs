//! Runs the `--exec` command once for each event, in order, while later events wait in a queue.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::event::Event;
use crate::cli::output;
use crate::text::{Text, counted};

/// A command that runs for longer than this is reported, and again as often. It is never killed for being slow.
const SLOW_AFTER: Duration = Duration::from_secs(60);
/// How long the events that are still queued get when rolltop is stopped.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

#[cfg(windows)]
const SHELL: [&str; 2] = ["cmd", "/C"];
#[cfg(not(windows))]
const SHELL: [&str; 2] = ["/bin/sh", "-c"];

pub struct Hook {
    queue: Queue,
    worker: JoinHandle<()>,
}

#[derive(Clone)]
pub struct Queue {
    sender: mpsc::UnboundedSender<Delivery>,
    /// How many events are waiting or being delivered.
    length: Arc<AtomicUsize>,
}

struct Delivery {
    json: String,
    summary: Text,
}

impl Queue {
    pub fn push(&self, event: &Event) {
        match output::json_line(&event.json()) {
            Ok(json) => {
                self.length.fetch_add(1, Ordering::Relaxed);
                // The worker has gone only if the command is ending.
                self.sender.send(Delivery { json, summary: event.summary.clone() }).ok();
            }
            Err(error) => output::warn(format!("cannot encode the event \"{}\": {error}", event.summary)),
        }
    }
}

impl Hook {
    pub fn start(command: String) -> Self {
        let (sender, mut deliveries) = mpsc::unbounded_channel();
        let queue = Queue { sender, length: Arc::default() };
        let length = Arc::clone(&queue.length);
        let worker = tokio::spawn(async move {
            while let Some(delivery) = deliveries.recv().await {
                deliver(&command, &delivery, &length).await;
                length.fetch_sub(1, Ordering::Relaxed);
            }
        });
        Self { queue, worker }
    }

    pub fn queue(&self) -> Queue {
        self.queue.clone()
    }

    /// Gives the queue a moment to empty, and says how many events it still had.
    pub async fn finish(self) {
        let Self { queue: Queue { sender, length }, mut worker } = self;
        drop(sender);
        if timeout(SHUTDOWN_GRACE, &mut worker).await.is_err() {
            worker.abort();
            let left = counted(length.load(Ordering::Relaxed), "event");
            output::warn(format!("stopped before the --exec command had finished with the last {left}"));
        }
    }
}

async fn deliver(command: &str, Delivery { json, summary }: &Delivery, length: &AtomicUsize) {
    let mut run = std::pin::pin!(run(command, json));
    let outcome = loop {
        match timeout(SLOW_AFTER, &mut run).await {
            Ok(outcome) => break outcome,
            Err(_) => {
                let waiting = counted(length.load(Ordering::Relaxed).saturating_sub(1), "later event");
                output::warn(format!(
                    "the --exec command is still running for \"{summary}\", with {waiting} queued"
                ));
            }
        }
    };
    match outcome {
        Ok(status) if status.success() => {}
        Ok(status) => output::warn(format!("the --exec command failed ({status}) for \"{summary}\"")),
        Err(error) => {
            output::warn(format!("the --exec command could not be run ({error}) for \"{summary}\""))
        }
    }
}

/// The command gets a process group of its own, so that Ctrl-C does not cut a delivery short.
async fn run(command: &str, json: &str) -> io::Result<ExitStatus> {
    let [shell, flag] = SHELL;
    let mut shell = CommandWrap::with_new(shell, |shell| {
        shell.arg(flag).stdin(Stdio::piped()).stdout(io::stderr());
        #[cfg(windows)]
        shell.raw_arg(command);
        #[cfg(not(windows))]
        shell.arg(command);
    });
    #[cfg(unix)]
    shell.wrap(process_wrap::tokio::ProcessSession);
    #[cfg(windows)]
    shell.wrap(process_wrap::tokio::JobObject);
    let mut child = Running { process: shell.spawn()?, has_exited: false };
    let stdin = child.process.stdin().take();
    let write = async {
        if let Some(mut stdin) = stdin {
            // A command need not read its input.
            stdin.write_all(format!("{json}\n").as_bytes()).await.ok();
        }
        std::future::pending().await
    };
    let status = tokio::select! {
        status = child.process.wait() => status,
        never = write => never,
    };
    child.has_exited = true;
    status
}

/// Kills a command, and what it started, if rolltop exits before it has.
struct Running {
    process: Box<dyn ChildWrapper>,
    has_exited: bool,
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.has_exited {
            // This fails only if it has just exited.
            self.process.start_kill().ok();
        }
    }
}
