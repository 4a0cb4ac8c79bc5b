"""Nothing in the evidence goes unheeded: each recording is replayed, and each known trap has a test."""

import re
from pathlib import Path

import pytest

from harness import EVIDENCE, TALLY

SUITE = Path(__file__).parent
ROOT = SUITE.parent.parent

pytestmark = pytest.mark.parametrize("cloud", ["azure", "gcp", "spot", "aws"])


def text_of(folder: Path, pattern: str) -> str:
    return "".join(file.read_text() for file in folder.rglob(pattern))


def test_each_recording_is_replayed(cloud: str) -> None:
    tests = text_of(SUITE / "clouds" / cloud, "*.py")
    names = [file.stem for file in (EVIDENCE / "recordings" / cloud).glob("*.json")]
    assert names
    assert [name for name in names if f'"{name}"' not in tests] == []


def test_each_trap_has_a_test(cloud: str) -> None:
    [listed] = re.findall(
        r"(?ms)^## (?:\d+\. )?Traps$(.*?)^## ", (EVIDENCE / "clouds" / f"{cloud}.md").read_text()
    )
    traps = {int(number) for number in re.findall(r"(?m)^(\d+)\. ", listed)}
    tests = text_of(ROOT / "tests/e2e" / cloud, "*.rs") + text_of(ROOT / "src/clouds" / cloud, "*.rs")
    assert {int(number) for number in re.findall(r"fn trap_(\d\d)_", tests)} == traps != set()
    TALLY[f"{cloud}: known traps, each with a test"] = len(traps)
