import pytest

from clouds.azure.replay import subscription
from clouds.azure.specification import load
from harness.replay import Replay, StartReplay
from harness.specification import Specification


@pytest.fixture(scope="session")
def specification() -> Specification:
    return load()


@pytest.fixture
def replay(start_replay: StartReplay) -> Replay:
    return subscription(start_replay)
