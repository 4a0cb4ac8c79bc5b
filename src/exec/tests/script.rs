//! A cloud that follows a script, and the harness that runs plans against it.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard};
use tempfile::TempDir;

use crate::clouds::{
    self, Cloud, ErrorMatch, Inspection, Listing, Observation, PlanError, Prepared, Probe, ReadOptions,
    Receipt, WriteOutcome,
};
use crate::config::Config;
use crate::exec::writer::SendWrite;
use crate::exec::{Executor, Report, Run, Update};
use crate::fleet::{Capabilities, Group, History, ResourceId, Support, Target, TargetChoice, sample};
use crate::http::{Error, ErrorKind, Reply, Request, Result};
use crate::plan::{
    Answer, DeployOptions, GroupRequest, Intent, Plan, Proposal, RollOptions, RunOptions, Step, StepKind,
};
use crate::planner::{PlanRequest, Planner, Selector};
use crate::source::Source;
use crate::state::State;
use crate::text::Text;

static CAPABILITIES: Capabilities = Capabilities { member: Support::Yes, ..Capabilities::COMMON };

/// Fills in the fields of a step that a test cares about.
pub type CompleteStep = fn(Step) -> Step;

/// What the cloud will answer, and what it has been sent. Each queue has a harmless default for when it is empty.
#[derive(Default)]
pub struct Script {
    /// Each group's members, spelled as for [`sample::group`]. The default is healthy and on target.
    pub members: HashMap<&'static str, &'static str>,
    /// The summaries of every group's steps, with a function that completes each step.
    pub steps: Vec<(&'static str, CompleteStep)>,
    /// The value of the plan's one precondition.
    pub image: &'static str,
    /// Whether every read of a group fails.
    pub is_unreadable: bool,
    /// The errors that the next writes get.
    pub write_errors: VecDeque<ErrorKind>,
    /// What the next polls of a step report.
    pub observations: VecDeque<Observation>,
    /// What polls report once that queue is empty, in place of `Done`.
    pub then_always: Option<Observation>,
    /// Each write that was sent, as `GROUP/STEP`.
    pub writes: Vec<String>,
    /// The journal's last event at the moment of each write.
    pub journalled_before_write: Vec<&'static str>,
}

#[derive(Clone)]
struct ScriptedCloud {
    script: Arc<Mutex<Script>>,
    state: Arc<State>,
}

impl ScriptedCloud {
    fn group(&self, id: &ResourceId) -> Group {
        let members = self.script.lock().members.get(id.as_str()).copied().unwrap_or("TTTT");
        Group {
            id: id.clone(),
            unit: id.clone(),
            name: id.as_str().into(),
            capabilities: &CAPABILITIES,
            ..sample::group(members)
        }
    }
}

#[async_trait]
impl SendWrite for ScriptedCloud {
    async fn send(&self, request: &Request) -> Result<Reply> {
        let last_event = self.state.journal.tail(1).unwrap().entries[0].event.name();
        let mut script = self.script.lock();
        script.writes.push(request.url.path().trim_start_matches('/').to_owned());
        script.journalled_before_write.push(last_event);
        let Some(kind) = script.write_errors.pop_front() else {
            return Ok(Reply {
                status: 200,
                headers: Default::default(),
                body: "{}".into(),
                request_id: None,
            });
        };
        let mut error = Error::new(kind, "scripted");
        if !matches!(kind, ErrorKind::Interrupted | ErrorKind::Unreachable) {
            error.status = Some(400);
        }
        Err(error)
    }
}

#[async_trait]
impl Cloud for ScriptedCloud {
    async fn scopes(&self) -> Result<Vec<Text>> {
        Ok(Vec::new())
    }

    async fn list(&self, _: &str) -> Result<Listing> {
        Ok(Listing::default())
    }

    async fn read(&self, id: &ResourceId, _: ReadOptions<'_>) -> Result<Vec<Group>> {
        if self.script.lock().is_unreadable {
            return Err(Error::new(ErrorKind::Server, "scripted"));
        }
        Ok(vec![self.group(id)])
    }

    fn poll_intervals(&self) -> (Duration, Duration) {
        (Duration::from_secs(10), Duration::from_secs(60))
    }

    fn parse_id(&self, text: &str) -> Option<ResourceId> {
        Some(ResourceId::new(text))
    }

    async fn choices(&self, _: &ResourceId) -> Result<Vec<TargetChoice>> {
        Ok(Vec::new())
    }

    fn is_target(&self, _: &Group, target: &Target, reference: &str) -> Result<bool, Text> {
        Ok(target.reference == reference)
    }

    async fn investigate(&self, _: &ErrorMatch, _: &dyn History) -> Result<Vec<Inspection>> {
        Ok(Vec::new())
    }

    async fn probe(&self, _: &str) -> Vec<Probe> {
        Vec::new()
    }

