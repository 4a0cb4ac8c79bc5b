//! The rule by which the API server answers an eviction. It is computed from lists, because even a dry run of an
//! eviction needs the right to evict.

use std::collections::HashMap;

use ::kube::core::{Selector, SelectorExt};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::wire::{self, Condition, Pod, PodPhase, condition};
use crate::text::Text;

/// A PodDisruptionBudget, with its selector parsed.
pub struct Budget {
    pub wire: wire::Budget,
    /// An absent selector matches no pod, and an empty one matches all.
    pub selector: Option<Selector>,
}

/// Budgets, by namespace.
#[derive(Default)]
pub struct Budgets(HashMap<Text, Vec<Budget>>);

/// The API server's answer to an eviction.
pub enum Verdict<'a> {
    Allowed,
    /// Several budgets cover the pod, which is refused however loose they are.
    Overlapping(Vec<&'a Budget>),
    Refused(&'a Budget),
}

/// Why a budget allows no eviction now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It needs every one of its pods.
    NoRoom,
    /// The controller cannot work out how many pods there should be.
    Uncountable,
    /// The controller has not caught up with an edit.
    Stale,
    /// It would allow an eviction if all its pods were Ready.
    AwaitingPods,
}

impl Refusal {
    pub fn is_permanent(self) -> bool {
        matches!(self, Self::NoRoom | Self::Uncountable)
    }
}

impl FromIterator<wire::Budget> for Budgets {
    fn from_iter<I: IntoIterator<Item = wire::Budget>>(budgets: I) -> Self {
        let mut by_namespace: HashMap<Text, Vec<Budget>> = HashMap::new();
        for mut wire in budgets {
            let selector = wire.spec.selector.take().and_then(|selector| selector.try_into().ok());
            by_namespace.entry(wire.metadata.namespace.clone()).or_default().push(Budget { wire, selector });
        }
        Self(by_namespace)
    }
}

impl Budgets {
    pub fn verdict(&self, pod: &Pod) -> Verdict<'_> {
        if pod.status.phase != PodPhase::Running || pod.is_terminating() {
            return Verdict::Allowed;
        }
        let in_namespace = self.0.get(&pod.metadata.namespace).into_iter().flatten();
        let covering: Vec<_> = in_namespace.filter(|budget| budget.covers(pod)).collect();
        match *covering.as_slice() {
            [] => Verdict::Allowed,
            [budget] if budget.allows(pod) => Verdict::Allowed,
            [budget] => Verdict::Refused(budget),
            _ => Verdict::Overlapping(covering),
        }
    }
}

impl Budget {
    pub fn name(&self) -> &Text {
        &self.wire.metadata.name
    }

    pub fn covers(&self, pod: &Pod) -> bool {
        pod.metadata.namespace == self.wire.metadata.namespace
            && self.selector.as_ref().is_some_and(|selector| selector.matches(&pod.metadata.labels))
    }

    fn allows(&self, pod: &Pod) -> bool {
        let status = &self.wire.status;
        let lets_unready_go = self.wire.spec.unhealthy_pod_eviction_policy.as_deref() == Some("AlwaysAllow")
            || status.current_healthy >= status.desired_healthy && status.desired_healthy > 0;
        !pod.is_ready() && lets_unready_go || !self.is_stale() && status.disruptions_allowed > 0
    }

    fn is_stale(&self) -> bool {
        self.wire.status.observed_generation < self.wire.metadata.generation
    }

    /// Returns the controller's error, if it has one for this budget.
    pub fn sync_failure(&self) -> Option<&Condition> {
        let allowed = condition(&self.wire.status.conditions, "DisruptionAllowed");
        allowed.filter(|allowed| allowed.reason.as_deref() == Some("SyncFailed"))
    }

