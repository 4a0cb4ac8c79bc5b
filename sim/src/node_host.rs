//! What a simulated cloud and a simulated Kubernetes cluster tell each other.

use crate::clock::Moment;

/// A cloud whose node pools supply the Nodes of a cluster. Clusters are matched by name.
pub trait NodeHost {
    /// Makes the cloud report where the cluster's API server is.
    fn attach(&mut self, cluster: &str, server: &ApiServer);

    /// Applies what is due in the cluster's pools.
    fn advance(&mut self, cluster: &str, now: Moment);

    /// Returns the cluster's machines that have registered a Node. Nothing is advanced.
    fn machines(&self, cluster: &str, now: Moment) -> Vec<Machine>;

    /// From `now` on, these nodes cannot be drained, and all others can.
    fn hold(&mut self, cluster: &str, held: &[Hold], now: Moment);
}

#[derive(Clone, Debug)]
pub struct ApiServer {
    /// `127.0.0.1:PORT`.
    pub authority: String,
    /// The name of its context in the simulator's kubeconfig.
    pub context: String,
}

/// A VM as its kubelet describes it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Machine {
    pub pool: String,
    pub name: String,
    pub provider_id: String,
    pub labels: Vec<(&'static str, String)>,
    pub kubelet: String,
    pub joined: Moment,
    pub ready: bool,
    pub turnover: Turnover,
}

/// What a rollout is doing with a machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Turnover {
    #[default]
    None,
    /// A rollout has yet to replace it. It is cordoned only if it is the one that holds the rollout.
    Due,
    /// It is cordoned ahead of its turn.
    Cordoned,
    /// It is cordoned, and its pods have been evicted.
    Drained,
    /// Karpenter has tainted it, which it does instead of a cordon.
    Tainted,
}

/// A node that cannot be drained, and the first pod that is the reason.
#[derive(Clone, Debug, PartialEq)]
pub struct Hold {
    pub node: String,
    pub pod: String,
    pub cause: HoldCause,
}

#[derive(Clone, Debug, PartialEq)]
pub enum HoldCause {
    /// The budget's `NAMESPACE/NAME`.
    Budget(String),
    Terminating,
    /// Only Karpenter respects this annotation.
    DoNotDisrupt,
}
