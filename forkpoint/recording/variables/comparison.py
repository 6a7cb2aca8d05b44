"""One look at the variables that may have changed: the edits, less those that cannot be saved."""

from __future__ import annotations

import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from forkpoint.recording.variables import edits, forms
from forkpoint.recording.variables.edits import Edit, Path
from forkpoint.recording.variables.forms import Form
from forkpoint.recording.variables.images import Image
from forkpoint.recording.variables.namespaces import Namespace
from forkpoint.values import pickles

MOST_BYTES, MOST_PARTS = 64 << 20, 1_000_000  # of one new value. A larger one is most likely a cache of a file


@dataclass
class Findings:
    edits: list[Edit] = field(default_factory=list)
    links: list[Edit] = field(default_factory=list)  # to make after the others
    lost: dict[Path, str] = field(default_factory=dict)  # the type of each


class Comparison:
    def __init__(self, lost: dict[Path, str], spaces: dict[int, Namespace]) -> None:
        """`lost` is from earlier looks. `spaces` are by the identity of their subjects."""
        self._lost, self._spaces = lost, spaces
        self._unmoved: list[tuple[Path, Image]] = []  # the variables in which every part has kept its place
        self._edits: list[Edit] = []
        self._places: dict[int, Path] = {}  # of the objects that another process will have too, by identity

    def add(self, edit: Edit) -> None:
        self._edits.append(edit)

    def compare_parts(self, path: Path, before: Image, after: Image, parts: list[Any]) -> None:
        """For a variable in which nothing has moved, and only these containers may differ."""
        self._unmoved.append((path, before))
        for value in parts:
            if id(value) not in self._places and (keys := before.keys_to(value)) is not None:
                place = self._places[id(value)] = (*path, *keys)
                if not any(place[: len(it)] == it for it in self._lost):
                    self._edits += edits.between(value, place, before.copies[id(value)], after.copies[id(value)])[0]

    def compare(self, path: Path, before: Image, after: Image) -> None:
        """A container that two variables share is compared once."""
        waiting = [(after.root, path)]
        for value, path in waiting:
            if (key := id(value)) in self._places or path in self._lost:
                continue
            self._places[key] = path
            if key in before.copies and key in after.copies:
                found, kept = edits.between(value, path, before.copies[key], after.copies[key])
                self._edits += found
                waiting += [(it, (*path, at)) for at, it in kept if id(it) in after.copies or id(it) in after.unopened]

    def findings(self, guards_setup: Callable[[Edit], bool]) -> Findings:
        """A flag that is set along with a lost value may say that the value is there, so it is left unset too."""
        found = Findings()
        for edit in self._edits:
            if edit.verb in ("set", "delete"):
                for path in [it for it in self._lost if it[: len(edit.target)] == edit.target]:
                    del self._lost[path]
            self._sort(edit, found)
        spaces = {path[0] for path in found.lost}
        for edit in [it for it in found.edits if it.verb == "set" and it.added[0][1] is True]:
            if edit.path[0] in spaces or guards_setup(edit):
                found.edits.remove(edit)
                found.lost[edit.target] = "bool"
        self._lost.update(found.lost)
        return found

    def _sort(self, edit: Edit, found: Findings) -> None:
        links = []
        for at, (key, value) in enumerate(edit.added if edit.verb in ("set", "splice") else ()):
            if place := self._place_of(value):
                links.append(Edit("link", edit.path, [key, list(place)], []))
                edit.leave_out(at)
        keys = [*edit.target[2:], *(edit.arguments[0] if edit.verb == "order" else ())]
        images = [Image.of(value) for _, value in (*edit.added, (None, keys))]
        if kind := next(filter(None, map(_unsaved_in, images)), None):
            found.lost[edit.target] = kind
            return
        found.edits.append(edit)
        found.links += links
        for (key, value), image in zip(edit.added, images, strict=False):
            if edit.verb in ("set", "splice"):
                found.links += self._links(image, edit.path, key, value)

    def _links(self, image: Image, path: Path, key: Any, value: Any) -> Iterator[Edit]:
        """The stored form of a new value has a copy of each object in it. These put back those that are elsewhere."""
        waiting = [(path, key, value, True)]
        for path, key, value, can_be_set in waiting:
            if id(value) not in image.copies:
                continue
            if place := self._place_of(value):
                yield from [Edit("link", path, [key, list(place)], [])] if can_be_set else ()
                continue
            self._places[id(value)] = path = (*path, key)
            waiting += [(path, at, it, not isinstance(value, tuple)) for at, it in image.parts_of(value)]

    def _place_of(self, value: Any) -> Path | None:
        if forms.of(value) in (Form.FIXED, Form.TUPLE) or type(value) is frozenset:
            return None
        if (key := id(value)) in self._places or key in self._spaces:
            return self._places.get(key) or (self._spaces[key].name, None)
        for path, image in self._unmoved:
            if (keys := image.keys_to(value)) is not None:
                return *path, *keys
        return None


def _unsaved_in(image: Image) -> str | None:
    """The type of a part that must not be stored. A function or a class is stored as its name."""
    for value in image.unopened.values():
        is_code = type(value) in (types.FunctionType, types.BuiltinFunctionType) or issubclass(type(value), type)
        if not (is_code and pickles.class_name(value)):
            return type(value).__name__
    parts = [image.root, *(it for signature, _ in image.pages for it in signature.parts)]
    is_too_large = image.size > MOST_PARTS or sum(map(forms.bytes_in, parts)) > MOST_BYTES
    return f"{type(image.root).__name__}, too large" if is_too_large else None
