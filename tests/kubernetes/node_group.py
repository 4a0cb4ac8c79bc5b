"""An EKS node group in the simulator, whose instances are Nodes of the real control plane."""

from pathlib import Path

from cluster import Cluster
from harness import Json
from harness.rolltop import Rolltop
from harness.simulator import Simulator

SPEED = 200


class NodeGroup:
    def __init__(self, cluster: Cluster, home: Path) -> None:
        self._cluster = cluster
        self.simulator = Simulator(home, "aws.pool = [{ size = 3 }]", SPEED)
        self.kubeconfig = home / "kubeconfig"
        self._config = (home / "config.toml").read_text()
        self.rolltop = self.configure("")
        self.nodes: list[str] = []

    def configure(self, keys: str) -> Rolltop:
        """Adds keys to the source, in place of any that were added before."""
        own = f'kubeconfig = "{self.kubeconfig}"\nkube_contexts = {{ prod = "test" }}\n{keys}\n'
        return Rolltop(self.kubeconfig.parent, self._config.replace("[[source]]\n", f"[[source]]\n{own}"))

    def sign_in(self, user: Json, cluster: Json = None) -> None:
        self._cluster.control_plane.write_kubeconfig(self.kubeconfig, user, cluster)

    def register_nodes(self) -> None:
        """Plays the kubelet of each instance that has no Node yet."""
        group = self.rolltop.show("workers")
        kubelet = f"v{group['facts']['kubernetes']}.0-eks-0000000"
        for member in group["member_list"]:
            if (name := f"node-{member['id'].removeprefix('i-')}") not in self.nodes:
                provider_id = f"aws:///{member['zone']}/{member['id']}"
                self._cluster.add_node(name, provider_id, {"eks.amazonaws.com/nodegroup": "workers"}, kubelet)
                self.nodes.append(name)

    def writes(self) -> int:
        return int(self.simulator.control("counters")["aws"]["writes"])

    def close(self) -> None:
        self.simulator.close()
