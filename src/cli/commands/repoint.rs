//! `rolltop repoint` changes the image or template of groups.

use crate::cli::exit::{CommandResult, Failure};
use crate::cli::flags::{DeployFlags, GroupWithRef, RollFlags, WriteFlags, non_blank};
use crate::cli::selection;
use crate::cli::session::Session;
use crate::cli::write::WriteCommand;
use crate::engine::PlanRequest;
use crate::plan::Intent;

#[derive(clap::Args)]
#[command(after_help = "\
REF is spelled as the cloud's own tools spell it: an Azure image id, URN or bare version; a template's \
name, path or URL; an AMI id; a launch template version.

Examples:
  rolltop repoint checkout-api --to 1.42.0
  rolltop repoint web=web-v8 api=api-v3 --roll --batch 25%
  rolltop repoint 'web-*' --to web-v8 --roll --canary 1 --waves 1,25%,rest --bake 10m")]
pub struct Args {
    /// A group's name, a glob or an id, and its new image or template
    #[arg(value_name = "TARGET[=REF]", required_unless_present_any = selection::FLAGS, default_value_ifs = selection::ALL_SELECTED)]
    targets: Vec<GroupWithRef>,
    /// The image or template for each TARGET that has no REF
    #[arg(long, value_name = "REF", value_parser = non_blank())]
    to: Option<String>,
    /// Which version to change, in a group that runs two
    #[arg(long, value_name = "REF", value_parser = non_blank())]
    from: Option<String>,
    /// Then update the instances
    #[arg(long = "roll")]
    then_roll: bool,
    #[command(flatten)]
    roll: RollFlags,
    #[command(flatten)]
    deploy: DeployFlags,
    #[command(flatten)]
    write: WriteFlags,
}

pub async fn run(
    session: &Session,
    Args { targets, to, from, then_roll, roll, deploy, write }: Args,
) -> CommandResult {
    if !then_roll && roll.needs_roll() {
        return Err(Failure::usage("the roll options need --roll; without it no instance is replaced"));
    }
    let intent = Intent::Repoint { roll: then_roll.then(|| roll.roll_options()) };
    let targets =
        targets.iter().map(|target| target.requested_group(to.as_deref(), from.as_deref())).collect();
    let request = PlanRequest { intent, groups: targets, options: roll.run_options(&write) };
    let request = deploy.add_to(request)?;
    WriteCommand::open(session, &write).await?.run_request(request).await
}
