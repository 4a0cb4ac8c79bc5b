//! Runs a credential helper, with a time limit and no terminal.

use std::process::Stdio;
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::text::Text;

const HELPER_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_OUTPUT_BYTES: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum HelperError {
    #[error("{0} is not installed, or not on PATH")]
    NotInstalled(String),
    #[error("{0} gave no answer in {seconds} s, perhaps because it is asking for input", seconds = HELPER_TIMEOUT.as_secs())]
    TimedOut(String),
    #[error("{program} failed: {why}")]
    Failed { program: String, why: Text },
}

/// Runs a credential helper and returns its output. The helper has no terminal, so it can neither prompt nor draw. If
/// it hangs, it is killed along with every process that it started.
pub async fn run_helper(program: &str, arguments: &[impl AsRef<str>]) -> Result<String, HelperError> {
    run_helper_with(program, arguments, &[]).await
}

/// Like [`run_helper`], with these variables added to its environment. A later one replaces an earlier one.
pub async fn run_helper_with(
    program: &str,
    arguments: &[impl AsRef<str>],
    variables: &[(String, String)],
) -> Result<String, HelperError> {
    let failed = |why: Text| HelperError::Failed { program: program.to_owned(), why };
    let mut command = CommandWrap::with_new(program, |command| {
        command.args(arguments.iter().map(AsRef::as_ref)).envs(variables.iter().cloned());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    });
    #[cfg(unix)]
    command.wrap(process_wrap::tokio::ProcessSession);
    #[cfg(windows)]
    command.wrap(process_wrap::tokio::JobObject);
    let mut child = Running(command.wrap(KillOnDrop).spawn().map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => HelperError::NotInstalled(program.to_owned()),
        _ => failed(Text::of(error)),
    })?);
    let (stdout, stderr) = (child.0.stdout().take(), child.0.stderr().take());
    let finished = async { tokio::join!(read_all(stdout), read_all(stderr), child.0.wait()) };
    let (stdout, stderr, status) = tokio::time::timeout(HELPER_TIMEOUT, finished)
        .await
        .map_err(|_| HelperError::TimedOut(program.to_owned()))?;
    match status.map_err(|error| failed(Text::of(error)))? {
        status if status.success() => Ok(stdout),
        status => Err(failed(error_line(&stderr).unwrap_or_else(|| Text::of(status)))),
    }
}

/// Kills the helper's whole process group if it is abandoned.
struct Running(Box<dyn ChildWrapper>);

impl Drop for Running {
    fn drop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) {
            let _ = self.0.start_kill();
        }
    }
}

async fn read_all(pipe: Option<impl AsyncRead + Unpin>) -> String {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        // What was read before a broken pipe is still the best account of what happened.
        let _ = pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).await;
    }
    crate::text::decode(&bytes)
}

/// Returns the line of a helper's error output that says what went wrong, with any word that could be a token
/// redacted.
fn error_line(stderr: &str) -> Option<Text> {
    let lines = || stderr.lines().filter(|line| !line.trim().is_empty());
    let line =
        lines().find(|line| line.to_ascii_lowercase().contains("error")).or_else(|| lines().next_back())?;
    let is_opaque = |word: &str| {
        word.len() >= 20 && word.contains(|c: char| c.is_ascii_digit()) && !word.contains(['/', '@'])
    };
    let words =
        line.split_whitespace().map(|word| if is_opaque(word) { crate::text::REDACTED } else { word });
    Some(words.collect::<Vec<_>>().join(" ").into())
}
