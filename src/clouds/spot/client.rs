//! The client of one Spot source. It implements `Cloud` by dispatching to the `ocean` module.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::auth::Credentials;
use super::ids::{self, ClusterRef, DEFAULT_ACCOUNT, RollId};
use super::ocean::action::{ClusterAction, PendingWrites};
use super::ocean::{plan, read, steps};
use super::{api, investigate};
use crate::clouds::{
    ActionScope, Cloud, ErrorMatch, EventLog, Inspection, Listing, Observation, PlanError, Prepared, Probe,
    ReadOptions, Receipt, WriteOutcome,
};
use crate::config::SourceConfig;
use crate::fleet::{Group, History, Member, NoHistory, ResourceId, SourceName, Target, TargetChoice, Timing};
use crate::http::{Error, ErrorKind, Reader, Reply, Result};
use crate::plan::{GroupRequest, Proposal, Step};
use crate::text::Text;

const ACTIVE_POLL_INTERVAL: Duration = Duration::from_secs(8);
const IDLE_POLL_INTERVAL: Duration = Duration::from_secs(60);

/// The node groups that each of a cluster's rolls was seen to cover.
pub type GroupsByRoll = HashMap<RollId, HashSet<ResourceId>>;

/// One source's connection to Spot. Its caches last as long as the process, and everything works without
/// them.
pub struct Client {
    pub source: SourceName,
    pub reader: Reader,
    pub timing: Timing,
    /// The cluster of each cluster id and node group id. An id reveals neither its account nor its flavour.
    pub clusters: Mutex<HashMap<ResourceId, ClusterRef>>,
    /// This is kept for each cluster because Spot stops listing a node once a roll has replaced it.
    pub rolled_groups: Mutex<HashMap<ResourceId, GroupsByRoll>>,
    pub pending_writes: Mutex<PendingWrites>,
    credentials: Credentials,
    configured_accounts: Vec<Text>,
}

impl Client {
    pub fn new(config: &SourceConfig, reader: Reader, credentials: Credentials) -> Self {
        Self {
            source: config.name.clone(),
            reader,
            timing: config.timing,
            clusters: Mutex::default(),
            rolled_groups: Mutex::default(),
            pending_writes: Mutex::default(),
            credentials,
            configured_accounts: config.accounts.iter().map(Text::from).collect(),
        }
    }

    /// Returns the configured accounts, or else the login's account, or else all accounts of the
    /// organisation.
    pub async fn accounts(&self) -> Result<Vec<Text>> {
        if !self.configured_accounts.is_empty() {
            return Ok(self.configured_accounts.clone());
        }
        if let Some(account) = self.credentials.account().await? {
            return Ok(vec![account.into()]);
        }
        match api::accounts(&self.reader).await {
            Ok(accounts) if !accounts.is_empty() => Ok(accounts),
            Err(error) if error.status.is_none() || error.kind == ErrorKind::Throttled => Err(error),
            // Only an admin's token may list accounts. The listing notes that it shows only the default one.
            _ => Ok(vec![DEFAULT_ACCOUNT.into()]),
        }
    }

    pub fn cached_cluster(&self, id: &ResourceId) -> Option<ClusterRef> {
        self.clusters.lock().get(id).cloned()
    }
}

#[async_trait]
impl Cloud for Client {
    async fn scopes(&self) -> Result<Vec<Text>> {
        self.accounts().await
    }

    async fn list(&self, scope: &str) -> Result<Listing> {
        read::list(self, &scope.into()).await
    }

    async fn read(&self, id: &ResourceId, options: ReadOptions<'_>) -> Result<Vec<Group>> {
        read::read(self, id, options).await
    }

    fn poll_intervals(&self) -> (Duration, Duration) {
        (ACTIVE_POLL_INTERVAL, IDLE_POLL_INTERVAL)
    }

    fn parse_id(&self, text: &str) -> Option<ResourceId> {
        ids::parse(text, &self.configured_accounts)
    }

    /// Images belong to AWS or Google, and Spot does not list them.
    async fn choices(&self, _: &ResourceId) -> Result<Vec<TargetChoice>> {
        Ok(Vec::new())
    }

    fn is_target(&self, group: &Group, target: &Target, reference: &str) -> Result<bool, Text> {
        read::is_target(self, group, target, reference)
    }

    async fn investigate(&self, error: &ErrorMatch, history: &dyn History) -> Result<Vec<Inspection>> {
        investigate::investigate(self, error, history).await
    }

    async fn boot_log(&self, group: &Group, member: &Member) -> Result<String> {
        read::boot_log(self, group, member).await
    }

    async fn member_address(&self, group: &Group, member: &Member) -> Result<Option<IpAddr>> {
        read::node_address(self, group, member).await
    }

    async fn event_log(&self, groups: &[&Group], since: Timestamp) -> EventLog {
        read::event_log(self, groups, since).await
    }

    async fn probe(&self, scope: &str) -> Vec<Probe> {
        read::probe(self, &scope.into()).await
    }

    async fn plan(&self, request: &GroupRequest, history: &dyn History) -> Result<Proposal, PlanError> {
        let mut proposal = plan::plan(self, request, history).await?;
        if let Some(warning) = self.credentials.default_profile_warning(&self.configured_accounts).await {
            proposal.warn(warning);
        }
        Ok(proposal)
    }

    fn action_scope(&self, step: &Step) -> Result<ActionScope, PlanError> {
        Ok(step.action.unpack::<ClusterAction>()?.scope())
    }

    async fn may_write_for(&self, requested: &ResourceId, other: &ResourceId) -> Result<bool, PlanError> {
        let cluster =
            read::read(self, requested, ReadOptions { history: &NoHistory, detailed: false }).await?;
        Ok(cluster.iter().any(|group| group.id == *other || group.unit == *other))
    }

    async fn prepare(&self, step: &Step) -> Result<Prepared, PlanError> {
        steps::prepare(self, &step.action.unpack()?).await
    }

    fn interpret(&self, step: &Step, answer: Result<&Reply, &Error>) -> WriteOutcome {
        match step.action.unpack() {
            Ok(action) => steps::interpret(self, &action, answer),
            // `observe` unpacks the same action, and reports the error.
            Err(_) => WriteOutcome::Observe(None),
        }
    }

    async fn observe(&self, step: &Step, receipt: Option<&Receipt>) -> Result<Observation, PlanError> {
        steps::observe(self, &step.action.unpack()?, receipt.map(Receipt::unpack).transpose()?).await
    }
}
