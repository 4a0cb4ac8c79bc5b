from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

from servers import Azurite, Bucket, Moto
from team import Team

SCENARIO = """
azure.set = [
    { name = "api", size = 2, batch_time = "5s" },
    { name = "web", size = 4, batch_time = "5s" },
]
"""


@pytest.fixture(scope="session")
def moto() -> Iterator[Moto]:
    with closing(Moto()) as server:
        yield server


@pytest.fixture(scope="session")
def azurite(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Azurite]:
    with closing(Azurite(tmp_path_factory.mktemp("azurite"))) as server:
        yield server


@pytest.fixture(params=["moto", "azurite"])
def bucket(request: pytest.FixtureRequest) -> Bucket:
    server: Moto | Azurite = request.getfixturevalue(request.param)
    return server.bucket() if isinstance(server, Moto) else server.bucket(signs_in_with="token")


@pytest.fixture
def team(tmp_path: Path, bucket: Bucket) -> Iterator[Team]:
    with closing(Team(tmp_path, SCENARIO, bucket)) as team:
        yield team