    async fn plan(&self, request: &GroupRequest, _: &dyn History) -> Result<Proposal, PlanError> {
        let id = &request.changes[0].id;
        let mut proposal = Proposal::about(vec![self.group(id)]);
        let script = self.script.lock();
        proposal.require("image", script.image);
        proposal.steps = script
            .steps
            .iter()
            .map(|(name, complete)| complete(Step::new(StepKind::Write, id, *name, &())))
            .collect();
        Ok(proposal)
    }

    fn action_scope(&self, step: &Step) -> Result<crate::clouds::ActionScope, PlanError> {
        Ok(crate::clouds::ActionScope::of(step.resource.clone(), crate::clouds::ActionEffect::Changes))
    }

    async fn prepare(&self, step: &Step) -> Result<Prepared, PlanError> {
        let path = format!("{}/{}", step.resource, step.summary);
        let request = Request::to(http::Method::POST, "https://cloud.invalid", &path)?;
        Ok(Prepared::send(request, vec![self.group(&step.resource)]))
    }

    fn interpret(&self, _: &Step, answer: Result<&Reply, &Error>) -> WriteOutcome {
        match answer {
            Ok(_) => WriteOutcome::Observe(None),
            Err(error) if error.kind == ErrorKind::Conflict => {
                WriteOutcome::Retry { back: 0, why: "conflict".into() }
            }
            Err(error) => WriteOutcome::Failed(Text::of(error)),
        }
    }

    async fn observe(&self, _: &Step, _: Option<&Receipt>) -> Result<Observation, PlanError> {
        let mut script = self.script.lock();
        let next = script.observations.pop_front().or_else(|| script.then_always.clone());
        Ok(next.unwrap_or(Observation::Done(Vec::new())))
    }
}

/// A planner and an executor over one scripted source, whose stall limit is ten minutes.
pub struct Harness {
    cloud: ScriptedCloud,
    planner: Planner,
    executor: Executor,
    _state_dir: TempDir,
}

impl Harness {
    /// Every group's plan starts with one write, named `update`.
    pub fn new() -> Self {
        let state_dir = tempfile::tempdir().unwrap();
        let state = Arc::new(State::at(state_dir.path()));
        let script = Script { steps: vec![("update", |step| step)], image: "1", ..Script::default() };
        let cloud = ScriptedCloud { script: Arc::new(Mutex::new(script)), state: Arc::clone(&state) };
        let text = "[[source]]\nname = 'test'\ncloud = 'gcp'\nprojects = ['p']\nstall_after = '10m'";
        let config = Config::parse(text).unwrap().sources.remove(0);
        // Connecting contacts nothing, and the scripted cloud never uses this reader.
        let reader = clouds::provider(config.cloud).unwrap().connect(&config).reader;
        let source = Source::new(config, Arc::new(cloud.clone()), reader, Arc::clone(&state));
        let planner = Planner { sources: [source.clone()].into_iter().collect(), state: Arc::clone(&state) };
        Self {
            executor: Executor::new(vec![(source, cloud.clone())], state),
            cloud,
            planner,
            _state_dir: state_dir,
        }
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.cloud.script.lock()
    }

    pub fn state(&self) -> &State {
        &self.cloud.state
    }

    pub async fn plan(&self, intent: Intent, groups: &[&str]) -> Plan {
        self.plan_with(intent, RunOptions::default(), groups).await
    }

    pub async fn plan_deploy(&self, deploy: DeployOptions, groups: &[&str]) -> Plan {
        let options = RunOptions { deploy, ..RunOptions::default() };
        self.plan_with(Intent::Roll(RollOptions::default()), options, groups).await
    }

    async fn plan_with(&self, intent: Intent, options: RunOptions, groups: &[&str]) -> Plan {
        let targets = groups.iter().map(|name| Selector::Text((*name).to_owned()).into()).collect();
        self.planner.plan(&PlanRequest { intent, groups: targets, options }).await.unwrap()
    }

    pub async fn plan_roll(&self, groups: &[&str]) -> Plan {
        self.plan(Intent::Roll(RollOptions::default()), groups).await
    }

    pub fn start(&self, plan: &Plan) -> Run {
        self.executor.start(plan.confirm(&Answer::Unattended { confirm: None }).unwrap())
    }

    pub async fn run(&self, plan: &Plan) -> Report {
        finish(self.start(plan)).await
    }

    pub async fn roll(&self, groups: &[&str]) -> Report {
        self.run(&self.plan_roll(groups).await).await
    }

    pub async fn resume(&self) -> Report {
        self.run(&self.planner.resume(None, &RunOptions::default()).await.unwrap().unwrap()).await
    }
}

pub async fn finish(mut run: Run) -> Report {
    loop {
        if let Update::Finished(report) = run.updates.recv().await.unwrap() {
            return report;
        }
    }
}
