"""Puts Nodes, pods and budgets on the control plane, playing the kubelet and the workload controllers."""

import re
from itertools import count
from pathlib import Path

from control_plane import ControlPlane
from harness import Json
from harness.rolltop import eventually

DOCS = Path(__file__).parents[2] / "docs"
POD_SECRET = "pod-environment-secret"
HOLD = "example.com/hold"

_namespaces = count()


class Cluster:
    """One test's objects. `close` removes them, so that the next test has the control plane to itself."""

    def __init__(self, control_plane: ControlPlane) -> None:
        self.control_plane = control_plane
        self.call = control_plane.call
        self._namespaces: list[str] = []

    def namespace(self) -> str:
        name = f"team-{next(_namespaces)}"
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        self._namespaces.append(name)
        return name

    def add_node(self, name: str, provider_id: str, labels: dict[str, str], kubelet: str) -> None:
        """The Node has no address, so the API server has nothing to dial."""
        node = {"metadata": {"name": name, "labels": labels}, "spec": {"providerID": provider_id}}
        self.call("POST", "/api/v1/nodes", node | {"status": {"nodeInfo": {"kubeletVersion": kubelet}}})
        self.set_node_ready(name)

    def set_node_ready(self, name: str, problem: str | None = None) -> None:
        condition = {"type": "Ready", "status": "False" if problem else "True", "message": problem}
        self.call("PATCH", f"/api/v1/nodes/{name}/status", {"status": {"conditions": [condition]}})

    def add_owner(self, namespace: str, name: str, replicas: int, kind: str = "ReplicaSet") -> Json:
        """Returns the reference for its pods. Only a ReplicaSet is created, as nothing reads the rest."""
        uid = "00000000-0000-0000-0000-000000000001"
        if kind == "ReplicaSet":
            labels = {"app": name}
            template = {"metadata": {"labels": labels}, "spec": _pod_spec(None)}
            spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
            path = f"/apis/apps/v1/namespaces/{namespace}/replicasets"
            uid = self.call("POST", path, {"metadata": {"name": name}, "spec": spec})["metadata"]["uid"]
        api = "batch/v1" if kind == "Job" else "apps/v1"
        return {"apiVersion": api, "kind": kind, "name": name, "uid": uid, "controller": True}

    def add_pod(self, namespace: str, name: str, node: str | None, state: str, metadata: Json) -> None:
        """`state` is `ready`, `unready`, `terminating`, `unschedulable`, or a phase other than `Running`."""
        finalizers = {"finalizers": [HOLD]} if state == "terminating" else {}
        pod = {"metadata": {"name": name} | finalizers | metadata, "spec": _pod_spec(node)}
        self.call("POST", f"/api/v1/namespaces/{namespace}/pods", pod)
        self.set_pod_state(namespace, name, state)

    def set_pod_state(self, namespace: str, name: str, state: str) -> None:
        path = f"/api/v1/namespaces/{namespace}/pods/{name}"
        phase = state if state[0].isupper() else "Running"
        condition = {"type": "Ready", "status": str(state in ("ready", "terminating"))}
        if state == "unschedulable":
            phase, message = "Pending", "0/3 nodes are available: 3 Insufficient cpu."
            condition = {
                "type": "PodScheduled",
                "status": "False",
                "reason": "Unschedulable",
                "message": message,
            }
        self.call("PATCH", f"{path}/status", {"status": {"phase": phase, "conditions": [condition]}})
        if state == "terminating":
            self.call("DELETE", f"{path}?gracePeriodSeconds=0")

    def release_pod(self, namespace: str, name: str) -> None:
        """Lets a terminating pod go."""
        self.call("PATCH", f"/api/v1/namespaces/{namespace}/pods/{name}", {"metadata": {"finalizers": None}})

    def add_replicas(self, namespace: str, app: str, nodes: list[str]) -> None:
        """Adds a ReplicaSet with a Ready pod, `APP-INDEX`, on each of `nodes`."""
        metadata = {"labels": {"app": app}, "ownerReferences": [self.add_owner(namespace, app, len(nodes))]}
        for index, node in enumerate(nodes):
            self.add_pod(namespace, f"{app}-{index}", node, "ready", metadata)

    def add_budget(self, namespace: str, name: str, spec: Json) -> None:
        """By default it covers the pods of the app with its name."""
        budget = {"metadata": {"name": name}, "spec": {"selector": {"matchLabels": {"app": name}}} | spec}
        self.call("POST", budgets_path(namespace), budget)

    def wait_for_budgets(self) -> None:
        """Returns once the disruption controller has caught up with every change so far.

        It has one worker and a first-in, first-out queue, but an informer each for pods and budgets. So a
        marker budget must count a marker pod. The second one goes behind whatever was queued again meanwhile.
        """
        namespace = self.namespace()
        for marker in ("first", "second"):
            self.add_budget(namespace, marker, {"minAvailable": 0})
            self.add_pod(namespace, marker, None, "ready", {"labels": {"app": marker}})
            self._wait_until_counted(f"{budgets_path(namespace)}/{marker}")

    def _wait_until_counted(self, budget: str) -> None:
        eventually(lambda: self.call("GET", budget)["status"]["currentHealthy"])

    def dry_run_eviction(self, namespace: str, pod: str) -> tuple[int, Json]:
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        path = f"/api/v1/namespaces/{namespace}/pods/{pod}/eviction?dryRun=All"
        return self.control_plane.send("POST", path, eviction)

    def close(self) -> None:
        for namespace in self._namespaces:
            self.call("DELETE", budgets_path(namespace))
            pods = f"/api/v1/namespaces/{namespace}/pods"
            self.call("DELETE", f"{pods}?gracePeriodSeconds=0")
            for held in self.call("GET", pods)["items"]:
                self.release_pod(namespace, held["metadata"]["name"])
        self.call("DELETE", "/api/v1/nodes")


def budgets_path(namespace: str) -> str:
    return f"/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets"


def documented_role(page: str) -> str:
    """Returns the YAML of the first ClusterRole on a page of the docs."""
    blocks: list[str] = re.findall(r"```yaml\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    return next(block for block in blocks if "kind: ClusterRole\n" in block)


def _pod_spec(node: str | None) -> Json:
    container = {"name": "main", "image": "unused", "env": [{"name": "PASSWORD", "value": POD_SECRET}]}
    return {"nodeName": node, "containers": [container]}
