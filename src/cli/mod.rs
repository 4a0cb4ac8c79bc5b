mod sim;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
enum Command {
    Sim(sim::Args),
}

#[tokio::main]
pub async fn main() -> ExitCode {
    let Command::Sim(args) = Command::parse();
    match sim::run(args).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("rolltop: {error}");
            ExitCode::from(if error.is_usage() { 2 } else { 1 })
        }
    }
}
