"""Microsoft's `azure-mgmt-containerservice` against the simulator, with rolltop watching."""

import pytest
from azure.core.exceptions import HttpResponseError
from azure.mgmt.containerservice import ContainerServiceClient

from clouds.azure.vendor import options
from harness import Json
from harness.simulator import Simulate, Simulator


def pools_of(simulator: Simulator) -> tuple[Json, tuple[str, str]]:
    """The client for agent pools, and the resource group and name of the one cluster."""
    aks: Json = ContainerServiceClient(**options(simulator))
    [cluster] = aks.managed_clusters.list()
    return aks.agent_pools, (cluster.id.split("/")[4], cluster.name)


def test_a_node_image_upgrade_is_started_polled_and_aborted(simulate: Simulate) -> None:
    simulator = simulate('[[azure.pool]]\nname = "apps"\nsize = 4\nbatch_time = "100h"')
    (pools, cluster), rolltop = pools_of(simulator), simulator.rolltop
    [pool], [seen] = pools.list(*cluster), rolltop.groups()
    assert (seen["id"].lower(), seen["target"]) == (pool.id.lower(), pool.node_image_version)
    assert (seen["phase"], seen["owner"], seen["members"]["total"]) == ("settled", "aks", pool.count)

    pools.begin_upgrade_node_image_version(*cluster, "apps", polling=False)
    assert pools.get(*cluster, "apps").provisioning_state == "UpgradingNodeImageVersion"
    assert rolltop.show("apps")["phase"] == "rolling"

    pools.begin_abort_latest_operation(*cluster, "apps").result()
    assert pools.get(*cluster, "apps").provisioning_state == "Canceled"
    assert rolltop.show("apps")["phase"] == "halted"
    with pytest.raises(HttpResponseError) as refusal:
        pools.begin_abort_latest_operation(*cluster, "apps")
    assert refusal.value.status_code == 409


def test_both_see_a_finished_upgrade(simulate: Simulate) -> None:
    simulator = simulate('[[azure.pool]]\nname = "apps"')
    pools, cluster = pools_of(simulator)
    newest = pools.get_upgrade_profile(*cluster, "apps").latest_node_image_version
    pools.begin_upgrade_node_image_version(*cluster, "apps").result()

    seen = simulator.rolltop.show("apps")
    assert seen["target"] == pools.get(*cluster, "apps").node_image_version == newest
    assert (seen["phase"], seen["members"]["on_target"]) == ("settled", 3)


def test_a_blocked_drain_fails_the_pool_until_it_is_reconciled(simulate: Simulate) -> None:
    simulator = simulate('[[azure.pool]]\nname = "apps"\ndrain_blocked = true', speed=2000)
    (pools, cluster), rolltop = pools_of(simulator), simulator.rolltop
    with pytest.raises(HttpResponseError) as failure:
        pools.begin_upgrade_node_image_version(*cluster, "apps").result()
    assert rolltop.explain(failure.value)[0].startswith("pool-")
    assert rolltop.show("apps")["phase"] == "failed"

    simulator.control("meddle/azure", {"pool": "apps", "action": "unblock-drain"})
    rolltop.run("recover apps --yes")
    assert pools.get(*cluster, "apps").provisioning_state == "Succeeded"
