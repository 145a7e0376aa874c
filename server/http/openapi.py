#!/usr/bin/env python3
"""Write openapi.json from the .proto files. Run it after changing one of them."""

import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    EnumDescriptorProto,
    FieldDescriptorProto,
    FileDescriptorSet,
    MethodDescriptorProto,
)

HERE = Path(__file__).resolve().parent
PROTOS = HERE.parents[1] / "proto"

Json = dict[str, Any]

# Each path's operation id, summary and methods.
ROUTES = {
    "/v1/jobs": ("jobs", "Look up jobs by `id`, or without it list them", "GetJobs", "ListJobs"),
    "/v1/watch": ("watch", "Follow jobs", "WatchJobs"),
    "/v1/why": ("why", "Explain why a job waits", "ExplainJob"),
    "/v1/demand": ("demand", "Get the capacity that pending jobs want", "GetDemand"),
    "/v1/demand/watch": ("watchDemand", "Follow the demand", "WatchDemand"),
    "/v1/history": ("history", "Get the queue at past times", "GetHistory"),
    "/v1/accounting": ("accounting", "Get accounting records", "GetAccounting"),
    "/v1/status": ("status", "Get the proxy's health", "GetStatus"),
}
TEXT_ROUTES = {
    "/metrics": "Prometheus metrics. Without a credential, only what any user may see",
    "/healthz": "200 while the daemon's loop runs",
    "/readyz": "200 once Slurm has answered; 503 before that, and while stopping",
}
ERRORS = {
    "INVALID_ARGUMENT": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "UNIMPLEMENTED": 405,
    "FAILED_PRECONDITION": 409,
    "RESOURCE_EXHAUSTED": 429,
    "INTERNAL": 500,
    "UNAVAILABLE": 503,
}
SCALARS = {
    FieldDescriptorProto.TYPE_STRING: "string",
    FieldDescriptorProto.TYPE_BYTES: "string",
    FieldDescriptorProto.TYPE_BOOL: "boolean",
    FieldDescriptorProto.TYPE_DOUBLE: "number",
    FieldDescriptorProto.TYPE_FLOAT: "number",
}


