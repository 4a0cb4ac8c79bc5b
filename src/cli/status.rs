//! `rolltop status`, and the sweep that other commands share with it.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use jiff::Timestamp;
use serde::Serialize;
use strum::IntoEnumIterator;

use super::args::word;
use super::exit::{Done, Exit, Failure};
use super::json::{self, GroupJson, SourceJson};
use super::output::{self, Cell, Sheet};
use super::session::Session;
use crate::engine::Engine;
use crate::fleet::{Phase, Row, Text, ago, counted};
use crate::watch::{Effort, Snapshot};

/// A sweep that takes longer than this shows its progress.
const SLOW: Duration = Duration::from_millis(400);
/// How many groups' findings are spelled out under the table.
const MOST_EXPLAINED: usize = 10;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rolltop status
  rolltop status 'web-*' --check
  rolltop status -o json | jq -r '.groups[] | select(.phase == \"pending\") | .name'")]
pub struct Args {
    /// A name, a glob or an id [default: every group]
    #[arg(value_name = "TARGET", value_parser = word())]
    targets: Vec<String>,
    /// Exit 3 if any group is failed, stalled, degraded or halted
    #[arg(long)]
    check: bool,
}

#[derive(Serialize)]
struct Document<'a> {
    sources: Vec<SourceJson<'a>>,
    groups: Vec<GroupJson<'a>>,
}

pub async fn run(session: &Session, Args { targets, check }: Args) -> Done {
    let effort = if targets.is_empty() { Effort::Least } else { Effort::Full };
    let snapshot = sweep(&session.engine().await?, &targets, effort).await?;
    if session.wants_json() {
        let sources = snapshot.sources.iter().map(SourceJson::of).collect();
        output::print_json(&Document {
            sources,
            groups: snapshot.rows.iter().map(|row| GroupJson::of(row)).collect(),
        });
    } else {
        print_table(&snapshot);
    }
    let exit = completeness(&snapshot);
    let check_none = |stops: fn(Phase) -> bool, exit| {
        let rows = snapshot.rows.iter().filter(|row| check && stops(row.phase()));
        let each =
            Text::list(rows.map(|row| format!("{} is {}", row.group.name, row.phase())), MOST_EXPLAINED);
        if each.is_empty() { Ok(()) } else { Err(Failure::new(exit, each)) }
    };
    check_none(Phase::is_trouble, Exit::Trouble)?;
    // A gate must not pass a group that it cannot judge.
    check_none(|phase| phase == Phase::Unknown, Exit::Incomplete)?;
    Ok(exit)
}

/// With a progress bar on a terminal, once it proves slow.
pub async fn sweep(engine: &Engine, targets: &[String], effort: Effort) -> Result<Snapshot, Failure> {
    let bar = ProgressBar::hidden().with_message("listing").with_finish(ProgressFinish::AndClear);
    let styled =
        |template| ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    bar.set_style(styled("{spinner} {msg} {elapsed}"));
    let progress = |read: usize, of: usize| {
        if bar.length().is_none() {
            bar.set_style(styled("{spinner} {bar:30} {pos} of {len} read {elapsed}").progress_chars("=> "));
        }
        bar.update(|state| {
            state.set_len(of as u64);
            state.set_pos(read as u64);
        });
    };
    let began = Instant::now();
    let mut sweep = std::pin::pin!(engine.status(targets, effort, progress));
    let snapshot = match tokio::time::timeout(SLOW, &mut sweep).await {
        Ok(snapshot) => snapshot,
        Err(_) => {
            bar.set_draw_target(ProgressDrawTarget::stderr());
            bar.enable_steady_tick(Duration::from_millis(120));
            sweep.await
        }
    };
    bar.finish_and_clear();
    tracing::debug!(took = ?began.elapsed(), "swept");
    Ok(snapshot?)
}

/// Says what could not be read.
pub fn completeness(snapshot: &Snapshot) -> Exit {
    let mut exit = Exit::Done;
    for source in &snapshot.sources {
        source.notes.iter().for_each(|note| output::warn(format!("{}: {note}", source.name)));
        if let Some(gap) = json::gap(source) {
            output::tell(format!("rolltop: {} is incomplete: {gap}", source.name));
            exit = Exit::Incomplete;
        }
    }
    if snapshot.rows.iter().any(|row| row.error.is_some() || row.observed_at.is_none()) {
        Exit::Incomplete
    } else {
        exit
    }
}

fn print_table(snapshot: &Snapshot) {
    let (mut sheet, now) = (Sheet::for_stdout(), Timestamp::now());
    let header = ["PHASE", "GROUP", "SOURCE", "PROGRESS", "ON TARGET", "HEALTHY", "MOVED", "TARGET"];
    sheet.table(header, &["PROGRESS", "MOVED"], snapshot.rows.iter().map(|row| cells(row, now)));
    let reasons = snapshot.rows.iter().filter_map(|row| {
        let finding =
            || row.findings().first().map(|finding| format!("{} [{}]", finding.summary, finding.kind.id));
        Some(format!("{}: {}", row.group.name, row.error.as_ref().map(Text::to_string).or_else(finding)?))
    });
    for (index, reason) in reasons.take(MOST_EXPLAINED).enumerate() {
        if index == 0 {
            sheet.line("");
        }
        sheet.paragraph(&reason);
    }
    if !snapshot.rows.is_empty() {
        output::print(sheet);
    }
    if snapshot.rows.len() != 1 {
        output::tell(census(snapshot));
    }
}

/// `214 groups: 1 failed, 2 rolling, 211 settled`.
pub fn census(snapshot: &Snapshot) -> String {
    if snapshot.rows.is_empty() && !snapshot.sources.iter().all(|source| source.is_complete()) {
        return "No group could be listed".into();
    }
    let counts =
        Phase::iter().map(|phase| (snapshot.rows.iter().filter(|row| row.phase() == phase).count(), phase));
    let counts = Text::list(
        counts.filter(|(count, _)| *count > 0).map(|(count, phase)| format!("{count} {phase}")),
        8,
    );
    format!("{}{}{counts}", counted(snapshot.rows.len(), "group"), if counts.is_empty() { "" } else { ": " })
}

fn cells(row: &Row, now: Timestamp) -> [Cell; 8] {
    let group = &row.group;
    let label = group.label.as_ref().map(|label| format!(" ({label})")).unwrap_or_default();
    [
        Cell::toned(row.phase(), row.phase()),
        Cell::of(&group.name),
        Cell::of(&row.source),
        Cell::known(row.percentage()),
        Cell::of(row.share(group.counts.on_target)),
        Cell::of(row.share(group.counts.healthy)),
        Cell::of(row.last_progress_at.map_or("-".into(), |at| ago(at, now))),
        Cell::of(format!("{}{label}", row.journey("->"))),
    ]
}

/// `3/12 on target, 9/12 healthy, batch 1 of 4`.
pub fn standing(row: &Row) -> String {
    let counts = row.group.counts;
    let batch = row.batch().filter(|_| row.phase() != Phase::Settled);
    let batch = batch.map(|batch| format!(", batch {} of {}", batch.number, batch.of)).unwrap_or_default();
    format!("{} on target, {} healthy{batch}", row.share(counts.on_target), row.share(counts.healthy))
}
