"""What the generated dataclasses have in common."""

import dataclasses
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


class Message:
    """A message of the API. `dataclasses.asdict` turns one into plain data."""

    def __repr__(self) -> str:
        shown = (
            f"{field.name}={getattr(self, field.name)!r}"
            for field in dataclasses.fields(self)  # type: ignore[arg-type]
            if getattr(self, field.name) != field.default
        )
        return f"{type(self).__name__}({', '.join(shown)})"


@dataclass_transform(kw_only_default=True, frozen_default=True)
def message(cls: type[T]) -> type[T]:
    return dataclasses.dataclass(frozen=True, kw_only=True, repr=False)(cls)
