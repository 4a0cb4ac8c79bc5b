//! `rolltop status` lists the groups, and with `--check` fails if one needs attention.

use jiff::Timestamp;
use serde::Serialize;

use crate::cli::exit::{CommandResult, Exit, Failure};
use crate::cli::flags::non_blank;
use crate::cli::json::{GroupJson, SourceJson};
use crate::cli::output::{self, Table, Width};
use crate::cli::refresh;
use crate::cli::session::Session;
use crate::fleet::{Expected, Obstacle, Phase, Proof, Row, ago, prove};
use crate::present::{self, Arrow, Block, Blocks, Styled, Tone};
use crate::text::{Text, or_unknown};
use crate::watch::{RefreshDetail, Snapshot};

/// The most groups whose problems are described under the table, or in the error of `--check`.
const MAX_PROBLEMS: usize = 10;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rolltop status
  rolltop status 'web-*' --check
  rolltop status -o json | jq -r '.groups[] | select(.phase == \"pending\") | .name'")]
pub struct Args {
    /// A group's name, a glob or an id [default: every group]
    #[arg(value_name = "TARGET", value_parser = non_blank())]
    targets: Vec<String>,
    /// Exit 3 if any group is failed, stalled, degraded or halted, and 6 if a group's state is unknown
    #[arg(long)]
    check: bool,
}

#[derive(Serialize)]
struct StatusJson<'a> {
    sources: Vec<SourceJson<'a>>,
    groups: Vec<GroupJson<'a>>,
}

pub async fn run(session: &Session, args: Args) -> CommandResult {
    let detail = if args.targets.is_empty() { RefreshDetail::Minimal } else { RefreshDetail::Full };
    let snapshot = refresh::run(&session.engine().await?, &args.targets, detail).await?;
    if session.wants_json() {
        output::print_json(&StatusJson {
            sources: snapshot.sources.iter().map(SourceJson::new).collect(),
            groups: snapshot.rows.iter().map(|row| GroupJson::new(row)).collect(),
        });
    } else {
        print_table(&snapshot);
    }
    let exit = refresh::report_errors(&snapshot);
    if args.check {
        check(&snapshot)?;
    }
    Ok(exit)
}

fn check(snapshot: &Snapshot) -> Result<(), Failure> {
    let failures: Vec<_> = snapshot.rows.iter().filter_map(|row| check_group(row).err()).collect();
    // A known failure takes precedence over an unknown state.
    for exit in [Exit::RolloutFailed, Exit::Incomplete] {
        let messages: Vec<_> = failures.iter().filter(|it| it.exit == exit).map(|it| &it.message).collect();
        if !messages.is_empty() {
            return Err(Failure::new(exit, Text::list(messages, MAX_PROBLEMS)));
        }
    }
    Ok(())
}

/// A group that is rolling or pending passes. `wait` is the gate for those.
fn check_group(row: &Row) -> Result<(), Failure> {
    let (name, phase) = (&row.group.name, row.phase());
    let failed = || Err(Failure::new(Exit::RolloutFailed, format!("{name} is {phase}")));
    match prove(row, Expected::SETTLED) {
        Proof::Failed(_) => failed(),
        Proof::NotYet(_) if phase == Phase::Degraded => failed(),
        Proof::NotYet(Obstacle::Unknown) => Err(Failure::new(Exit::Incomplete, format!("{name} is unknown"))),
        Proof::NotYet(obstacle @ Obstacle::MaybeStalled) => Err(Failure::new(
            Exit::Incomplete,
            format!("{name} may be stalled: {obstacle}; check again with the same state folder"),
        )),
        Proof::Proven | Proof::NotYet(_) => Ok(()),
    }
}

fn print_table(snapshot: &Snapshot) {
    let (width, now) = (Width::of_stdout(), Timestamp::now());
    if !snapshot.rows.is_empty() {
        let header = ["PHASE", "GROUP", "SOURCE", "PROGRESS", "UPDATED", "HEALTHY", "LAST CHANGE", "VERSION"];
        let table = Table::new(header, snapshot.rows.iter().map(|row| cells(row, now)));
        output::print(table.render_within(width, &["PROGRESS", "LAST CHANGE"]));
    }
    let problems: Blocks = snapshot.rows.iter().filter_map(|row| problem(row)).take(MAX_PROBLEMS).collect();
    if !problems.is_empty() {
        output::print(format!("\n{}", output::render(problems, width)));
    }
    if snapshot.rows.len() != 1 {
        output::eprint(present::fleet::phase_counts(snapshot));
    }
}

/// The group's error, or else its first finding.
fn problem(row: &Row) -> Option<Block> {
    let text = match &row.error {
        Some(error) => error.to_string(),
        None => present::finding::one_line(row.findings().first()?),
    };
    Some(Block::Item {
        marker: Tone::Strong.text(format!("{}:", row.group.name)),
        body: Tone::Plain.text(text),
    })
}

fn cells(row: &Row, now: Timestamp) -> [Styled; 8] {
    let group = &row.group;
    let mut version = present::row::transition(row, Arrow::Ascii);
    let labels = row.hold.iter().map(ToString::to_string).chain(group.label.iter().map(Text::to_string));
    let notes: Vec<_> = labels.chain(present::row::unverified(&row.unverified())).collect();
    if !notes.is_empty() {
        version += &format!(" ({})", notes.join(", "));
    }
    [
        Tone::from(row).text(row.phase()),
        Tone::Plain.text(&group.name),
        Tone::Plain.text(&row.source),
        Tone::Plain.text(or_unknown(present::row::percentage(row))),
        Tone::Plain.text(present::row::fraction(row, group.counts.on_target)),
        Tone::Plain.text(present::row::fraction(row, group.counts.healthy)),
        Tone::Plain.text(row.last_progress_at.map_or("-".into(), |at| ago(at, now))),
        Tone::Plain.text(version),
    ]
}
