//! Defines Karpenter's finding kinds: what each means, and how to fix it.

use crate::fleet::{Family, FindingKind};

pub static ALL: &[&FindingKind] = &[&BUDGET_BLOCKS, &LAUNCH_FAILED];

pub static BUDGET_BLOCKS: FindingKind = FindingKind {
    id: "karpenter-budget-blocks",
    family: Some(Family::NotRolled),
    meaning: "Nodes have drifted, but a disruption budget of the NodePool lets Karpenter replace none of them.",
    remediation: "Wait for a scheduled budget to end. Otherwise ask whoever added it, and remove it from the NodePool \
                  or from the repository that it is applied from.",
    avoid: "Do not empty the list of budgets: with none, Karpenter replaces every node at once.",
};

pub static LAUNCH_FAILED: FindingKind = FindingKind {
    id: "karpenter-launch-failed",
    family: Some(Family::Bootstrap),
    meaning: "Karpenter cannot bring up new nodes for this pool, so it can neither replace nodes nor add any.",
    remediation: "If it began with a new AMI, roll back. Otherwise fix the cause in the evidence; Karpenter retries by itself.",
    avoid: "Do not delete the old nodes: nothing can take their place.",
};
