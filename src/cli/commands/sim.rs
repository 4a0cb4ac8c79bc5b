//! `rolltop sim` serves the simulated clouds for other commands and other tools.

use std::io;
use std::path::PathBuf;

use serde::Serialize;

use crate::cli::exit::{CommandResult, Exit};
use crate::cli::output;
use crate::cli::scenarios;
use crate::cli::session::Session;
use rolltop_sim::{KEYS, Simulator, Speed, TOKEN};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A built-in scenario's name, or a scenario file
    #[arg(long, value_name = "S", default_value = scenarios::DEFAULT)]
    scenario: String,
    /// The loopback port to listen on [default: any free port]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Write a config whose sources are the simulated clouds
    #[arg(long, value_name = "FILE")]
    write_config: Option<PathBuf>,
    /// Run time this many times faster than the wall clock [default: the scenario's own speed]
    #[arg(long, value_name = "N")]
    speed: Option<Speed>,
    /// Also serve a bucket, and add a [team] table for it to the config
    #[arg(long)]
    team: bool,
    /// List the built-in scenarios
    #[arg(long)]
    list: bool,
    /// Stop when standard input closes, so that it ends with the program that started it
    #[arg(long)]
    until_eof: bool,
    /// Print a token; the simulator's configs use this as their `token_command`
    #[arg(long, hide = true)]
    print_token: bool,
    /// Print access keys, for a cloud that signs its requests
    #[arg(long, hide = true)]
    print_keys: bool,
}

#[derive(Serialize)]
struct ScenarioListJson<'a> {
    scenarios: Vec<ScenarioJson<'a>>,
}

#[derive(Serialize)]
struct ScenarioJson<'a> {
    name: &'a str,
    title: &'a str,
}

pub async fn run(session: &Session, args: Args) -> CommandResult {
    if args.print_token || args.print_keys {
        output::print(if args.print_keys { KEYS } else { TOKEN });
        return Ok(Exit::Success);
    }
    if args.list {
        return list_scenarios(session);
    }

    let mut scenario = scenarios::load(&args.scenario).await?;
    scenario.speed = args.speed.unwrap_or(scenario.speed);
    let simulator = Simulator::start(scenario, args.port.unwrap_or(0)).await?;
    let simulator = if args.team { simulator.with_bucket().await? } else { simulator };
    let next = match &args.write_config {
        Some(path) => {
            simulator.write_config(path)?;
            format!("In another terminal, run: rolltop --config {}", path.display())
        }
        None => "Add --write-config FILE for a config that points at it.".to_owned(),
    };
    let serve = async {
        // The address comes last, so that a caller that waits for it finds the config written and Ctrl-C handled.
        output::print(simulator.address());
        output::eprint(format!("Serving {} until Ctrl-C. {next}", args.scenario));
        simulator.served().await;
    };
    tokio::select! {
        biased;
        _ = tokio::signal::ctrl_c() => {}
        () = serve => {}
        () = end_of_input(), if args.until_eof => {}
    }
    Ok(Exit::Success)
}

fn list_scenarios(session: &Session) -> CommandResult {
    let scenarios = scenarios::built_in()?;
    if session.wants_json() {
        let scenarios =
            scenarios.iter().map(|it| ScenarioJson { name: &it.name, title: &it.title }).collect();
        output::print_json(&ScenarioListJson { scenarios });
    } else {
        for scenario in &scenarios {
            output::print(format!("{:22}{}", scenario.name, scenario.title));
        }
    }
    Ok(Exit::Success)
}

/// Reads on a plain thread, because the runtime waits for its own blocking tasks when it shuts down.
async fn end_of_input() {
    let (ended, has_ended) = tokio::sync::oneshot::channel();
    std::thread::spawn(|| ended.send(io::copy(&mut io::stdin(), &mut io::sink())));
    // A read error ends the input too.
    has_ended.await.ok();
}
