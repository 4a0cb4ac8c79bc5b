"""Compares rolltop's verdict on each pod with the API server's answer to a dry-run eviction."""

import os
from collections import defaultdict
from dataclasses import dataclass
from random import Random

import pytest

from cluster import Cluster, budgets_path
from harness import Json
from node_group import NodeGroup

FIRST_SEED, LAST_SEED = map(int, os.environ["ROLLTOP_SEEDS"].split(".."))
NAMESPACES_PER_SEED = 12
APPS = ["web", "api", "db"]
STATES = ["ready"] * 10 + ["unready"] * 4 + ["Pending", "Succeeded", "Failed", "Unknown", "terminating"]
FINISHED = ("Succeeded", "Failed")
AMOUNTS: list[int | str] = [0, 1, 1, 2, 3, "0%", "34%", "50%", "80%", "100%"]


@dataclass(frozen=True)
class Pod:
    namespace: str
    name: str
    node: str
    state: str
    owner: str | None
    metadata: Json

    @property
    def is_drained(self) -> bool:
        return self.owner not in ("DaemonSet", "mirror") and self.state not in FINISHED


def random_pods(random: Random, cluster: Cluster, namespace: str, nodes: list[str]) -> list[Pod]:
    pods = []
    for app in random.sample(APPS, random.randint(1, 3)):
        states = random.choices(STATES, k=random.randint(1, 4))
        owner = random.choice(["ReplicaSet"] * 6 + ["Job", "DaemonSet", "mirror", None])
        metadata: Json = {"labels": {"app": app} | random.choice([{}, {"tier": "front"}, {"tier": "back"}])}
        if owner == "mirror":
            metadata["annotations"] = {"kubernetes.io/config.mirror": "hash"}
        elif owner:
            replicas = sum(state not in FINISHED for state in states)
            metadata["ownerReferences"] = [cluster.add_owner(namespace, app, replicas, owner)]
        for index, state in enumerate(states):
            pod = Pod(namespace, f"{app}-{index}", random.choice(nodes), state, owner, metadata)
            cluster.add_pod(namespace, pod.name, pod.node, state, metadata)
            pods.append(pod)
    return pods


def random_budget(random: Random) -> Json:
    def expression(key: str, operator: str, *values: str) -> Json:
        return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}

    selectors: list[Json] = [{"matchLabels": {"app": random.choice(APPS)}}] * 7 + [
        {},
        None,
        expression("app", "In", *random.sample(APPS, 2)),
        expression("tier", "NotIn", "front"),
        expression("tier", "Exists"),
        expression("tier", "DoesNotExist") | {"matchLabels": {"app": random.choice(APPS)}},
    ]
    limits: list[Json] = [
        {"minAvailable": random.choice(AMOUNTS)},
        {"maxUnavailable": random.choice(AMOUNTS)},
    ] * 6 + [{}]
    policy = random.choice([None, None, "IfHealthyBudget", "AlwaysAllow"])
    return {"selector": random.choice(selectors), "unhealthyPodEvictionPolicy": policy} | random.choice(
        limits
    )


def budget_blockers(workers: NodeGroup) -> dict[tuple[str, str], list[Json]]:
    by_pod = defaultdict(list)
    for blocker in workers.rolltop.show("workers")["blockers"]:
        if blocker["kind"] == "budget":
            by_pod[blocker["namespace"], blocker["pod"]].append(blocker)
    return by_pod


def assert_agrees(cluster: Cluster, pod: Pod, blockers: list[Json]) -> int:
    """Returns the server's status."""
    status, reply = cluster.dry_run_eviction(pod.namespace, pod.name)
    case = f"{pod}\nserver: {reply}\nrolltop: {blockers}"
    if status == 201:
        assert not blockers, case
    elif status == 429:
        assert len(blockers) == 1, case
        assert f"disruption budget {blockers[0]['budget']} " in reply["details"]["causes"][0]["message"], case
    else:
        assert "more than one PodDisruptionBudget" in reply["message"], case
        assert len(blockers) > 1 and all(blocker["permanent"] for blocker in blockers), case
    assert all(blocker["node"] == pod.node for blocker in blockers), case
    return status


@pytest.mark.parametrize("seed", range(FIRST_SEED, LAST_SEED))
def test_random_pods_and_budgets(cluster: Cluster, workers: NodeGroup, seed: int) -> None:
    random, pods = Random(seed), []
    for _ in range(NAMESPACES_PER_SEED):
        namespace = cluster.namespace()
        pods += random_pods(random, cluster, namespace, workers.nodes)
        for index in range(random.randint(1, 3)):
            cluster.add_budget(namespace, f"budget-{index}", random_budget(random))
    cluster.wait_for_budgets()

    blockers = budget_blockers(workers)
    assert not [pod for pod in pods if not pod.is_drained and blockers[pod.namespace, pod.name]]
    drained = [pod for pod in pods if pod.is_drained]
    statuses = [assert_agrees(cluster, pod, blockers[pod.namespace, pod.name]) for pod in drained]
    assert {201, 429} <= set(statuses)

    # `permanent` says that the server would still refuse with every pod Ready, so make them Ready and ask.
    for pod in pods:
        if pod.state == "terminating":
            cluster.release_pod(pod.namespace, pod.name)
            cluster.add_pod(pod.namespace, pod.name, pod.node, "ready", pod.metadata)
        elif pod.state not in FINISHED:
            cluster.set_pod_state(pod.namespace, pod.name, "ready")
    cluster.wait_for_budgets()
    refused = [pod for pod in drained if blockers[pod.namespace, pod.name]]
    for pod in refused:
        status, reply = cluster.dry_run_eviction(pod.namespace, pod.name)
        blocker = blockers[pod.namespace, pod.name][0]
        budget = cluster.call("GET", f"{budgets_path(pod.namespace)}/{blocker['budget']}")
        assert blocker["permanent"] == (status != 201), (
            f"{pod}\n{blocker}\n{budget['spec']} {budget['status']}"
        )
    print(f"seed {seed}: {len(drained)} pods compared, {len(refused)} refused")


def test_a_budget_that_was_just_fixed_only_waits_for_the_controller(
    cluster: Cluster, workers: NodeGroup
) -> None:
    namespace = cluster.namespace()
    cluster.add_replicas(namespace, "web", workers.nodes[:2])
    cluster.add_budget(namespace, "web", {"minAvailable": 2})
    cluster.wait_for_budgets()
    with cluster.control_plane.suspended("kube-controller-manager"):
        cluster.call("PATCH", f"{budgets_path(namespace)}/web", {"spec": {"minAvailable": 1}})
        assert cluster.dry_run_eviction(namespace, "web-0")[0] == 429
        assert [blocker["permanent"] for blocker in budget_blockers(workers)[namespace, "web-0"]] == [False]
    cluster.wait_for_budgets()
    assert not budget_blockers(workers)
