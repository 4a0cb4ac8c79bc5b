"""Google's `google-api-python-client` against the simulator, with rolltop watching."""

import pytest
from google.oauth2.credentials import Credentials
from googleapiclient.discovery import build
from googleapiclient.errors import HttpError

from harness import Json
from harness.rolltop import eventually
from harness.simulator import Simulate, Simulator

ZONAL = {"project": "demo", "zone": "us-central1-a"}
REGIONAL = {"project": "demo", "region": "us-central1"}


def client(simulator: Simulator, service: str = "compute") -> Json:
    endpoint = f"{simulator.origin}/compute/v1/" if service == "compute" else simulator.origin
    return build(
        service, "v1", credentials=Credentials("test-token"), client_options={"api_endpoint": endpoint}
    )


def finished(operations: Json, place: dict[str, str], operation: Json) -> Json:
    wait = operations.wait(**place, operation=operation["name"])
    return eventually(wait.execute, lambda polled: polled["status"] == "DONE")


def test_both_list_the_same_groups_across_pages(simulate: Simulate) -> None:
    simulator = simulate("[gcp]\npage_size = 3\ngenerate = { groups = 7, members = 4 }")
    ours = simulator.rolltop.groups()

    managers, theirs = client(simulator).instanceGroupManagers(), set()
    request = managers.aggregatedList(project=ours[0]["account"])
    while request:
        page = request.execute()
        for scope in page["items"].values():
            for group in scope.get("instanceGroupManagers", []):
                theirs.add((group["selfLink"].partition("/v1/")[2], group["targetSize"]))
        request = managers.aggregatedList_next(request, page)
    assert len(theirs) == 7
    assert {(group["id"], group["members"]["total"]) for group in ours} == theirs


@pytest.mark.parametrize("place", [ZONAL, REGIONAL], ids=["zonal", "regional"])
def test_an_update_is_started_polled_and_stopped(simulate: Simulate, place: dict[str, str]) -> None:
    location = place.get("zone") or place["region"]
    simulator = simulate(f"""
        [gcp]
        template = [{{ name = "web-2" }}]
        group = [{{ name = "web", size = 12, boot = "100h", location = "{location}" }}]
    """)
    compute, rolltop = client(simulator), simulator.rolltop
    managers = compute.instanceGroupManagers() if place is ZONAL else compute.regionInstanceGroupManagers()
    operations = compute.zoneOperations() if place is ZONAL else compute.regionOperations()
    web = place | {"instanceGroupManager": "web"}

    def patch(body: Json) -> None:
        assert "error" not in finished(operations, place, managers.patch(**web, body=body).execute())

    def on_new_template() -> list[Json]:
        vms = managers.listManagedInstances(**web).execute()["managedInstances"]
        return [vm for vm in vms if vm.get("version", {}).get("instanceTemplate", "").endswith("/web-2")]

    assert rolltop.show("web")["phase"] == "settled"
    versions = [{"instanceTemplate": "global/instanceTemplates/web-2"}]
    patch({"updatePolicy": {"type": "PROACTIVE"}, "versions": versions})
    booting = eventually(on_new_template)
    status, seen = managers.get(**web).execute()["status"], rolltop.show("web")
    assert (status["isStable"], status["versionTarget"]["isReached"]) == (False, False)
    assert (seen["phase"], seen["progress"]) == ("rolling", 0)
    assert seen["target"].endswith("web-2")
    assert {vm["name"] for vm in booting} <= {
        member["name"] for member in seen["member_list"] if member["action"]
    }

    patch({"updatePolicy": {"type": "OPPORTUNISTIC"}})
    simulator.control("meddle/gcp", {"group": "web", "boot": "1s"})
    group = eventually(managers.get(**web).execute, lambda group: group["status"]["isStable"])
    seen = rolltop.show("web")
    assert not group["status"]["versionTarget"]["isReached"]
    # Compute keeps no record of a stop, so one made elsewhere leaves a saved target that nothing is applying.
    assert (seen["phase"], seen["members"]["healthy"]) == ("pending", 12)
    assert 0 < seen["members"]["on_target"] == len(on_new_template()) < 12

    with pytest.raises(HttpError, match="Invalid fingerprint") as stale:
        patch({"fingerprint": "c3RhbGU=", "updatePolicy": {"type": "PROACTIVE"}})
    assert stale.value.status_code == 412


def test_a_node_pool_upgrade_is_polled_and_cancelled(simulate: Simulate) -> None:
    simulator = simulate("""
        [gcp]
        pool = [{ name = "apps", size = 4, to = "1.34.1-gke.100", updated = 1, upgrade = "drain-blocked" }]
    """)
    operations = client(simulator, "container").projects().locations().operations()
    [upgrade] = operations.list(parent="projects/demo/locations/-").execute()["operations"]
    metrics = {metric["name"]: int(metric["intValue"]) for metric in upgrade["progress"]["metrics"]}
    seen = simulator.rolltop.show("apps")
    assert (upgrade["status"], seen["rollout"]["state"]) == ("RUNNING", "running")
    assert seen["progress"] == metrics["NODES_DONE"] / metrics["NODES_TOTAL"] == 0.25

    name = f"projects/demo/locations/us-central1-a/operations/{upgrade['name']}"
    operations.cancel(name=name, body={}).execute()
    eventually(operations.get(name=name).execute, lambda operation: operation["status"] == "DONE")
    assert simulator.rolltop.show("apps")["phase"] == "halted"


def test_template_in_use(simulate: Simulate) -> None:
    simulator = simulate("template-in-use")
    compute = client(simulator)

    def delete() -> Json:
        operation = (
            compute.instanceTemplates().delete(project="demo", instanceTemplate="worker-1a2b3c4").execute()
        )
        return finished(compute.globalOperations(), {"project": "demo"}, operation)

    failed = delete()
    [error] = failed["error"]["errors"]
    assert (failed["httpErrorStatusCode"], error["code"]) == (400, "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE")

    simulator.rolltop.run("recover --from-error - --yes", stdin=error["message"])
    assert "error" not in delete()
    assert {group["replaced"] for group in simulator.control("state")["gcp"]["groups"].values()} == {0}


def test_template_in_use_refused_at_once(simulate: Simulate) -> None:
    simulator = simulate('[gcp]\nin_use_error = "at-once"\ngroup = [{ name = "web" }]')
    with pytest.raises(HttpError, match="resourceInUseByAnotherResource") as refusal:
        client(simulator).instanceTemplates().delete(project="demo", instanceTemplate="web-1").execute()
    assert refusal.value.status_code == 400
    assert simulator.rolltop.explain(refusal.value) == ["gcp-template-in-use"]
