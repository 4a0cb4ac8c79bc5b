"""One control plane serves the whole run. Each test gets it empty, or with a simulated EKS node group."""

import shlex
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from cluster import Cluster, documented_role
from control_plane import PROGRAMS, TOKENS, ControlPlane
from harness.rolltop import TIMEOUT, eventually
from node_group import NodeGroup


def kubectl(command: str, home: Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
    """Runs a command line that starts with `kubectl`."""
    program, *arguments = shlex.split(command)
    assert program == "kubectl"
    return subprocess.run(
        [PROGRAMS / program, *arguments],
        env={"HOME": str(home)},
        input=stdin,
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
    )


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ControlPlane]:
    """The user `viewer` has the ClusterRole of the docs, and nothing else."""
    folder = tmp_path_factory.mktemp("control-plane")
    with ExitStack() as cleanup:
        plane = ControlPlane(folder, cleanup)
        admin = f"kubectl --kubeconfig {shlex.quote(str(folder / 'admin.conf'))}"
        kubectl(f"{admin} create -f -", folder, documented_role("kubernetes.md")).check_returncode()
        bind = f"{admin} create clusterrolebinding viewer --clusterrole rolltop-view --user viewer"
        kubectl(bind, folder).check_returncode()
        eventually(lambda: kubectl(f"{admin} --as viewer auth can-i list nodes", folder).returncode == 0)
        yield plane


@pytest.fixture
def cluster(control_plane: ControlPlane) -> Iterator[Cluster]:
    with closing(Cluster(control_plane)) as own:
        yield own


@pytest.fixture
def workers(cluster: Cluster, tmp_path: Path) -> Iterator[NodeGroup]:
    """A settled node group of three, which rolltop looks into as `viewer`."""
    with closing(NodeGroup(cluster, tmp_path)) as group:
        group.sign_in({"token": TOKENS["viewer"]})
        group.register_nodes()
        yield group
