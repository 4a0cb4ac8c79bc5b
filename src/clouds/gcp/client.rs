//! The client for one source. It parses an id or unpacks an action, and dispatches to that kind of resource.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::action::Action;
use super::builder::PlanBuilder;
use super::ids::{GroupId, Id, TemplateId};
use super::mig::read::{CopyCache, EventCache, LabelCache, LoadBalancerCache, PreflightCache, ReadDetail};
use super::operation::RequestIds;
use super::{auth, boot_log, event_log, gke, investigate, mig, probe, template};
use crate::clouds::shared::cache::TtlCache;
use crate::clouds::{
    ActionScope, Cloud, ErrorMatch, EventLog, IdleReadGaps, Inspection, Listing, Observation, PlanError,
    Prepared, Probe, ReadOptions, Receipt, WriteOutcome,
};
use crate::config::{GroupFilter, SourceConfig};
use crate::fleet::{
    Group, History, Member, Resource, ResourceId, Tags, Target, TargetChoice, TargetDiff, TimeScale,
};
use crate::http::{Error, ErrorKind, Reader, Reply, Result};
use crate::plan::{GroupRequest, Proposal, Step};
use crate::text::Text;

const CLUSTER_LABELS_TTL: Duration = Duration::from_secs(300);

/// One source's connection to Google Cloud, with the state that outlives a request.
pub struct Client {
    pub reader: Reader,
    pub filter: GroupFilter,
    pub scale: TimeScale,
    pub events: EventCache,
    pub copies: CopyCache,
    /// Whether this run shows tags or selects by them. Labels cost requests of their own here.
    pub needs_tags: bool,
    pub labels: LabelCache,
    /// The labels of GKE clusters, keyed by their id.
    pub cluster_labels: TtlCache<ResourceId, Tags>,
    pub load_balancers: LoadBalancerCache,
    pub preflight: PreflightCache,
    pub request_ids: RequestIds,
    /// The upgrades whose rollback GKE has refused because another operation was running.
    pub refused_rollbacks: Mutex<HashSet<String>>,
    projects: OnceCell<Vec<String>>,
}

impl Client {
    pub fn new(config: &SourceConfig, reader: Reader) -> Self {
        let scale = config.timing.scale;
        let projects = (!config.accounts.is_empty()).then(|| config.accounts.clone());
        Self {
            reader,
            filter: config.filter.clone(),
            scale,
            events: EventCache::new(scale),
            copies: CopyCache::new(scale),
            needs_tags: config.selection.needs_tags(),
            labels: LabelCache::default(),
            cluster_labels: TtlCache::new(scale.real(CLUSTER_LABELS_TTL)),
            load_balancers: LoadBalancerCache::new(scale),
            preflight: PreflightCache::new(scale),
            request_ids: RequestIds::default(),
            refused_rollbacks: Mutex::default(),
            projects: OnceCell::new_with(projects),
        }
    }

    /// The source's projects, or the login's default project if the source lists none.
    pub async fn projects(&self) -> Result<&Vec<String>> {
        let default = || async {
            let fix = "list `projects` in the source, or run `gcloud config set project`";
            let project = auth::default_project().await;
            project.map(|project| vec![project]).ok_or_else(|| Error::signed_out("no project is set", fix))
        };
        self.projects.get_or_try_init(default).await
    }
}

#[async_trait]
impl Cloud for Client {
    async fn scopes(&self) -> Result<Vec<Text>> {
        Ok(self.projects().await?.iter().map(Text::from).collect())
    }

    async fn list(&self, project: &str) -> Result<Listing> {
        let mut listing = mig::read::list(self, project).await?;
        gke::read::merge_into_pools(self, project, &mut listing).await;
        Ok(listing)
    }

    async fn read(&self, id: &ResourceId, options: ReadOptions<'_>) -> Result<Vec<Group>> {
        let history = options.history.get(id);
        let group = match Id::parse(id.as_str())? {
            Id::Group(id) => {
                let detail = if options.detailed { ReadDetail::Full } else { ReadDetail::IfBusy };
                mig::read::read(self, &id, detail, &history).await?
            }
            Id::Pool(id) => gke::read::read_pool_with_labels(self, &id, &history).await?,
            Id::Template(id) => {
                return Err(Error::new(
                    ErrorKind::NotFound,
                    format!("{} is a template, not a group", id.name),
                ));
            }
        };
        Ok(vec![group])
    }

    async fn cluster_endpoints(&self, pool: &Group) -> Result<Vec<String>> {
        let Id::Pool(id) = Id::parse(pool.id.as_str())? else { return Ok(Vec::new()) };
        gke::api::cluster_hosts(self, &id).await
    }

    async fn start_times(&self, pool: &Group) -> Result<HashMap<Text, Timestamp>> {
        let Id::Pool(id) = Id::parse(pool.id.as_str())? else { return Ok(HashMap::new()) };
        gke::read::node_start_times(self, &id).await
    }

    fn poll_intervals(&self) -> (Duration, Duration) {
        (Duration::from_secs(3), Duration::from_secs(20))
    }

