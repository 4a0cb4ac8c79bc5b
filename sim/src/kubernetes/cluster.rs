//! One cluster: its Nodes follow the machines of the clouds and of Karpenter, and its pods follow its Nodes.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};

use super::karpenter::Karpenter;
use super::scenario::{Amount, BudgetSpec, ClusterSpec, Generate, WorkloadSpec};
use super::workload::{POD_AGE, Workloads};
use crate::clock::{Moment, Span};
use crate::cloud::Cloud;
use crate::exchange::Request;
use crate::node_host::{ApiServer, Hold, HoldCause, Machine, NodeHost, Turnover};

/// How long before the start a scenario's node stopped reporting.
const NOT_READY_FOR: Span = Span::seconds(20 * 60);
const GENERATED_REPLICAS: usize = 30;

pub type Nodes = BTreeMap<String, Node>;

pub struct Node {
    pub machine: Machine,
    pub cordoned: bool,
    /// When its `Ready` condition last changed.
    pub since: Moment,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum NodeState {
    #[default]
    Ready,
    NotReady,
    Absent,
}

/// What the scenario or a test has done to a Node.
#[derive(Clone, Copy, Default)]
pub struct NodeChange {
    pub state: NodeState,
    pub cordoned: bool,
    pub at: Moment,
}

pub struct Cluster {
    pub name: String,
    pub server: ApiServer,
    pub page_size: usize,
    pub forbidden: Vec<String>,
    pub nodes: Nodes,
    pub workloads: Workloads,
    /// By `NAMESPACE/NAME`.
    pub budgets: BTreeMap<String, BudgetSpec>,
    pub karpenter: Karpenter,
    /// Set after a change to anything but the machines, so that the next `follow` works everything out again.
    pub is_edited: bool,
    /// The machines of the clouds and of Karpenter, in their own order.
    machines: Vec<Machine>,
    generated: Vec<Machine>,
    changes: BTreeMap<String, NodeChange>,
    held: Vec<Hold>,
}

fn hosts(clouds: &mut [Box<dyn Cloud>]) -> impl Iterator<Item = &mut dyn NodeHost> {
    clouds.iter_mut().filter_map(|cloud| cloud.node_host())
}

impl Cluster {
    pub fn new(spec: ClusterSpec, server: ApiServer, clouds: &mut [Box<dyn Cloud>]) -> Result<Self, String> {
        if spec.name.is_empty() {
            return Err("it needs a name".to_owned());
        }
        hosts(clouds).for_each(|host| host.attach(&spec.name, &server));
        let mut cluster = Self {
            karpenter: Karpenter::new(&spec)?,
            name: spec.name,
            server,
            page_size: spec.page_size.unwrap_or(usize::MAX).max(1),
            forbidden: spec.forbidden,
            nodes: Nodes::new(),
            workloads: Workloads::default(),
            budgets: spec.budgets.into_iter().map(|budget| (budget.key(), budget)).collect(),
            is_edited: true,
            machines: Vec::new(),
            generated: (0..spec.generate.nodes).map(generated_machine).collect(),
            changes: BTreeMap::new(),
            held: Vec::new(),
        };
        // Nothing has advanced yet, so a rollout that began before the start meets the budgets too.
        cluster.machines = cluster.read_machines(clouds, Moment::START);
        let at = Moment::START - NOT_READY_FOR;
        for (nodes, state) in [(&spec.not_ready, NodeState::NotReady), (&spec.absent, NodeState::Absent)] {
            for node in nodes {
                *cluster.change_of(node)? = NodeChange { state, cordoned: false, at };
            }
        }
        for node in &spec.cordoned {
            cluster.change_of(node)?.cordoned = true;
        }
        cluster.register_nodes();
        for workload in spec.workloads {
            cluster.add_workload(workload, Moment::START - POD_AGE)?;
        }
        cluster.generate_pods(spec.generate)?;
        cluster.update(clouds, Moment::START);
        Ok(cluster)
    }

    pub fn serves(&self, request: &Request) -> bool {
        request.origin.strip_prefix("http://") == Some(&self.server.authority)
    }

    /// Advances the cluster's pools, and then its Nodes and pods.
    pub fn follow(&mut self, clouds: &mut [Box<dyn Cloud>], now: Moment) {
        hosts(clouds).for_each(|host| host.advance(&self.name, now));
        self.karpenter.advance(now);
        let machines = self.read_machines(clouds, now);
        if self.is_edited || machines != self.machines {
            self.machines = machines;
            self.update(clouds, now);
        }
    }

    fn read_machines(&self, clouds: &mut [Box<dyn Cloud>], now: Moment) -> Vec<Machine> {
        hosts(clouds)
            .flat_map(|host| host.machines(&self.name, now))
            .chain(self.karpenter.machines())
            .collect()
    }

