"""Starts etcd, the API server and the disruption controller, each on loopback only.

There is no kubelet, scheduler or workload controller. Tests write pods and their status themselves.
"""

import json
import os
import socket
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPSConnection
from pathlib import Path
from signal import SIGCONT, SIGSTOP

from certificates import Authority
from harness import Json
from harness.rolltop import TIMEOUT, eventually

PROGRAMS = Path(os.environ["ROLLTOP_KUBERNETES_PREFIX"]) / "bin"

#: The bearer token of each user. Only `admin` has rights until a test binds a role.
TOKENS = {user: f"token-of-{user}" for user in ("admin", "viewer", "operator", "nobody")}


class ControlPlane:
    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self._folder, self._cleanup = folder, cleanup
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self.authority = Authority(folder / "pki")
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._tls.load_verify_locations(self.authority.certificate)
        client_port, peer_port, self.port = _free_ports(3)
        self.server = f"https://127.0.0.1:{self.port}"
        self._start_etcd(f"http://127.0.0.1:{client_port}", f"http://127.0.0.1:{peer_port}")
        self._start_api_server(f"http://127.0.0.1:{client_port}")
        eventually(self._is_ready)
        self._start(
            "kube-controller-manager",
            f"--kubeconfig={self.write_kubeconfig(folder / 'admin.conf', {'token': TOKENS['admin']})}",
            "--secure-port=0",
            "--leader-elect=false",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
            "--controllers=disruption-controller",
        )

    def write_kubeconfig(self, path: Path, user: Json, cluster: Json = None) -> Path:
        """Writes one context, `test`. `cluster` replaces fields of its cluster."""
        own = {"server": self.server, "certificate-authority": str(self.authority.certificate)}
        document = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": own | (cluster or {})}],
            "users": [{"name": "test", "user": user}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }
        path.write_text(json.dumps(document))
        return path

    def send(self, method: str, path: str, body: Json = None) -> tuple[int, Json]:
        """Sends a request as `admin`. A `PATCH` is a merge patch."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"authorization": f"Bearer {TOKENS['admin']}", "content-type": kind}
        with closing(
            HTTPSConnection("127.0.0.1", self.port, timeout=TIMEOUT, context=self._tls)
        ) as connection:
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            reply = connection.getresponse()
            content = reply.read()
            is_json = reply.getheader("content-type", "").startswith("application/json")
            return reply.status, json.loads(content) if is_json else content.decode()

    def call(self, method: str, path: str, body: Json = None) -> Json:
        status, reply = self.send(method, path, body)
        assert status < 300, f"{method} {path}: {reply}"
        return reply

    def requests_of(self, user: str) -> list[Json]:
        """Returns the audit events of a user's requests so far, oldest first."""
        lines = (self._folder / "audit.log").read_text().splitlines()
        return [event for event in map(json.loads, lines) if event["user"].get("username") == user]

    @contextmanager
    def suspended(self, program: str) -> Iterator[None]:
        self._processes[program].send_signal(SIGSTOP)
        try:
            yield
        finally:
            self._processes[program].send_signal(SIGCONT)

    def _start_etcd(self, clients: str, peers: str) -> None:
        self._start(
            "etcd",
            "--data-dir=etcd",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
        )

    def _start_api_server(self, etcd: str) -> None:
        certificate, key = self.authority.issue("server")
        groups = {"admin": ",system:masters"}
        lines = [f"{token},{user},{user}{groups.get(user, '')}\n" for user, token in TOKENS.items()]
        (self._folder / "tokens.csv").write_text("".join(lines))
        rules = [{"level": "Metadata", "users": ["viewer", "operator"]}, {"level": "None"}]
        policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}
        (self._folder / "audit.json").write_text(json.dumps(policy | {"omitStages": ["ResponseComplete"]}))
        self._start(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=192.0.2.0/24",
            "--enable-aggregator-routing",
            f"--tls-cert-file={certificate}",
            f"--tls-private-key-file={key}",
            f"--client-ca-file={self.authority.certificate}",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            f"--service-account-issuer={self.server}",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--disable-admission-plugins=ServiceAccount",
            "--audit-policy-file=audit.json",
            "--audit-log-path=audit.log",
        )

    def _start(self, program: str, *arguments: str) -> None:
        with (self._folder / f"{program}.log").open("w") as log:
            process = subprocess.Popen(
                [PROGRAMS / program, *arguments], env={}, cwd=self._folder, stdout=log, stderr=log
            )
        self._processes[program] = process
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.kill)

    def _is_ready(self) -> bool:
        for program, process in self._processes.items():
            assert process.poll() is None, (self._folder / f"{program}.log").read_text()[-2000:]
        try:
            return all(self.send("GET", path)[0] == 200 for path in ("/readyz", "/api/v1/namespaces/default"))
        except OSError:
            return False


def _free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        servers = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]
