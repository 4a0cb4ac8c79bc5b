//! Looks inside Kubernetes clusters. It connects through the operator's kubeconfig, reads Nodes, pods and disruption
//! budgets, and works out what would hold a drain. It never evicts, deletes or edits a workload.
//!
//! | Module | Job |
//! |---|---|
//! | `kubeconfig`, `credentials` | Contexts, and signing in to them |
//! | `profile`, `cluster`, `clusters` | A connection for each context, and paged lists |
//! | `wire`, `read` | The fields that are used, and the calls that read them |
//! | `eviction`, `blockers`, `members`, `known_faults`, `findings` | Pure rules |

mod blockers;
mod cluster;
mod clusters;
mod credentials;
mod eviction;
mod finding_kinds;
mod findings;
mod known_faults;
mod kubeconfig;
mod kubectl;
mod members;
mod profile;
mod read;
mod wire;

pub use blockers::{Inspector, Workloads};
pub use cluster::{Cluster, Selector};
pub use clusters::Clusters;
pub use finding_kinds::FINDING_KINDS;
pub use findings::{Drain, add_drain_findings, add_node_findings, budget_finding};
pub use known_faults::KnownFaults;
pub use kubectl::Kubectl;
pub use members::{NodeFault, Nodes, apply_nodes, attach_nodes, is_missing_age};
pub use profile::NoApi;
pub use read::{PendingPods, probe, read_nodes, read_workloads};
