"""Varies a group's replies as APIs drift, and checks that this costs knowledge and never changes it.

Every variant becomes a group of its own in one fleet, so a single sweep also shows that an odd group takes no
other down with it.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeAlias

from harness import TALLY, Json
from harness.replay import Replay

#: Stands for the group's name, or for the part of its id that tells it from others.
NAME = "drifting"

WORD = re.compile(r"(\w+/)?[A-Z][A-Za-z_]*|\w+State/\w+")
#: Fields whose values only look like those of an enumeration.
NAMES = {"publisher", "offer"}
Place: TypeAlias = tuple[str | int, ...]


class Change(StrEnum):
    ABSENT = "absent"
    NULL = "null"
    NEW_WORD = "a new word"
    ODD_TYPE = "of an odd type"


@dataclass(frozen=True)
class Scene:
    """One group's replies. Patterns match the whole of a field's dotted path, without list indices."""

    cloud: str
    documents: Mapping[str, Json]
    #: Serves a fleet, given each group's documents by its name.
    lay_out: Callable[[Replay, Mapping[str, Json]], None]
    kind: str
    phase: str
    #: The fields without which the group is unknown, or cannot be told from the others.
    needed: str
    #: The fields whose loss does mean something else, with the phase that it means.
    telling: Mapping[str, str] = field(default_factory=dict)


def assert_survives_drift(replay: Replay, scene: Scene) -> None:
    variants = [(place, change) for place in _places(scene.documents) for change in _changes(scene, place)]
    fleet = {f"v{number:04}v": _varied(scene.documents, *variant) for number, variant in enumerate(variants)}
    fleet |= {"vplainv": scene.documents, "vgrownv": _grown(scene.documents)}
    scene.lay_out(replay, {name: _named(documents, name) for name, documents in fleet.items()})

    groups = [group for group in replay.rolltop.groups(exits=6) if group["kind"] == scene.kind]
    seen = {found[0]: _meaning(g, found[0]) for g in groups if (found := re.search(r"v\w{4,5}v", g["id"]))}
    plain = seen["vplainv"]
    assert plain["phase"] == scene.phase
    assert seen["vgrownv"] == plain, "unknown fields changed its meaning"

    faults = []
    for name, (place, change) in zip(fleet, variants, strict=False):
        path = ".".join(key for key in place if isinstance(key, str))
        if fault := _fault(scene, path, change, plain, seen.get(name)):
            faults.append(f"{path} {change}: {fault}")
    TALLY[f"{scene.cloud}: drifted variants"] += len(variants) + 1
    assert not faults, "\n".join(faults)


def _fault(scene: Scene, path: str, change: Change, plain: Json, seen: Json) -> str | None:
    is_needed = re.fullmatch(scene.needed, path)
    if seen is None:
        return None if is_needed else "the group is gone"
    if seen["phase"] == "unknown":
        return None if is_needed or change is Change.ODD_TYPE else "the group is unknown"
    if any(
        re.fullmatch(pattern, path) and seen["phase"] == phase for pattern, phase in scene.telling.items()
    ):
        return None
    is_kept = (
        (seen["phase"], seen["owner"]) == (plain["phase"], plain["owner"])
        and seen["target"] in (plain["target"], None)
        and all((seen[count] or 0) <= (plain[count] or 0) for count in ("on_target", "healthy"))
    )
    return None if is_kept else f"{ {key: value for key, value in seen.items() if value != plain[key]} }"


def _meaning(group: Json, name: str) -> Json:
    meaning = {key: group[key] for key in ("phase", "owner", "target", "progress")} | group["members"]
    return json.loads(json.dumps(meaning).replace(name, NAME))


def _places(value: Json, place: Place = ()) -> Iterator[Place]:
    """Every field below the documents themselves. The first item stands for a list."""
    if isinstance(value, list) and value:
        yield from _places(value[0], (*place, 0))
    elif isinstance(value, dict):
        for key, inner in value.items():
            if place:
                yield (*place, key)
            yield from _places(inner, (*place, key))


def _at(documents: Json, place: Sequence[str | int]) -> Json:
    for key in place:
        documents = documents[key]
    return documents


def _changes(scene: Scene, place: Place) -> list[Change]:
    value = _at(scene.documents, place)
    is_word = isinstance(value, str) and WORD.fullmatch(value) and place[-1] not in NAMES
    return [change for change in Change if is_word or change is not Change.NEW_WORD]


def _varied(documents: Json, place: Place, change: Change) -> Json:
    documents = deepcopy(documents)
    holder, key = _at(documents, place[:-1]), place[-1]
    match change:
        case Change.ABSENT:
            del holder[key]
        case Change.NULL:
            holder[key] = None
        case Change.NEW_WORD:
            holder[key] = re.sub(r"\w+$", "Novel", holder[key])
        case Change.ODD_TYPE:
            holder[key] = 0.5
    return documents


def _grown(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _grown(inner) for key, inner in value.items()} | {"novelField": {"of": [1, None]}}
    return [_grown(item) for item in value] if isinstance(value, list) else value


def _named(documents: Json, name: str) -> Json:
    return json.loads(json.dumps(documents).replace(NAME, name))


def renamed(document: Json, name: str) -> Json:
    """The document with `NAME` wherever it had this name."""
    return json.loads(json.dumps(document).replace(name, NAME))
