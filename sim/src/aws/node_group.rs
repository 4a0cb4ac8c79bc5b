//! Models an EKS managed node group. Its Auto Scaling group uses EKS's own copy of the launch template.

use std::collections::BTreeMap;

use super::group::{Cause, Group};
use super::nodes::node_name;
use super::protocol::ApiError;
use super::refresh::{Preferences, Status};
use super::region::Region;
use super::scenario::{GroupSpec, NodeGroupSpec, UpdateSpec};
use super::template::{Image, Template, Templates};
use super::uuid;
use crate::clock::{Moment, Span};

pub const CLUSTER_VERSION: &str = "1.33";
const NODE_VERSION: &str = "1.32";
const FIRST_COPY_VERSION: u32 = 7;
/// EKS gives a node this long to drain or to join the cluster.
const NODE_TIMEOUT: Span = Span::seconds(900);

/// The versions that new nodes are created with.
#[derive(Clone, PartialEq, Eq)]
pub struct NodeVersions {
    pub kubernetes: String,
    pub release: String,
    pub template_version: Option<u32>,
}

pub struct Update {
    pub id: String,
    pub token: Option<String>,
    pub build: NodeVersions,
    pub force: bool,
    pub began: Moment,
    pub outcome: Outcome,
    /// The version of EKS's copy of the template that the Auto Scaling group used before the update.
    previous_copy_version: String,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Outcome {
    InProgress,
    Successful,
    Failed { code: &'static str, message: String, resource: String },
}

pub struct NodeGroup {
    pub spec: NodeGroupSpec,
    /// The name of its Auto Scaling group.
    pub group: String,
    /// The id of the operator's launch template, as opposed to EKS's copy.
    pub template: Option<String>,
    /// Invented: this changes only when an update succeeds.
    pub build: NodeVersions,
    pub updates: Vec<Update>,
    /// What each version of EKS's copy of the template stands for.
    pub builds: BTreeMap<u32, NodeVersions>,
    /// The URL of its cluster's API server.
    pub endpoint: String,
    /// The names of the nodes that cannot be drained.
    pub held: Vec<String>,
}

pub fn newest_release(kubernetes: &str) -> String {
    format!("{kubernetes}.9-20260120")
}

impl Region {
    pub fn add_node_group(&mut self, mut spec: NodeGroupSpec) -> Result<(), String> {
        let group = format!("eks-{}-{}", spec.name, uuid(&format!("{} {}", spec.cluster, spec.name)));
        let tags = [("eks:cluster-name", &spec.cluster), ("eks:nodegroup-name", &spec.name)];
        self.add_group(GroupSpec {
            name: group.clone(),
            region: spec.region.clone(),
            size: spec.size,
            versions: FIRST_COPY_VERSION,
            version: FIRST_COPY_VERSION.to_string(),
            mixed: vec!["m6i.large".to_owned()],
            load_balanced: false,
            boot: spec.boot,
            boot_log: spec.boot_log.clone(),
            warmup: 0,
            tags: tags.map(|(key, value)| (key.to_owned(), value.clone())).into(),
            ..GroupSpec::default()
        })?;
        let template = (spec.versions > 0).then(|| Template {
            image: if spec.custom_ami { Image::Ami } else { Image::Absent },
            missing_image: spec.missing_image.clone(),
            ..Template::new(&self.name, &format!("{}-{}", spec.cluster, spec.name), spec.versions)
        });
        let image = template.as_ref().and_then(|template| template.image_of(spec.version));
        let build = NodeVersions {
            kubernetes: NODE_VERSION.to_owned(),
            release: image.unwrap_or_else(|| format!("{NODE_VERSION}.3-20251104")),
            template_version: template.as_ref().map(|_| spec.version),
        };
        let update = spec.update.take();
        let id = template.as_ref().map(|template| template.id.clone());
        self.templates.extend(id.clone().zip(template));
        let mut node_group = NodeGroup {
            endpoint: format!("https://{}.eks.invalid", spec.cluster),
            builds: BTreeMap::from([(FIRST_COPY_VERSION, build.clone())]),
            spec,
            group,
            template: id,
            build,
            updates: Vec::new(),
            held: Vec::new(),
        };
        if let Some((update, group)) = update.zip(self.groups.get_mut(&node_group.group)) {
            node_group.replay_update(group, &update, Moment::START, &mut self.templates)?;
        }
        self.node_groups.push(node_group);
        Ok(())
    }
}

impl NodeGroup {
    pub fn running(&self) -> Option<&Update> {
        self.updates.last().filter(|update| update.outcome == Outcome::InProgress)
    }

    /// Starts an update that began some time before `now`.
    pub fn replay_update(
        &mut self,
        group: &mut Group,
        spec: &UpdateSpec,
        now: Moment,
        templates: &mut Templates,
    ) -> Result<(), String> {
        let build = match spec.to {
            Some(version) if version > self.spec.versions => {
                return Err(format!("{}: its template has no version {version}", self.spec.name));
            }
            Some(version) => NodeVersions { template_version: Some(version), ..self.build.clone() },
            None => NodeVersions { release: newest_release(&self.build.kubernetes), ..self.build.clone() },
        };
        group.advance(now - spec.began, templates);
        self.begin(group, build, templates).map_err(|error| error.message)?;
        Ok(())
    }

    pub fn begin(
        &mut self,
        group: &mut Group,
        mut build: NodeVersions,
        templates: &mut Templates,
    ) -> Result<&mut Update, ApiError> {
        let in_use = || {
            ApiError::new(
                409,
                "ResourceInUseException",
                "Nodegroup cannot be updated as it is currently not in Active State",
            )
        };
        if self.running().is_some() {
            // Invented: the wording.
            return Err(in_use());
        }
        let own = self.template.as_ref().and_then(|id| templates.get(id));
        if let Some(image) = own.zip(build.template_version).and_then(|(own, version)| own.image_of(version))
        {
            build.release = image;
        }
        let previous_copy_version = group.launch.version.clone();
        let has_failed = self.updates.last().is_some_and(|update| update.outcome != Outcome::Successful);
        // Invented: an update that changes nothing replaces no node, unless the previous update failed.
        if (has_failed || build != self.build)
            && let Some(copy) = templates.get_mut(&group.launch.template)
        {
            copy.latest += 1;
            group.launch.version = copy.latest.to_string();
            self.builds.insert(copy.latest, build.clone());
            if build.template_version.is_some_and(|version| self.spec.bad.contains(&version)) {
                copy.bad.push(copy.latest);
            }
            if build.template_version.is_some_and(|version| self.spec.missing_image.contains(&version)) {
                copy.missing_image.push(copy.latest);
            }
        }
        group.start(None, Preferences { skip_matching: true, ..Preferences::default() }, templates)?;
        let batch_size = self.spec.max_unavailable.max(1);
        if let Some(refresh) = group.refreshes.last_mut() {
            refresh.node_batch = Some((
                batch_size,
                if self.spec.minimal && !self.spec.drain_blocked && self.held.is_empty() {
                    batch_size
                } else {
                    0
                },
            ));
        }
        let id = uuid(&group.seed(format!("update {}", self.updates.len())));
        let (began, outcome) = (group.now, Outcome::InProgress);
        self.updates.push(Update {
            id,
            token: None,
            build,
            force: false,
            began,
            outcome,
            previous_copy_version,
        });
        self.updates.last_mut().ok_or_else(in_use)
    }

    pub fn advance(&mut self, group: &mut Group, now: Moment, templates: &Templates) {
        let Some(update) = self.updates.last_mut().filter(|update| update.outcome == Outcome::InProgress)
        else {
            return;
        };
        let name = &self.spec.name;
        let never_join =
            update.build.template_version.is_some_and(|version| self.spec.bad.contains(&version));
        let outdated = group.instances.iter().filter(|it| it.version.to_string() != group.launch.version);
        let held = outdated.map(node_name).find(|node| self.held.contains(node));
        let is_blocked = never_join || (self.spec.drain_blocked || held.is_some()) && !update.force;
        if let Some(refresh) = group.refreshes.last_mut() {
            refresh.is_blocked = is_blocked;
        }
        group.advance(if is_blocked { now.min(update.began + NODE_TIMEOUT) } else { now }, templates);
        if group.active().is_none() {
            (update.outcome, self.build) = (Outcome::Successful, update.build.clone());
        } else if is_blocked && update.began + NODE_TIMEOUT <= now {
            group.end_now(Status::Failed);
            // A node that cannot be drained stays, so it is the surge nodes that go.
            while held.is_some()
                && group.current_size() > group.spec.size
                && let Some(newest) = group.instances.last().map(|it| it.id.clone())
            {
                group.terminate(&newest, Cause::Capacity);
            }
            update.outcome = if never_join {
                // Users report both that EKS reverts a failed update and that it leaves a mix of versions. The
                // simulator reverts when nodes do not join, and leaves a mix when a drain fails.
                group.launch.version.clone_from(&update.previous_copy_version);
                let message = format!(
                    "Couldn't proceed with upgrade process as new nodes are not joining node group {name}"
                );
                Outcome::Failed { code: "NodeCreationFailure", message, resource: name.clone() }
            } else {
                let message =
                    format!("Reached max retries while trying to evict pods from nodes in node group {name}");
                Outcome::Failed {
                    code: "PodEvictionFailure",
                    message,
                    resource: held.unwrap_or_else(|| "ip-10-0-1-17.ec2.internal".to_owned()),
                }
            };
        }
    }
}
