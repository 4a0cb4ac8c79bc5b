//! `rolltop`, `rolltop watch` and `rolltop demo`.

use super::args::word;
use super::exit::{Done, Failure};
use super::session::Session;
use crate::config::Config;
use crate::engine::{Engine, Options};
use crate::sim::{DEFAULT_SCENARIO, Scenario, Simulator};

#[derive(Default, clap::Args)]
#[command(after_help = "Example:\n  rolltop watch 'checkout-*' --read-only")]
pub struct WatchArgs {
    /// A name, a glob or an id [default: every group]
    #[arg(value_name = "TARGET", value_parser = word())]
    targets: Vec<String>,
}

#[derive(clap::Args)]
#[command(after_help = "\
It reads no config and no credentials, and its journal is thrown away.

Example:
  rolltop demo --scenario template-in-use")]
pub struct DemoArgs {
    /// A built-in scenario's name (see `rolltop sim --list`), or a scenario file
    #[arg(long, value_name = "S", default_value = DEFAULT_SCENARIO)]
    scenario: String,
}

pub async fn watch(session: &Session, WatchArgs { targets }: WatchArgs) -> Done {
    let config = session.config().await?;
    let engine = Engine::open(config.sources.clone(), &session.options())?;
    open(engine, &config, &targets).await
}

pub async fn demo(session: &Session, DemoArgs { scenario }: DemoArgs) -> Done {
    let simulator = Simulator::start(Scenario::load(&scenario)?, 0).await?;
    let config = Config::parse(simulator.config()).map_err(Failure::usage)?;
    let state = tempfile::Builder::new().prefix("rolltop-demo-").tempdir().map_err(Failure::failed)?;
    let options = Options { state_dir: state.path().to_owned(), ..session.options() };
    open(Engine::open(config.sources.clone(), &options)?, &config, &[]).await
}

async fn open(_: Engine, _: &Config, _: &[String]) -> Done {
    Err(Failure::usage("the console needs a terminal; for a script, use `rolltop status`"))
}
