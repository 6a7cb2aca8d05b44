"""What stands for a stored value that an import does not build."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from forkpoint import pointers
from forkpoint.text import printable
from forkpoint.values import shapes
from forkpoint.values.lost import Lost


class Unrestored:
    """A value that was not built.

    Shows as the stored data did. It is saved as a lost value, which is what a fork gets.
    """

    def __reduce__(self) -> tuple[type[Lost], tuple[str]]:
        return Lost, (type(self).__name__,)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}, not restored>"


def unrestored(name: object, data: Any, reason: str) -> Unrestored:
    value: Unrestored = type(printable(str(name))[:200], (Unrestored,), {})()
    vars(value).update({"$not_restored": reason, "data": data})
    return value


def places_in(value: Any, path: tuple[object, ...] = ()) -> Iterator[list[str]]:
    """The pointer and the type of each part that is not restored."""
    if isinstance(value, Unrestored):
        yield [printable(pointers.join(path)), type(value).__name__]
    elif not shapes.is_scalar(value):
        shape = shapes.shape(value)
        if shape.kind != "scalar":
            for key, part in enumerate(shape.parts) if shape.kind == "list" else shape.parts.items():
                yield from places_in(part, (*path, key))