    /// A read takes one of the 1,500 reads and one of the 1,500 writes that a region allows in a minute.
    fn idle_read_gaps(&self) -> IdleReadGaps {
        IdleReadGaps { scope: Duration::from_millis(180), unit: Duration::ZERO }
    }

    fn parse_id(&self, text: &str) -> Option<ResourceId> {
        let (id, project) = match Id::parse(text).ok()? {
            Id::Group(group) => (group.id(), group.project),
            Id::Template(template) => (template.id(), template.project),
            Id::Pool(pool) => (pool.id(), pool.project),
        };
        self.projects.get().is_none_or(|projects| projects.contains(&project)).then_some(id)
    }

    async fn find(&self, text: &str) -> Option<Result<Vec<Resource>>> {
        let found = template::read::find_by_name(self, text.strip_prefix("template/")?).await;
        Some(found.map(|templates| templates.iter().map(TemplateId::resource).collect()))
    }

    async fn choices(&self, id: &ResourceId) -> Result<Vec<TargetChoice>> {
        match Id::parse(id.as_str())? {
            Id::Group(group) => template::read::choices(self, &group).await,
            Id::Template(_) | Id::Pool(_) => Ok(Vec::new()),
        }
    }

    fn is_target(&self, group: &Group, target: &Target, reference: &str) -> Result<bool, Text> {
        match GroupId::parse(group.id.as_str()) {
            Some(id) => template::model::refers_to_target(reference, target, &id),
            None => Ok(target.reference == reference.trim()),
        }
    }

    async fn diff(&self, group: &Group) -> Result<TargetDiff> {
        template::read::diff(self, group).await
    }

    async fn investigate(&self, error: &ErrorMatch, history: &dyn History) -> Result<Vec<Inspection>> {
        investigate::investigate(self, error, history).await
    }

    async fn inspect(&self, id: &ResourceId) -> Option<Result<Inspection>> {
        Some(template::read::inspect_template(self, &TemplateId::parse(id.as_str())?, Vec::new()).await)
    }

    async fn boot_log(&self, group: &Group, member: &Member) -> Result<String> {
        boot_log::read(self, &group.account, member).await
    }

    async fn member_address(&self, group: &Group, member: &Member) -> Result<Option<IpAddr>> {
        super::address::read(self, &group.account, member).await
    }

    async fn event_log(&self, groups: &[&Group], _: Timestamp) -> EventLog {
        event_log::read(self, groups).await
    }

    async fn probe(&self, project: &str) -> Vec<Probe> {
        probe::probe(self, project).await
    }

    async fn plan(&self, request: &GroupRequest, history: &dyn History) -> Result<Proposal, PlanError> {
        let [change] = request.changes.as_slice() else {
            return Err(PlanError::usage("GCP resources are planned one at a time"));
        };
        let mut builder = PlanBuilder::new(self, request, change, history.get(&change.id));
        match Id::parse(change.id.as_str())? {
            Id::Group(id) => mig::plan::plan(&mut builder, &id).await?,
            Id::Template(id) => template::plan::plan(&mut builder, &id).await?,
            Id::Pool(id) => gke::plan::plan(&mut builder, &id).await?,
        }
        Ok(builder.proposal)
    }

    fn action_scope(&self, step: &Step) -> Result<ActionScope, PlanError> {
        Ok(step.action.unpack::<Action>()?.scope())
    }

    async fn may_write_for(&self, requested: &ResourceId, other: &ResourceId) -> Result<bool, PlanError> {
        match Id::parse(requested.as_str())? {
            Id::Template(asked) => {
                template::plan::may_write_for(self, &asked, Id::parse(other.as_str())?).await
            }
            Id::Group(_) | Id::Pool(_) => Ok(false),
        }
    }

    async fn prepare(&self, step: &Step) -> Result<Prepared, PlanError> {
        let prepared = match step.action.unpack()? {
            Action::Mig(action) => mig::steps::prepare(self, &action).await,
            Action::Template(action) => template::steps::prepare(self, &action).await,
            Action::Pool(action) => gke::steps::prepare(self, &action).await,
        };
        // The write may be applied even if its reply is lost, and `interpret` is then never called.
        self.events.invalidate_operations();
        prepared
    }

    fn interpret(&self, step: &Step, answer: Result<&Reply, &Error>) -> WriteOutcome {
        self.events.invalidate_operations();
        match step.action.unpack() {
            Ok(Action::Mig(action)) => mig::steps::interpret(self, &action, answer),
            Ok(Action::Template(action)) => template::steps::interpret(self, &action, answer),
            Ok(Action::Pool(action)) => gke::steps::interpret(self, &action, answer),
            Err(error) => WriteOutcome::Failed(Text::of(error)),
        }
    }

    async fn observe(&self, step: &Step, receipt: Option<&Receipt>) -> Result<Observation, PlanError> {
        match step.action.unpack()? {
            Action::Mig(action) => mig::steps::observe(self, &action, receipt).await,
            Action::Template(action) => template::steps::observe(self, &action, receipt).await,
            Action::Pool(action) => Ok(gke::steps::observe(self, &action, receipt).await?),
        }
    }
}
