//! Implements [`Cloud`] for the contexts of one `cloud = "kubernetes"` source.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::ids::PoolId;
use super::image::Image;
use super::node_pool::{plan, read, steps};
use crate::clouds::{
    ActionScope, Cloud, ErrorMatch, Inspection, Listing, Observation, PlanError, Prepared, Probe,
    ReadOptions, Receipt, WriteOutcome,
};
use crate::fleet::{Group, History, Member, ResourceId, Target, TargetChoice};
use crate::http::{Error, ErrorKind, Reader, Reply, Result};
use crate::kube::{Cluster, Clusters, Kubectl};
use crate::plan::{GroupRequest, Proposal, Step};
use crate::text::{Text, quoted};

pub struct Client {
    pub contexts: Vec<String>,
    pub kubeconfig: Option<PathBuf>,
    pub clusters: Clusters,
    pub reader: Reader,
}

impl Client {
    /// A journalled step can name a context that the source no longer has, and that one must not be contacted.
    pub async fn cluster(&self, context: &str) -> Result<Arc<Cluster>> {
        if !self.contexts.iter().any(|own| own == context) {
            return Err(Error::new(ErrorKind::Rejected, format!("this source has no context {context}")));
        }
        self.clusters.connect(context).await
    }

    pub fn kubectl(&self, context: &str) -> Kubectl {
        Kubectl::new(self.kubeconfig.as_deref(), context)
    }

    pub fn pool_id(&self, id: &ResourceId) -> Result<PoolId> {
        PoolId::parse(id.as_str())
            .ok_or_else(|| Error::new(ErrorKind::NotFound, format!("{id} is not a NodePool")))
    }
}

#[async_trait]
impl Cloud for Client {
    async fn scopes(&self) -> Result<Vec<Text>> {
        Ok(self.contexts.iter().map(Text::from).collect())
    }

    async fn list(&self, scope: &str) -> Result<Listing> {
        read::list(self, scope).await
    }

    async fn read(&self, id: &ResourceId, reading: ReadOptions<'_>) -> Result<Vec<Group>> {
        Ok(vec![read::group(self, &self.pool_id(id)?, reading).await?])
    }

    fn clusters(&self) -> Option<Clusters> {
        Some(self.clusters.clone())
    }

    fn poll_intervals(&self) -> (Duration, Duration) {
        (Duration::from_secs(10), Duration::from_secs(60))
    }

    fn parse_id(&self, text: &str) -> Option<ResourceId> {
        PoolId::parse(text.trim()).filter(|id| self.contexts.contains(&id.context)).map(|id| id.resource_id())
    }

    /// Only EC2 can list AMIs, and this source has no AWS login.
    async fn choices(&self, _: &ResourceId) -> Result<Vec<TargetChoice>> {
        Ok(Vec::new())
    }

    /// An alias is also named by the ids that it resolves to, which are the target's `variant`.
    fn is_target(&self, _: &Group, target: &Target, reference: &str) -> Result<bool, Text> {
        let wanted = Image::parse(reference, Image::parse(&target.reference, None).ok().as_ref())?;
        let resolves_to =
            |id: &String| target.variant.as_ref().is_some_and(|ids| ids.split(',').any(|it| it == id));
        Ok([&target.reference, target.exact()].iter().any(|it| **it == wanted.to_string().as_str())
            || matches!(&wanted, Image::Ids(ids) if ids.iter().all(resolves_to)))
    }

    async fn investigate(&self, _: &ErrorMatch, _: &dyn History) -> Result<Vec<Inspection>> {
        Ok(Vec::new())
    }

    async fn boot_log(&self, group: &Group, member: &Member) -> Result<String> {
        let instance =
            member.provider_id.as_ref().and_then(|id| id.strip_prefix("aws://")?.rsplit('/').next());
        let fix = match instance.map(quoted) {
            Some(id) => format!("run `aws ec2 get-console-output --latest --output text --instance-id {id}`"),
            None => format!(
                "run `{}`",
                self.kubectl(&group.account).command(&["describe", "nodeclaim", &member.id])
            ),
        };
        Err(Error::new(ErrorKind::Rejected, "Kubernetes keeps no boot logs").with_fix(fix))
    }

    async fn probe(&self, scope: &str) -> Vec<Probe> {
        read::probe(self, scope).await
    }

    async fn plan(&self, request: &GroupRequest, _: &dyn History) -> Result<Proposal, PlanError> {
        plan::plan(self, request).await
    }

    fn action_scope(&self, step: &Step) -> Result<ActionScope, PlanError> {
        steps::scope(step)
    }

    async fn prepare(&self, step: &Step) -> Result<Prepared, PlanError> {
        steps::prepare(self, step).await
    }

    fn interpret(&self, _: &Step, answer: Result<&Reply, &Error>) -> WriteOutcome {
        steps::interpret(answer)
    }

    async fn observe(&self, step: &Step, _: Option<&Receipt>) -> Result<Observation, PlanError> {
        steps::observe(self, &step.action.unpack()?).await
    }
}
