//! The command line: parses the arguments, runs one command, and turns its result into an exit code.

mod args;
mod commands;
mod exit;
mod flags;
mod hint;
mod input;
mod json;
mod log;
mod output;
mod prompt;
mod refresh;
mod report;
mod scenarios;
mod selection;
mod session;
mod signals;
mod write;

use std::io::ErrorKind;
use std::process::ExitCode;
use std::time::Duration;

use clap::{CommandFactory, Parser};

use args::{Cli, Command};
use commands::{
    ack, cancel, console, delete, doctor, explain, handover, init, journal, logs, manual, pause, plans,
    promote, recover, repoint, restore, resume, roll, rollback, show, sim, status, wait,
};
use exit::{CommandResult, Exit, Failure};
use session::Session;

/// With two workers, a cancel does not have to wait while a large reply is parsed.
const WORKER_THREADS: usize = 2;

/// This is long enough to kill credential helpers. Without a limit, a blocked read of stdin would delay the exit.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(200);

/// Runs rolltop with the process's own arguments.
pub fn main() -> ExitCode {
    let exit = run(Cli::parse()).unwrap_or_else(|failure| {
        tracing::warn!(exit = ?failure.exit, "{}", failure.message);
        output::eprint(format!("rolltop: {}", failure.message));
        failure.exit
    });
    match output::stdout_error() {
        // A reader such as `head` may close the pipe early, and the exit code must still be the real one.
        Some(error) if error.kind() != ErrorKind::BrokenPipe => {
            output::eprint(format!("rolltop: cannot print the result: {error}"));
            Exit::Failed.into()
        }
        _ => exit.into(),
    }
}

fn run(Cli { command, mut global }: Cli) -> CommandResult {
    if let Some(path) = global.log_file() {
        log::start(&path)
            .map_err(|error| Failure::usage(format!("cannot log to {}: {error}", path.display())))?;
    }
    let command = command.unwrap_or(Command::Watch(console::WatchArgs::default()));
    global.selection.apply_to(&command, global.output)?;
    let session = Session::new(global);
    let handles_signals = matches!(command, Command::Watch(_) | Command::Demo(_) | Command::Sim(_));
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .worker_threads(WORKER_THREADS)
        .build()
        .map_err(Failure::failed)?;
    let result = runtime.block_on(async {
        tokio::select! {
            biased;
            () = session.signals.terminated(), if !handles_signals => Err(Failure::interrupted()),
            result = Box::pin(dispatch(&session, command)) => result,
        }
    });
    runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
    session.close();
    result
}

async fn dispatch(session: &Session, command: Command) -> CommandResult {
    match command {
        Command::Watch(args) => console::watch(session, args).await,
        Command::Demo(args) => console::demo(session, args).await,
        Command::Status(args) => status::run(session, args).await,
        Command::Show(args) => show::run(session, args).await,
        Command::Logs(args) => logs::run(session, args).await,
        Command::Wait(args) => wait::run(session, args).await,
        Command::Events(args) => commands::events::run(session, args).await,
        Command::Timeline(args) => commands::timeline::run(session, args).await,
        Command::Explain(args) => explain::run(session, args).await,
        Command::Cancel(args) => cancel::run(session, args).await,
        Command::Roll(args) => roll::run(session, args).await,
        Command::Repoint(args) => repoint::run(session, args).await,
        Command::Rollback(args) => rollback::run(session, args).await,
        Command::Plans(args) => plans::run(session, args).await,
        Command::Pause(args) => pause::run(session, args).await,
        Command::Promote(args) => promote::run(session, args).await,
        Command::Recover(args) => recover::run(session, args).await,
        Command::Delete(args) => delete::run(session, args).await,
        Command::Journal(args) => journal::run(session, args).await,
        Command::Resume(args) => resume::run(session, args).await,
        Command::Restore(args) => restore::run(session, args).await,
        Command::Ack(args) => ack::run(session, args).await,
        Command::Handover(args) => handover::run(session, args).await,
        Command::Init(args) => init::run(session, args).await,
        Command::Doctor => doctor::run(session).await,
        Command::Sim(args) => sim::run(session, args).await,
        Command::Completions { shell } => manual::completions(Cli::command(), shell),
        Command::Man => manual::man(&Cli::command()),
    }
}
