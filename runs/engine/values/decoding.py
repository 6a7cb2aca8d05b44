"""From a cell back to the live value, with today's classes."""

from __future__ import annotations

import dataclasses
import json
from typing import Any

from pydantic import BaseModel

from ..errors import ForkpointError, RestoreError
from ..masking import SECRETS
from . import pickles
from .blobs import Blobs
from .cells import Cell, Cells, compact
from .encoding import Held
from .lost import Lost


class Decoder:
    def __init__(self, blobs: Blobs, dialect: pickles.Dialect | None = None) -> None:
        self._blobs = blobs
        self._cells = Cells(blobs.fetch)
        self._dialect = dialect or pickles.Dialect()

    def decode(self, text: str) -> Any:
        cell = json.loads(text)
        self._cells.load_all(cell)
        try:
            return self._value(cell)
        except ForkpointError:
            raise
        except Exception as error:
            raise RestoreError(
                f"Today's code cannot restore a value in this checkpoint: {type(error).__name__}: {error}"
            ) from error

    def _value(self, cell: Cell) -> Any:
        cell = self._cells.resolve(cell)
        if not isinstance(cell, list):
            return cell
        tag = cell[0]
        if tag in ("list", "tuple"):
            items = [self._value(item) for item in self._cells.items(cell[1])]
            return items if tag == "list" else tuple(items)
        if tag == "dict":
            return self._fields(cell[1])
        if tag == "object":
            return _instance(pickles.find_class(*cell[1].split(":")), self._fields(cell[2]), self._value(cell[3]))
        if tag == "pickle":
            return pickles.load(pickles.Pickled(cell[1], cell[2]), self._blobs, self._dialect)
        if tag == "secret":
            return SECRETS.join(cell[1])
        if tag == "held":
            return Held(compact(cell[1]))
        if tag == "lost":
            return Lost(cell[1])
        raise RestoreError(f"This checkpoint has a value of the unknown form {tag!r}. Upgrade Forkpoint.")

    def _fields(self, items: Any) -> dict[str, Any]:
        return {key: self._value(cell) for key, cell in self._cells.items(items)}


def _instance(kind: Any, fields: dict[str, Any], hidden: Any) -> Any:
    """Runs no validator and no `__init__`. A field that the class has gained gets its default."""
    instance = kind.__new__(kind)
    if issubclass(kind, BaseModel):
        given, extra, private = hidden
        extras = None if extra is None else {name: fields.pop(name) for name in extra}
        for name, info in kind.model_fields.items():
            if name not in fields and not info.is_required():
                fields[name] = info.get_default(call_default_factory=True, validated_data=fields)
        state = {"__pydantic_fields_set__": set(given), "__pydantic_extra__": extras, "__pydantic_private__": private}
        BaseModel.__setstate__(instance, {"__dict__": fields, **state})
        return instance
    for field in dataclasses.fields(kind):
        if field.name not in fields and field.default_factory is not dataclasses.MISSING:
            fields[field.name] = field.default_factory()
        elif field.name not in fields and field.default is not dataclasses.MISSING:
            fields[field.name] = field.default
    for name, value in fields.items():
        object.__setattr__(instance, name, value)
    return instance
