//! The generated fleet: 30% Azure, 30% GCP, 20% AWS and 20% Ocean, with 50 members a group, 200 groups an account,
//! and one group in 50 rolling. A few groups of the first three clouds are node pools.

use serde_json::{Value, json};
use strum::{Display, EnumIter, IntoEnumIterator};

#[derive(Clone, Copy)]
pub struct FleetSize {
    pub groups: u32,
}

/// The size that the targets are for.
pub const TARGET_SIZE: FleetSize = FleetSize { groups: 10_000 };
pub const SMALL_SIZE: FleetSize = FleetSize { groups: 200 };

const GROUPS_PER_ACCOUNT: u32 = 200;
/// This holds for Ocean's node groups and for node pools alike.
const GROUPS_PER_CLUSTER: u32 = 10;
/// The simulator reads every node pool again for each request, so more of them would make it the bottleneck.
const MAX_POOLS_PER_CLOUD: u32 = 50;
const POOL_PROVIDERS: [&str; 3] = ["aks", "gke", "eks"];
/// The template to which the simulated day's deploys move instance groups.
const RELEASE: &str = "release-2";
const SERVICES: [&str; 8] = ["api", "web", "ingest", "search", "render", "billing", "queue", "cache"];

/// A cloud's name, and a change to make in its simulator while the console watches.
pub type Change = (&'static str, Value);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter)]
pub enum Kind {
    Azure,
    #[strum(serialize = "GCP")]
    Gcp,
    #[strum(serialize = "AWS")]
    Aws,
    Ocean,
    #[strum(serialize = "node pools")]
    Pool,
}

impl Kind {
    pub fn name(self, number: u32) -> String {
        match self {
            Self::Azure => format!("vmss-{number:05}"),
            Self::Gcp => format!("{}-mig-{number:05}", service(number)),
            Self::Aws => format!("asg-{number:05}"),
            Self::Ocean => format!("pool-{number:05}"),
            Self::Pool => format!("nodes{number:03}"),
        }
    }

    /// The number of its `index`th rolling group. Ocean rolls the first node group of a cluster.
    pub fn rolling_number(self, index: u32) -> u32 {
        if self == Self::Ocean { index * GROUPS_PER_CLUSTER } else { index }
    }

    /// The change that makes one member of a group unhealthy.
    pub fn fail_member(self, number: u32) -> Change {
        let group = self.name(number);
        match self {
            Self::Azure => ("azure", json!({ "group": group, "action": "sicken", "instances": [1] })),
            Self::Gcp => ("gcp", json!({ "group": group, "unhealthy": 1 })),
            Self::Aws => ("aws", json!({ "group": group, "unhealthy": 1 })),
            Self::Ocean => ("spot", json!({ "group": group, "unhealthy": 1 })),
            Self::Pool => {
                let (cluster, node) = (pool_cluster(number), format!("{group}/0"));
                (
                    "kubernetes",
                    json!({ "cluster": cluster, "action": "set-node", "node": node, "state": "not-ready" }),
                )
            }
        }
    }

    /// The change that takes a group from 50 members to 70. No node pool rolls, so none is resized.
    pub fn grow_to_seventy(self, number: u32) -> Option<Change> {
        let group = self.name(number);
        Some(match self {
            Self::Azure => ("azure", json!({ "group": group, "action": "scale", "to": 70 })),
            Self::Gcp => ("gcp", json!({ "group": group, "size": 70 })),
            Self::Aws => ("aws", json!({ "group": group, "size": 70 })),
            Self::Ocean => ("spot", json!({ "group": group, "add_nodes": 20 })),
            Self::Pool => return None,
        })
    }

    /// The change that ends its `index`th rollout.
    fn finish(self, index: u32) -> Option<Change> {
        let (group, all_at_once) =
            (self.name(index), json!({ "updatePolicy": { "maxSurge": { "fixed": 50 } } }));
        Some(match self {
            Self::Azure => ("azure", json!({ "group": group, "action": "finish" })),
            Self::Gcp => ("gcp", json!({ "group": group, "boot": "1ms", "patch": all_at_once })),
            Self::Aws => ("aws", json!({ "group": group, "boot": "1ms" })),
            Self::Ocean => ("spot", json!({ "cluster": ocean_cluster(index), "batch_time": "1ms" })),
            Self::Pool => return None,
        })
    }
}

impl FleetSize {
    fn share(self, kind: Kind) -> u32 {
        match kind {
            Kind::Azure | Kind::Gcp => self.groups * 3 / 10,
            Kind::Aws | Kind::Ocean => self.groups / 5,
            Kind::Pool => 0,
        }
    }

    pub fn count(self, kind: Kind) -> u32 {
        let pools = (self.groups / GROUPS_PER_ACCOUNT).clamp(2, MAX_POOLS_PER_CLOUD);
        match kind {
            Kind::Azure | Kind::Gcp | Kind::Aws => self.share(kind) - pools,
            Kind::Ocean => self.share(kind),
            Kind::Pool => pools * 3,
        }
    }

    pub fn rolling(self, kind: Kind) -> u32 {
        self.share(kind).div_ceil(50)
    }

    /// One scenario for each simulator. Each provider's node pools have their own, because a simulator reads all of
    /// its pools again for each request.
    pub fn scenarios(self, speed: u64) -> Vec<String> {
        let keys = |kind, groups, accounts| {
            let (count, rolling) = (self.count(kind), self.rolling(kind));
            format!(
                "{groups} = {count}, rolling = {rolling}, {accounts} = {}",
                count.div_ceil(GROUPS_PER_ACCOUNT)
            )
        };
        let projects = 0..self.count(Kind::Gcp).div_ceil(GROUPS_PER_ACCOUNT);
        let templates =
            projects.map(|number| format!("{{ name = '{RELEASE}', project = 'fleet-{number:03}' }}"));
        let templates = templates.collect::<Vec<_>>().join(", ");
        let groups = format!(
            "speed = {speed}
             gcp.template = [{templates}]
             azure.generate = {{ {} }}
             gcp.generate = {{ {} }}
             aws.generate = {{ {}, size = 50 }}
             spot.generate = {{ {} }}
             spot.rate_limit = {}",
            keys(Kind::Azure, "sets", "subscriptions"),
            keys(Kind::Gcp, "groups", "projects"),
            keys(Kind::Aws, "groups", "regions"),
            keys(Kind::Ocean, "groups", "accounts"),
            // Ocean's limit is for the whole organisation and is not published. It is taken to grow with the fleet.
            (self.groups / 10).max(600),
        );
        let pools = self.pool_scenarios().map(|pools| format!("speed = {speed}\n{pools}"));
        std::iter::once(groups).chain(pools).collect()
    }

    fn pool_scenarios(self) -> impl Iterator<Item = String> {
        let tables = [
            ("azure", "subscription = 999"),
            ("gcp", "project = 'clusters'"),
            ("aws", "region = 'eu-west-1'"),
        ];
        (0..).zip(POOL_PROVIDERS).zip(tables).map(move |((first, provider), (cloud, account))| {
            let numbers = (first..self.count(Kind::Pool)).step_by(POOL_PROVIDERS.len());
            let pools = numbers.clone().map(|number| {
                let (name, cluster) = (Kind::Pool.name(number), pool_cluster(number));
                format!("{{ name = '{name}', cluster = '{cluster}', size = 50, {account} }}")
            });
            let mut clusters: Vec<_> =
                numbers.map(|number| format!("{{ name = '{}' }}", pool_cluster(number))).collect();
            clusters.dedup();
            format!(
                "{cloud} = {{ source = '{provider}', pool = [{}] }}\nkubernetes.cluster = [{}]",
                pools.collect::<Vec<_>>().join(", "),
                clusters.join(", ")
            )
        })
    }

    /// The changes that finish every rollout.
    pub fn finish_rollouts(self) -> impl Iterator<Item = Change> {
        Kind::iter().flat_map(move |kind| (0..self.rolling(kind)).filter_map(move |index| kind.finish(index)))
    }

    /// The changes for one hour: as many rollouts as the fleet began with, on other groups, and three deletions.
    pub fn deploys(self, hour: u32) -> Vec<Change> {
        let wave = |kind| hour * self.rolling(kind)..(hour + 1) * self.rolling(kind);
        let retired = |kind: Kind| kind.name(self.count(kind) - hour);
        let (mut changes, version) = (Vec::new(), format!("3.0.{hour}"));
        for set in wave(Kind::Azure).map(|number| Kind::Azure.name(number)) {
            changes.push(("azure", json!({ "group": set, "action": "publish", "version": version })));
            changes.push(("azure", json!({ "group": set, "action": "repoint", "to": version })));
        }
        for number in wave(Kind::Gcp) {
            let policy = json!({ "updatePolicy": { "type": "PROACTIVE", "maxSurge": { "fixed": 10 } } });
            let group = Kind::Gcp.name(number);
            changes.push(("gcp", json!({ "group": group, "template": RELEASE, "patch": policy })));
        }
        for number in wave(Kind::Aws) {
            changes.push(("aws", json!({ "group": Kind::Aws.name(number), "refresh": { "to": 2 } })));
        }
        for number in wave(Kind::Ocean) {
            let cluster = ocean_cluster(number % (self.count(Kind::Ocean) / GROUPS_PER_CLUSTER));
            changes.push((
                "spot",
                json!({ "cluster": cluster, "image": format!("ami-{hour:017x}"), "roll": {} }),
            ));
        }
        changes.extend([
            ("azure", json!({ "group": retired(Kind::Azure), "action": "delete" })),
            ("gcp", json!({ "group": retired(Kind::Gcp), "delete": true })),
            ("aws", json!({ "group": retired(Kind::Aws), "delete": true })),
        ]);
        changes
    }
}

fn service(number: u32) -> &'static str {
    SERVICES.get(number as usize % SERVICES.len()).unwrap_or(&"")
}

fn ocean_cluster(number: u32) -> String {
    format!("ocean-{number:04}")
}

/// The pools take turns among the providers.
fn pool_cluster(number: u32) -> String {
    let provider = POOL_PROVIDERS.get(number as usize % POOL_PROVIDERS.len()).unwrap_or(&"");
    format!("{provider}-{}", number / 3 / GROUPS_PER_CLUSTER)
}

pub fn contains_group_name(text: &str) -> bool {
    ["vmss-", "-mig-", "asg-", "pool-", "nodes0"].iter().any(|name| text.contains(name))
}
