"""The edits that give a fork's variables the values that they have in the program now.

Each says what a part is, and none how it came about. So it does no harm that rebuilding the agent has set that part.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from itertools import compress, count
from operator import is_not
from typing import Any

from forkpoint.guest.variables.origins import Origin, holds_resources
from forkpoint.recording.variables import edits, forms, program_spaces
from forkpoint.recording.variables.comparison import Comparison, Findings
from forkpoint.recording.variables.edits import Edit, Path
from forkpoint.recording.variables.forms import Form
from forkpoint.recording.variables.images import Image
from forkpoint.recording.variables.namespaces import Namespace
from forkpoint.recording.variables.watch import Variable

MOST_KEYS = 50  # of a dict whose values are set one by one
ABSENT = object()


class _Put(Edit):
    def stored(self) -> list[Any]:
        return ["put", *super().stored()[1:]]


class PresentValues(Comparison):
    def __init__(self, spaces: dict[int, Namespace]) -> None:
        super().__init__({}, spaces)
        self._origins: list[tuple[Variable, Image]] = []  # of those that hold the object that they first had
        self._filled: set[int] = set()  # the containers that are stored whole
        self._replaced: set[tuple[int, Any]] = set()  # a container and a key

    def of(self, variables: list[tuple[Variable, Origin, Any]], guards_setup: Callable[[Edit], bool]) -> Findings:
        for variable, origin, value in variables:
            self._add_doubted(variable, origin, value)
        for variable, image in self._origins:
            for signature, values in image.pages:
                for value in () if signature.holds() else values:
                    if id(value) not in self._filled and (keys := self._keys_to(image, value)) is not None:
                        self._add_differences((*variable, *keys), value, image.copies[id(value)])
        return self.findings(guards_setup)

    def _add_doubted(self, variable: Variable, origin: Origin, value: Any) -> None:
        is_first = edits.is_same(origin.image.root, value) if origin.image else id(value) == origin.identity
        is_assigned = not is_first or () in origin.assigned
        if is_assigned and not (origin.is_in_recipe and holds_resources(Image.of(value))):
            self._put(variable[:1], variable[1], value)
            return
        self._origins += [(variable, origin.image)] if origin.image and is_first else []
        for keys in [()] if origin.has_changed and not (origin.image and is_first) else origin.changed:
            if (part := _at(value, keys)) is not ABSENT:
                self._fill((*variable, *keys), part, names_lost=not origin.is_in_recipe)
        for keys in filter(None, origin.assigned):
            holder = _at(value, keys[:-1])
            if holder is not ABSENT and id(holder) not in self._filled and (id(holder), keys[-1]) not in self._replaced:
                self._replaced.add((id(holder), keys[-1]))
                self._put((*variable, *keys[:-1]), keys[-1], _at(holder, keys[-1:]))

    def _put(self, path: Path, key: Any, value: Any) -> None:
        if value is ABSENT:
            self.add(Edit("delete", path, [key], []))
        else:
            self.add(_Put(**vars(edits.setting(path, key, None, value))))

    def _fill(self, path: Path, value: Any, names_lost: bool) -> None:
        """In place. The functions, tools and clients in it are those that the fork has."""
        if (form := forms.of(value)) in (Form.FIXED, Form.FOREIGN, Form.COMPONENT) or id(value) in self._filled:
            return
        image = Image.of(value, self._spaces)
        self._filled.add(id(value))
        self._places[id(value)], copy = path, image.copies.get(id(value), [])
        if form in (Form.STATEFUL, Form.BULK):
            self.add(Edit("state", path, [None, forms.saved_state(value)], [(None, value)] * (form is Form.BULK)))
        elif type(copy) is dict and (form is Form.RECORD or image.unopened or len(copy) <= MOST_KEYS):
            self._fill_by_key(path, copy, form is Form.RECORD, names_lost)
        elif form is Form.TUPLE:
            for at, part in enumerate(copy):
                self._fill((*path, at), part, names_lost)
        elif image.unopened and not (names_lost and holds_resources(image)):
            self._filled.remove(id(value))
        elif form is Form.LIST:
            self.add(Edit("splice", path, [0, sys.maxsize, list(copy)], list(enumerate(copy))))
        elif type(value) is not frozenset:
            self.add(Edit("fill", path, [copy], [(None, copy)]))

    def _fill_by_key(self, path: Path, parts: dict[Any, Any], is_record: bool, names_lost: bool) -> None:
        for key, part in parts.items():
            if not (image := Image.of(part, self._spaces)).unopened:
                self._put(path, key, part)
            elif image.copies:
                self._fill((*path, key), part, names_lost)
            elif names_lost and not is_record and not program_spaces.is_code(part):
                self._put(path, key, part)
        if not is_record:
            self.add(Edit("keep", path, [list(parts)], [(None, list(parts))]))

    def _add_differences(self, path: Path, value: Any, before: Any) -> None:
        after = forms.copy_of(value, form := forms.of(value))
        if (id(value), ABSENT) in self._replaced:  # another variable has it too
            return
        self._replaced.add((id(value), ABSENT))
        if form is Form.LIST:
            if (start := _shared_start(before, after)) < max(len(before), len(after)):
                self.add(Edit("splice", path, [start, sys.maxsize, after[start:]], list(enumerate(after))[start:]))
        elif form in (Form.SET, Form.STATEFUL, Form.BULK):
            if before != after:
                self._fill(path, value, names_lost=True)
        elif form is not Form.TUPLE:
            for edit in edits.between(value, path, before, after)[0]:
                if edit.verb != "set":
                    self.add(edit)
                elif (id(value), edit.arguments[0]) not in self._replaced:
                    self._put(path, *edit.added[0])

    def _keys_to(self, image: Image, value: Any) -> Path | None:
        """If a fork has the object there too, and no edit replaces it."""
        holder, keys = image.root, image.keys_to(value)
        for key in keys or ():
            before = image.copies[id(holder)]
            if (
                id(holder) in self._filled
                or (id(holder), key) in self._replaced
                or _at(holder, (key,)) is not before[key]
            ):
                return None
            if forms.of(holder) is Form.LIST and _shared_start(before, list(holder)) <= key:
                return None
            holder = before[key]
        return keys

    def _place_of(self, value: Any) -> Path | None:
        if (place := super()._place_of(value)) or forms.of(value) in (Form.FIXED, Form.TUPLE):
            return place
        for variable, image in self._origins:
            if id(value) in image.copies and (keys := self._keys_to(image, value)) is not None:
                return *variable, *keys
        return None


def _shared_start(before: list[Any], after: list[Any]) -> int:
    return next(compress(count(), map(is_not, before, after)), min(len(before), len(after)))


def _at(value: Any, keys: Path) -> Any:
    try:
        for key in keys:
            value = edits.part(value, key)
    except (LookupError, TypeError):
        return ABSENT
    return value
