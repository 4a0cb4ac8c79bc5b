"""Has rolltop make each of its AWS calls. The `simulate` fixture checks the request and the reply."""

from dataclasses import replace

from harness.simulator import Simulate
from harness.specification import Specification


def test_reads(simulate: Simulate, specification: Specification) -> None:
    simulator = simulate("stuck-refresh", speed=1)
    simulator.rolltop.run("doctor")
    for name in "orders", "renderer", "payments":
        assert simulator.rolltop.show(name)["name"] == name
    assert specification.names(simulator.traffic) == {
        *("DescribeAutoScalingGroups", "DescribeInstanceRefreshes", "DescribeScalingActivities"),
        *("ListClusters", "ListNodegroups", "DescribeNodegroup", "ListUpdates", "DescribeUpdate"),
        *("DescribeLaunchTemplateVersions", "GetCallerIdentity"),
        *("DescribeTargetHealth", "DescribeLifecycleHooks", "DescribeInstances"),
    }


def test_a_clusters_endpoint(simulate: Simulate, specification: Specification) -> None:
    simulator = simulate('aws.pool = [{}]\nkubernetes.cluster = [{ name = "prod" }]')
    assert simulator.rolltop.show("workers")["kube_context"] == "prod"
    assert "DescribeCluster" in specification.names(simulator.traffic)


def test_the_reads_that_only_some_groups_need(simulate: Simulate, specification: Specification) -> None:
    simulator = simulate("""
        aws.page_size = 1
        aws.group = [
          { name = "warm", warm = 2, classic = true, grace = 60, age = "10s", maintenance = [100, 110] },
          { name = "parameter", parameter_image = true, requirements = true },
          { name = "hooked", launch_hook = "50m", refresh = { to = 2, began = "1m" } },
        ]
    """)
    assert len(simulator.rolltop.groups()) == 3
    assert specification.names(simulator.traffic) >= {
        *("DescribeWarmPool", "DescribeInstanceHealth", "DescribeInstances", "DescribeLifecycleHooks"),
    }


def test_writes(simulate: Simulate, specification: Specification) -> None:
    simulator = simulate("""
        aws.page_size = 1
        aws.pool = [{}, { name = "other" }]
        aws.group = [
          { name = "plain", bad = [2], refresh = { to = 2, began = "1m" } },
          { name = "mixed", mixed = ["c7g.large"], bad = [2], refresh = { to = 2, began = "1m" } },
        ]
    """)
    simulator.rolltop.run("rollback plain --yes")
    simulator.rolltop.run("rollback mixed --batch 50% --yes")
    simulator.rolltop.run("repoint plain mixed --to latest --yes")
    simulator.rolltop.run("repoint workers --to 2 --roll --yes")
    simulator.rolltop.run("timeline")
    assert specification.names(simulator.traffic) >= {
        *("RollbackInstanceRefresh", "CancelInstanceRefresh", "StartInstanceRefresh"),
        *("UpdateAutoScalingGroup", "UpdateNodegroupVersion"),
    }


def test_boot_logs_and_named_instances(simulate: Simulate, specification: Specification) -> None:
    simulator = simulate('aws.group = [{ size = 6, unhealthy = 1, mixed = ["t2.small", "m6i.large"] }]')
    first, second, third, *_ = (it["id"] for it in simulator.rolltop.show("web")["member_list"])
    simulator.rolltop.run("logs web")
    simulator.rolltop.run(f"roll web --member {first} --member {second} --member {third} --batch 2 --yes")
    assert specification.names(simulator.traffic) >= {
        *("GetConsoleOutput", "DescribeImages", "DescribeInstanceTypes"),
        "TerminateInstanceInAutoScalingGroup",
    }


def test_the_check_itself_sees_a_wrong_request(simulate: Simulate, specification: Specification) -> None:
    simulator = simulate("aws.group = [{}]")
    simulator.rolltop.groups()
    sent = next(each.request for each in simulator.traffic if b"MaxRecords" in each.request.content)
    faults = specification.violations(replace(sent, content=sent.content.replace(b"MaxRecords", b"Most")))
    assert [fault.rpartition(": ")[2] for fault in faults] == ["the signature is wrong", "unknown field"]
