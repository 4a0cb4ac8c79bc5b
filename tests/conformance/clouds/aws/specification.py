"""Checks requests and replies against botocore's service models, and signatures against its signer."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from urllib.parse import parse_qsl
from xml.etree import ElementTree

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.model import OperationModel, ServiceModel, Shape
from botocore.session import get_session

from harness import Json
from harness.server import Reply, Request
from harness.specification import Operation, Specification

#: The keys in the configs that the simulator writes.
KEYS = Credentials("SIMULATEDKEY", "simulated-secret-key")
SIGNATURE = re.compile(
    r"Credential=\w+/\d+/([\w-]+)/(\w+)/aws4_request, SignedHeaders=(\S+), Signature=(\w+)"
)


@cache
def service(name: str) -> ServiceModel:
    return get_session().get_service_model(name)


def form(request: Request) -> dict[str, str]:
    return dict(parse_qsl(request.content.decode(), keep_blank_values=True)) if request.path == "/" else {}


def model_of(request: Request) -> OperationModel | None:
    signed = SIGNATURE.search(request.headers.get("authorization", ""))
    if not signed:
        return None
    # Classic and newer load balancers use the same signing name.
    balancers = "elb" if form(request).get("Version") == "2012-06-01" else "elbv2"
    api = service(balancers if signed[2] == "elasticloadbalancing" else signed[2])
    if action := form(request).get("Action"):
        return api.operation_model(action) if action in api.operation_names else None
    for model in map(api.operation_model, api.operation_names):
        route = re.sub(r"\{\w+\}", "[^/]+", model.http["requestUri"])
        if model.http["method"] == request.method and re.fullmatch(route, request.path):
            return model
    return None


def wire_name(name: str, shape: Shape) -> str:
    return str(shape.serialization.get("name", name))


class ServiceModels(Specification):
    """Identifies an operation by its `Action`. Requests are forms, and replies are XML."""

    def operation(self, request: Request) -> Operation | None:
        model = model_of(request)
        return Operation(model.name, request.method, request.path, {}, None, {}) if model else None

    def violations(self, request: Request, reply: Reply | None = None) -> list[str]:
        model = model_of(request)
        if model is None:
            return [f"{request.method} {request.path}: no such operation"]
        if reply is None:
            return [f"{model.name} request {fault}" for fault in _request_faults(model, request)]
        return [f"{model.name} reply {fault}" for fault in _reply_faults(model, reply)]


def load() -> Specification:
    return ServiceModels("aws", [], [])


def _request_faults(model: OperationModel, request: Request) -> Iterator[str]:
    if not _is_signed_as_botocore_would(request):
        yield "authorization: the signature is wrong"
    if model.service_model.protocol == "rest-json":
        members = model.input_shape.members.items()
        in_query = {wire_name(n, s) for n, s in members if s.serialization.get("location") == "querystring"}
        yield from (f"?{name}: unknown parameter" for name in request.query.keys() - in_query)
        yield from _json_faults(request.body or {}, model.input_shape, "$")
        return
    fields = form(request)
    del fields["Action"]
    if fields.pop("Version") != model.service_model.api_version:
        yield "Version: not the model's"
    yield from (f"{name}: missing" for name in model.input_shape.required_members if name not in fields)
    for name, text in fields.items():
        shape = _field_shape(model.input_shape, name.split("."), model.service_model.protocol)
        yield from _scalar_faults(text, shape, name) if shape else [f"{name}: unknown field"]


def _is_signed_as_botocore_would(request: Request) -> bool:
    signed = SIGNATURE.search(request.headers["authorization"])
    assert signed
    region, name, headers, signature = signed.groups()
    url, covered = f"http://{request.headers['host']}{request.target}", headers.split(";")
    again = AWSRequest(request.method, url, {it: request.headers[it] for it in covered}, request.content)
    again.context["timestamp"] = request.headers["x-amz-date"]
    signer = SigV4Auth(KEYS, name, region)
    expected = signer.signature(signer.string_to_sign(again, signer.canonical_request(again)), again)
    return "host" in covered and bool(signature == expected)


def _field_shape(shape: Shape, parts: list[str], protocol: str) -> Shape | None:
    if shape.type_name == "list":
        prefix = [] if protocol == "ec2" else [wire_name("member", shape.member)]
        index, *rest = parts[len(prefix) :] or [""]
        is_item = parts[: len(prefix)] == prefix and index.isdigit() and int(index) > 0
        return _field_shape(shape.member, rest, protocol) if is_item else None
    if shape.type_name != "structure":
        return None if parts else shape
    members = _members(shape)
    if protocol == "ec2":
        # In a request, a field's name is the capitalised form of its name in a reply.
        members = {name[0].upper() + name[1:]: member for name, member in members.items()}
    member = members.get(parts[0]) if parts else None
    return _field_shape(member, parts[1:], protocol) if member else None


def _members(shape: Shape) -> dict[str, Shape]:
    return {wire_name(name, member): member for name, member in shape.members.items()}


def _reply_faults(model: OperationModel, reply: Reply) -> Iterator[str]:
    if reply.status >= 400:
        return
    if model.service_model.protocol == "rest-json":
        yield from _json_faults(reply.body, model.output_shape, "$")
    elif model.output_shape:
        root = ElementTree.fromstring(reply.content)
        wrapper = model.output_shape.serialization.get("resultWrapper")
        result = root.find(f"{{*}}{wrapper}") if wrapper else root
        yield from ["$: no result"] if result is None else _xml_faults(result, model.output_shape, "$")


def _xml_faults(element: ElementTree.Element, shape: Shape, where: str) -> Iterator[str]:
    if shape.type_name == "structure":
        members = _members(shape)
    elif shape.type_name == "list":
        members = {wire_name("member", shape.member): shape.member}
    else:
        yield from _scalar_faults(element.text or "", shape, where)
        return
    for child in element:
        name = child.tag.rpartition("}")[2]
        if name in members:
            yield from _xml_faults(child, members[name], f"{where}.{name}")
        elif name != "requestId":
            yield f"{where}.{name}: unknown field"


def _json_faults(value: Json, shape: Shape, where: str) -> Iterator[str]:
    if shape.type_name == "structure":
        for name, field in value.items():
            if name not in shape.members:
                yield f"{where}.{name}: unknown field"
            elif field is not None:
                yield from _json_faults(field, shape.members[name], f"{where}.{name}")
    elif shape.type_name == "list":
        for item in value:
            yield from _json_faults(item, shape.member, f"{where}[]")
    elif shape.type_name == "map":
        for name, item in value.items():
            yield from _json_faults(item, shape.value, f"{where}.{name}")
    elif not isinstance(value, {"string": str, "boolean": bool}.get(shape.type_name, int | float)):
        yield f"{where}: not {shape.type_name}"
    elif shape.type_name in ("string", "integer"):
        yield from _scalar_faults(str(value), shape, where)


def _scalar_faults(text: str, shape: Shape, where: str) -> Iterator[str]:
    size = len(text)
    try:
        if shape.type_name in ("integer", "long"):
            size = int(text)
        elif shape.type_name == "timestamp":
            datetime.fromisoformat(text)
    except ValueError:
        yield f"{where}: not {shape.type_name}"
    allowed = ["true", "false"] if shape.type_name == "boolean" else shape.metadata.get("enum")
    if allowed and text not in allowed:
        yield f"{where}: {text} is not one of its values"
    if not shape.metadata.get("min", size) <= size <= shape.metadata.get("max", size):
        yield f"{where}: out of range"
