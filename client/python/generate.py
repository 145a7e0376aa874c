"""Writes slurm_status's dataclasses and descriptors from proto/. Needs grpcio-tools.

protoc's own Python output refuses to load on a protobuf runtime older than itself. Plain
descriptors load on any, so the package fits into environments that pin their own.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    EnumDescriptorProto,
    FieldDescriptorProto,
    FileDescriptorProto,
    FileDescriptorSet,
)

HERE = Path(__file__).resolve().parent
PROTO = HERE.parents[1] / "proto"
PACKAGE = HERE / "src/slurm_status"
HEADER = '"""Generated from proto/slurmstatus/v1 by generate.py. Do not edit."""\n'
SCALARS = {
    FieldDescriptorProto.TYPE_BOOL: ("bool", "False"),
    FieldDescriptorProto.TYPE_BYTES: ("bytes", 'b""'),
    FieldDescriptorProto.TYPE_DOUBLE: ("float", "0.0"),
    FieldDescriptorProto.TYPE_FLOAT: ("float", "0.0"),
    FieldDescriptorProto.TYPE_STRING: ("str", '""'),
}
# Comments by their place in a FileDescriptorProto, given as field numbers and indexes.
Comments = dict[tuple[int, ...], str]


def compile_protos() -> FileDescriptorSet:
    sources = sorted(PROTO.glob("slurmstatus/v1/*.proto"))
    if not sources:
        sys.exit(f"no protos in {PROTO}: build this package inside the whole repository")
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "descriptors")
        protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{PROTO}", f"-o{output}"]
        subprocess.run(
            [*protoc, "--include_imports", "--include_source_info", *sources], check=True
        )
        return FileDescriptorSet.FromString(output.read_bytes())


def enum_lines(enum: EnumDescriptorProto, comments: Comments, at: int) -> Iterator[str]:
    prefix = enum.value[0].name.removesuffix("UNSPECIFIED")
    yield f"\n\nclass {enum.name}(enum.StrEnum):\n    {comments.get((5, at), '')!r}\n"
    for index, value in enumerate(enum.value):
        name = value.name.removeprefix(prefix)
        yield f"    {name} = {name!r}\n    {comments.get((5, at, 2, index), '')!r}"


def declaration(field: FieldDescriptorProto) -> str:
    named = field.type_name.rpartition(".")[2]
    kind, default = (named, "") if named else SCALARS.get(field.type, ("int", "0"))
    if field.label == field.LABEL_REPEATED:
        return f"Sequence[{kind}] = ()"
    if field.type == field.TYPE_MESSAGE or field.HasField("oneof_index"):
        return f"{kind} | None = None"
    return f"{kind} = {default or f'{kind}.UNSPECIFIED'}"


def message_lines(message: DescriptorProto, comments: Comments, at: int) -> Iterator[str]:
    if message.nested_type or message.enum_type:
        sys.exit(f"{message.name}: nested types and maps are not supported")
    yield f"\n\n@_message\nclass {message.name}(Message):\n    {comments.get((4, at), '')!r}\n"
    for index, field in enumerate(message.field):
        yield f"    {field.name}: {declaration(field)}\n    {comments.get((4, at, 2, index), '')!r}"


def comments_of(file: FileDescriptorProto) -> Comments:
    places = file.source_code_info.location
    return {tuple(place.path): " ".join(place.leading_comments.split()) for place in places}


def write(name: str, text: str) -> None:
    """Replace a file in one step, since tests that run side by side import it."""
    path = PACKAGE / name
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)


def main() -> None:
    descriptors = compile_protos()
    enums: list[str] = []
    messages: list[str] = []
    for file in descriptors.file:
        comments = comments_of(file)
        file.ClearField("source_code_info")
        for at, enum in enumerate(file.enum_type):
            enums += enum_lines(enum, comments, at)
        for at, message in enumerate(file.message_type):
            messages += message_lines(message, comments, at)
    imports = [
        "from __future__ import annotations\n",
        "import enum",
        "from collections.abc import Sequence\n",
        "from ._message import Message",
        "from ._message import message as _message",
    ]
    write("messages.py", "\n".join([HEADER, *imports, *enums, *messages, ""]))
    write("_descriptors.py", f"{HEADER}\nDESCRIPTORS = {descriptors.SerializeToString()!r}\n")


if __name__ == "__main__":
    main()
