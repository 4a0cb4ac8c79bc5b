"""Runs `rolltop sim` behind a proxy that records every request and reply."""

import json
import subprocess
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit

from harness import BINARY, Json
from harness.rolltop import TIMEOUT, Rolltop
from harness.server import FRAMING, Reply, Request, Server


def forward(origin: str, request: Request) -> Reply:
    headers = {name: value for name, value in request.headers.items() if name not in FRAMING}
    with closing(HTTPConnection(urlsplit(origin).netloc, timeout=TIMEOUT)) as connection:
        connection.request(request.method, request.target, request.content or None, headers)
        reply = connection.getresponse()
        return Reply(reply.status, reply.read(), {k.lower(): v for k, v in reply.getheaders()})


class Simulator:
    def __init__(self, home: Path, scenario: str, speed: int) -> None:
        """`scenario` is a built-in name, or the text of a file."""
        if "=" in scenario:
            (home / "scenario.toml").write_text(f"version = 1\n{scenario}")
            scenario = "scenario.toml"
        options = ["--scenario", scenario, "--speed", str(speed), "--write-config", "sim.toml", "--until-eof"]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            [str(BINARY), "sim", *options], env={}, cwd=home, stdin=pipe, stdout=pipe, stderr=pipe, text=True
        )
        assert self._process.stdout
        self._origin = self._process.stdout.readline().strip()
        assert self._origin, self._process.communicate()[1]

        self._proxy = Server(
            lambda request: forward(self._origin, request).relinked(self._origin, self.origin)
        )
        self.origin: str = self._proxy.origin
        self.traffic = self._proxy.traffic
        self.rolltop = Rolltop(home, (home / "sim.toml").read_text().replace(self._origin, self.origin))

    def control(self, path: str, body: Json = None) -> Json:
        content = b"" if body is None else json.dumps(body).encode()
        headers = {"content-type": "application/json"}
        reply = forward(
            self._origin, Request("POST" if content else "GET", f"/_sim/{path}", headers, content)
        )
        assert reply.status < 300, reply.content
        return reply.body

    def delete(self, path: str) -> None:
        assert forward(self._origin, Request("DELETE", f"/_sim/{path}", {}, b"")).status < 300

    def close(self) -> None:
        self._proxy.close()
        self._process.communicate(timeout=TIMEOUT)


class Simulate(Protocol):
    def __call__(self, scenario: str, speed: int = ...) -> Simulator: ...
