"""Every call that rolltop can make to Google. The `simulate` fixture checks each, and its reply."""

import pytest

from harness.simulator import Simulate
from harness.specification import Specification

TEMPLATE = '[[gcp.template]]\nname = "web-2"\n'
ZONAL = f'{TEMPLATE}[[gcp.group]]\nname = "web"\nsize = 6\n'
REGIONAL = f'{ZONAL}location = "us-central1"\n'
ROLLING = 'to = "web-2"\npolicy = "proactive"\nboot = "100h"\n'
POOL = '[[gcp.pool]]\nname = "apps"\nto = "1.34.1-gke.100"\nupdated = 1\n'
IN_A_REGION = '[[gcp.template]]\nname = "web-1"\nregion = "us-central1"\n'
IN_A_REGION += '[[gcp.group]]\nname = "web"\ntemplate = "web-1"\n'

CASES = {
    "demo": ("demo", "status --source prod-gcp", "instanceGroupManagers.aggregatedList clusters.list"),
    "doctor": (
        ZONAL,
        "doctor",
        "instanceGroupManagers.listErrors zoneOperations.list instanceTemplates.list",
    ),
    "regional": (
        REGIONAL,
        "show web",
        "regionInstanceGroupManagers.get regionInstanceGroupManagers.listErrors regionOperations.list",
    ),
    "cancel": (ZONAL + ROLLING, "cancel web --yes", "instanceGroupManagers.patch zoneOperations.get"),
    "roll": (
        REGIONAL,
        "repoint web --to web-2 --roll --yes",
        "regionInstanceGroupManagers.patch regionOperations.get instanceTemplates.get",
    ),
    "paced": (
        f'{ZONAL}to = "web-2"',
        "roll web --paced --batch 3 --yes",
        "instanceGroupManagers.applyUpdatesToInstances instanceGroupManagers.listManagedInstances",
    ),
    "paced-regional": (
        REGIONAL,
        "roll web --paced --include-current --batch 3 --yes",
        "regionInstanceGroupManagers.applyUpdatesToInstances",
    ),
    "stateful": (
        f"{ZONAL}stateful = true",
        "roll web --include-current --batch 3 --yes",
        "instanceGroupManagers.patch",
    ),
    "canary": (
        f'{ZONAL}canary = {{ template = "web-3", size = 2 }}',
        "repoint web --from web-3 --to web-2 --yes",
        "instanceGroupManagers.patch",
    ),
    "rollback": (
        f'{ZONAL}to = "web-2"\nupdated = 2\nversion_name = "blue"',
        "rollback web --yes",
        "instanceGroupManagers.patch",
    ),
    "template": (
        ZONAL,
        "delete template/web-1 --yes --confirm web-1",
        "instanceTemplates.aggregatedList instanceTemplates.insert instanceTemplates.delete"
        " globalOperations.get",
    ),
    "regional-template": (
        IN_A_REGION,
        "delete template/web-1 --yes --confirm web-1",
        "regionInstanceTemplates.get regionInstanceTemplates.insert regionInstanceTemplates.delete",
    ),
    "boot-log": (f"{ZONAL}unhealthy = 1", "logs web", "instances.getSerialPortOutput"),
    "load-balancer": (
        f"{ZONAL}load_balancer = {{ unhealthy = 1 }}",
        "show web",
        "backendServices.list regionBackendServices.list backendServices.getHealth",
    ),
    "regional-load-balancer": (
        f"{REGIONAL}load_balancer = {{ regional = true }}",
        "show web",
        "regionBackendServices.getHealth",
    ),
    "preflight": (f'{ZONAL}to = "web-2"', "roll web --dry-run", "images.get machineTypes.get regions.get"),
    "image-family": (
        f'{ZONAL}to = "web-3"\n[[gcp.template]]\nname = "web-3"\nimage_family = "web"',
        "roll web --dry-run",
        "images.getFromFamily",
    ),
    "timeline": (f'{ZONAL}to = "web-2"\nbegan = "5m"', "timeline web", "globalOperations.aggregatedList"),
    "gke-timeline": (POOL, "timeline apps", "globalOperations.aggregatedList operations.list"),
    "labels": (ZONAL, "status --tag env=prod", "instanceTemplates.aggregatedList"),
    "gke-stockout": (f'{POOL}upgrade = "stockout"', "show apps", "operations.list"),
    "gke-cancel": (
        f'{POOL}upgrade = "drain-blocked"',
        "cancel apps --yes",
        "operations.cancel nodePools.get",
    ),
    "gke-rollback": (f'{POOL}upgrade = "cancelled"', "rollback apps --yes", "nodePools.rollback"),
    "gke-blue-green": (f'{POOL}blue_green = true\nnode_time = "100h"', "show apps", "operations.list"),
    "stall-times": (
        f'{ZONAL}{ROLLING}updated = 2\nsuspended = 1\nbegan = "5m"',
        "show web",
        "zoneOperations.list",
    ),
    "flexible": (
        f"{ZONAL}flexible = true\nupdate_on_repair = true\nstopped = 1",
        "repoint web --to web-2 --roll --batch 3 --yes",
        "instanceGroupManagers.applyUpdatesToInstances",
    ),
    "gke-autoscaled": (f'{POOL}wait_for_drain = "72h"\nrepair_time = "100h"', "show apps", "operations.list"),
    "gke-error": ('[[gcp.pool]]\nname = "apps"\nerror = "stockout"', "show apps", "nodePools.get"),
    "gke-endpoint": (
        '[[gcp.pool]]\nname = "apps"\n[[kubernetes.cluster]]\nname = "main"',
        "show apps",
        "clusters.get",
    ),
    "gke-failed": (f'{POOL}upgrade = "nodes-not-joining"', "show apps", "operations.list"),
}


@pytest.mark.parametrize(("scenario", "command", "calls"), CASES.values(), ids=CASES)
def test_calls(
    simulate: Simulate, specification: Specification, scenario: str, command: str, calls: str
) -> None:
    simulator = simulate(scenario)
    simulator.rolltop.run(command)
    assert specification.names(simulator.traffic) >= set(calls.split())


@pytest.mark.parametrize(
    ("scenario", "managers"),
    [(ZONAL, "instanceGroupManagers"), (REGIONAL, "regionInstanceGroupManagers")],
    ids=["zonal", "regional"],
)
def test_a_roll_of_one_member(
    simulate: Simulate, specification: Specification, scenario: str, managers: str
) -> None:
    simulator = simulate(scenario)
    member = simulator.rolltop.show("web")["member_list"][0]["name"]
    simulator.rolltop.run(f"roll web --member {member} --yes")
    assert f"{managers}.recreateInstances" in specification.names(simulator.traffic)
