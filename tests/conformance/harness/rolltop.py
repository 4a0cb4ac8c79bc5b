"""Running the binary in a home of its own."""

import json
import shlex
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from harness import BINARY, Json

#: Seconds. Only a hang reaches it.
PATIENCE = 90

T = TypeVar("T")


@dataclass(frozen=True)
class Outcome:
    code: int
    stdout: str
    stderr: str

    @property
    def text(self) -> str:
        """All that it printed, without the line breaks that it chose."""
        return " ".join((self.stdout + self.stderr).split())

    @property
    def json(self) -> Json:
        return json.loads(self.stdout)


class Rolltop:
    def __init__(self, home: Path, config: str) -> None:
        self.home = home
        (home / "config.toml").write_text(config)
        self._environment = {
            "HOME": str(home),
            "ROLLTOP_CONFIG": str(home / "config.toml"),
            "ROLLTOP_STATE_DIR": str(home / "state"),
            "TOKEN": "test-token",
        }

    def run(self, arguments: str, *, exits: int | tuple[int, ...] = 0, stdin: str = "") -> Outcome:
        done = subprocess.run(
            [str(BINARY), *shlex.split(arguments)],
            env=self._environment,
            cwd=self.home,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        allowed = (exits,) if isinstance(exits, int) else exits
        said = f"{done.stdout[-3000:]}{done.stderr[-3000:]}"
        assert done.returncode in allowed, f"rolltop {arguments} exited {done.returncode}:\n{said}"
        return Outcome(done.returncode, done.stdout, done.stderr)

    def groups(self, *, exits: int | tuple[int, ...] = 0) -> list[Json]:
        return list(self.run("status -o json", exits=exits).json["groups"])

    def show(self, target: str, *, exits: int = 0) -> Json:
        return self.run(f"show {shlex.quote(target)} -o json", exits=exits).json

    def explain(self, error: object) -> list[str]:
        """The ids of what it finds in an error, as a vendor's client words it."""
        return finding_ids(self.run("explain -o json", stdin=str(error)).json)


def finding_ids(document: Json) -> list[str]:
    return [finding["id"] for finding in document["findings"]]


def eventually(read: Callable[[], T], fits: Callable[[T], object] = bool) -> T:
    deadline = time.monotonic() + PATIENCE
    while not fits(value := read()):
        assert time.monotonic() < deadline, f"gave up waiting, at {value}"
        time.sleep(0.02)
    return value
