//! A pool's disruption budgets: which one is rolltop's pause, and how many nodes the others let drift.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::clouds::karpenter::node_pool::api::FIELD_MANAGER;
use crate::clouds::karpenter::node_pool::wire::{Budget, NodePool};
use crate::clouds::karpenter::schedule::open_until;

/// The annotation by which any rolltop knows that a budget is a pause of its own. Its value is a [`PauseMark`].
pub const PAUSE_ANNOTATION: &str = "rolltop/drift-paused";

/// This is stored in the cluster, so its fields must keep their spelling.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PauseMark {
    pub at: Option<Timestamp>,
    /// The pool's generation right after the pause.
    generation: Option<i64>,
    /// How many budgets identical to the pause were there before it. They are someone else's.
    #[serde(skip_serializing_if = "Option::is_none")]
    identical_budgets: Option<usize>,
    /// The pool had no list of budgets at all.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    had_no_budgets: bool,
}

/// Someone else's budget that lets no node drift now.
pub struct BlockingBudget<'a> {
    /// Its position in the pool's list, and the budget as it was read.
    pub index: usize,
    pub raw: &'a Value,
    /// When its present window closes, if it has a schedule.
    pub until: Option<Timestamp>,
}

fn pause_budget() -> Value {
    json!({ "nodes": "0", "reasons": ["Drifted"] })
}

impl NodePool {
    pub fn budgets(&self) -> &[Value] {
        self.spec.disruption.budgets.as_deref().unwrap_or_default()
    }

    /// Returns the position of rolltop's budget, and its mark. An apply of the pool's manifest can remove the budget
    /// and leave the annotation, and someone can then add the same budget, so the mark alone proves nothing.
    pub fn pause(&self) -> Option<(usize, PauseMark)> {
        self.marked_budget().filter(|(_, mark)| self.has_kept_pause(mark))
    }

    /// Whether the budget at `index` may be rolltop's pause, but may as well be someone else's.
    pub fn is_unproven_pause(&self, index: usize) -> bool {
        self.marked_budget().is_some_and(|(marked, mark)| marked == index && !self.has_kept_pause(&mark))
    }

    /// Whether the marked budget is the one that rolltop added. It is if nobody else has written the list since, or
    /// if the spec has had at most one edit, since it takes two to remove a budget and add another. A budget that
    /// someone's manifest declares is theirs in either case.
    fn has_kept_pause(&self, mark: &PauseMark) -> bool {
        let managers: Vec<_> = self.metadata.managed_fields.iter().filter(|it| it.has_budgets()).collect();
        let is_own_list = matches!(managers.as_slice(), [only] if only.manager == FIELD_MANAGER);
        let edits = mark.generation.map(|paused| self.metadata.generation.saturating_sub(paused));
        is_own_list || matches!(edits, Some(0 | 1)) && !managers.iter().any(|it| it.is_applied())
    }

    fn marked_budget(&self) -> Option<(usize, PauseMark)> {
        let mark: PauseMark = serde_json::from_str(self.metadata.annotations.get(PAUSE_ANNOTATION)?).ok()?;
        let index = self.pause_lookalikes().nth(mark.identical_budgets.unwrap_or(0))?;
        Some((index, mark))
    }

    fn pause_lookalikes(&self) -> impl Iterator<Item = usize> {
        self.budgets().iter().enumerate().filter(|(_, it)| **it == pause_budget()).map(|(index, _)| index)
    }

    /// Returns the budgets with a pause added, and the value of the annotation that marks it.
    pub fn with_pause(&self, now: Timestamp) -> (Vec<Value>, String) {
        let mark = PauseMark {
            at: Timestamp::from_second(now.as_second()).ok(),
            generation: Some(self.metadata.generation.saturating_add(1)),
            identical_budgets: Some(self.pause_lookalikes().count()).filter(|count| *count > 0),
            had_no_budgets: self.spec.disruption.budgets.is_none(),
        };
        ([self.budgets(), &[pause_budget()]].concat(), json!(mark).to_string())
    }

    /// Returns the budgets without the pause. `None` is no list at all.
    pub fn without_pause(&self) -> Option<Vec<Value>> {
        let budgets: Vec<_> = self.other_budgets().map(|(_, budget)| budget.clone()).collect();
        let had_none = self.pause().is_some_and(|(_, mark)| mark.had_no_budgets);
        Some(budgets).filter(|budgets| !(budgets.is_empty() && had_none))
    }

    fn other_budgets(&self) -> impl Iterator<Item = (usize, &Value)> {
        let own = self.pause().map(|(index, _)| index);
        self.budgets().iter().enumerate().filter(move |(index, _)| Some(*index) != own)
    }