    fn update(&mut self, clouds: &mut [Box<dyn Cloud>], now: Moment) {
        self.is_edited = false;
        self.register_nodes();
        self.workloads.reschedule(&self.nodes, now);
        self.held = self.holds();
        let not_ready = self.nodes.values().filter(|node| !node.machine.ready);
        self.karpenter.hold(&self.held, not_ready.map(|node| node.machine.name.clone()).collect());
        self.held.retain(|hold| hold.cause != HoldCause::DoNotDisrupt);
        hosts(clouds).for_each(|host| host.hold(&self.name, &self.held, now));

        // A cloud chooses its own order, and the simulated ones come to a held node first.
        let mut stuck_pools = BTreeSet::new();
        for hold in &self.held {
            if let Some(node) = self.nodes.get_mut(&hold.node)
                && node.machine.turnover == Turnover::Due
            {
                node.cordoned |= stuck_pools.insert(node.machine.pool.clone());
            }
        }
    }

    fn register_nodes(&mut self) {
        self.nodes.clear();
        for machine in self.machines.iter().chain(&self.generated) {
            let change = self.changes.get(&machine.name).copied().unwrap_or_default();
            let (ready, since) = match change.state {
                NodeState::Ready => (machine.ready, machine.joined),
                NodeState::NotReady => (false, change.at),
                NodeState::Absent => continue,
            };
            let cordoned =
                change.cordoned || matches!(machine.turnover, Turnover::Cordoned | Turnover::Drained);
            let node = Node { machine: Machine { ready, ..machine.clone() }, cordoned, since };
            self.nodes.insert(machine.name.clone(), node);
        }
    }

    /// `node` is a Node's name, or `POOL/INDEX`.
    pub fn change_of(&mut self, node: &str) -> Result<&mut NodeChange, String> {
        let machine = match node.split_once('/') {
            Some((pool, index)) => index
                .parse()
                .ok()
                .and_then(|index| self.machines.iter().filter(|it| it.pool == pool).nth(index)),
            None => self.machines.iter().find(|machine| machine.name == node),
        };
        let machine = machine.ok_or_else(|| format!("there is no node {node}; give a name or POOL/INDEX"))?;
        Ok(self.changes.entry(machine.name.clone()).or_default())
    }

    pub fn add_workload(&mut self, spec: WorkloadSpec, at: Moment) -> Result<(), String> {
        let in_order = self.machines.iter().chain(&self.generated);
        let nodes: Vec<_> = in_order.filter_map(|machine| self.nodes.get(&machine.name)).collect();
        self.workloads.add(spec, &nodes, 0, at)
    }

    /// Every fourth Deployment has a budget, which allows one disruption.
    fn generate_pods(&mut self, Generate { pods, .. }: Generate) -> Result<(), String> {
        let nodes: Vec<_> = self.nodes.values().collect();
        for (number, first) in (0..pods).step_by(GENERATED_REPLICAS).enumerate() {
            let (name, namespace) = (format!("service-{number:04}"), format!("team-{:02}", number % 100));
            if number % 4 == 0 {
                let (name, namespace, max_unavailable) =
                    (name.clone(), namespace.clone(), Some(Amount::Count(1)));
                let budget = BudgetSpec { name, namespace, max_unavailable, ..BudgetSpec::default() };
                self.budgets.insert(budget.key(), budget);
            }
            let replicas = GENERATED_REPLICAS.min(pods - first);
            let spec = WorkloadSpec { name, namespace, replicas, ..WorkloadSpec::default() };
            self.workloads.add(spec, &nodes, first, Moment::START - POD_AGE)?;
        }
        Ok(())
    }

    /// The cluster's entry in `/_sim/state`. Generated nodes are left out.
    pub fn state(&self) -> Value {
        let nodes = self.machines.iter().filter_map(|machine| self.nodes.get(&machine.name)).map(|node| {
            let Machine { name, pool, ready, .. } = &node.machine;
            json!({ "name": name, "pool": pool, "ready": ready, "cordoned": node.cordoned })
        });
        json!({
            "nodes": Value::from_iter(nodes),
            "held": Value::from_iter(self.held.iter().map(|hold| hold.node.as_str())),
            "karpenter": self.karpenter.state(),
        })
    }
}

fn generated_machine(number: usize) -> Machine {
    let pool = format!("generated-{:02}", number / 50);
    Machine {
        name: format!("ip-172-16-{}-{}.ec2.internal", number / 250, number % 250),
        provider_id: format!("aws:///us-east-1a/i-1{number:016x}"),
        labels: vec![("eks.amazonaws.com/nodegroup", pool.clone())],
        pool,
        kubelet: "v1.33.2-eks-473151a".to_owned(),
        joined: Moment::START - POD_AGE,
        ready: true,
        turnover: Turnover::None,
    }
}
