//! Runs the operator's `--verify` command after a wave.

use std::io;
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use super::DeployUpdate;
use super::abort::Abort;
use super::context::{Context, StopPolicy};
use crate::fleet::Resource;
use crate::plan::{GateId, GateOutcome, Outcome, VerifyCommand};
use crate::text::Text;

/// A longer line is passed on in pieces, each short enough for a [`Text`].
const MAX_LINE_BYTES: u64 = 2000;
/// A process that the command left in the background may keep its output open for good.
const OUTPUT_GRACE: Duration = Duration::from_millis(500);

const SHELL: [&str; 2] = if cfg!(windows) { ["cmd", "/C"] } else { ["/bin/sh", "-c"] };

/// Kills the command's whole process group if the plan is stopped or interrupted.
struct Running(Box<dyn ChildWrapper>);

impl Drop for Running {
    fn drop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) {
            self.0.start_kill().ok();
        }
    }
}

pub async fn run(
    context: &Context,
    id: GateId,
    command: &VerifyCommand,
    groups: &[Resource],
) -> Result<GateOutcome, Abort> {
    match context.unless_stopped(StopPolicy::AnyStop, execute(context, id, command, groups)).await? {
        Ok(status) if status.success() => Ok(GateOutcome::Passed),
        // The message is journalled and shared, and the command may hold a secret.
        Ok(status) => Err(Abort::new(Outcome::RolloutFailed, format!("{id} failed ({status})"))),
        // That says nothing about the deploy, so `resume` may try again.
        Err(error) => Err(Abort::new(Outcome::Unfinished, format!("{id} could not be run: {error}"))),
    }
}

async fn execute(
    context: &Context,
    id: GateId,
    command: &VerifyCommand,
    groups: &[Resource],
) -> io::Result<ExitStatus> {
    let ids: Vec<_> = groups.iter().map(|group| group.id.as_str()).collect();
    let [shell, flag] = SHELL;
    let mut shell = CommandWrap::with_new(shell, |shell| {
        shell.arg(flag);
        #[cfg(windows)]
        shell.raw_arg(command.as_typed());
        #[cfg(not(windows))]
        shell.arg(command.as_typed());
        shell
            .env("ROLLTOP_PLAN", context.plan().id.to_string())
            .env("ROLLTOP_WAVE", id.wave.to_string())
            .env("ROLLTOP_GROUPS", ids.join("\n"))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
    });
    #[cfg(unix)]
    shell.wrap(process_wrap::tokio::ProcessSession);
    #[cfg(windows)]
    shell.wrap(process_wrap::tokio::JobObject);
    let mut child = Running(shell.wrap(KillOnDrop).spawn()?);
    let (stdout, stderr) = (child.0.stdout().take(), child.0.stderr().take());
    let mut output = pin!(async { tokio::join!(forward(context, stdout), forward(context, stderr)) });
    tokio::select! {
        _ = &mut output => {}
        status = child.0.wait() => {
            tokio::time::timeout(OUTPUT_GRACE, output).await.ok();
            return status;
        }
    }
    child.0.wait().await
}

/// Sends each line to the front end. Writing it to the terminal here would break the console's screen.
async fn forward(context: &Context, stream: Option<impl AsyncRead + Unpin>) {
    let Some(mut reader) = stream.map(BufReader::new) else { return };
    let mut line = Vec::new();
    while (&mut reader).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await.is_ok_and(|read| read > 0) {
        context.report(DeployUpdate::Output(Text::new(String::from_utf8_lossy(&line).trim_end())));
        line.clear();
    }
}
