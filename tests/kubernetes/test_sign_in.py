"""Each way in which a kubeconfig can sign in or name its server, over real TLS."""

import base64
import json
from pathlib import Path

import pytest

from certificates import SERVER_NAME, Authority
from cluster import Cluster
from control_plane import TOKENS
from harness import Json
from node_group import NodeGroup

VIEWER = {"token": TOKENS["viewer"]}


def inline(path: Path) -> str:
    return base64.b64encode(path.read_bytes()).decode()


def plugin(folder: Path, status: Json) -> Json:
    credential = json.dumps({"kind": "ExecCredential", "status": status})
    script = folder / f"plugin-{len(status)}"
    script.write_text('#!/bin/sh\nprintf %s "$CREDENTIAL"\n')
    script.chmod(0o755)
    variables = [{"name": "CREDENTIAL", "value": credential}]
    return {
        "exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": str(script), "env": variables}
    }


def test_each_kind_of_login_reads_the_nodes(cluster: Cluster, workers: NodeGroup, tmp_path: Path) -> None:
    authority = cluster.control_plane.authority
    certificate, key = authority.issue("viewer")
    (tmp_path / "token").write_text(f"{TOKENS['viewer']}\r\n")
    issued = {"clientCertificateData": certificate.read_text(), "clientKeyData": key.read_text()}
    cases: list[tuple[Json, Json]] = [
        ({"tokenFile": "token"}, {}),
        ({"client-certificate": str(certificate), "client-key": str(key)}, {}),
        ({"client-certificate-data": inline(certificate), "client-key-data": inline(key)}, {}),
        (plugin(tmp_path, VIEWER), {}),
        (plugin(tmp_path, issued), {}),
        ({"token": TOKENS["admin"], "as": "viewer"}, {}),
        (
            VIEWER,
            {"certificate-authority": None, "certificate-authority-data": inline(authority.certificate)},
        ),
        (VIEWER, {"certificate-authority": None, "insecure-skip-tls-verify": True}),
    ]
    for user, server in cases:
        workers.sign_in(user, server)
        group = workers.rolltop.show("workers")
        assert (group["cluster_error"], group["blockers"]) == (None, []), (user, server)


def test_the_certificate_may_have_another_name_than_the_server(workers: NodeGroup) -> None:
    workers.sign_in(VIEWER, {"tls-server-name": SERVER_NAME})
    assert workers.rolltop.show("workers")["cluster_error"] is None
    workers.sign_in(VIEWER, {"tls-server-name": "other.invalid"})
    assert "untrusted certificate" in workers.rolltop.show("workers")["cluster_error"]


@pytest.mark.parametrize(
    ("user", "reason"),
    [
        ({"token": "expired-token"}, "signed out"),
        ({"token": TOKENS["nobody"]}, 'cannot list resource "nodes"'),
        ({"token": TOKENS["admin"], "as": "nobody"}, 'User "nobody" cannot list'),
    ],
)
def test_a_refused_login_changes_no_phase(workers: NodeGroup, user: Json, reason: str) -> None:
    workers.sign_in(user)
    group = workers.rolltop.show("workers")
    assert (group["phase"], group["blockers"]) == ("settled", None)
    assert reason in group["cluster_error"]
    plan = workers.rolltop.run("repoint workers --to 2 --roll --dry-run -o json").json
    assert any(reason in warning for warning in plan["warnings"])


def test_another_authoritys_server_is_not_trusted(workers: NodeGroup, tmp_path: Path) -> None:
    workers.sign_in(VIEWER, {"certificate-authority": str(Authority(tmp_path / "other").certificate)})
    assert "untrusted certificate" in workers.rolltop.show("workers")["cluster_error"]


def test_a_server_that_hangs_changes_no_phase(cluster: Cluster, workers: NodeGroup) -> None:
    rolltop = workers.configure('call_timeout = "2s"')
    with cluster.control_plane.suspended("kube-apiserver"):
        group = rolltop.show("workers")
    assert group["phase"] == "settled" and group["cluster_error"]
