"""Turns the dataclasses into protobuf's bytes and back."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from . import messages
from ._descriptors import DESCRIPTORS
from ._message import Message

M = TypeVar("M", bound=Message)

# A pool of our own leaves the program free to load these protos too.
_POOL: Any = descriptor_pool.DescriptorPool()
for _file in descriptor_pb2.FileDescriptorSet.FromString(DESCRIPTORS).file:
    _POOL.Add(_file)


@functools.cache
def _wire_class(name: str) -> Any:
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"slurmstatus.v1.{name}"))


def _enum_members(enum: Any) -> dict[int, Any]:
    members = getattr(messages, enum.name)
    return {value.number: member for value, member in zip(enum.values, members, strict=True)}


def _is_list(owner: type, name: str) -> bool:
    return bool(getattr(owner, name) == ())


@functools.cache
def _reader(field: Any) -> tuple[str, Callable[[Any], Any] | None]:
    """Return a field's name, and what converts its value unless it is fine as it is."""
    repeated = _is_list(getattr(messages, field.containing_type.name), field.name)
    read: Callable[[Any], Any]
    if field.message_type:
        read = functools.partial(_from_wire, getattr(messages, field.message_type.name))
    elif field.enum_type:
        members = _enum_members(field.enum_type)

        def read(number: int) -> Any:
            return members.get(number, members[0])  # a newer proxy may know more values

    else:
        return field.name, tuple if repeated else None
    return field.name, (lambda values: tuple(map(read, values))) if repeated else read


def _from_wire(cls: type[M], wire: Any) -> M:
    # Unset fields fall through to the class's defaults, so a job costs only what was sent.
    built = object.__new__(cls)
    values = built.__dict__
    for field, value in wire.ListFields():
        name, read = _reader(field)
        values[name] = read(value) if read else value
    return built


def _value_to_wire(field: Any, value: Any) -> Any:
    if field.message_type:
        return _to_wire(value)
    if not field.enum_type:
        return value
    numbers = {member: number for number, member in _enum_members(field.enum_type).items()}
    if (name := str(value).upper()) not in numbers:
        raise ValueError(f"{field.name}: {value!r} is not one of {', '.join(numbers)}")
    return numbers[name]


def _to_wire(message: Message) -> Any:
    wire_class = _wire_class(type(message).__name__)
    values = {}
    for name, value in vars(message).items():
        field = wire_class.DESCRIPTOR.fields_by_name[name]
        if _is_list(type(message), name):
            items = [value] if isinstance(value, str) else value
            values[name] = [_value_to_wire(field, item) for item in items]
        elif value is not None:
            values[name] = _value_to_wire(field, value)
    return wire_class(**values)


def encode(message: Message) -> bytes:
    return bytes(_to_wire(message).SerializeToString())


def decode(cls: type[M], data: bytes) -> M:
    return _from_wire(cls, _wire_class(cls.__name__).FromString(data))
