//! Runs a confirmed plan. This is the only code that can send a write, and each write passes the guards and is
//! journalled first.
//!
//! There are four levels: [`plan_runner`] checks and journals the plan, [`wave_runner`] runs its groups and the gates
//! between its waves, [`group_runner`] runs one group's steps, and [`step_runner`] prepares, journals, sends and
//! observes one step.

mod abort;
mod at_risk;
mod bake;
mod context;
mod group_runner;
mod plan_runner;
mod proof;
mod reader;
mod readiness;
mod report;
mod results;
mod step_runner;
mod team;
#[cfg(test)]
mod tests;
mod undo;
mod verify;
mod wave_runner;
mod writer;

use std::sync::Arc;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

pub use proof::covered_part;
pub use report::{DeployReport, DeployUpdate, GroupReport, Report, StepState, Update, Verdict};
use writer::{SendWrite, WritableSource};

use crate::plan::Confirmed;
use crate::planner::priority_of;
use crate::source::Source;
use crate::state::State;

/// Holds every source's [`Writer`](crate::http::Writer), which nothing outside this module can reach. Cloning is cheap.
#[derive(Clone)]
pub struct Executor {
    sources: Arc<[WritableSource]>,
    state: Arc<State>,
}

/// A plan that is running. Dropping this does not stop it.
pub struct Run {
    /// The last update is [`Update::Finished`].
    pub updates: mpsc::UnboundedReceiver<Update>,
    /// Once this is cancelled no further step is sent, and the plan is left for `resume`.
    pub interrupt: CancellationToken,
}

impl Executor {
    pub fn new(sources: Vec<(Source, impl SendWrite)>, state: Arc<State>) -> Self {
        Self {
            sources: sources
                .into_iter()
                .map(|(source, writer)| WritableSource::new(source, writer))
                .collect(),
            state,
        }
    }

    /// Runs the plan on a task of its own.
    pub fn start(&self, confirmed: Confirmed) -> Run {
        let (sender, updates) = mpsc::unbounded_channel();
        let interrupt = CancellationToken::new();
        let priority = priority_of(&confirmed.plan().intent);
        let context = context::Context::new(confirmed, self.clone(), sender, interrupt.clone());
        tokio::spawn(priority.run(async move {
            let report = match &context.plan().undoes {
                Some(undone) => Box::pin(undo::run(&context, undone)).await,
                None => Box::pin(plan_runner::run(&context)).await,
            };
            context.send_update(Update::Finished(report));
        }));
        Run { updates, interrupt }
    }
}
