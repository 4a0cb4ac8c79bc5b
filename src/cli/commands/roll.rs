//! `rolltop roll` updates the outdated members of groups, or replaces the named members of one group.

use crate::cli::exit::CommandResult;
use crate::cli::flags::{DeployFlags, RollFlags, WriteFlags, non_blank, requested_groups};
use crate::cli::selection;
use crate::cli::session::Session;
use crate::cli::write::WriteCommand;
use crate::engine::PlanRequest;
use crate::plan::{Intent, RollOptions};
use crate::text::Text;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rolltop roll checkout-api --batch 2 --paced
  rolltop roll web --member web-x4k2
  rolltop roll 'web-*' --parallel 3 --yes --confirm 12")]
pub struct Args {
    /// A group's name, a glob or an id
    #[arg(value_name = "TARGET", required_unless_present_any = selection::FLAGS, default_value_ifs = selection::ALL_SELECTED, value_parser = non_blank())]
    targets: Vec<String>,
    /// Replace only this instance, VM or node, even if it is up to date; may be repeated
    #[arg(long = "member", value_name = "NAME", value_parser = non_blank(), conflicts_with = "upgrade")]
    members: Vec<String>,
    #[command(flatten)]
    roll: RollFlags,
    #[command(flatten)]
    deploy: DeployFlags,
    #[command(flatten)]
    write: WriteFlags,
}

pub async fn run(session: &Session, Args { targets, members, roll, deploy, write }: Args) -> CommandResult {
    let members = members.into_iter().map(Text::from).collect();
    let intent = Intent::Roll(RollOptions { members, ..roll.roll_options() });
    let request =
        PlanRequest { intent, groups: requested_groups(targets), options: roll.run_options(&write) };
    let request = deploy.add_to(request)?;
    WriteCommand::open(session, &write).await?.run_request(request).await
}
