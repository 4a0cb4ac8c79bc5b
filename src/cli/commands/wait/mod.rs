//! `rolltop wait` blocks until groups have settled, and exits with the result of their rollout.

mod event;
mod gate;
mod group;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crate::cli::exit::{CommandResult, Exit, Failure};
use crate::cli::flags::{GroupWithRef, non_blank};
use crate::cli::output;
use crate::cli::selection;
use crate::cli::session::Session;
use crate::config::parse_duration;
use crate::engine::Engine;
use crate::fleet::{Coverage, VersionEvidence, format_duration};
use crate::present::fleet::source_error;
use crate::text::Text;
use crate::watch::WatchTargets;
use event::{WaitEvent, WaitOutcome};
use gate::{Deploy, GateState};
use group::{Criteria, WatchedGroup};

const MAX_NAMES: usize = 5;

#[derive(clap::Args)]
#[command(after_help = "\
Exits 0 once two refreshes in a row show every group settled, 3 if one is failed, stalled or halted, and 4 at \
the timeout. Give a REF or --new, or it may pass before the deploy has started.

Examples:
  rolltop wait web=web-v8 api=api-v3 --timeout 45m
  rolltop wait 'checkout-*' --new -o json")]
pub struct Args {
    /// A group's name, a glob or an id, and the image or template that the deploy sets
    #[arg(value_name = "TARGET[=REF]", required_unless_present_any = selection::FLAGS, default_value_ifs = selection::ALL_SELECTED)]
    targets: Vec<GroupWithRef>,
    /// Ignore failures until the group uses this image or template
    #[arg(long, value_name = "REF", value_parser = non_blank())]
    to: Option<String>,
    /// Ignore failures until a new rollout starts
    #[arg(long)]
    new: bool,
    /// Require every instance to run the REF; a canary at its intended size is not enough
    #[arg(long)]
    full: bool,
    /// Pass once the group uses the REF, even if nothing shows that its instances run it
    #[arg(long)]
    allow_unverified: bool,
    /// Give up after this long
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = parse_duration)]
    timeout: Duration,
}

impl Args {
    fn criteria(&self, target: &GroupWithRef) -> Criteria {
        let reference = target.reference_or(self.to.as_deref());
        let needs_version = (reference.is_some() || self.full) && !self.allow_unverified;
        Criteria {
            deploy: Deploy { reference, needs_new_rollout: self.new },
            coverage: if self.full { Coverage::Full } else { Coverage::Intended },
            version: if needs_version { VersionEvidence::Required } else { VersionEvidence::Optional },
        }
    }
}

pub async fn run(session: &Session, args: Args) -> CommandResult {
    let engine = session.engine().await?;
    // The groups outlive the timeout, so that its message can say what each was waiting for.
    let mut groups = Vec::new();
    let wait = async {
        groups = resolve(&engine, &args).await?;
        watch(session, &engine, &mut groups).await
    };
    let result = tokio::time::timeout(args.timeout, wait).await;
    // This may be the only process that saw the release succeed, and a later rollback needs to know.
    engine.save_history().await;
    let outcome = result.unwrap_or(Ok(WaitOutcome::TimedOut))?;

    let is_blocking = |group: &&WatchedGroup| match outcome {
        WaitOutcome::RolloutFailed => group.state() == GateState::Failed,
        WaitOutcome::Settled | WaitOutcome::TimedOut => group.state() != GateState::Passed,
    };
    let blocking: Vec<_> = groups.iter().filter(is_blocking).collect();
    if session.wants_json() {
        let unsettled = blocking.iter().map(|group| group.unsettled_json()).collect();
        output::print_json_line(&WaitEvent::Result { at: event::now(), outcome, unsettled });
    }
    let reasons: String = blocking.iter().map(|group| format!("\n  {}", group.describe_problem())).collect();
    match outcome {
        WaitOutcome::Settled => {
            warn_if_no_deploy_was_seen(&groups);
            Ok(Exit::Success)
        }
        WaitOutcome::RolloutFailed => {
            Err(Failure::new(Exit::RolloutFailed, format!("the rollout did not succeed:{reasons}")))
        }
        WaitOutcome::TimedOut => {
            let detail =
                if groups.is_empty() { " while listing the groups".into() } else { format!(":{reasons}") };
            Err(Failure::new(
                Exit::TimedOut,
                format!("timed out after {}{detail}", format_duration(args.timeout)),
            ))
        }
    }
}

async fn resolve(engine: &Engine, args: &Args) -> Result<Vec<WatchedGroup>, Failure> {
    let selectors: Vec<_> = args.targets.iter().map(GroupWithRef::selector).collect();
    let mut groups: Vec<WatchedGroup> = Vec::new();
    for (target, matches) in args.targets.iter().zip(engine.resolve_groups(&selectors).await?) {
        let criteria = args.criteria(target);
        for named in matches {
            match groups.iter().find(|known| known.key().id == named.key.id) {
                None => groups.push(WatchedGroup::new(named, criteria.clone())),
                Some(known) if known.reference() == criteria.deploy.reference.as_ref() => {}
                Some(_) => {
                    return Err(Failure::usage(format!(
                        "{} is named twice, with different REFs",
                        named.name
                    )));
                }
            }
        }
    }
    Ok(groups)
}

/// Prints each change until one group fails or all of them pass.
async fn watch(
    session: &Session,
    engine: &Engine,
    groups: &mut [WatchedGroup],
) -> Result<WaitOutcome, Failure> {
    let ids = groups.iter().map(|group| group.key().clone()).collect();
    let watcher = engine.watch_selection(WatchTargets { ids, globs: Vec::new() });
    let mut snapshots = watcher.snapshots();
    while snapshots.changed().await.is_ok() {
        let snapshot = Arc::clone(&snapshots.borrow_and_update());
        let rows: HashMap<_, _> = snapshot.rows.iter().map(|row| (row.key(), row)).collect();
        for group in groups.iter_mut() {
            let source = snapshot.sources.iter().find(|source| source.name == group.key().source);
            match (rows.get(group.key()), source) {
                (Some(row), _) => group.update(engine, row)?,
                (None, Some(source)) if !source.loading => {
                    group.record_error(source_error(source).unwrap_or_else(|| "it no longer exists".into()));
                }
                (None, _) => {}
            }
            group.print_change(session.global.output);
        }
        if groups.iter().any(|group| group.state() == GateState::Failed) {
            return Ok(WaitOutcome::RolloutFailed);
        }
        if groups.iter().all(|group| group.state() == GateState::Passed) {
            return Ok(WaitOutcome::Settled);
        }
    }
    Err(Failure::failed("polling stopped unexpectedly"))
}

fn warn_if_no_deploy_was_seen(groups: &[WatchedGroup]) {
    let names: Vec<_> = groups.iter().filter(|group| group.may_be_early()).map(WatchedGroup::name).collect();
    if !names.is_empty() {
        output::warn(format!(
            "saw no rollout of {}; if the deploy had not started yet, wait with --to REF or --new",
            Text::list(names, MAX_NAMES)
        ));
    }
}
