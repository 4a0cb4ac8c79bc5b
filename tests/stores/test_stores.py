"""Each test runs against each store."""

import shutil
import signal
from contextlib import closing
from pathlib import Path

from conftest import SCENARIO
from harness.rolltop import eventually
from servers import Azurite
from team import Machine, Team, finish

ROLL = "roll web --include-current --batch 1 --yes"


def wait_for_state(machine: Machine, state: str) -> None:
    eventually(machine.plans, lambda plans: plans and plans[0]["state"] == state)


def test_doctor_proves_conditional_writes(team: Team) -> None:
    checks = team.machine("laptop").run("doctor -o json").json["team"]["checks"]
    assert [(it["what"], it["health"]) for it in checks] == [
        ("read the log", "ok"),
        ("conditional writes", "ok"),
    ]


def test_a_missing_bucket_is_not_an_empty_one(team: Team) -> None:
    team.bucket.keys["url"] = team.bucket.keys["url"].replace("/team-", "/mistyped-")
    laptop = team.machine("laptop")
    assert "create the bucket" in laptop.run("doctor", exits=1).text
    assert "team-unreachable" in laptop.run(ROLL, exits=5).text


def test_azure_takes_an_account_key_and_a_wrong_one_is_named(tmp_path: Path, azurite: Azurite) -> None:
    with closing(Team(tmp_path, SCENARIO, azurite.bucket(signs_in_with="key"))) as team:
        team.machine("ci").run(ROLL)
        laptop = team.machine("laptop")
        assert laptop.plans()[0]["state"] == "done"
        laptop.environment["AZURE_STORAGE_KEY"] = "d3Jvbmcga2V5"
        assert "Authorization" in laptop.run("doctor", exits=1).text


def test_a_deploy_passes_through_three_machines_and_is_rolled_back(team: Team) -> None:
    ci = team.machine("ci")
    ci.run("repoint api web --to 2.0.0 --roll --batch 1 --waves 1,rest --hold --detach --yes")
    shutil.rmtree(ci.home)

    laptop = team.machine("laptop", time_scale=10)
    assert laptop.plans()[0]["state"] == "awaiting-promotion"
    fault = team.hold_write(3, "hold-after")
    promoting = laptop.start("promote --yes")
    team.wait_until_held(fault)
    promoting.kill()
    team.release(fault)

    third = team.machine("third")
    wait_for_state(third, "interrupted")
    third.run("resume --yes")
    assert (team.replacements("api"), team.replacements("web"), team.writes()) == ([1] * 2, [1] * 4, 8)
    third.run("rollback --plan last --yes")
    sets = team.cloud.control("state")["azure"]["sets"]
    assert ([it["image"] for it in sets.values()], team.replacements("web")) == (["1.0.0"] * 2, [2] * 4)


def test_of_ten_machines_that_race_for_a_group_exactly_one_writes(team: Team) -> None:
    fault = team.hold_write(1, "hold-before")
    machines = [team.machine(f"runner-{number}", time_scale=1) for number in range(10)]
    racing = [machine.start("repoint web --to 2.0.0 --roll --batch 1 --yes") for machine in machines]
    running = eventually(lambda: [it for it in racing if it.poll() is None], lambda left: len(left) <= 1)
    team.wait_until_held(fault)
    team.release(fault)
    for process in racing:
        outcome = finish(process, exits=0 if process in running else 5)
        assert process in running or "busy" in outcome.text
    assert (team.replacements("web"), team.writes()) == ([1] * 4, 5)


def test_a_holder_that_wakes_after_its_lease_sends_nothing_more(team: Team) -> None:
    fault = team.hold_write(2, "hold-after")
    running = team.machine("ci", time_scale=10).start(ROLL)
    team.wait_until_held(fault)
    running.send_signal(signal.SIGSTOP)
    team.release(fault)

    laptop = team.machine("laptop")
    wait_for_state(laptop, "interrupted")
    laptop.run("resume --discard")
    running.send_signal(signal.SIGCONT)
    assert "lease" in finish(running, exits=1).text
    assert team.writes() == 2


def test_a_cancel_stops_a_plan_on_another_machine(team: Team) -> None:
    running = team.machine("ci").start("repoint api web --to 2.0.0 --roll --waves 1,rest --hold --yes")
    laptop = team.machine("laptop")
    wait_for_state(laptop, "awaiting-promotion")
    laptop.run("cancel web --yes")
    assert "laptop's cancel" in finish(running, exits=3).text


def test_an_earlier_journal_is_uploaded_once_and_a_long_log_is_read_in_order(team: Team) -> None:
    ci = team.machine("ci")
    ci.run(f"{ROLL} --config alone.toml")
    for _ in range(3):
        ci.run(ROLL)
    local = ci.run("journal -n 1000 -o json --config alone.toml").json["entries"]
    assert team.machine("laptop").run("journal -n 1000 -o json").json["entries"] == local
