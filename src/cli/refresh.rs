//! Reads the fleet once for a command, and reports what could not be read.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use super::exit::{Exit, Failure};
use super::output;
use crate::engine::Engine;
use crate::present::fleet::source_error;
use crate::watch::{RefreshDetail, Snapshot, SourceStatus};

const PROGRESS_BAR_DELAY: Duration = Duration::from_millis(400);
const SPINNER_INTERVAL: Duration = Duration::from_millis(120);

/// Reads the groups that `targets` match, or all of them. If that is slow, a terminal shows a progress bar.
pub async fn run(engine: &Engine, targets: &[String], detail: RefreshDetail) -> Result<Snapshot, Failure> {
    let bar = ProgressBar::hidden().with_message("listing").with_finish(ProgressFinish::AndClear);
    let style =
        |template| ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    bar.set_style(style("{spinner} {msg} {elapsed}"));
    let on_progress = |read: usize, total: usize| {
        if bar.length().is_none() {
            bar.set_style(style("{spinner} {bar:30} {pos} of {len} read {elapsed}").progress_chars("=> "));
        }
        bar.update(|state| {
            state.set_len(total as u64);
            state.set_pos(read as u64);
        });
    };
    let started = Instant::now();
    let mut refresh = std::pin::pin!(engine.status(targets, detail, on_progress));
    let snapshot = match tokio::time::timeout(PROGRESS_BAR_DELAY, &mut refresh).await {
        Ok(snapshot) => snapshot,
        Err(_) => {
            bar.set_draw_target(ProgressDrawTarget::stderr());
            bar.enable_steady_tick(SPINNER_INTERVAL);
            refresh.await
        }
    };
    bar.finish_and_clear();
    tracing::debug!(took = ?started.elapsed(), "refreshed");
    Ok(snapshot?)
}

/// Prints each source's notes and errors. Returns [`Exit::Incomplete`] if anything could not be read.
pub fn report_errors(snapshot: &Snapshot) -> Exit {
    for source in &snapshot.sources {
        for note in &source.notes {
            output::warn(format!("{}: {note}", source.name));
        }
        if let Some(error) = source_error(source) {
            output::eprint(format!("rolltop: {} is incomplete: {error}", source.name));
        }
    }
    let is_complete = snapshot.sources.iter().all(SourceStatus::is_complete)
        && snapshot.rows.iter().all(|row| row.error.is_none() && row.observed_at.is_some());
    if is_complete { Exit::Success } else { Exit::Incomplete }
}
