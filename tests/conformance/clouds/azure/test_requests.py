"""Every call that rolltop can make to Azure. The `simulate` fixture checks each, and its reply."""

import pytest

from harness.simulator import Simulate
from harness.specification import Specification

SET = '[[azure.set]]\nname = "web"\nsize = 5\n'
OUTDATED = f'{SET}image = "2.0.0"\nprevious = "1.0.0"\n'
UBUNTU = f'{SET}image = "Canonical:ubuntu:22_04-lts:latest"\nversions = ["22.04.202601150"]\n'
POOL = '[[azure.pool]]\nname = "apps"\n'
VM = '[[azure.vm]]\nname = "app-vm"\nstate = "delete-failed"\n'

CASES = {
    "demo": ("demo", "status --source prod-az", "VirtualMachineScaleSets_ListAll VirtualMachines_List"),
    "doctor": (SET + POOL, "doctor", "VirtualMachineScaleSetVMs_List ManagedClusters_List AgentPools_List"),
    "history": (UBUNTU, "show web", "VirtualMachineScaleSets_GetOSUpgradeHistory"),
    "census": (
        "[azure.generate]\nsets = 21\nmembers = 1\nsubscriptions = 21",
        "status",
        "Resources",
    ),
    "cancel": (
        f'{OUTDATED}mode = "rolling"\nupgrade = "held"',
        "cancel web --yes",
        "VirtualMachineScaleSetRollingUpgrades_GetLatest VirtualMachineScaleSetRollingUpgrades_Cancel",
    ),
    "paced": (OUTDATED, "roll web --batch 2 --yes", "VirtualMachineScaleSets_UpdateInstances"),
    "flexible": (
        f'{SET}orchestration = "flexible"',
        "repoint web --to 2.0.0 --roll --batch 2 --yes",
        "VirtualMachineScaleSets_Update VirtualMachineScaleSets_UpdateInstances",
    ),
    "flexible-extras": (
        f'{OUTDATED}orchestration = "flexible"\nstandby = 1\nattached = ["windows"]\nprotected = [0]\n'
        'lists_health = false\nrepairs = "10m"\ngrace_period = "10m"\nspot = true',
        "roll web --batch 2 --yes",
        "VirtualMachineScaleSetVMs_Get VirtualMachineScaleSetVMs_List VirtualMachines_InstanceView",
    ),
    "aks-endpoint": (f'{POOL}\n[[kubernetes.cluster]]\nname = "main"', "status", "ManagedClusters_Get"),
    "aks-extras": (
        f'{POOL}plain_vms = true\nspot = true\nundrainable = [1]\nauto_upgrade = "NodeImage"',
        "status",
        "ManagedClusters_List AgentPools_List",
    ),
    "restart": (
        f'{OUTDATED}mode = "rolling"\nupgrade = "cancelled"\nupgraded = 2',
        "roll web --batch 40% --yes",
        "VirtualMachineScaleSets_Update",
    ),
    "disks": (
        f"{SET}data_disks = 2\nephemeral_os_disk = true",
        "repoint web --to 2.0.0 --yes",
        "VirtualMachineScaleSets_Get VirtualMachineScaleSets_Update",
    ),
    "mode": (
        f'{SET}mode = "automatic"',
        "repoint web --to 2.0.0 --roll --paced --batch 2 --yes",
        "VirtualMachineScaleSets_Update VirtualMachineScaleSets_UpdateInstances",
    ),
    "rollback": (
        f'{OUTDATED}mode = "rolling"\nbad = ["2.0.0"]\nupgrade = "faulted"\nupgraded = 2',
        "rollback web --yes",
        "VirtualMachineScaleSets_Update",
    ),
    "os": (
        f'{UBUNTU}mode = "rolling"',
        "roll web --upgrade os --yes",
        "VirtualMachineScaleSetRollingUpgrades_StartOSUpgrade",
    ),
    "extensions": (
        f'{SET}mode = "rolling"\nextensions = ["agent"]',
        "roll web --upgrade extensions --yes",
        "VirtualMachineScaleSetRollingUpgrades_StartExtensionUpgrade",
    ),
    "reimage": (
        f'{SET}extensions = ["agent"]\nextension_broken = [1]',
        "recover web --finding az-extension-failed --yes",
        "VirtualMachineScaleSets_Reimage",
    ),
    "member": (SET, "roll web --member 1 --yes", "VirtualMachineScaleSets_Reimage"),
    "logs": (SET, "logs web 1", "VirtualMachineScaleSetVMs_RetrieveBootDiagnosticsData"),
    "flexible-logs": (
        f'{SET}orchestration = "flexible"\nunhealthy = [1]',
        "logs web",
        "VirtualMachines_RetrieveBootDiagnosticsData",
    ),
    "instances": (
        f"{SET}delete_failed = [1]",
        "recover web --finding az-marked-for-deletion --yes --confirm web",
        "VirtualMachineScaleSets_DeleteInstances",
    ),
    "extension": (
        f'{SET}extensions = ["agent"]',
        "delete web --extension agent --yes --confirm web",
        "VirtualMachineScaleSetExtensions_Delete",
    ),
    "set": (SET, "delete web --yes --confirm web", "VirtualMachineScaleSets_Delete"),
    "vm": (VM, "recover vm/app-vm --yes --confirm app-vm", "VirtualMachines_Get VirtualMachines_Delete"),
    "forced": (
        f"{VM}needs_force = true",
        "delete vm/app-vm --force --yes --confirm app-vm",
        "VirtualMachines_Delete",
    ),
    "aks-upgrade": (
        POOL,
        "roll apps --yes",
        "AgentPools_Get AgentPools_GetUpgradeProfile AgentPools_UpgradeNodeImageVersion",
    ),
    "aks-abort": (f'{POOL}state = "held"', "cancel apps --yes", "AgentPools_AbortLatestOperation"),
    "aks-reconcile": (f'{POOL}state = "failed"', "recover apps --yes", "AgentPools_CreateOrUpdate"),
}


@pytest.mark.parametrize(("scenario", "command", "calls"), CASES.values(), ids=CASES)
def test_calls(
    simulate: Simulate, specification: Specification, scenario: str, command: str, calls: str
) -> None:
    simulator = simulate(scenario)
    simulator.rolltop.run(command)
    assert specification.names(simulator.traffic) >= set(calls.split())