    /// The other budgets that limit drift at `now`, each with the number of `nodes` that it allows.
    fn limits(&self, nodes: u32, now: Timestamp) -> impl Iterator<Item = (u32, BlockingBudget<'_>)> {
        self.other_budgets().filter_map(move |(index, raw)| {
            let budget = Budget::deserialize(raw).ok()?;
            if budget.reasons.is_some_and(|reasons| !reasons.iter().any(|reason| reason == "Drifted")) {
                return None;
            }
            let until = match &budget.schedule {
                Some(schedule) => Some(open_until(schedule, budget.duration.as_deref()?, now)?),
                None => None,
            };
            let allowed = match budget.nodes.strip_suffix('%') {
                Some(percent) => nodes.max(1).saturating_mul(percent.parse().ok()?).div_ceil(100),
                None => budget.nodes.parse().ok()?,
            };
            Some((allowed, BlockingBudget { index, raw, until }))
        })
    }

    /// Returns the budget of 0 that lasts longest, apart from rolltop's pause.
    pub fn blocking_budget(&self, now: Timestamp) -> Option<BlockingBudget<'_>> {
        let blocking = self.limits(1, now).filter(|(allowed, _)| *allowed == 0).map(|(_, budget)| budget);
        blocking.max_by_key(|budget| budget.until.unwrap_or(Timestamp::MAX))
    }

    /// How many of `nodes` Karpenter replaces at once when no budget of 0 stops it. With no budget there is no limit.
    pub fn at_once(&self, nodes: u32, now: Timestamp) -> u32 {
        self.limits(nodes, now)
            .map(|(allowed, _)| allowed)
            .filter(|allowed| *allowed > 0)
            .fold(nodes.max(1), u32::min)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pool(budgets: Value, mark: Option<&str>) -> NodePool {
        let class = json!({ "group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default" });
        let annotations =
            Value::from_iter(mark.map(|mark| (PAUSE_ANNOTATION, mark)).into_iter().chain([("a", "b")]));
        let pool = json!({
            "metadata": { "name": "general", "resourceVersion": "1", "annotations": annotations },
            "spec": { "template": { "spec": { "nodeClassRef": class } }, "disruption": { "budgets": budgets } },
        });
        serde_json::from_value(pool).unwrap()
    }

    fn now() -> Timestamp {
        "2026-08-20T10:30:00Z".parse().unwrap()
    }

    #[test]
    fn resuming_gives_back_exactly_the_budgets_from_before_the_pause() {
        for budgets in
            [json!(null), json!([]), json!([{ "nodes": "10%", "future": 1 }]), json!([pause_budget()])]
        {
            let before = pool(budgets.clone(), None);
            assert!(before.pause().is_none());
            let (paused, mark) = before.with_pause(now());
            let mut paused = pool(paused.into(), Some(&mark));
            paused.metadata.generation += 1;
            assert!(paused.pause().is_some(), "{budgets}");
            assert_eq!(json!(paused.without_pause()), budgets);
            // An apply of the manifest removes the budget, and leaves the mark.
            assert!(pool(budgets.clone(), Some(&mark)).pause().is_none(), "{budgets}");
        }
    }

    #[test]
    fn a_marked_budget_is_rolltops_only_with_evidence() {
        let entry = |manager: &str, operation: &str, field: &str| {
            let fields = json!({ "f:spec": { "f:disruption": { ".": {}, field: {} } } });
            json!({ "manager": manager, "operation": operation, "fieldsV1": fields })
        };
        let budgets_by = |manager, operation| entry(manager, operation, "f:budgets");
        let (own, patched) = (budgets_by("rolltop", "Update"), budgets_by("kubectl-patch", "Update"));
        let (budgets, mark) = pool(json!([]), None).with_pause(now());
        for (edits, managers, is_own) in [
            (0, json!([]), true),
            (1, json!([patched]), true),
            (9, json!([own, entry("flux", "Apply", "f:consolidateAfter")]), true),
            (2, json!([patched]), false),
            (2, json!([]), false),
            (-1, json!([]), false),
            (0, json!([own, budgets_by("flux", "Apply")]), false),
        ] {
            let mut pool = pool(budgets.clone().into(), Some(&mark));
            pool.metadata.generation = 1 + edits;
            pool.metadata.managed_fields = serde_json::from_value(managers.clone()).unwrap();
            let found = (pool.pause().is_some(), pool.is_unproven_pause(0));
            assert_eq!(found, (is_own, !is_own), "{edits} {managers}");
        }
    }

    #[test]
    fn the_least_of_the_active_budgets_for_drift_applies() {
        let office_hours = json!({ "nodes": "0", "schedule": "0 9 * * mon-fri", "duration": "8h" });
        let weekends = json!({ "nodes": "0", "schedule": "0 0 * * sat", "duration": "48h" });
        for (budgets, at_once, blocking) in [
            (json!([]), 25, None),
            (json!([{ "nodes": "10%" }, { "nodes": "5" }]), 3, None),
            (json!([{ "nodes": "0", "reasons": ["Empty"] }, { "nodes": "2" }]), 2, None),
            (json!([{ "nodes": "4" }, weekends]), 4, None),
            (json!([{ "nodes": "4" }, office_hours]), 4, Some(1)),
            (json!([{ "nodes": "0%" }, office_hours]), 25, Some(0)),
        ] {
            let pool = pool(budgets.clone(), None);
            let found = (pool.at_once(25, now()), pool.blocking_budget(now()).map(|budget| budget.index));
            assert_eq!(found, (at_once, blocking), "{budgets}");
        }
    }
}
