"""Checks a table that sorts every field of a vendor's schema by what rolltop does with it.

A table is a TOML file in `clouds/CLOUD/fields/`, with a section for each object:

    [group]
    handled = ["id", "strategy.{gracePeriod, drainingTimeout}"]
    shown = ["region"]

    [group.refused]
    "Why a plan is refused." = ["canary"]

    [group.irrelevant]
    "Why it has no bearing on a rollout." = ["logging", "canary.*"]

    [group.unspecified]
    "How it is known to exist." = ["strategy.gracePeriod"]

Lists and maps add nothing to a path. Only an irrelevant object is sorted as a whole, and only if nothing
inside it is sorted. An object in another class stands for its presence, so its fields still need sorting:
`canary.*` is all of them. `unspecified` adds fields that the vendor's file lacks, which are then sorted too.
"""

import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

from botocore.model import Shape

from harness import COUNTS, Json
from harness.schema import Schema
from harness.specification import Specification

CLOUDS = Path(__file__).parents[3] / "src/clouds"
USED = ("handled", "shown", "refused")


def of_schema(*schemas: Schema, under: str = "") -> set[str]:
    """The path of every field in any of the schemas, or in the object at the path `under`."""
    return _below({path for schema in schemas for path in _schema_paths(schema, frozenset())}, under)


def of_reply(specification: Specification, *operations: str, under: str = "") -> set[str]:
    """The same, for the replies of the operations with these names."""
    replies = {operation.name: operation.replies.get("200") for operation in specification.operations}
    schemas = [schema for name in operations if (schema := replies[name])]
    assert len(schemas) == len(operations), f"not all of {operations} have a reply"
    return of_schema(*schemas, under=under)


def of_shape(*shapes: Shape, under: str = "") -> set[str]:
    """The same, for botocore's shapes. Fields have the model's names, which in EC2 are not the wire's."""
    return _below({path for shape in shapes for path in _shape_paths(shape, frozenset())}, under)


def assert_sorted(table: Path, objects: Mapping[str, set[str]]) -> None:
    """`objects` has the specification's fields for each section of the table."""
    cloud, sections = table.parents[1].name, tomllib.loads(table.read_text())
    found = [f"[{name}] is no object that the test gives" for name in sections.keys() - objects.keys()]
    for name, fields in objects.items():
        found += (
            f"[{name}] {problem}" for problem in problems(sections.get(name, {}), fields, _words_in(cloud))
        )
        COUNTS[f"{cloud}: specified fields, each sorted"] += len(fields)
    assert not found, f"In {table.name}:\n" + "\n".join(found)


def problems(section: Json, specified: set[str], source_words: frozenset[str]) -> list[str]:
    found = [f"{key}: no such class" for key in section.keys() - {*USED, "irrelevant", "unspecified"}]
    found += (
        f'{key}: give reasons, as in "Why." = ["field"]'
        for key in ("refused", "irrelevant", "unspecified")
        if not isinstance(section.get(key, {}), dict) or "" in section.get(key, {})
    )
    added = _listed(section, "unspecified")
    found += (f"{path}: is in the specification" for path in added if path in specified)
    fields = specified | {part for path in added for part in (path, *_ancestors(path))}

    used = [path for name in USED for path in _listed(section, name)]
    irrelevant = [path for entry in _listed(section, "irrelevant") for path in _starred(entry, fields)]
    counts, whole = Counter(used + irrelevant), set(irrelevant)
    found += (f"{path}: sorted twice" for path, count in counts.items() if count > 1)
    found += (f"{path}: not in the specification" for path in counts if path not in fields)
    found += (
        f"{path}: inside {outer}, which is irrelevant as a whole"
        for path in counts
        for outer in _ancestors(path)
        if outer in whole
    )
    found += (
        f"{path}: the cloud's source never mentions it"
        for path in used
        if _fold(path.rpartition(".")[2]) not in source_words
    )

    # The outermost unsorted object stands for all of its fields, which keeps the message short.
    opened = {outer for path in counts for outer in _ancestors(path)} | set(used)
    found += (
        f"{path}: not sorted"
        for path in fields - counts.keys() - opened
        if all(outer in opened and outer not in whole for outer in _ancestors(path))
    )
    return sorted(found)


def words(rust: str) -> frozenset[str]:
    """The names in Rust code and its strings, apart from comments and unit tests."""
    code = re.sub(r"(?ms)^#\[cfg\(test\)\]\nmod \w+ \{.*?^\}", "", rust)
    return frozenset(map(_fold, re.findall(r"\w+", re.sub(r"(?m)(^|\s)//.*", "", code))))


@cache
def _words_in(cloud: str) -> frozenset[str]:
    own = (file for file in (CLOUDS / cloud).rglob("*.rs") if file.name != "tests.rs")
    files = (*own, CLOUDS / "shared/tags.rs")
    return words("\n".join(file.read_text() for file in files))


def _fold(name: str) -> str:
    """Serde spells `imageId` and `ImageId` as `image_id`."""
    return re.sub(r"[\W_]", "", name).lower()


def _listed(section: Json, name: str) -> list[str]:
    value = section.get(name, [])
    entries = [entry for group in value.values() for entry in group] if isinstance(value, dict) else value
    return [path for entry in entries for path in _expanded(entry)]


def _expanded(entry: str) -> list[str]:
    """`a.{b, c}` is `a.b` and `a.c`."""
    braces = re.fullmatch(r"(?s)([^{}]*)\{([^{}]*)\}(.*)", entry)
    if not braces:
        return [entry.strip()]
    before, names, after = braces.groups()
    return [path for name in names.split(",") for path in _expanded(before + name.strip() + after)]


def _starred(entry: str, fields: set[str]) -> list[str]:
    outer, _, last = entry.rpartition(".")
    inside = [path for path in fields if path.rpartition(".")[0] == outer] if outer and last == "*" else []
    return inside or [entry]


def _ancestors(path: str) -> Iterator[str]:
    while path := path.rpartition(".")[0]:
        yield path


def _below(paths: Iterable[str], under: str) -> set[str]:
    prefix = f"{under}." if under else ""
    found = {path.removeprefix(prefix) for path in paths if path.startswith(prefix)}
    assert found, f"the schema has no fields under {under!r}"
    return found


def _schema_paths(schema: Schema, enclosing: frozenset[int]) -> Iterator[str]:
    """An object that contains its own type is not entered again."""
    node = schema.node
    if not isinstance(node, dict) or id(node) in enclosing:
        return
    enclosing |= {id(node)}
    # Azure's template schema offers a template expression, by URL, in place of any value.
    if "$ref" in node and not node["$ref"].startswith("https://"):
        yield from _schema_paths(schema.resolve(node["$ref"]), enclosing)
    branches = (branch for key in ("allOf", "oneOf", "anyOf") for branch in node.get(key, []))
    for part in (*branches, node.get("items"), node.get("additionalProperties")):
        yield from _schema_paths(schema.at(part), enclosing)
    for name, field in node.get("properties", {}).items():
        yield name
        yield from (f"{name}.{path}" for path in _schema_paths(schema.at(field), enclosing))


def _shape_paths(shape: Shape, enclosing: frozenset[str]) -> Iterator[str]:
    if shape.type_name in ("list", "map"):
        yield from _shape_paths(shape.member if shape.type_name == "list" else shape.value, enclosing)
    elif shape.type_name == "structure" and shape.name not in enclosing:
        for name, member in shape.members.items():
            yield name
            yield from (f"{name}.{path}" for path in _shape_paths(member, enclosing | {shape.name}))
