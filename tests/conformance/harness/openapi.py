"""Reads operations out of Swagger 2 and OpenAPI 3 files."""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from harness import Json
from harness.schema import Schema
from harness.specification import Operation, Parameter


@cache
def document(file: Path) -> Schema:
    @cache
    def resolve(reference: str) -> Schema:
        other, _, pointer = reference.partition("#")
        root = document((file.parent / other).resolve() if other else file)
        node = root.node
        for key in pointer.split("/")[1:]:
            node = node[int(key) if isinstance(node, list) else key.replace("~1", "/")]
        return root.at(node)

    return Schema(json.loads(file.read_text(encoding="utf-8-sig")), resolve)


def operations(file: Path) -> Iterator[Operation]:
    root = document(file)
    for path, item in root.node["paths"].items():
        for method in item.keys() & {"get", "put", "post", "patch", "delete"}:
            node = item[method]
            query, body = {}, None
            for listed in item.get("parameters", []) + node.get("parameters", []):
                parameter = _followed(root, listed)
                schema = parameter.at(parameter.node.get("schema", parameter.node))
                described = Parameter(schema, parameter.node.get("required", False))
                if parameter.node["in"] == "query":
                    query[parameter.node["name"]] = described
                elif parameter.node["in"] == "body":
                    body = described
            if sent := _payload(root, node.get("requestBody", {})):
                body = Parameter(sent, node["requestBody"].get("required", False))
            replies = {status: _payload(root, reply) for status, reply in node["responses"].items()}
            yield Operation(node["operationId"], method.upper(), path, query, body, replies)


def _followed(root: Schema, node: Json) -> Schema:
    return root.resolve(node["$ref"]) if "$ref" in node else root.at(node)


def _payload(root: Schema, node: Json) -> Schema | None:
    holder = _followed(root, node)
    schema = holder.node.get("content", {}).get("application/json", holder.node).get("schema")
    return holder.at(schema) if schema else None
