//! The trait that each cloud's client implements. Every method only reads. A write is returned as data, and the
//! executor sends it.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;

use super::{
    ActionScope, CloudEvent, ErrorMatch, EventLog, Inspection, Observation, PlanError, Prepared, Receipt,
    WriteOutcome,
};
use crate::fleet::{
    Group, History, Member, NoHistory, Resource, ResourceId, Target, TargetChoice, TargetDiff,
};
use crate::http::{Error, Reply, Result};
use crate::kube::Clusters;
use crate::plan::{GroupRequest, Proposal, Step};
use crate::text::Text;

/// One login's access to one cloud. `docs/dev/architecture.md` follows a write through these methods.
#[async_trait]
pub trait Cloud: Send + Sync {
    /// Returns the scopes, which are listed separately so that one can fail alone: subscriptions, projects, accounts
    /// or regions. They are named as the operator knows them.
    async fn scopes(&self) -> Result<Vec<Text>>;

    /// Lists every group of a scope, with the fewest calls. A group that cannot be parsed is listed with depth
    /// `Named`.
    async fn list(&self, scope: &str) -> Result<Listing>;

    /// Reads every group of one unit in full. Any id in the unit will do, and no earlier `list` is needed.
    ///
    /// `NotFound` means that the unit itself is gone, and never that some part of it is missing.
    async fn read(&self, id: &ResourceId, reading: ReadOptions<'_>) -> Result<Vec<Group>>;

    /// Returns how often a rolling unit is read, and how often a scope is listed, before the time scale is applied.
    fn poll_intervals(&self) -> (Duration, Duration);

    /// Returns how often idle units can be read within a third of the cloud's rate limits. By default the limits are
    /// not known beforehand, and the request budget alone slows the reads.
    fn idle_read_gaps(&self) -> IdleReadGaps {
        IdleReadGaps::default()
    }

    /// Returns the canonical id, if `text` is an id or URL of this cloud in one of this source's accounts.
    fn parse_id(&self, text: &str) -> Option<ResourceId>;

    /// Finds resources that are not groups, by `template/NAME` or `vm/NAME`. Returns `None` if this cloud has no such
    /// form.
    async fn find(&self, _text: &str) -> Option<Result<Vec<Resource>>> {
        None
    }

    /// Lists the targets that the group could be given, the likeliest first. It is empty where the cloud cannot list
    /// them.
    async fn choices(&self, id: &ResourceId) -> Result<Vec<TargetChoice>>;

    /// Whether `reference`, in any spelling that the cloud's tools take, names `target`, which is one of
    /// the group's. Fails with the reason if it cannot be a reference at all.
    fn is_target(&self, group: &Group, target: &Target, reference: &str) -> Result<bool, Text>;

    /// Compares the group's previous target with its current one. By default only their references are compared.
    async fn diff(&self, group: &Group) -> Result<TargetDiff> {
        let lines = |target: Option<&Target>| target.iter().map(|t| t.exact().clone()).collect();
        Ok(TargetDiff { old: lines(group.previous.as_deref()), new: lines(group.target.as_ref()) })
    }

    /// Looks up what a pasted error names, in this source's accounts alone, and says whether the error still applies.
    /// Names are never globs. The result is empty if nothing here has those names.
    async fn investigate(&self, error: &ErrorMatch, history: &dyn History) -> Result<Vec<Inspection>>;

    /// Returns the state and findings of a resource that is not a group, or `None` if `id` is a group's.
    async fn inspect(&self, _id: &ResourceId) -> Option<Result<Inspection>> {
        None
    }

    /// Returns a member's boot log, as much of its end as the cloud keeps. The caller makes it safe to print.
    ///
    /// If logs are turned off or denied, the error's `fix` says how to turn them on.
    async fn boot_log(&self, _group: &Group, _member: &Member) -> Result<String> {
        Err(Error::new(crate::http::ErrorKind::Rejected, "this cloud has no boot logs"))
    }

    /// Returns a member's IP address, which no list of members has. It is `None` if the member has none.
    async fn member_address(&self, _group: &Group, _member: &Member) -> Result<Option<IpAddr>> {
        Ok(None)
    }

    /// Returns each address of the API server of a pool's cluster, as a URL or a host. It is empty where the cloud does
    /// not know them.
    async fn cluster_endpoints(&self, _pool: &Group) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Returns when a pool's members were last started, by id, where `read` saves that call. A member that is left
    /// out is older than the cloud's records.
    async fn start_times(&self, _pool: &Group) -> Result<HashMap<Text, Timestamp>> {
        Ok(HashMap::new())
    }

    /// Returns the driver's own connections to clusters, if it has any, so that its source signs in only once.
    fn clusters(&self) -> Option<Clusters> {
        None
    }

    /// For `timeline`: reads the cloud's own record of `groups` from `since` on, with the fewest calls. By default
    /// that is the events of a detailed read.
    async fn event_log(&self, groups: &[&Group], _since: Timestamp) -> EventLog {
        let mut log = EventLog::default();
        for group in groups {
            let unit = self.read(&group.id, ReadOptions { history: &NoHistory, detailed: true }).await;
            let unit = log.or_gap(format!("the events of {}", group.name), unit);
            log.events.extend(unit.iter().filter(|read| read.id == group.id).flat_map(CloudEvent::all_of));
        }
        log
    }

    /// For `doctor`: tries each kind of read that watching needs in `scope`, beyond the list itself.
    async fn probe(&self, scope: &str) -> Vec<Probe>;

    /// Turns a request into steps, from a fresh read. It is called to show a plan, and again before running it.
    ///
    /// What the cloud cannot or should not do is a violation in the proposal, and not an error. A cancel whose read
    /// fails should still plan its write where it can, with an `unreadable` violation that can be overridden.
    async fn plan(&self, request: &GroupRequest, history: &dyn History) -> Result<Proposal, PlanError>;

    /// Says what a write step's action does, so that a step from the team's bucket can be checked before it is resumed.
    fn action_scope(&self, step: &Step) -> Result<ActionScope, PlanError>;

    /// Whether a plan for `requested` may write to `other`, such as its cluster or a group that uses the template.
    async fn may_write_for(&self, _requested: &ResourceId, _other: &ResourceId) -> Result<bool, PlanError> {
        Ok(false)
    }

    /// Builds a write step's request from a fresh read, just before it is sent. It refuses, as `changed` or `busy`,
    /// if the state is not the one that the step expects, and it leaves out whatever is done already.
    async fn prepare(&self, step: &Step) -> Result<Prepared, PlanError>;

    /// Says what the answer to a step's request means. It is not called for throttling, an expired login or a lost
    /// reply, which the executor handles in the same way for all clouds.
    fn interpret(&self, step: &Step, answer: Result<&Reply, &Error>) -> WriteOutcome;

    /// Reports a step's status from a fresh read. A write is `Done` when its operation has succeeded and a read
    /// agrees.
    ///
    /// There is no receipt for a wait or a check, nor after a lost reply or a crash, so the step's own data must be
    /// enough.
    async fn observe(&self, step: &Step, receipt: Option<&Receipt>) -> Result<Observation, PlanError>;
}

/// The least time between two reads of idle units, for one process and before the time scale is applied.
#[derive(Clone, Copy, Debug, Default)]
pub struct IdleReadGaps {
    /// Between any two units of one scope.
    pub scope: Duration,
    /// Between two reads of the same unit.
    pub unit: Duration,
}

#[derive(Default)]
pub struct Listing {
    pub groups: Vec<Group>,
    /// The parts that could not be listed, such as a later page or an unreachable zone. If there is any gap, a
    /// missing group is not taken to be deleted, and the source is reported as incomplete.
    pub gaps: Vec<Error>,
    /// Optional services that could not be read but hide no group, such as "AKS pools: permission denied".
    pub notes: Vec<Text>,
}

#[derive(Clone, Copy)]
pub struct ReadOptions<'a> {
    pub history: &'a dyn History,
    /// The operator is looking at the group, so the extra calls for its events and for who started its rollout are
    /// worth making. The calls that findings need are made anyway whenever the group is not idle.
    pub detailed: bool,
}

/// The result of one of `doctor`'s trial reads.
pub struct Probe {
    /// What was read, such as `scale set instances`.
    pub what: Text,
    pub outcome: Result<()>,
    /// Watching works without it.
    pub optional: bool,
}
