"""Machines that share one simulated cloud and one bucket."""

import json
import shlex
import subprocess
from pathlib import Path

from harness import BINARY, Json
from harness.rolltop import TIMEOUT, Outcome
from harness.simulator import Simulator
from servers import Bucket


class Machine:
    def __init__(self, home: Path, config: str, bucket: Bucket, time_scale: int) -> None:
        keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in bucket.keys.items())
        home.mkdir()
        (home / "alone.toml").write_text(config)
        (home / "config.toml").write_text(f"{config}\n[team]\n{keys}time_scale = {time_scale}\n")
        self.home = home
        self.processes: list[subprocess.Popen[str]] = []
        self.environment = bucket.environment | {
            "HOME": str(home),
            "USER": home.name,
            "ROLLTOP_CONFIG": str(home / "config.toml"),
            "ROLLTOP_STATE_DIR": str(home / "state"),
        }

    def start(self, arguments: str) -> subprocess.Popen[str]:
        process = subprocess.Popen(
            [str(BINARY), *shlex.split(arguments)],
            env=self.environment,
            cwd=self.home,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.processes.append(process)
        return process

    def run(self, arguments: str, *, exits: int = 0) -> Outcome:
        return finish(self.start(arguments), exits=exits)

    def plans(self) -> list[Json]:
        listed = self.run("plans -o json").json
        assert listed["team"]["error"] is None
        return list(listed["plans"])


def finish(process: subprocess.Popen[str], *, exits: int = 0) -> Outcome:
    stdout, stderr = process.communicate(timeout=TIMEOUT)
    assert process.returncode == exits, f"{process.args!r} exited {process.returncode}:\n{stdout}{stderr}"
    return Outcome(process.returncode, stdout, stderr)


class Team:
    def __init__(self, folder: Path, scenario: str, bucket: Bucket) -> None:
        self.folder, self.bucket = folder, bucket
        self.cloud = Simulator(folder, scenario, 500)
        self._machines: list[Machine] = []

    def machine(self, name: str, *, time_scale: int = 2) -> Machine:
        config = "stall_after = '1000h'\n" + (self.folder / "sim.toml").read_text()
        self._machines.append(Machine(self.folder / name, config, self.bucket, time_scale))
        return self._machines[-1]

    def writes(self) -> int:
        return int(self.cloud.control("counters").get("azure", {}).get("writes", 0))

    def replacements(self, name: str) -> list[int]:
        return [it["replaced"] for it in self.cloud.control("state")["azure"]["sets"][name]["instances"]]

    def hold_write(self, nth: int, kind: str) -> int:
        rule = {"when": {"write": True}, "nth": nth, "effect": {"kind": kind}}
        return int(self.cloud.control("faults", rule)["id"])

    def wait_until_held(self, fault: int) -> None:
        assert self.cloud.control(f"faults/{fault}?at_least=1&wait_millis=60000")["hits"] == 1

    def release(self, fault: int) -> None:
        self.cloud.delete(f"faults/{fault}")

    def close(self) -> None:
        for process in (process for machine in self._machines for process in machine.processes):
            process.kill()
            process.wait()
        self.cloud.close()
