//! `rolltop plans` lists the running, held, unfinished and recent plans.

use jiff::Timestamp;
use serde::Serialize;

use crate::cli::exit::{CommandResult, Exit};
use crate::cli::flags::non_blank;
use crate::cli::json::PlanStatusJson;
use crate::cli::output::{self, Table};
use crate::cli::session::Session;
use crate::fleet::ago;
use crate::journal::{GroupState, GroupStatus, PlanStatus, TeamStatus};
use crate::present::{self, Styled, Tone};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rolltop plans
  rolltop plans p-1a2b3c4d
  rolltop plans -o json | jq -r '.plans[0].state'")]
pub struct Args {
    /// Only this plan, with each of its groups
    #[arg(value_parser = non_blank())]
    plan: Option<String>,
}

#[derive(Serialize)]
struct PlansJson<'a> {
    plans: Vec<PlanStatusJson<'a>>,
    team: Option<TeamStatus>,
}

pub async fn run(session: &Session, args: Args) -> CommandResult {
    let engine = session.offline_engine().await?;
    let mut plans = match &args.plan {
        Some(id) => vec![engine.find_plan(id).await?],
        None => engine.plans().await?,
    };
    let sources = &session.global.sources;
    let is_chosen = |part: &GroupStatus| sources.iter().any(|source| source == part.source.as_str());
    plans.retain(|plan| sources.is_empty() || args.plan.is_some() || plan.parts.iter().any(is_chosen));
    let now = Timestamp::now();
    if session.wants_json() {
        output::print_json(&PlansJson {
            team: engine.team_status(),
            plans: plans.iter().map(|plan| PlanStatusJson::new(plan)).collect(),
        });
    } else if plans.is_empty() {
        output::eprint("No plan is recorded.");
    } else {
        let header = ["PLAN", "STATE", "WAVE", "DONE", "BEGAN", "BY", "WHAT"];
        output::print(Table::new(header, plans.iter().map(|plan| cells(plan, now))).render());
        // The links are too long for a column.
        for plan in plans.iter().filter(|plan| args.plan.is_some() || !plan.state.has_ended()) {
            plan.origin.job_url.iter().for_each(|url| output::print(format!("CI job of {}: {url}", plan.id)));
        }
        if let (Some(_), Some(plan)) = (&args.plan, plans.first()) {
            print_groups(session, plan);
        }
    }
    Ok(Exit::Success)
}

fn cells(plan: &PlanStatus, now: Timestamp) -> [Styled; 7] {
    let groups = plan.groups();
    let done = groups.iter().filter(|group| group.state == GroupState::Done).count();
    let detail = present::deploy::detail(plan, now).map(|detail| format!(" ({detail})")).unwrap_or_default();
    [
        Tone::Plain.text(&plan.id),
        Tone::from(plan.state).text(plan.state),
        Tone::Plain.text(format!("{}/{}", plan.wave, plan.waves)),
        Tone::Plain.text(format!("{done}/{}", groups.len())),
        Tone::Plain.text(ago(plan.began_at, now)),
        Tone::Plain.text(plan.origin.name(&plan.operator)),
        Tone::Plain.text(format!("{}{detail}", plan.title)),
    ]
}

fn print_groups(session: &Session, plan: &PlanStatus) {
    let row = |part: &GroupStatus| {
        let change = plan.changes.iter().find(|change| change.group == part.resource.id);
        let version = match change {
            Some(change) => {
                format!("{} -> {}", change.from.as_ref().map_or("?", |from| &from.label), change.to.label)
            }
            None => part.to.as_deref().unwrap_or("-").to_owned(),
        };
        [
            Tone::Plain.text(format!("{}{}", part.wave, if part.is_canary { " (canary)" } else { "" })),
            Tone::from(part.state).text(part.state),
            Tone::Plain.text(&part.resource.name),
            Tone::Plain.text(&part.source),
            Tone::Plain.text(version),
        ]
    };
    let table = Table::new(["WAVE", "STATE", "GROUP", "SOURCE", "VERSION"], plan.parts.iter().map(row));
    output::print(format!("\n{}", table.render()));
    if let Some(command) = present::deploy::next_command(plan) {
        output::eprint(format!("\nNext: {}", session.with_global_flags(&command)));
    }
}