    /// Says why it refuses. `finished` is how many of its pods have run to their end.
    pub fn refusal(&self, finished: i32) -> Refusal {
        let (spec, status) = (&self.wire.spec, &self.wire.status);
        let is = |amount: &Option<IntOrString>, percent: &str| matches!(amount, Some(IntOrString::String(it)) if it == percent);
        let has_no_room_by_spec = spec.max_unavailable == Some(IntOrString::Int(0))
            || is(&spec.max_unavailable, "0%")
            || is(&spec.min_available, "100%");
        // Against a plain number the controller counts every matching pod, even one that will never be Ready again.
        let never_ready = if matches!(spec.min_available, Some(IntOrString::Int(_))) { finished } else { 0 };
        if self.sync_failure().is_some() {
            Refusal::Uncountable
        } else if self.is_stale() {
            // The numbers are those of the old spec, which may be the very thing that the edit fixed.
            if has_no_room_by_spec { Refusal::NoRoom } else { Refusal::Stale }
        } else if status.expected_pods == 0 {
            let counts_pods = matches!(spec.min_available, Some(IntOrString::Int(_)));
            if counts_pods { Refusal::Stale } else { Refusal::Uncountable }
        } else if status.desired_healthy >= status.expected_pods.saturating_sub(never_ready) {
            Refusal::NoRoom
        } else {
            Refusal::AwaitingPods
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pod(phase: &str, ready: &str) -> Pod {
        let metadata = json!({ "name": "web-0", "namespace": "shop", "labels": { "app": "web" } });
        let status = json!({ "phase": phase, "conditions": [{ "type": "Ready", "status": ready }] });
        serde_json::from_value(json!({ "metadata": metadata, "status": status })).unwrap()
    }

    /// The numbers are the expected, desired and healthy pods.
    fn budget(mut spec: Value, [expected, desired, healthy]: [i32; 3], generation: i64) -> wire::Budget {
        spec.as_object_mut().unwrap().entry("selector").or_insert(json!({ "matchLabels": { "app": "web" } }));
        let allowed = if expected == 0 { 0 } else { (healthy - desired).max(0) };
        serde_json::from_value(json!({
            "metadata": { "name": "web", "namespace": "shop", "generation": generation },
            "spec": spec,
            "status": {
                "observedGeneration": 1, "expectedPods": expected, "desiredHealthy": desired,
                "currentHealthy": healthy, "disruptionsAllowed": allowed,
            },
        }))
        .unwrap()
    }

    fn refusal(pod: &Pod, budget: wire::Budget, finished: i32) -> Option<Refusal> {
        match Budgets::from_iter([budget]).verdict(pod) {
            Verdict::Allowed => None,
            Verdict::Refused(budget) => Some(budget.refusal(finished)),
            Verdict::Overlapping(_) => panic!("there is only one budget"),
        }
    }

    #[test]
    fn one_budget() {
        use Refusal::*;
        let (ready, unready) = (&pod("Running", "True"), &pod("Running", "False"));
        let min = |amount: i32| json!({ "minAvailable": amount });
        let max = |amount: i32| json!({ "maxUnavailable": amount });
        let always_allow = json!({ "minAvailable": 3, "unhealthyPodEvictionPolicy": "AlwaysAllow" });
        let cases = [
            (ready, min(2), [3, 2, 3], 1, None),
            (ready, min(2), [3, 2, 2], 1, Some(AwaitingPods)),
            (ready, min(2), [2, 2, 2], 1, Some(NoRoom)),
            (ready, json!({ "minAvailable": "80%" }), [3, 3, 3], 1, Some(NoRoom)),
            (ready, max(1), [0, 0, 2], 1, Some(Uncountable)),
            (ready, json!({}), [0, 0, 2], 1, Some(Uncountable)),
            (ready, min(1), [2, 2, 2], 2, Some(Stale)),
            (ready, max(0), [3, 2, 3], 2, Some(NoRoom)),
            (ready, json!({ "minAvailable": 2, "selector": null }), [0, 2, 0], 1, None),
            (ready, json!({ "minAvailable": 2, "selector": {} }), [2, 2, 2], 1, Some(NoRoom)),
            (unready, min(2), [3, 2, 2], 1, None),
            (unready, min(2), [3, 2, 1], 1, Some(AwaitingPods)),
            (unready, max(1), [1, 0, 0], 1, Some(AwaitingPods)),
            (unready, always_allow, [3, 3, 0], 1, None),
            (&pod("Pending", "False"), max(0), [2, 2, 1], 1, None),
            (&pod("Succeeded", "False"), max(0), [2, 2, 1], 1, None),
            (&pod("Unknown", "False"), max(0), [2, 2, 1], 1, Some(NoRoom)),
        ];
        for (index, (pod, spec, numbers, generation, expected)) in cases.into_iter().enumerate() {
            assert_eq!(refusal(pod, budget(spec, numbers, generation), 0), expected, "case {index}");
        }
        assert_eq!(refusal(ready, budget(min(2), [3, 2, 2], 1), 1), Some(NoRoom));
    }

    #[test]
    fn two_budgets_refuse_however_loose_they_are() {
        let loose = || budget(json!({ "minAvailable": 0 }), [3, 0, 3], 1);
        let budgets = Budgets::from_iter([loose(), loose()]);
        assert!(
            matches!(budgets.verdict(&pod("Running", "True")), Verdict::Overlapping(both) if both.len() == 2)
        );
    }
}
