"""From a live value to its cell."""

from __future__ import annotations

import base64
import dataclasses
import enum
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from forkpoint import pointers
from forkpoint.masking import SECRETS, binary
from forkpoint.values import built_values, json_cells, pickles, shapes
from forkpoint.values.blobs import Blobs
from forkpoint.values.cells import INLINE, PAGE, compact
from forkpoint.values.large_values import Moment, is_large
from forkpoint.values.lost import Lost

DEEPEST = 60
DEEPEST_OBJECT = 4
SHORTEST_REMEMBERED = 4
LONGEST_TEXT = 200 << 20  # as JSON. It is one blob, which a page reads whole

_quote = json.encoder.encode_basestring_ascii
_PLAIN = pickles.Dialect()
_EMPTY: dict[type, str] = {dict: '["dict",[]]', list: '["list",[]]', tuple: '["tuple",[]]'}


@dataclass(frozen=True)
class EncodedValue:
    """A value that is already a cell. It passes through checkpoints without being decoded."""

    text: str
    lost: tuple[tuple[str, str], ...] = ()


class _Cycle(Exception):
    def __init__(self, identity: int) -> None:
        self.identity = identity


class Encoder:
    """Encodes to JSON text. `lost` gathers the path and type of each part that cannot be saved."""

    def __init__(self, blobs: Blobs, dialect: pickles.Dialect | None = None, moment: Moment | None = None) -> None:
        self._blobs, self._put, self._secrets = blobs, blobs.put, SECRETS.own()
        self._dialect, self._moment = dialect or _PLAIN, moment or Moment(blobs.large)
        self._remembers, self._pickles = True, 0
        self._path: list[object] = []
        self._open: set[int] = set()
        self._unsaved: dict[int, Lost] = {}
        self.lost: list[tuple[str, str]] = []

    def exact(self, value: Any) -> str:
        """A cell that decodes to an equal value of the same type."""
        if (kind := type(value)) is str or (kind not in _EMPTY and shapes.is_scalar(value)):
            return self._scalar(value) or self.pickled(value, value)
        depth = len(self._path)
        if kind in _EMPTY and not value and depth < DEEPEST:
            return _EMPTY[kind]
        if kind is EncodedValue:
            self.lost += [(pointers.join(self._path) + path, name) for path, name in value.lost]
            return f'["held",{value.text}]'
        if kind is Lost:
            return self._lose(value)
        if (
            kind not in _EMPTY and isinstance(value, enum.Enum) and pickles.class_name(kind)
        ):  # each message has one for its role
            members, name = self._blobs.members, (kind, repr(value))
            return members.get(name) or members.setdefault(name, self._built(value, self._recipe(value)))
        identity, known = id(value), len(self.lost)
        if identity in self._open:
            raise _Cycle(identity)
        self._open.add(identity)
        try:
            text = self._structure(value) if depth < DEEPEST else None
            recipe = None if text or depth >= DEEPEST else self._recipe(value)
        except _Cycle as cycle:
            if cycle.identity != identity:
                raise
            del self._path[depth:], self.lost[known:]
            text = recipe = None
        finally:
            self._open.discard(identity)
        return self._keep(text) if text else self._built(value, recipe)

    def pickled(self, value: Any, shown: Any) -> str:
        """One pickle, which keeps the aliases inside the value, with `shown` as its view."""
        self._unsaved, self._pickles = {}, self._pickles + 1
        try:
            pickled = pickles.dump(value, self._blobs, self._dialect, {}, self._moment)
        except Exception:
            self._unsaved = pickles.find_lost(value, self._dialect)
            if id(value) in self._unsaved:
                return self._lose(self._unsaved[id(value)])
            pickled = pickles.dump(value, self._blobs, self._dialect, self._unsaved, self._moment)
        named = [pickled.chunks, pickled.buffers, *([pickled.inside] if pickled.inside else [])]
        return self._keep(f'["pickle",{",".join(map(compact, named))},{self.view(shown)}]')

    def whole(self, value: Any, shown: Any) -> str:
        """The same as `pickled`, but plain data in which nothing is shared needs no pickle."""
        if not built_values.is_small_tree(value):
            return self.pickled(value, shown)
        return self._keep(f'["built","plain",{self.exact(value)},{self.view(shown)}]')

    def view(self, value: Any, objects: int = 0) -> str:
        """A cell that is only for showing."""
        if shapes.is_scalar(value):
            return self._scalar(value) or self._unopened(value, "too large to show")
        if type(value) is Lost or id(value) in self._unsaved:
            return self._lose(self._unsaved.get(id(value), value))
        if id(value) in self._open or len(self._path) > DEEPEST + 10 or objects > DEEPEST_OBJECT:
            return self._unopened(value, "contains itself" if id(value) in self._open else "nested too deep")
        if is_large(value) and len(self._path) < DEEPEST:
            return self._moment.made(value, ("view", objects), lambda: self._opened(value, objects))
        return self._opened(value, objects)

    def _opened(self, value: Any, objects: int) -> str:
        try:
            shape = shapes.shape(value)
        except Exception as error:  # the user's properties and reprs may raise anything
            return self._unopened(value, f"cannot be shown: {type(error).__name__}")
        if shape.kind == "scalar":
            return self.view(shape.parts)
        objects += shape.role == "attributes"
        self._open.add(id(value))
        if shape.kind == "list":
            text = f'["list",{self._items(shape.parts, objects)}]'
        elif shape.kind == "dict":
            text = f'["dict",{self._pairs(shape.parts, objects)}]'
        else:
            text = f'["shown",{_quote(shape.type)},{self._pairs(shape.parts, objects)}]'
        self._open.discard(id(value))
        return self._keep(text)

    def result(self, value: Any) -> str:
        """The same as `exact`, for what a call returned. A message is remembered, since the step writes it next."""
        if not isinstance(value, BaseModel):
            return self.exact(value)
        return self._remembered([value], lambda index: self.exact(value))[0]

    def known(self, items: list[Any]) -> list[str]:
        """The cells of the items that were encoded lately and have not changed since. Any other is empty."""
        return self._blobs.unchanged.cells(list(items), self._secrets.version, lambda index: ("", False))

    def record(self, cells: dict[str, str]) -> str:
        """A dict of values that are already encoded."""
        return self._keep(f'["dict",{self._paged([f"[{_quote(key)},{cell}]" for key, cell in cells.items()])}]')

    def listed(self, cells: list[str]) -> str:
        """A list of values that are already encoded."""
        return self._keep(f'["list",{self._paged(cells)}]')

    def field(self, key: object, value: Any, objects: int | None = None) -> str:
        """Encodes a part of something: exactly, or as a view that is `objects` deep."""
        if value is None:
            return "null"
        self._path.append(key)
        text = self.exact(value) if objects is None else self.view(value, objects)
        self._path.pop()
        return text

    def _structure(self, value: Any) -> str | None:
        kind = type(value)
        # A step's new message is met first alone, and then in the state.
        if kind is list and self._remembers and (len(value) >= SHORTEST_REMEMBERED or isinstance(value[0], BaseModel)):
            return f'["list",{self._paged(self._remembered(list(value)))}]'
        if kind is list or kind is tuple:
            return f'["{kind.__name__}",{self._items(value)}]'
        if kind is dict:
            secrets, are_texts = self._secrets, shapes.TEXT_ONLY.issuperset(map(type, value))
            is_plain = are_texts and (secrets.plain.issuperset(value) or not any(map(secrets.find, value)))
            return f'["dict",{self._pairs(value)}]' if is_plain else None
        is_model = isinstance(value, BaseModel)
        if not (is_model or (dataclasses.is_dataclass(value) and _plainly_built(kind))):
            return None
        name, fields = pickles.class_name(kind), shapes.fields_of(value)
        if name is None or fields is None:
            return None
        return f'["object",{_quote(name)},{self._pairs(fields)},{self._unshown(value) if is_model else "null"}]'

    def _unshown(self, model: BaseModel) -> str:
        """What Pydantic keeps besides the fields. Most messages have the same."""
        given, extra, private = sorted(model.model_fields_set), model.__pydantic_extra__, model.__pydantic_private__
        if extra or private is not None or len(self._path) > DEEPEST - 3:
            return self.exact((given, extra and list(extra), private))
        known, name = self._blobs.members, (BaseModel, repr((given, extra)))
        return known.get(name) or known.setdefault(name, self.exact((given, extra, None)))

    def _recipe(self, value: Any) -> tuple[str, str] | None:
        """A recipe's name and its argument's cell. A value with a pickle inside is one pickle, to keep its aliases."""
        if type(value) is bytes and len(value) < LONGEST_TEXT // 2 and not binary.split(value, is_exact=False):
            return "bytes", self.exact(base64.b64encode(value).decode())
        if not (found := built_values.recipe_of(value)):
            return None
        pickles_before, known = self._pickles, len(self.lost)
        argument = self.field("", found[1])
        is_plain = (self._pickles, len(self.lost)) == (pickles_before, known)
        del self.lost[known:]
        return (found[0], argument) if is_plain else None

    def _built(self, value: Any, recipe: tuple[str, str] | None) -> str:
        if recipe is None:
            return self.pickled(value, value)
        name, argument = recipe
        if name == "bytes":
            view = self._keep(f'["shown","bytes",[["base64",{argument}]]]')
        elif name == "send":  # it is met first as a write, and then in the checkpoint
            view = self._blobs.views.get(argument) or self._blobs.keep_view(argument, self.view(value))
        else:
            view = self.view(value)
        return self._keep(f'["built","{name}",{argument},{view}]')

    def _remembered(self, items: list[Any], cell_at: Callable[[int], str] | None = None) -> list[str]:
        def encode(index: int) -> tuple[str, bool]:
            known = len(self.lost)
            return cell_at(index) if cell_at else self.field(index, items[index]), len(self.lost) == known

        self._remembers = False  # a list inside an item goes with that item
        try:
            return self._blobs.unchanged.cells(items, self._secrets.version, encode)
        finally:
            self._remembers = True

    def _scalar(self, value: Any) -> str | None:
        """None if it is too long."""
        if type(value) is not str:
            return compact(value)
        if len(value) > LONGEST_TEXT:
            return None
        parts = self._secrets.split(value, self._path[-1] if self._path else "")
        text = compact(["secret", parts]) if parts else _quote(value)
        if len(text) <= INLINE:
            return text
        return self._keep(text) if len(text) <= LONGEST_TEXT else None

    def _items(self, items: Iterable[Any], objects: int | None = None) -> str:
        return self._paged(self._fields(enumerate(list(items)), objects))

    def _pairs(self, fields: dict[str, Any], objects: int | None = None) -> str:
        fields = dict(fields)  # another thread may change it
        return self._paged(list(map("[{},{}]".format, map(_quote, fields), self._fields(fields.items(), objects))))

    def _fields(self, pairs: Iterable[tuple[object, Any]], objects: int | None) -> list[str]:
        """The same as `field` for each. Most fields are empty or a short text, and those take no further call."""
        cells, secrets, is_shallow = [], self._secrets, objects is None and len(self._path) < DEEPEST - 1
        for key, item in pairs:
            kind = type(item)
            if item is None:
                cells.append("null")
            elif kind is str and item in secrets.plain and len(cell := _quote(item)) <= INLINE:
                cells.append(cell)
            elif kind is int and item.bit_length() < 64:
                cells.append(str(item))
            elif is_shallow and kind in _EMPTY and not item:
                cells.append(_EMPTY[kind])
            else:
                cells.append(self.field(key, item, objects))
        return cells

    def _keep(self, cell: str) -> str:
        return cell if len(cell) <= INLINE else json_cells.keep(cell, self._put)

    def _paged(self, cells: list[str]) -> str:
        return f"[{','.join(cells)}]" if len(cells) <= PAGE else json_cells.paged(cells, self._put)

    def _lose(self, lost: Lost) -> str:
        self.lost.append((pointers.join(self._path), lost.lost_type))
        return compact(["lost", lost.lost_type])

    def _unopened(self, value: Any, reason: str) -> str:
        return compact(["shown", type(value).__name__, [["$unopened", reason]]])


def _plainly_built(kind: Any) -> bool:
    """Whether setting its fields on a blank instance is all that it takes to copy one."""
    special = kind.__reduce__ is not object.__reduce__ or kind.__new__ is not object.__new__
    return not special and not issubclass(kind, type)
