"""The reads for which there is no Swagger file here are compared with those of Microsoft's SDKs."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from azure.core.exceptions import ResourceNotFoundError
from azure.mgmt.compute import ComputeManagementClient
from azure.mgmt.monitor import MonitorManagementClient
from azure.mgmt.resource.subscriptions import SubscriptionClient

from clouds.azure.vendor import options
from harness import Json
from harness.server import Request
from harness.simulator import Simulate, Simulator


def assert_asked_alike(simulator: Simulator, ending: str) -> tuple[Request, Request]:
    """Gives rolltop's request, and the SDK's."""
    calls = {
        each.request.is_rolltops: each.request
        for each in simulator.traffic
        if each.request.path.endswith(ending)
    }
    ours, theirs = calls[True], calls[False]
    assert (ours.method, ours.path, ours.query.keys()) == (theirs.method, theirs.path, theirs.query.keys())
    return ours, theirs


@pytest.mark.parametrize("image", ["1.0.0", "Canonical:ubuntu:22_04-lts:1.0.0"])
def test_the_versions_of_an_image(simulate: Simulate, image: str) -> None:
    simulator = simulate(f'[[azure.set]]\nname = "web"\nimage = "{image}"')
    compute: Json = ComputeManagementClient(**options(simulator))
    if ":" in image:
        versions = compute.virtual_machine_images.list("westeurope", "Canonical", "ubuntu", "22_04-lts")
    else:
        versions = compute.gallery_image_versions.list_by_gallery_image("images-rg", "apps", "web")
    assert {version.name for version in versions} == {"1.0.0", "2.0.0"}
    assert "2.0.0" in simulator.rolltop.run("repoint web --to 3.0.0 --yes", exits=2).text
    assert_asked_alike(simulator, "/versions")


@pytest.mark.parametrize("kind", ["shared", "community"])
def test_the_versions_in_another_tenants_gallery(simulate: Simulate, kind: str) -> None:
    """The simulator lists none of these, so only the requests are compared."""
    simulator = simulate(f'[[azure.set]]\nname = "web"\nimage = "/{kind}Galleries/g/images/i/versions/1.0.0"')
    versions = getattr(ComputeManagementClient(**options(simulator)), f"{kind}_gallery_image_versions")
    with pytest.raises(ResourceNotFoundError):
        list(versions.list("westeurope", "g", "i"))
    simulator.rolltop.run("repoint web --to 2.0.0 --yes")
    assert_asked_alike(simulator, "/versions")


def test_the_size_and_architecture_of_a_gallery_image(simulate: Simulate) -> None:
    gallery = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/images-rg"
    image = f"{gallery}/providers/Microsoft.Compute/galleries/apps/images/arm/versions/3.0.0"
    simulator = simulate(
        f'[[azure.set]]\nname = "web"\narm64 = ["{image}"]\nimage_sizes = {{ "{image}" = 64 }}'
    )
    compute: Json = ComputeManagementClient(**options(simulator))
    definition = compute.gallery_images.get("images-rg", "apps", "arm")
    version = compute.gallery_image_versions.get("images-rg", "apps", "arm", "3.0.0")
    assert (definition.architecture, version.storage_profile.os_disk_image.size_in_gb) == ("Arm64", 64)
    refusal = simulator.rolltop.run(f"repoint web --to {image} --yes", exits=5).text
    assert "Arm64" in refusal
    assert "64 GB" in refusal
    assert_asked_alike(simulator, "/arm")
    assert_asked_alike(simulator, "/3.0.0")


def test_the_architecture_of_a_marketplace_image(simulate: Simulate) -> None:
    image = "Canonical:ubuntu:arm:1.0.0"
    simulator = simulate(
        f'[[azure.set]]\nname = "web"\nimage = "Canonical:ubuntu:x64:1.0.0"\narm64 = ["{image}"]'
    )
    compute: Json = ComputeManagementClient(**options(simulator))
    assert compute.virtual_machine_images.get("westeurope", *image.split(":")).architecture == "Arm64"
    assert "Arm64" in simulator.rolltop.run(f"repoint web --to {image} --yes", exits=5).text
    assert_asked_alike(simulator, "/1.0.0")


def test_the_size_of_a_managed_image(simulate: Simulate) -> None:
    images = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/images-rg"
    image = f"{images}/providers/Microsoft.Compute/images/large"
    simulator = simulate(f'[[azure.set]]\nname = "web"\nimage_sizes = {{ "{image}" = 64 }}')
    compute: Json = ComputeManagementClient(**options(simulator))
    assert compute.images.get("images-rg", "large").storage_profile.os_disk.disk_size_gb == 64
    assert "64 GB" in simulator.rolltop.run(f"repoint web --to {image} --yes", exits=5).text
    assert_asked_alike(simulator, "/large")


def test_the_quota_of_a_region(simulate: Simulate) -> None:
    simulator = simulate('[[azure.pool]]\nname = "apps"\nsurge_quota = false')
    compute: Json = ComputeManagementClient(**options(simulator))
    skus = compute.resource_skus.list(filter="location eq 'westeurope'")
    [size] = [sku for sku in skus if sku.resource_type == "virtualMachines"]
    [usage] = [usage for usage in compute.usage.list("westeurope") if usage.name.value == size.family]
    refusal = simulator.rolltop.run("roll apps --yes", exits=5).text
    assert f"{usage.current_value} of {usage.limit}" in " ".join(refusal.split())
    assert_asked_alike(simulator, "/usages")
    ours, theirs = assert_asked_alike(simulator, "/skus")
    assert ours.query == theirs.query


def test_the_activity_log(simulate: Simulate) -> None:
    simulator = simulate('[[azure.set]]\nname = "web"\nmode = "rolling"\nbatch_time = "100h"')
    simulator.rolltop.run("repoint web --to 2.0.0 --roll --no-wait --yes")
    seen = simulator.rolltop.show("web")

    monitor: Json = MonitorManagementClient(**options(simulator))
    *_, entry = monitor.activity_logs.list(
        f"eventTimestamp ge '{an_hour_ago()}' and resourceUri eq '{seen['id']}'"
    )
    assert (entry.operation_name.value.split("/")[-1], entry.caller) == (
        "write",
        seen["rollout"]["started_by"],
    )
    ours, theirs = assert_asked_alike(simulator, "/values")
    assert ours.query["api-version"] == theirs.query["api-version"]


def test_the_timeline_has_what_the_sdk_reads_in_the_activity_log(simulate: Simulate) -> None:
    simulator = simulate('[[azure.set]]\nname = "web"\nmode = "rolling"\nbad = ["2.0.0"]')
    simulator.rolltop.run("repoint web --to 2.0.0 --roll --yes", exits=3)
    events = simulator.rolltop.run("timeline web -o json").json["events"]

    monitor: Json = MonitorManagementClient(**options(simulator))
    failed, *_, started = monitor.activity_logs.list(
        f"eventTimestamp ge '{an_hour_ago()}' and resourceGroupName eq 'web-rg'"
    )
    assert (started.status.value, failed.status.value) == ("Started", "Failed")
    code = json.loads(failed.properties["statusMessage"])["error"]["code"]
    [ours] = [it for it in events if it["origin"] == "cloud" and code in it["summary"]]
    assert (ours["actor"], ours["group"].lower()) == (failed.caller, failed.resource_id.lower())


def an_hour_ago() -> str:
    return (datetime.now(UTC) - timedelta(hours=1)).strftime("%Y-%m-%dT%H:%M:%SZ")


def test_the_subscriptions_of_a_login(simulate: Simulate) -> None:
    simulator = simulate("[azure.generate]\nsets = 2\nmembers = 1\nsubscriptions = 2")
    config = simulator.rolltop.home / "config.toml"
    lines = config.read_text().splitlines(keepends=True)
    config.write_text("".join(line for line in lines if not line.startswith("subscriptions")))

    unscoped = {name: value for name, value in options(simulator).items() if name != "subscription_id"}
    client: Json = SubscriptionClient(**unscoped)
    theirs = {subscription.subscription_id for subscription in client.subscriptions.list()}
    assert {group["account"] for group in simulator.rolltop.groups()} == theirs
    assert len(theirs) == 2
    assert_asked_alike(simulator, "/subscriptions")
