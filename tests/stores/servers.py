"""Starts moto and Azurite on loopback, and makes an empty bucket in either."""

import base64
import ipaddress
import json
import os
import re
import ssl
import subprocess
import threading
import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.client import HTTPSConnection
from pathlib import Path
from wsgiref.types import StartResponse, WSGIEnvironment

import boto3
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server


@dataclass(frozen=True)
class Bucket:
    """The keys of a `[team]` table, and the variables that sign in."""

    keys: dict[str, str]
    environment: dict[str, str] = field(default_factory=dict)


class Moto:
    def __init__(self) -> None:
        # moto checks a condition and then writes, with no lock between, so it gets one request at a time.
        application, lock = DomainDispatcherApplication(create_backend_app), threading.Lock()

        def one_at_a_time(environment: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
            with lock:
                return list(application(environment, start_response))

        self._server = make_server("127.0.0.1", 0, one_at_a_time, threaded=True)
        self._endpoint = f"http://127.0.0.1:{self._server.port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def bucket(self) -> Bucket:
        name, login = (
            f"team-{uuid.uuid4().hex}",
            {"aws_access_key_id": "test", "aws_secret_access_key": "test"},
        )
        boto3.client("s3", "us-east-1", endpoint_url=self._endpoint, **login).create_bucket(Bucket=name)
        keys = {"url": f"s3://{name}/prod", "endpoint": self._endpoint, "auth": "environment"}
        return Bucket(keys, {variable.upper(): value for variable, value in login.items()})

    def close(self) -> None:
        self._server.shutdown()


class Azurite:
    """Serves HTTPS, because only then does it take a bearer token."""

    ACCOUNT = "acme"

    def __init__(self, folder: Path) -> None:
        self._certificate, private_key = _self_signed(folder)
        self._key = base64.b64encode(os.urandom(32)).decode()
        options = ["--blobHost", "127.0.0.1", "--blobPort", "0", "--inMemoryPersistence", "--silent"]
        options += ["--oauth", "basic", "--cert", str(self._certificate), "--key", str(private_key)]
        self._process = subprocess.Popen(
            [os.environ["ROLLTOP_NODE"], os.environ["ROLLTOP_AZURITE"], *options, "--disableTelemetry"],
            env={"AZURITE_ACCOUNTS": f"{self.ACCOUNT}:{self._key}"},
            cwd=folder,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert self._process.stdout
        ports = (re.search(r"listens on https://127\.0\.0\.1:(\d+)", line) for line in self._process.stdout)
        self._port = int(next(found for found in ports if found)[1])

    def bucket(self, *, signs_in_with: str) -> Bucket:
        name, token = f"team-{uuid.uuid4().hex}", _token()
        context = ssl.create_default_context(cafile=self._certificate)
        connection = HTTPSConnection("127.0.0.1", self._port, context=context)
        headers = {"authorization": f"Bearer {token}", "x-ms-version": "2023-11-03"}
        connection.request("PUT", f"/{self.ACCOUNT}/{name}?restype=container", headers=headers)
        assert connection.getresponse().status == 201
        connection.close()
        keys = {
            "url": f"az://{self.ACCOUNT}/{name}/prod",
            "endpoint": f"https://127.0.0.1:{self._port}",
            "ca_file": str(self._certificate),
        }
        if signs_in_with == "key":
            return Bucket(keys | {"auth": "environment"}, {"AZURE_STORAGE_KEY": self._key})
        return Bucket(keys | {"token_env": "STORAGE_TOKEN"}, {"STORAGE_TOKEN": token})

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()


def _token() -> str:
    """Azurite checks a token's issuer, audience and times, and not its signature."""
    now = int(time.time())
    claims = {"iss": "https://sts.windows.net/test/", "aud": "https://storage.azure.com"}
    parts = [
        {"alg": "RS256", "typ": "JWT"},
        claims | {"iat": now - 60, "nbf": now - 60, "exp": now + 3600},
        "-",
    ]
    return ".".join(
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts
    )


def _self_signed(folder: Path) -> tuple[Path, Path]:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Azurite")])
    addresses = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    day = timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(addresses, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    (folder / "certificate.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return folder / "certificate.pem", folder / "key.pem"
