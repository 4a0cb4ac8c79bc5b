//! `rolltop show` prints one group in detail.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::cli::exit::{CommandResult, Exit, Failure};
use crate::cli::flags::non_blank;
use crate::cli::json::{GroupJson, MemberJson, RolloutJson, SourceJson};
use crate::cli::output::{self, Table, Width};
use crate::cli::refresh;
use crate::cli::session::Session;
use crate::engine::{Engine, Recovery};
use crate::fleet::{Blocker, Group, GroupEvent, Health, Member, Row, ago};
use crate::present::row::target_noun;
use crate::present::{self, Blocks, Styled, Tone};
use crate::text::{Text, or_unknown, quoted};
use crate::watch::RefreshDetail;

const MAX_EVENTS: usize = 10;
const MAX_NAMES: usize = 10;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rolltop show checkout-api")]
pub struct Args {
    /// A group's name or id
    #[arg(value_parser = non_blank())]
    target: String,
}

#[derive(Serialize)]
struct ShowJson<'a> {
    sources: Vec<SourceJson<'a>>,
    #[serde(flatten)]
    group: GroupJson<'a>,
    rollout: Option<RolloutJson<'a>>,
    /// The name `members` is taken by the counts, as in `status`.
    member_list: Option<Vec<MemberJson<'a>>>,
    kube_context: Option<&'a Text>,
    blockers: Option<&'a [Blocker]>,
    events: &'a [GroupEvent],
    facts: BTreeMap<&'a str, &'a Text>,
    portal: Option<String>,
}

pub async fn run(session: &Session, Args { target }: Args) -> CommandResult {
    let engine = session.engine().await?;
    let snapshot = refresh::run(&engine, std::slice::from_ref(&target), RefreshDetail::Thorough).await?;
    let row = match snapshot.rows.as_slice() {
        [row] => row,
        [] => {
            return Err(Failure::new(
                Exit::Incomplete,
                format!("{target:?} was deleted while it was being read"),
            ));
        }
        rows => {
            let names = Text::list(rows.iter().map(|row| &row.group.name), MAX_NAMES);
            return Err(Failure::usage(format!("show takes one group, but {target:?} matches {names}")));
        }
    };
    let group = &row.group;
    if session.wants_json() {
        output::print_json(&ShowJson {
            sources: snapshot.sources.iter().map(SourceJson::new).collect(),
            group: GroupJson::new(row),
            rollout: group.rollout.as_deref().map(RolloutJson::new),
            member_list: group.members.loaded().map(|members| members.iter().map(MemberJson::new).collect()),
            kube_context: group.kube_context(),
            blockers: group.blockers(),
            events: &group.events,
            facts: group.facts.iter().map(|(name, value)| (*name, value)).collect(),
            portal: engine.portal(row),
        });
    } else {
        let now = Timestamp::now();
        let mut blocks = overview(&engine, row, now);
        blocks.section(findings(session, row));
        blocks.section(present::cluster::blockers(group));
        output::print(output::render(blocks, Width::of_stdout()));
        print_members(group);
        print_failing_member(session, &target, group);
        print_events(group, now);
    }
    Ok(refresh::report_errors(&snapshot))
}

fn overview(engine: &Engine, row: &Row, now: Timestamp) -> Blocks {
    let group = &row.group;
    let mut heading = vec![Tone::Strong.text(&group.name), Tone::from(row).text(row.phase())];
    heading.extend(row.hold.map(|hold| Tone::Warning.text(hold)));
    heading.extend(group.label.as_ref().map(|label| Tone::Plain.text(format!("({label})"))));
    let location = format!("{} in {}, {}, source {}", group.kind, group.location, group.account, row.source);

    let mut blocks = Blocks::default();
    blocks.heading(heading);
    blocks.field("error", Tone::Bad, &row.error);
    blocks.field("where", Tone::Plain, [location]);
    blocks.verbatim("id", Tone::Plain, [&group.id]);
    blocks.field("cluster", Tone::Plain, group.parent.iter().map(|parent| &parent.name));
    blocks.append(present::cluster::access(group));
    blocks.field("owner", Tone::Plain, &group.owner);
    blocks.field("tags", Tone::Plain, Some(&group.tags).filter(|tags| !tags.is_empty()));
    blocks.verbatim(
        target_noun(group.kind),
        Tone::Plain,
        group.target.iter().map(|target| &target.reference),
    );
    blocks.verbatim("previous", Tone::Plain, group.previous.iter().map(|target| &target.reference));
    blocks.field(&format!("{}s", group.member_noun()), Tone::Plain, [present::row::counts(row)]);
    blocks.field("rollout", Tone::Plain, rollout(row, now));
    blocks.field("settings", Tone::Plain, group.facts.iter().map(|(name, value)| format!("{name}: {value}")));
    blocks.verbatim("portal", Tone::Plain, engine.portal(row).map(Text::from));
    blocks
}

