//! The top level of the command line: the list of commands and the overview in `--help`.

use clap::{Parser, Subcommand};

use super::commands::{
    ack, cancel, console, delete, explain, handover, init, journal, logs, pause, plans, promote, recover,
    repoint, restore, resume, roll, rollback, show, sim, status, wait,
};
use super::flags::GlobalFlags;

const OVERVIEW: &str = "\
Examples:
  rolltop demo                                   Try the console on a simulated fleet
  rolltop                                        Open the console on your own fleet
  rolltop status --check                         List every group; exit 3 if one needs attention
  rolltop explain ci.log                         Explain an error and suggest the next step
  rolltop repoint web=web-v8 --roll --dry-run    Show a plan and its exact requests
  rolltop rollback web                           Return to the last good image or template

With no command, rolltop opens the console.
A TARGET is a group's name, a glob, or the cloud's own id or URL.

Exit codes:
  0  success                       4    timed out
  1  a request failed              5    refused or not confirmed
  2  bad usage, config or TARGET   6    something could not be read
  3  the rollout did not succeed   130  interrupted";

/// Watch and control live rollouts across Azure, GCP, Spot Ocean, AWS and Kubernetes
#[derive(Parser)]
#[command(name = "rolltop", bin_name = "rolltop", version, after_help = OVERVIEW, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub global: GlobalFlags,
}

#[derive(Subcommand)]
pub enum Command {
    /// Open the console, on every group or only some
    Watch(console::WatchArgs),
    /// Open the console on a simulated fleet; needs no account
    Demo(console::DemoArgs),
    /// List the groups, worst first
    Status(status::Args),
    /// Show one group's instances, rollout and findings
    Show(show::Args),
    /// Print an instance's boot log, and point to the lines that show a failure
    Logs(logs::Args),
    /// Wait until groups have settled, as a gate in CI
    Wait(wait::Args),
    /// Print a line for each change of phase or finding, and optionally run a command for each
    Events(super::commands::events::Args),
    /// List what happened to groups and who did it, from the cloud and the journal
    Timeline(super::commands::timeline::Args),
    /// Explain a pasted error or a CI log, and suggest the next step
    Explain(explain::Args),
    /// Stop a rollout where it is; this undoes nothing
    Cancel(cancel::Args),
    /// Update outdated instances, a batch at a time
    Roll(roll::Args),
    /// Change the image or template
    Repoint(repoint::Args),
    /// Cancel, repoint to the last good image or template, and roll
    Rollback(rollback::Args),
    /// List the running, held, unfinished and recent plans
    Plans(plans::Args),
    /// Keep a running plan from starting another batch or group
    Pause(pause::Args),
    /// End a deploy's present hold or bake
    Promote(promote::Args),
    /// Apply the fix for a finding
    Recover(recover::Args),
    /// Delete one scale set, VM or template, first clearing what blocks the deletion
    Delete(delete::Args),
    /// List what was done, by whom and why
    Journal(journal::Args),
    /// Continue a plan that was paused or interrupted
    Resume(resume::Args),
    /// Restore settings that a plan changed temporarily
    Restore(restore::Args),
    /// Acknowledge a failed or stopped rollout
    Ack(ack::Args),
    /// Write a Markdown note for the next shift
    Handover(handover::Args),
    /// Write a config from the logins on this machine
    Init(init::Args),
    /// Check each source, and suggest a fix for each problem
    Doctor,
    /// Serve the simulated clouds on loopback
    Sim(sim::Args),
    /// Print completions for a shell
    #[command(after_help = "Example:\n  rolltop completions zsh > ~/.zfunc/_rolltop")]
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    #[command(after_help = "Example:\n  rolltop man | man -l -")]
    Man,
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_arguments_are_consistent() {
        super::Cli::command().debug_assert();
    }
}
