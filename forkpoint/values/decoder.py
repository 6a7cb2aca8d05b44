"""From a cell back to the live value, with today's classes."""

from __future__ import annotations

import dataclasses
import json
from typing import Any

from pydantic import BaseModel

from forkpoint.errors import ForkpointError, RestoreError
from forkpoint.masking import RESTORER, SECRETS
from forkpoint.values import built_values, pickles, shapes
from forkpoint.values.blobs import Blobs
from forkpoint.values.cells import PAGE, Cell, compact, count
from forkpoint.values.encoder import EncodedValue
from forkpoint.values.long_texts import SharingCells
from forkpoint.values.lost import Lost


class Decoder:
    def __init__(self, blobs: Blobs, dialect: pickles.Dialect | None = None) -> None:
        self._blobs = blobs
        self._cells = SharingCells(blobs.fetch, blobs.texts, blobs.count_on)
        self._dialect = dialect or pickles.Dialect()
        self._is_as_stored = True  # whether the item in hand would be given the same cell again

    def decode(self, text: str) -> Any:
        cell = json.loads(text)
        self._cells.load_all(cell)
        try:
            whole = self._cells.resolve(cell)
            is_list = isinstance(whole, list) and whole[0] == "list" and count(whole[1]) > PAGE
            return [*map(self._item, self._cells.items(whole[1]))] if is_list else self._value(cell)
        except ForkpointError:
            raise
        except Exception as error:
            raise RestoreError(
                f"Today's code cannot restore a value in this checkpoint: {type(error).__name__}: {error}"
            ) from error

    def _item(self, cell: Cell) -> Any:
        """Of a long list. The next checkpoint need not encode it, unless it changes."""
        self._is_as_stored = True
        item = self._value(cell)
        if self._is_as_stored:
            self._blobs.unchanged.know(item, compact(cell), SECRETS.version)
        return item

    def _value(self, cell: Cell) -> Any:
        cell = self._cells.resolve(cell) if type(cell) is dict else cell
        if type(cell) is not list:
            self._is_as_stored &= type(cell) is not str or not SECRETS.split(cell)
            return cell
        tag = cell[0]
        self._is_as_stored &= tag in ("list", "tuple", "dict", "object")
        if tag in ("list", "tuple"):
            items = [self._value(item) for item in self._cells.items(cell[1])]
            return items if tag == "list" else tuple(items)
        if tag == "dict":
            return self._fields(cell[1])
        if tag == "object":
            made = _instance(pickles.find_class(*cell[1].split(":")), self._fields(cell[2]), self._value(cell[3]))
            self._is_as_stored &= len(shapes.fields_of(made) or ()) == count(cell[2])  # its class may have gained one
            return made
        if tag == "pickle":
            return pickles.load(pickles.Pickled(cell[1], cell[2]), self._blobs, self._dialect)
        if tag == "built" and cell[1] in built_values.BUILDERS:
            return built_values.BUILDERS[cell[1]](self._value(cell[2]))
        if tag == "secret":
            return RESTORER.join(cell[1])
        if tag == "held":
            return EncodedValue(compact(cell[1]))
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