fn findings(session: &Session, row: &Row) -> Blocks {
    let mut blocks = Blocks::default();
    for finding in row.findings() {
        let recovery = Recovery::of(&row.source, &row.group.resource(), &finding);
        blocks.section(present::finding::summary(&finding));
        blocks.verbatim("run", Tone::Key, recovery.map(|it| session.with_global_flags(&it.command())));
        blocks.append(present::finding::detail(&finding));
    }
    blocks
}

fn rollout(row: &Row, now: Timestamp) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(local) = row.pacing() {
        lines.push(format!("paced by {}'s rolltop process (plan {})", local.operator, local.plan));
    }
    if let Some(rollout) = &row.group.rollout {
        let parts = [
            Some(rollout.state.to_string()),
            present::row::percentage(row),
            rollout.started_at.map(|at| format!("started {}", ago(at, now))),
            rollout.started_by.as_ref().map(|who| format!("by {who}")),
            row.last_progress_at.map(|at| format!("last progress {}", ago(at, now))),
        ];
        lines.push(parts.into_iter().flatten().collect::<Vec<_>>().join(", "));
        lines.extend(rollout.message.iter().map(Text::to_string));
    }
    lines.extend(row.group.blocked_by.iter().map(|other| format!("a new rollout must wait for {other}")));
    lines
}

fn print_members(group: &Group) {
    if group.kube_context().is_some() && !group.members().is_empty() {
        let header = ["NAME", "ZONE", "VERSION", "STATUS", "HEALTH", "NODE", "STATE", "KUBELET", "NOTE"];
        let cells = |member| {
            let [name, zone, version, status, health, note] = member_cells(member);
            let [node, state, kubelet] = present::cluster::node_cells(member);
            [name, zone, version, status, health, node, state, kubelet, note]
        };
        output::print(format!("\n{}", Table::new(header, group.members().iter().map(cells)).render()));
    } else if !group.members().is_empty() {
        let header = ["NAME", "ZONE", "VERSION", "STATUS", "HEALTH", "NOTE"];
        output::print(format!("\n{}", Table::new(header, group.members().iter().map(member_cells)).render()));
    }
}

/// Suggests how to find out why a member is failing, and how to replace it.
fn print_failing_member(session: &Session, target: &str, group: &Group) {
    let failing = group.members().iter().filter(|it| it.is_failing() && it.health != Health::Leaving);
    let Some(member) = failing.rev().max_by_key(|member| member.created_at) else { return };
    let (target, name) = (quoted(target), quoted(&member.name));
    let mut blocks = Blocks::default();
    let mut suggest =
        |label, command: String| blocks.verbatim(label, Tone::Key, [session.with_global_flags(&command)]);
    suggest("boot log", format!("rolltop logs {target} {name}"));
    if group.capabilities.member.is_supported() && !member.protected {
        suggest("replace", format!("rolltop roll {target} --member {name}"));
    }
    output::print(format!("\n{} is failing:\n{}", member.name, output::render(blocks, Width::of_stdout())));
}

fn member_cells(member: &Member) -> [Styled; 6] {
    let health_tone = if member.health == Health::Unhealthy { Tone::Bad } else { Tone::Plain };
    let notes = [member.action.as_deref(), member.protected.then_some("protected"), member.error.as_deref()];
    [
        Tone::Plain.text(&member.name),
        Tone::Plain.text(member.zone.as_deref().unwrap_or("-")),
        Tone::Plain.text(or_unknown(member.version.as_ref())),
        Tone::Plain.text(member.update_status),
        health_tone.text(member.health),
        Tone::Plain.text(notes.into_iter().flatten().collect::<Vec<_>>().join(", ")),
    ]
}

fn print_events(group: &Group, now: Timestamp) {
    if !group.events.is_empty() {
        let recent = group.events.iter().skip(group.events.len().saturating_sub(MAX_EVENTS));
        let cells =
            |event: &GroupEvent| [Tone::Plain.text(ago(event.at, now)), Tone::Plain.text(&event.text)];
        output::print(format!("\n{}", Table::new(["WHEN", "EVENT"], recent.map(cells)).render()));
    }
}
