//! Implements `Cloud` for one AWS source, which is one login in one or more regions.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::action::Action;
use super::asg::{self, ReadDetail};
use super::auth::SigV4;
use super::eks::{self, NodeGroupRef, Update};
use super::ids::{Arn, AwsId, Region};
use super::launch_template::{self, TemplateSpec};
use super::shared_config::SelectedProfile;
use super::{api, boot_log, event_log, investigate, list, probe};
use crate::clouds::shared::cache::TtlCache;
use crate::clouds::shared::optional::optional;
use crate::clouds::{
    ActionEffect, ActionScope, Cloud, ErrorMatch, EventLog, IdleReadGaps, Inspection, Listing, Observation,
    PlanError, Prepared, Probe, ReadOptions, Receipt, WriteOutcome,
};
use crate::config::SourceConfig;
use crate::fleet::{Group, History, Member, ResourceId, Target, TargetChoice, TargetDiff};
use crate::http::{Error, Reader, Reply, Result};
use crate::plan::{GroupRequest, Proposal, Step};
use crate::text::Text;

/// Even immutable data expires from the caches, so that deleted resources do not accumulate.
const CACHE_TTL: Duration = Duration::from_secs(600);

/// The connection and the caches of one source.
pub struct Client {
    pub reader: Reader,
    pub signer: Arc<SigV4>,
    pub profile: Arc<SelectedProfile>,
    pub image_parameters: TtlCache<TemplateSpec, Option<String>>,
    /// The fingerprints of the groups whose activities and load balancers showed nothing notable.
    pub uneventful_groups: TtlCache<u64, ()>,
    /// Node groups, keyed by the ARN of their Auto Scaling group.
    pub node_group_refs: TtlCache<ResourceId, Option<NodeGroupRef>>,
    /// EKS updates that have ended and so cannot change, keyed by id.
    pub ended_updates: Mutex<HashMap<String, Update>>,
    configured_regions: Vec<String>,
}

impl Client {
    pub fn new(
        config: &SourceConfig,
        reader: Reader,
        signer: Arc<SigV4>,
        profile: Arc<SelectedProfile>,
    ) -> Self {
        let ttl = config.timing.scale.real(CACHE_TTL);
        Self {
            reader,
            signer,
            profile,
            image_parameters: TtlCache::new(ttl),
            uneventful_groups: TtlCache::new(ttl),
            node_group_refs: TtlCache::new(ttl),
            ended_updates: Mutex::default(),
            configured_regions: config.accounts.clone(),
        }
    }

    /// Returns the source's regions, or else the one that the AWS CLI would use.
    pub fn region_names(&self) -> Result<Vec<String>> {
        if self.configured_regions.is_empty() {
            Ok(Vec::from_iter(self.profile.region()?))
        } else {
            Ok(self.configured_regions.clone())
        }
    }

    /// Whether the login is known to belong to a different account from `arn`.
    pub fn is_in_other_account(&self, arn: &Arn) -> bool {
        self.signer.caller().is_some_and(|caller| caller.account != arn.account)
    }
}

#[async_trait]
impl Cloud for Client {
    async fn scopes(&self) -> Result<Vec<Text>> {
        self.profile.reload_if_failed().await;
        match self.region_names()?.as_slice() {
            [] => {
                Err(Error::signed_out("no region is set", "list `regions` in the source, or set AWS_REGION"))
            }
            names => Ok(names.iter().map(Text::from).collect()),
        }
    }

    async fn list(&self, region: &str) -> Result<Listing> {
        list::list(self, &Region::parse(region)?).await
    }

    async fn read(&self, id: &ResourceId, options: ReadOptions<'_>) -> Result<Vec<Group>> {
        let detail = if options.detailed { ReadDetail::Full } else { ReadDetail::Cached };
        let group = match AwsId::parse(id.as_str())? {
            AwsId::Asg(id) => asg::read::read(self, &id, detail).await?,
            AwsId::NodeGroup(id) => eks::read::read(self, &id, detail).await?,
        };
        Ok(vec![group])
    }

    async fn cluster_endpoints(&self, pool: &Group) -> Result<Vec<String>> {
        let AwsId::NodeGroup(id) = AwsId::parse(pool.id.as_str())? else { return Ok(Vec::new()) };
        Ok(Vec::from_iter(eks::api::cluster_endpoint(self, &id).await?))
    }

    async fn start_times(&self, pool: &Group) -> Result<HashMap<Text, Timestamp>> {
        let AwsId::NodeGroup(id) = AwsId::parse(pool.id.as_str())? else { return Ok(HashMap::new()) };
        let group = eks::read::read(self, &id, ReadDetail::Full).await?;
        Ok(group.members().iter().filter_map(|node| Some((node.id.clone(), node.created_at?))).collect())
    }

    fn poll_intervals(&self) -> (Duration, Duration) {
        (Duration::from_secs(3), Duration::from_secs(30))
    }

