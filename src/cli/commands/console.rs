//! `rolltop watch` and `rolltop demo` open the console, on a real fleet or a simulated one.

use std::io::{self, IsTerminal};

use crate::cli::exit::{CommandResult, Exit, Failure};
use crate::cli::flags::non_blank;
use crate::cli::scenarios;
use crate::cli::session::{Session, print_reminders};
use crate::config::{self, Config};
use crate::engine::{Engine, EngineOptions};
use crate::tui::{self, ConsoleOptions, DemoScenario, ExitReason, Keymap};
use rolltop_sim::Simulator;

#[derive(Default, clap::Args)]
#[command(after_help = "Example:\n  rolltop watch 'checkout-*' --read-only")]
pub struct WatchArgs {
    /// A group's name, a glob or an id [default: every group]
    #[arg(value_name = "TARGET", value_parser = non_blank())]
    targets: Vec<String>,
}

#[derive(clap::Args)]
#[command(after_help = "\
It reads no config and no credentials, and its journal is deleted on exit.

Example:
  rolltop demo --scenario template-in-use")]
pub struct DemoArgs {
    /// A built-in scenario's name (see `rolltop sim --list`), or a scenario file
    #[arg(long, value_name = "S", default_value = scenarios::DEFAULT)]
    scenario: String,
}

pub async fn watch(session: &Session, WatchArgs { targets }: WatchArgs) -> CommandResult {
    let config = session.config().await?;
    let engine = session.open_engine(&config)?;
    let options = ConsoleOptions {
        targets,
        command_flags: session.with_global_flags(""),
        ..console_options(engine.clone(), config)?
    };
    // The console must not wait for this, since it reads the cloud.
    let background = engine.clone();
    tokio::spawn(async move { background.notice_restored().await });
    let result = open(session, options).await;
    print_reminders(&engine).await;
    result
}

pub async fn demo(session: &Session, DemoArgs { scenario }: DemoArgs) -> CommandResult {
    let scenario = scenarios::load(&scenario).await?;
    let demo = DemoScenario {
        description: scenario.description.as_str().into(),
        suggestion: scenario.suggestion.as_str().into(),
        error: scenario.error.clone(),
    };
    let simulator = Simulator::start(scenario, 0).await?;
    let state = tempfile::Builder::new().prefix("rolltop-demo-").tempdir().map_err(Failure::failed)?;
    let config = simulator.write_config(&state.path().join("demo.toml"))?;
    let config = Config::parse(&config).map_err(Failure::usage)?;
    let selection = session.global.selection.resolve(&config.console.views)?;
    let options = EngineOptions { selection, state_dir: state.path().to_owned(), ..session.engine_options() };
    let engine = Engine::open(config.sources.clone(), &options)?;
    open(session, ConsoleOptions { demo: Some(demo), ..console_options(engine, config)? }).await
}

pub fn keymap(config: &Config) -> Result<Keymap, config::Error> {
    Keymap::new(&config.console.keys)
        .map_err(|problem| config::Error::Invalid { path: config.path.clone().unwrap_or_default(), problem })
}

fn console_options(engine: Engine, config: Config) -> Result<ConsoleOptions, Failure> {
    let keymap = keymap(&config)?;
    Ok(ConsoleOptions {
        engine,
        config: config.console,
        keymap,
        targets: Vec::new(),
        demo: None,
        command_flags: String::new(),
    })
}

async fn open(session: &Session, options: ConsoleOptions) -> CommandResult {
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    if is_dumb || !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(Failure::usage("the console needs a terminal; for a script, use `rolltop status`"));
    }
    match tui::run(options, session.signals.terminated()).await {
        Ok(ExitReason::Quit) => Ok(Exit::Success),
        Ok(ExitReason::Terminated) => Err(Failure::interrupted()),
        Err(tui::Error::Target(error)) => Err(error.into()),
        Err(error @ tui::Error::Terminal(_)) => Err(Failure::failed(error)),
    }
}
