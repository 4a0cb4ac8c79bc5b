"""Pauses, resumes and repoints a Karpenter drift, with only the rights that the docs list."""

import json
import shlex
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest

from cluster import Cluster, documented_role
from conftest import kubectl
from control_plane import TOKENS, ControlPlane
from harness import Json
from harness.rolltop import eventually, finding_ids
from karpenter import CLASS, NEW_AMI, OLD_AMI, POOL, NodePool, install_definitions

PAUSE = {"nodes": "0", "reasons": ["Drifted"]}
USER = "operator"


@pytest.fixture(scope="module")
def installed(control_plane: ControlPlane, tmp_path_factory: pytest.TempPathFactory) -> None:
    install_definitions(control_plane)
    home = tmp_path_factory.mktemp("karpenter")
    kubeconfig = control_plane.write_kubeconfig(home / "admin.conf", {"token": TOKENS["admin"]})
    admin = f"kubectl --kubeconfig {shlex.quote(str(kubeconfig))}"
    kubectl(f"{admin} create -f -", home, documented_role("clouds/karpenter.md")).check_returncode()
    for role in ("rolltop-view", "rolltop-karpenter"):
        kubectl(f"{admin} create clusterrolebinding {USER}-{role} --clusterrole {role} --user {USER}", home)
    eventually(lambda: kubectl(f"{admin} --as {USER} auth can-i patch nodepools", home).returncode == 0)


@pytest.fixture
def general(installed: None, cluster: Cluster, tmp_path: Path) -> Iterator[NodePool]:
    """One of its two nodes has drifted."""
    with closing(NodePool(cluster, tmp_path)) as pool:
        pool.add_claim("general-a", NEW_AMI)
        pool.add_claim("general-b", OLD_AMI, "Drifted")
        yield pool


def budgets(cluster: Cluster) -> Json:
    return cluster.call("GET", POOL)["spec"]["disruption"]["budgets"]


def test_a_drift_is_paused_and_resumed_with_the_rest_of_the_spec_unchanged(
    cluster: Cluster, general: NodePool
) -> None:
    rolltop, before = general.rolltop, cluster.call("GET", POOL)
    group = rolltop.show("general")
    assert (group["phase"], group["progress"], group["cluster_error"]) == ("rolling", 0.5, None)

    for _ in range(2):
        rolltop.run("cancel general --yes")
    paused = cluster.call("GET", POOL)["spec"]
    assert paused["disruption"]["budgets"].pop() == PAUSE
    assert paused == before["spec"]
    assert rolltop.show("general")["phase"] == "halted"

    with ThreadPoolExecutor() as threads:
        roll = threads.submit(rolltop.run, "roll general --yes")
        eventually(lambda: roll.done() or PAUSE not in budgets(cluster))
        assert not roll.done(), roll.result()
        general.replace_claim("general-b", NEW_AMI)
        roll.result()
    after = cluster.call("GET", POOL)
    assert (after["spec"], after["metadata"]["annotations"]) == (
        before["spec"],
        before["metadata"]["annotations"],
    )
    assert rolltop.show("general")["phase"] == "settled"


@pytest.mark.parametrize(
    ("path", "edit"),
    [
        (POOL, {"spec": {"limits": {"cpu": 7}, "disruption": {"budgets": [{"nodes": "3"}]}}}),
        (f"{POOL}/status", {"status": {"resources": {"cpu": "8"}}}),
    ],
)
def test_an_edit_between_the_read_and_the_write_survives(
    cluster: Cluster, general: NodePool, tmp_path: Path, path: str, edit: Json
) -> None:
    edited: list[Json] = []
    statuses: list[int] = []

    class Relay(BaseHTTPRequestHandler):
        """Passes rolltop's requests on, and makes the edit just before its first write."""

        def do_GET(self) -> None:
            self.reply(*cluster.control_plane.send("GET", self.path))

        def do_PATCH(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if not edited:
                edited.append(cluster.call("PATCH", path, edit))
            status, reply = cluster.control_plane.send("PATCH", self.path, body)
            statuses.append(status)
            self.reply(status, reply)

        def reply(self, status: int, body: Json) -> None:
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay:
        Thread(target=relay.serve_forever, daemon=True).start()
        server = {"server": f"http://127.0.0.1:{relay.server_port}"}
        cluster.control_plane.write_kubeconfig(tmp_path / "kubeconfig", {"token": "unused"}, server)
        general.rolltop.run("cancel general --yes")
        relay.shutdown()
    assert statuses == [409, 200]
    spec = cluster.call("GET", POOL)["spec"]
    assert spec["disruption"]["budgets"].pop() == PAUSE
    assert spec == edited[0]["spec"]


def test_the_command_for_someone_elses_budget_lifts_it(
    cluster: Cluster, general: NodePool, tmp_path: Path
) -> None:
    cluster.call("PATCH", POOL, {"spec": {"disruption": {"budgets": [{"nodes": "20%"}, {"nodes": "0"}]}}})
    group = general.rolltop.show("general")
    assert (group["phase"], finding_ids(group)) == ("pending", ["karpenter-budget-blocks"])
    assert "unsupported" in general.rolltop.run("roll general --yes", exits=5).text
    for command in group["findings"][0]["kubectl"]:
        kubectl(command, tmp_path).check_returncode()
    assert budgets(cluster) == [{"nodes": "20%"}]


def test_a_rollback_to_an_id_keeps_the_family_of_the_alias(cluster: Cluster, general: NodePool) -> None:
    before = cluster.call("GET", CLASS)["spec"]
    general.rolltop.run("rollback general --yes --no-wait")
    changed = {"amiFamily": "AL2023", "amiSelectorTerms": [{"id": OLD_AMI}]}
    assert cluster.call("GET", CLASS)["spec"] == before | changed

    general.resolve_class(OLD_AMI)
    for claim in ("general-a", "general-b"):
        general.replace_claim(claim, OLD_AMI)
    general.rolltop.run(f"wait general={OLD_AMI}")