    /// A read takes two of the 1,200 Auto Scaling calls that a region is assumed to allow in a minute.
    fn idle_read_gaps(&self) -> IdleReadGaps {
        IdleReadGaps { scope: Duration::from_millis(400), unit: Duration::ZERO }
    }

    fn parse_id(&self, text: &str) -> Option<ResourceId> {
        let id = AwsId::parse(text).ok()?;
        // If the regions are unknown, this source cannot claim the id. `scopes` reports the error.
        let regions = self.region_names().ok()?;
        let is_in_regions = regions.iter().any(|name| name.eq_ignore_ascii_case(id.arn().region.as_str()));
        (is_in_regions && !self.is_in_other_account(id.arn())).then(|| id.arn().id())
    }

    async fn choices(&self, id: &ResourceId) -> Result<Vec<TargetChoice>> {
        let id = AwsId::parse(id.as_str())?;
        let spec = match &id {
            AwsId::Asg(id) => asg::api::group(self, id).await?.asg.launch.spec(),
            AwsId::NodeGroup(id) => {
                eks::read::fetch(self, id, ReadDetail::Cached).await?.effective_versions().template
            }
        };
        let Some(spec) = spec else { return Ok(Vec::new()) };
        launch_template::choices(self, &id.arn().region, &spec.template).await
    }

    fn is_target(&self, _: &Group, target: &Target, reference: &str) -> Result<bool, Text> {
        let reference = reference.trim();
        match TemplateSpec::of(target) {
            Some(exact) if !eks::is_release(reference) => {
                launch_template::refers_to(reference, target, &exact)
            }
            _ => Ok(target.reference == reference || target.variant.as_deref() == Some(reference)),
        }
    }

    async fn diff(&self, group: &Group) -> Result<TargetDiff> {
        let region = Region::parse(&group.location)?;
        let lines = |target| launch_template::diff_lines(self, &region, target);
        let (old, new) = tokio::try_join!(lines(group.previous.as_deref()), lines(group.target.as_ref()))?;
        Ok(TargetDiff { old, new })
    }

    async fn investigate(&self, error: &ErrorMatch, _: &dyn History) -> Result<Vec<Inspection>> {
        investigate::investigate(self, error).await
    }

    async fn boot_log(&self, group: &Group, member: &Member) -> Result<String> {
        boot_log::read(self, &Region::parse(&group.location)?, &member.id).await
    }

    async fn member_address(&self, group: &Group, member: &Member) -> Result<Option<IpAddr>> {
        asg::api::instance_address(self, &Region::parse(&group.location)?, &member.id).await
    }

    async fn event_log(&self, groups: &[&Group], since: Timestamp) -> EventLog {
        event_log::read(self, groups, since).await
    }

    async fn probe(&self, region: &str) -> Vec<Probe> {
        // An invalid region has already failed the listing, which `doctor` reports.
        let Ok(region) = Region::parse(region) else { return Vec::new() };
        probe::probe(self, &region).await
    }

    async fn plan(&self, request: &GroupRequest, history: &dyn History) -> Result<Proposal, PlanError> {
        let [change] = request.changes.as_slice() else {
            return Err(PlanError::usage("AWS groups are changed one at a time"));
        };
        let id = AwsId::parse(change.id.as_str())?;
        optional(api::identify(self, &id.arn().region)).await;
        match &id {
            AwsId::Asg(id) => asg::plan::plan(self, id, &request.intent, change.to.as_ref(), history).await,
            AwsId::NodeGroup(id) => eks::plan::plan(self, id, request, change.to.as_ref()).await,
        }
    }

    fn action_scope(&self, step: &Step) -> Result<ActionScope, PlanError> {
        Ok(match step.action.unpack()? {
            Action::Asg(action) => ActionScope::of(action.group.arn.id(), action.effect()),
            Action::NodeGroup(action) => {
                ActionScope::of(action.node_group.arn.id(), ActionEffect::Replaces { at_least: 0 })
            }
        })
    }

    async fn prepare(&self, step: &Step) -> Result<Prepared, PlanError> {
        match step.action.unpack()? {
            Action::Asg(action) => asg::steps::prepare(self, &action).await,
            Action::NodeGroup(action) => eks::steps::prepare(self, &action).await,
        }
    }

    fn interpret(&self, step: &Step, answer: Result<&Reply, &Error>) -> WriteOutcome {
        match step.action.unpack() {
            Ok(Action::Asg(action)) => asg::steps::interpret(&action, answer),
            Ok(Action::NodeGroup(_)) => eks::steps::interpret(answer),
            Err(error) => WriteOutcome::Failed(Text::of(error)),
        }
    }

    async fn observe(&self, step: &Step, receipt: Option<&Receipt>) -> Result<Observation, PlanError> {
        match step.action.unpack()? {
            Action::Asg(action) => asg::steps::observe(self, &action, receipt).await,
            Action::NodeGroup(action) => eks::steps::observe(self, &action, receipt).await,
        }
    }
}