def reference(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def closed_object(properties: Json, required: list[str]) -> Json:
    shape = {"properties": properties, "required": required, "additionalProperties": False}
    return {"type": "object", **shape}


def short(type_name: str) -> str:
    return type_name.rpartition(".")[2]


def is_list(field: FieldDescriptorProto) -> bool:
    return field.label == FieldDescriptorProto.LABEL_REPEATED


def is_message(field: FieldDescriptorProto) -> bool:
    return field.type == FieldDescriptorProto.TYPE_MESSAGE


class Api:
    """The public protos, and the schemas that have been asked for so far."""

    def __init__(self) -> None:
        self.messages: dict[str, DescriptorProto] = {}
        self.enums: dict[str, EnumDescriptorProto] = {}
        self.methods: dict[str, MethodDescriptorProto] = {}
        self.comments: dict[str, str] = {}
        self.schemas: Json = {}
        with tempfile.NamedTemporaryFile() as out:
            files = sorted(PROTOS.glob("slurmstatus/v1/*.proto"))
            options = [f"-I{PROTOS}", "--include_source_info", f"-o{out.name}"]
            subprocess.run(["protoc", *options, *map(str, files)], check=True)
            compiled = FileDescriptorSet.FromString(out.read())
        for file in compiled.file:
            # A location's path holds descriptor.proto's field numbers, each with an index.
            notes = {
                tuple(place.path): " ".join(place.leading_comments.split())
                for place in file.source_code_info.location
            }
            for i, message in enumerate(file.message_type):
                self.messages[message.name] = message
                self.comments[message.name] = notes[4, i]
                for j, field in enumerate(message.field):
                    self.comments[f"{message.name}.{field.name}"] = notes[4, i, 2, j]
            for i, enum in enumerate(file.enum_type):
                self.enums[enum.name] = enum
                self.comments[enum.name] = notes[5, i]
            for i, service in enumerate(file.service):
                for j, method in enumerate(service.method):
                    self.methods[method.name] = method
                    self.comments[method.name] = notes[6, i, 2, j]

    def named(self, name: str) -> Json:
        if name not in self.schemas:
            self.schemas[name] = {}  # A JobResult has JobResults as its parts.
            schema = self.enum(name) if name in self.enums else self.message(name)
            self.schemas[name] = {"description": self.comments[name], **schema}
        return reference(name)

    def enum(self, name: str) -> Json:
        first, *others = (value.name for value in self.enums[name].value)
        prefix = first.removesuffix("UNSPECIFIED")
        return {"type": "string", "enum": ["UNKNOWN", *(v.removeprefix(prefix) for v in others)]}

    def field(self, field: FieldDescriptorProto) -> Json:
        if field.type_name:
            item = self.named(short(field.type_name))
        else:
            item = {"type": SCALARS.get(field.type, "integer")}
        return {"type": "array", "items": item} if is_list(field) else item

    def members(self, name: str) -> Json:
        return {
            field.name: {"description": self.comments[f"{name}.{field.name}"], **self.field(field)}
            for field in self.messages[name].field
        }

    def message(self, name: str) -> Json:
        """The form that proto/json.h writes."""
        members = self.members(name)
        if name == "Job":
            return closed_object(members, ["id", "state", "final"])
        if name == "JobResult":
            del members["job"]
            return closed_object(members | self.members("Job"), ["outcome", "id", "state", "final"])
        always = [
            field.name
            for field in self.messages[name].field
            if not field.HasField("oneof_index") and (is_list(field) or not is_message(field))
        ]
        return closed_object(members, always)

    def parameters(self, name: str, outer: str = "") -> Iterator[Json]:
        """The names that parameters.h takes; a list goes by its singular."""
        for field in self.messages[name].field:
            if is_message(field):
                yield from self.parameters(short(field.type_name), field.name)
                continue
            word = field.name
            if is_list(field) and word != "fields":
                word = word.removesuffix("s")
            yield {
                "name": f"{outer}_{word}" if outer not in ("", "filter") else word,
                "in": "query",
                "description": self.comments[f"{name}.{field.name}"],
                "schema": self.field(field),
            }

    def operation(self, name: str, summary: str, *method_names: str) -> Json:
        methods = [self.methods[method] for method in method_names]
        parameters: Json = {}
        for method in methods:
            for parameter in self.parameters(short(method.input_type)):
                parameters.setdefault(parameter["name"], parameter)
        if "cursor" in parameters:
            parameters["Last-Event-ID"] = {
                "name": "Last-Event-ID",
                "in": "header",
                "description": "The `id` of the last event. It overrides `cursor`.",
                "schema": {"type": "string"},
            }
        replies = [self.named(short(method.output_type)) for method in methods]
        content = {"schema": replies[0] if len(replies) == 1 else {"oneOf": replies}}
        success = {"description": "The answer.", "content": {"application/json": content}}
        if methods[0].server_streaming:
            success = {
                "description": "Events whose data has this schema. The last may be an `error` "
                "event, whose data is an Error.",
                "content": {"text/event-stream": content},
            }
        return {
            "operationId": name,
            "summary": summary,
            "description": "\n\n".join(self.comments[method] for method in method_names),
            "parameters": list(parameters.values()),
            "responses": {"200": success, "default": {"$ref": "#/components/responses/Error"}},
        }


def text_operation(path: str, summary: str) -> Json:
    reply = {"description": "Text.", "content": {"text/plain": {"schema": {"type": "string"}}}}
    return {
        "operationId": path.removeprefix("/"),
        "summary": summary,
        "security": [{}, {"token": []}, {"certificate": []}],
        "responses": {"200": reply, **({"503": reply} if path == "/readyz" else {})},
    }


def describe() -> Json:
    api = Api()
    paths = {path: {"get": api.operation(*route)} for path, route in ROUTES.items()}
    paths |= {path: {"get": text_operation(path, text)} for path, text in TEXT_ROUTES.items()}
    error = {"code": {"type": "string", "enum": list(ERRORS)}, "message": {"type": "string"}}
    api.schemas["Error"] = closed_object({"error": closed_object(error, list(error))}, ["error"])
    return {
        "openapi": "3.1.0",
        "info": {"title": "slurm-statusd", "summary": "The status of Slurm jobs", "version": "1"},
        "security": [{"token": []}, {"certificate": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {
                "token": {"type": "http", "scheme": "bearer"},
                "certificate": {"type": "mutualTLS"},
            },
            "responses": {
                "Error": {
                    "description": ", ".join(f"{code} {name}" for name, code in ERRORS.items()),
                    "content": {"application/json": {"schema": reference("Error")}},
                }
            },
            "schemas": dict(sorted(api.schemas.items())),
        },
    }


def render(document: Json) -> str:
    """Indented, but with each innermost object or list on one line."""
    innermost = re.compile(r"[\[{]\n(?:.*[^\[{\n]\n)+? *[\]}]")
    text = json.dumps(document, indent=2)
    return innermost.sub(lambda found: json.dumps(json.loads(found[0])), text) + "\n"


if __name__ == "__main__":
    (HERE / "openapi.json").write_text(render(describe()))
