import pytest

from clouds.aws.specification import load
from harness.specification import Specification


@pytest.fixture(scope="session")
def specification() -> Specification:
    return load()
