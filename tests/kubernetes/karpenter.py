"""Installs small stand-ins for Karpenter's CRDs, and plays its controller."""

from pathlib import Path

from cluster import Cluster
from control_plane import TOKENS, ControlPlane
from harness import Json
from harness.rolltop import Rolltop, eventually

POOLS = "/apis/karpenter.sh/v1/nodepools"
CLAIMS = "/apis/karpenter.sh/v1/nodeclaims"
CLASSES = "/apis/karpenter.k8s.aws/v1/ec2nodeclasses"
POOL = f"{POOLS}/general"
CLASS = f"{CLASSES}/default"
OLD_AMI, NEW_AMI = "ami-0aaaaaaaaaaaaaaaa", "ami-0bbbbbbbbbbbbbbbb"

_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_TEXT = {"type": "string"}
_TEMPLATE = {
    "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"},
    "requirements": [{"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]}],
}


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties}


def _array(items: Json) -> Json:
    return {"type": "array", "items": items}


def install_definitions(plane: ControlPlane) -> None:
    """The fields that rolltop writes are typed, so that the server rejects a wrong type or name."""
    budget = _object(nodes=_TEXT, reasons=_array(_TEXT), schedule=_TEXT, duration=_TEXT)
    disruption = _object(budgets=_array(budget) | {"default": [{"nodes": "10%"}]}, consolidateAfter=_TEXT)
    terms = _array(_object(id=_TEXT, alias=_TEXT)) | {"maxItems": 30}
    selectors = _array(_ANYTHING)
    node_class = _object(
        amiFamily=_TEXT,
        amiSelectorTerms=terms,
        role=_TEXT,
        subnetSelectorTerms=selectors,
        securityGroupSelectorTerms=selectors,
    )
    has_family = {"rule": "has(self.amiFamily) || self.amiSelectorTerms.all(term, has(term.alias))"}
    for path, kind, spec in [
        (POOLS, "NodePool", _object(template=_ANYTHING, limits=_ANYTHING, disruption=disruption)),
        (CLAIMS, "NodeClaim", _ANYTHING),
        (CLASSES, "EC2NodeClass", node_class | {"x-kubernetes-validations": [has_family]}),
    ]:
        _define(plane, path, kind, spec)


def _define(plane: ControlPlane, path: str, kind: str, spec: Json) -> None:
    group, name, plural = path.split("/")[2:]
    schema = {"openAPIV3Schema": _object(spec=spec, status=_ANYTHING)}
    version = {
        "name": name,
        "served": True,
        "storage": True,
        "schema": schema,
        "subresources": {"status": {}},
    }
    definition = {
        "group": group,
        "scope": "Cluster",
        "names": {"kind": kind, "plural": plural},
        "versions": [version],
    }
    body = {"metadata": {"name": f"{plural}.{group}"}, "spec": definition}
    plane.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", body)
    eventually(lambda: plane.send("GET", path)[0] == 200)


def _conditions(*kinds: str, generation: int = 1) -> list[Json]:
    since = {"lastTransitionTime": "2026-08-20T09:00:00Z", "observedGeneration": generation}
    return [{"type": kind, "status": "True", "reason": kind, "message": ""} | since for kind in kinds]


class NodePool:
    """The pool `general`, whose class selects the new AMI. rolltop signs in as `operator`."""

    def __init__(self, cluster: Cluster, home: Path) -> None:
        self._cluster, self._call = cluster, cluster.call
        kubeconfig = cluster.control_plane.write_kubeconfig(
            home / "kubeconfig", {"token": TOKENS["operator"]}
        )
        source = f'name = "test"\ncloud = "kubernetes"\ncontexts = ["test"]\nkubeconfig = "{kubeconfig}"'
        self.rolltop = Rolltop(home, f'[[source]]\n{source}\ntime_scale = 50\nstall_after = "10h"\n')
        discovery = [{"tags": {"karpenter.sh/discovery": "test"}}]
        node_class = {
            "role": "nodes",
            "amiSelectorTerms": [{"alias": "al2023@v20260801"}],
            "subnetSelectorTerms": discovery,
            "securityGroupSelectorTerms": discovery,
        }
        self._create(CLASSES, "EC2NodeClass", {"name": "default"}, node_class)
        self.resolve_class(NEW_AMI)
        budgets = [
            {"nodes": "20%"},
            {"nodes": "0", "reasons": ["Empty"], "schedule": "@daily", "duration": "1h"},
        ]
        disruption = {"budgets": budgets, "consolidateAfter": "5m"}
        pool = {"template": {"spec": _TEMPLATE}, "limits": {"cpu": 100}, "disruption": disruption}
        self._create(POOLS, "NodePool", {"name": "general", "annotations": {"team": "platform"}}, pool)

    def _create(self, path: str, kind: str, metadata: Json, spec: Json) -> None:
        version = "/".join(path.split("/")[2:4])
        self._call("POST", path, {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec})

    def resolve_class(self, ami: str) -> None:
        conditions = _conditions(
            "AMIsReady", "Ready", generation=self._call("GET", CLASS)["metadata"]["generation"]
        )
        status = {"amis": [{"id": ami, "requirements": []}], "conditions": conditions}
        self._call("PATCH", f"{CLASS}/status", {"status": status})

    def add_claim(self, name: str, ami: str, *further_conditions: str) -> None:
        """Adds an initialised claim, and a Node of the same name."""
        labels, provider_id = {"karpenter.sh/nodepool": "general"}, f"aws:///us-east-1a/i-{name}"
        self._cluster.add_node(name, provider_id, labels, "v1.34.0")
        self._create(CLAIMS, "NodeClaim", {"name": name, "labels": labels}, _TEMPLATE)
        conditions = _conditions("Launched", "Registered", "Initialized", "Ready", *further_conditions)
        status = {"nodeName": name, "providerID": provider_id, "imageID": ami, "conditions": conditions}
        self._call("PATCH", f"{CLAIMS}/{name}/status", {"status": status})

    def replace_claim(self, name: str, ami: str) -> None:
        self.add_claim(f"{name}-new", ami)
        self._call("DELETE", f"{CLAIMS}/{name}")
        self._call("DELETE", f"/api/v1/nodes/{name}")

    def close(self) -> None:
        for path in (CLAIMS, POOLS, CLASSES):
            self._call("DELETE", path)
