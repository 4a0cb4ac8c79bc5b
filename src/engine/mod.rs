//! What both front ends call. The console and the commands use nothing else, so they cannot disagree.

mod command_line;
mod doctor;
mod explain;
mod fleet;
mod journal;
mod logs;
mod named_groups;
mod names;
mod plans;
mod restore;
mod team;
mod timeline;
mod undo;

use std::path::PathBuf;
use std::sync::Arc;

pub use command_line::command_line;
pub use doctor::{Check, CheckStatus, DoctorReport};
pub use explain::{
    ErrorStatus, Explanation, LiveResource, Recovery, can_be_looked_up, default_to_resources, finding_ids,
    parse_errors,
};
pub use names::NamedGroup;
pub use plans::{Continuation, Delivery, PlanMessage};
pub use team::TeamReport;
pub use timeline::{Timeline, TimelineEvent, TimelineRequest};
pub use undo::{PlanChoice, RollbackPlanRequest};

use crate::clouds::{self, Connection, Login};
use crate::config::{Selection, SourceConfig, TeamConfig};
use crate::exec::{Executor, Run};
use crate::fleet::{CloudName, GuardLevel};
use crate::http::Writer;
pub use crate::paste::{MAX_LOG_BYTES, ParsedError};
use crate::plan::{Confirmed, Plan, RunOptions};
use crate::planner::Planner;
pub use crate::planner::{Error, PlanRequest, RequestedGroup, Result, Selector};
use crate::source::{Source, Sources};
use crate::state::State;
use crate::text::Text;

/// The sources, the state folder, the planner and the executor of one run. Cloning is cheap.
#[derive(Clone)]
pub struct Engine {
    sources: Sources,
    state: Arc<State>,
    planner: Planner,
    executor: Executor,
    is_read_only: bool,
}

pub struct EngineOptions {
    /// The names of the sources to use. All are used when it is empty.
    pub only: Vec<String>,
    pub selection: Selection,
    pub read_only: bool,
    pub state_dir: PathBuf,
    /// The bucket through which the state folder is shared.
    pub team: Option<TeamConfig>,
}

/// The logins on this machine, for running with no config.
#[derive(Default)]
pub struct Discovery {
    pub sources: Vec<SourceConfig>,
    /// For each cloud with no login: where rolltop looked, and how to sign in.
    pub missing: Vec<(CloudName, Text)>,
}

pub async fn discover() -> Discovery {
    let logins =
        futures::future::join_all(clouds::PROVIDERS.iter().map(|provider| provider.discover())).await;
    let mut discovery = Discovery::default();
    for (provider, login) in clouds::PROVIDERS.iter().zip(logins) {
        match login {
            Login::Found(sources) => discovery.sources.extend(sources),
            Login::Missing { looked_for } => discovery.missing.push((provider.name(), looked_for)),
        }
    }
    discovery
}

impl Engine {
    /// Touches neither the disk nor the network.
    pub fn open(configs: Vec<SourceConfig>, options: &EngineOptions) -> Result<Self> {
        let names = || configs.iter().map(|config| config.name.as_str());
        if let Some(unknown) = options.only.iter().find(|wanted| !names().any(|name| name == *wanted)) {
            return Err(Error::usage(format!(
                "there is no source {unknown:?}; there are: {}",
                Text::list(names(), 20)
            )));
        }
        let is_used = |config: &SourceConfig| {
            (options.only.is_empty() || options.only.iter().any(|name| name == config.name.as_str()))
                && options.selection.covers_source(&config.name)
        };
        let (used, mut left_out): (Vec<_>, Vec<_>) = configs.into_iter().partition(is_used);
        if used.is_empty() && !left_out.is_empty() {
            return Err(Error::usage(format!("{} has none of the sources in use", options.selection)));
        }
        let least_strict = used.iter().map(|config| config.guard).max();
        left_out.retain(|config| Some(config.guard) < least_strict);

        let state = Arc::new(team::open_state(options));
        let connect = |config| connect(config, options, &state);
        let left_out: Vec<_> = left_out.into_iter().filter_map(connect).map(|(source, _)| source).collect();
        let connected = used
            .into_iter()
            .filter_map(connect)
            .map(|(source, writer)| (source.guarded_by(&left_out), writer));
        let connected: Vec<_> = connected.collect();
        let sources: Sources = connected.iter().map(|(source, _)| source.clone()).collect();
        Ok(Self {
            planner: Planner { sources: sources.clone(), state: Arc::clone(&state) },
            executor: Executor::new(connected, Arc::clone(&state)),
            sources,
            state,
            is_read_only: options.read_only,
        })
    }

    /// Plans a request. It only reads.
    pub async fn plan(&self, request: &PlanRequest) -> Result<Plan> {
        self.planner.plan(request).await
    }

    /// Plans the rest of an interrupted plan. Returns `None` if there is nothing to resume.
    pub async fn resume(&self, plan: Option<&str>, extra: &RunOptions) -> Result<Option<Plan>> {
        Box::pin(self.planner.resume(plan, extra)).await
    }

    /// Starts a confirmed plan in the background.
    pub fn run(&self, confirmed: Confirmed) -> Run {
        self.executor.start(confirmed)
    }

    /// Saves what reads have shown, such as a target that was seen settled.
    pub async fn save_history(&self) {
        self.state.save_history().await;
    }
}

fn connect(
    mut config: SourceConfig,
    options: &EngineOptions,
    state: &Arc<State>,
) -> Option<(Source, Writer)> {
    config.selection = options.selection.clone();
    if options.read_only {
        config.guard = GuardLevel::ReadOnly;
    }
    let connection = clouds::provider(config.cloud)?.connect(&config);
    connection.share_polling(&config, &options.state_dir);
    let Connection { cloud, reader, writer } = connection;
    Some((Source::new(config, cloud, reader, Arc::clone(state)), writer))
}
