"""Follows an operator from a roll that is refused to one that succeeds, and checks the other findings."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cluster import HOLD, POD_SECRET, Cluster
from conftest import kubectl
from control_plane import TOKENS
from harness import Json
from harness.rolltop import eventually, finding_ids
from node_group import NodeGroup

ROLL = "repoint workers --to 2 --roll --yes"


def finding(group: Json, kind: str) -> Json:
    assert kind in finding_ids(group)
    return next(finding for finding in group["findings"] if finding["id"] == kind)


def test_a_doomed_roll_is_refused_until_its_budget_is_fixed(
    cluster: Cluster, workers: NodeGroup, tmp_path: Path
) -> None:
    namespace, rolltop = cluster.namespace(), workers.rolltop
    cluster.add_replicas(namespace, "ledger", workers.nodes[:2])
    cluster.add_budget(namespace, "ledger", {"minAvailable": 2})
    cluster.wait_for_budgets()

    group = rolltop.show("workers")
    assert (group["phase"], group["cluster_error"], group["findings"]) == ("settled", None, [])
    named = {
        (it["node"], it["namespace"], it["pod"], it["budget"], it["permanent"]) for it in group["blockers"]
    }
    assert named == {(workers.nodes[index], namespace, f"ledger-{index}", "ledger", True) for index in (0, 1)}

    refusal = rolltop.run(ROLL, exits=5).text
    assert all(part in refusal for part in ("drain-blocked", f"{namespace}/ledger-", "budget ledger"))
    assert workers.writes() == 0

    blocker = group["blockers"][0]
    workers.sign_in({"token": TOKENS["admin"]})
    assert "Allowed disruptions:  0" in kubectl(blocker["command"], tmp_path).stdout
    kubectl(blocker["fix"], tmp_path).check_returncode()
    workers.sign_in({"token": TOKENS["viewer"]})
    cluster.wait_for_budgets()
    assert cluster.dry_run_eviction(namespace, "ledger-0")[0] == 201
    assert rolltop.show("workers")["blockers"] == []

    with ThreadPoolExecutor() as pool:
        roll = pool.submit(rolltop.run, ROLL)
        while not roll.done():
            workers.register_nodes()
        roll.result()
    group = rolltop.show("workers")
    assert (group["phase"], group["target"]) == ("settled", "2")
    assert all(member["node"]["ready"] for member in group["member_list"])

    requests = cluster.control_plane.requests_of("viewer")
    assert {request["verb"] for request in requests if "objectRef" in request} == {"list"}
    stored = [path.read_text() for path in (tmp_path / "state").rglob("*") if path.is_file()]
    assert stored and POD_SECRET not in "".join(stored) + refusal + str(group)


def test_a_failed_update_is_traced_to_the_pod_that_has_no_room(
    cluster: Cluster, workers: NodeGroup, tmp_path: Path
) -> None:
    namespace = cluster.namespace()
    metadata = {"labels": {"app": "web"}, "ownerReferences": [cluster.add_owner(namespace, "web", 2)]}
    cluster.add_pod(namespace, "web-0", workers.nodes[0], "ready", metadata)
    cluster.add_pod(namespace, "web-1", None, "unschedulable", metadata)
    cluster.add_budget(namespace, "web", {"maxUnavailable": 1})
    cluster.add_pod(namespace, "held", workers.nodes[1], "terminating", {})
    cluster.wait_for_budgets()
    workers.rolltop.run(f"{ROLL} --dry-run")

    workers.simulator.control(
        "meddle/aws", {"group": "workers", "boot": "10h", "update": {"to": 2, "began": "0s"}}
    )
    group = eventually(lambda: workers.rolltop.show("workers"), lambda it: len(it["findings"]) == 4)
    assert "web-1 fits on no node" in finding(group, "k8s-pdb-blocks-drain")["summary"]
    assert "Insufficient cpu" in finding(group, "k8s-pod-unschedulable")["evidence"][0]
    assert HOLD in finding(group, "k8s-pod-stuck-terminating")["summary"]
    for command in [command for found in group["findings"] for command in found["kubectl"]]:
        kubectl(command, tmp_path).check_returncode()


def test_a_nodes_own_state_keeps_its_group_from_being_settled(cluster: Cluster, workers: NodeGroup) -> None:
    rolltop, (first, second, third) = workers.rolltop, workers.nodes
    rolltop.run("status --check")

    older = {"status": {"nodeInfo": {"kubeletVersion": "v1.20.4-eks-0000000"}}}
    cluster.call("PATCH", f"/api/v1/nodes/{third}/status", older)
    group = rolltop.show("workers")
    assert (group["phase"], finding_ids(group)) == ("pending", ["k8s-node-version-differs"])
    rolltop.run("wait workers --timeout 1s", exits=4)

    cluster.set_node_ready(first, "network plugin is not ready")
    cluster.call("DELETE", f"/api/v1/nodes/{second}")
    group = rolltop.run("status --check -o json", exits=3).json["groups"][0]
    assert (group["phase"], group["members"]["healthy"]) == ("degraded", 1)
    assert "network plugin is not ready" in finding(group, "k8s-node-not-ready")["evidence"][0]
    assert second.removeprefix("node-") in finding(group, "k8s-node-not-joined")["summary"]


def test_an_idle_pool_costs_no_pod_reads_and_a_long_list_is_paged(
    cluster: Cluster, workers: NodeGroup
) -> None:
    namespace = cluster.namespace()
    spec = {"nodeName": workers.nodes[0], "containers": [{"name": "main", "image": "unused"}]}
    for index in range(510):
        pod = {"metadata": {"name": f"filler-{index}"}, "spec": spec}
        cluster.call("POST", f"/api/v1/namespaces/{namespace}/pods", pod)
    cluster.add_pod(namespace, "on-the-last-page", workers.nodes[0], "terminating", {})

    def lists_made_by(command: str) -> list[str]:
        before = len(cluster.control_plane.requests_of("viewer"))
        workers.rolltop.run(command)
        return [request["requestURI"] for request in cluster.control_plane.requests_of("viewer")[before:]]

    assert [uri.split("?")[0] for uri in lists_made_by("status")] == ["/api/v1/nodes"]
    pod_lists = [uri for uri in lists_made_by("show workers") if "/pods?" in uri]
    assert all("fieldSelector=" in uri and "limit=" in uri for uri in pod_lists)
    assert any("continue=" in uri for uri in pod_lists)
    assert [blocker["pod"] for blocker in workers.rolltop.show("workers")["blockers"]] == ["on-the-last-page"]
