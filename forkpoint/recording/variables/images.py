"""What a value consisted of at one moment."""

from __future__ import annotations

from collections.abc import Container, Iterable
from itertools import compress, count, repeat
from operator import is_
from typing import Any

from forkpoint.cached_attribute import cached_property
from forkpoint.masking import SECRETS
from forkpoint.recording import volatile_values
from forkpoint.recording.variables import forms
from forkpoint.recording.variables.forms import Form
from forkpoint.recording.variables.signatures import Signature
from forkpoint.values.blobs import digest

MOST_SMALL_PARTS = 2000  # which take some 50 microseconds to test
PAGE = 64  # containers that are tested together
DEEPEST_DIGESTED = 30

_COMMON = frozenset({str, int, float, bool, type(None)})
_STATES = (Form.STATEFUL, Form.BULK)


class Image:
    """A shallow copy of each container in a value. Once it is made, it does not change."""

    def __init__(self, root: Any) -> None:
        self.root = root
        self.copies: dict[int, Any] = {}  # by identity, as are the next two
        self.unopened: dict[int, Any] = {}
        self._parents: dict[int, Any] = {}
        self.pages: list[tuple[Signature, list[Any]]] = []  # each with the containers that it is of

    @classmethod
    def of(cls, root: Any, stops: Container[int] = ()) -> Image:
        """It does not open the objects whose identities are in `stops`."""
        (image := cls(root))._add([root], stops, None)
        return image

    @classmethod
    def if_small(cls, root: Any, stops: Container[int]) -> Image | None:
        return image if (image := cls(root))._add([root], stops, MOST_SMALL_PARTS) else None

    @property
    def size(self) -> int:
        return sum(len(signature.parts) for signature, _ in self.pages)

    def holds(self) -> bool:
        return all(signature.holds() for signature, _ in self.pages)

    def grown(self, stops: Container[int]) -> tuple[Image, list[Any]] | None:
        """The value's image now and the containers that differ, at a cost that follows the change.

        None if a part that can change has been moved or taken out.
        """
        image, changed, added = Image(self.root), [], []
        image.copies, image.unopened, image._parents = dict(self.copies), dict(self.unopened), dict(self._parents)
        for signature, values in self.pages:
            if signature.holds():
                image.pages.append((signature, values))
                continue
            image.pages.append((signature := Signature(), values))
            for value in values:
                before, after = self.copies[id(value)], image._copy(value, form := forms.of(value), signature)
                if (new := [] if form in _STATES else _added(before, after)) is None:
                    return None
                changed += [value] if form in _STATES or not _are_same(before, after) else []
                added += image._children(value, new)
        if image.pages and len(image.pages[-1][1]) < PAGE and added:  # to fill it, without changing the old one's
            image.pages[-1] = Signature.joined([image.pages[-1][0]]), list(image.pages[-1][1])
        image._add(added, stops, None)
        return image, changed

    def parts_of(self, value: Any) -> Iterable[tuple[Any, Any]]:
        """Those that a path can lead to, each with its key."""
        if id(value) not in self.copies or forms.of(value) in (Form.SET, *_STATES):
            return ()
        copy = self.copies[id(value)]
        return copy.items() if type(copy) is dict else enumerate(copy)

    def keys_to(self, value: Any) -> tuple[Any, ...] | None:
        """From the root. None if it is not there, or is in a set."""
        keys: list[Any] = []
        while value is not self.root:
            if id(value) not in self._parents or forms.of(parent := self._parents[id(value)]) is Form.SET:
                return None
            copy = self.copies[id(parent)]
            names, parts = (copy, copy.values()) if type(copy) is dict else (count(), copy)
            keys.append(next(compress(names, map(is_, parts, repeat(value)))))
            value = parent
        return tuple(reversed(keys))

    def _add(self, waiting: list[Any], stops: Container[int], most_parts: int | None) -> bool:
        """False if it gave up."""
        parts = 0
        for value in waiting:
            if (form := forms.of(value)) is Form.FIXED or (key := id(value)) in self.copies:
                continue
            if form is Form.FOREIGN or form is Form.COMPONENT or key in stops:
                self.unopened[key] = value
                continue
            if most_parts and (form is Form.BULK or (parts := parts + _size(value, form)) > most_parts):
                return False
            if not self.pages or len(self.pages[-1][1]) >= PAGE:
                self.pages.append((Signature(), []))
            self.pages[-1][1].append(value)
            copy = self._copy(value, form, self.pages[-1][0])
            if form not in _STATES:
                waiting += self._children(value, copy.values() if type(copy) is dict else copy)
        return True

    def _copy(self, value: Any, form: Form, signature: Signature) -> Any:
        if form not in _STATES:
            for holder in (*forms.attribute_dicts(value), value) if form is Form.RECORD else (value,):
                signature.add(holder)  # before the copy, so that a change between the two is seen later
        copy = self.copies[id(value)] = forms.copy_of(value, form)
        if form in _STATES:
            signature.states.append((value, copy))
        return copy

    def _children(self, parent: Any, parts: Iterable[Any]) -> list[Any]:
        found = [it for it in parts if type(it) not in _COMMON and forms.of(it) is not Form.FIXED]
        for it in found:
            self._parents.setdefault(id(it), parent)
        return found

    @cached_property
    def digest(self) -> str:
        """The same in any process. Uuids and times do not count, nor does order, which threads may change."""
        try:
            text = self._spelt(self.root, set(), 0)
        except Exception:  # from the `repr` of one of the project's classes
            text = type(self.root).__name__
        return digest(SECRETS.mask(text).encode(errors="backslashreplace"))

    def _spelt(self, value: Any, around: set[int], depth: int) -> str:
        if (form := forms.of(value)) is Form.FIXED:
            return volatile_values.BY_NATURE.sub("", text) if len(text := repr(value)) > 9 else text
        if id(value) not in self.copies or id(value) in around or depth > DEEPEST_DIGESTED or form is Form.BULK:
            return type(value).__name__
        if form is Form.STATEFUL:
            return repr(self.copies[id(value)])
        copy, inner = self.copies[id(value)], (around | {id(value)}, depth + 1)
        if type(copy) is dict:
            parts = [f"{self._spelt(key, *inner)}:{self._spelt(it, *inner)}" for key, it in copy.items()]
        else:
            parts = [self._spelt(it, *inner) for it in copy]
        return f"[{','.join(parts if form is Form.TUPLE else sorted(parts))}]"


def _size(value: Any, form: Form) -> int:
    return 8 if form in (Form.RECORD, Form.STATEFUL) else len(value) + 1


def _are_same(before: Any, after: Any) -> bool:
    pairs = [(before, after), (before.values(), after.values())] if type(before) is dict else [(before, after)]
    return len(before) == len(after) and all(all(map(is_, *pair)) for pair in pairs)


def _added(before: Any, after: Any) -> list[Any] | None:
    """The parts that may be new in a container. None unless each old one that can change is where it was."""
    old, new = (list(it.values()) if type(it) is dict else it for it in (before, after))
    if len(new) >= len(old) and all(map(is_, old, new)) and all(map(is_, before, after)):
        return new[len(old) :]
    open_parts = (at for at, it in enumerate(old) if type(it) not in _COMMON and forms.of(it) is not Form.FIXED)
    keys = list(before) if type(before) is dict else None
    return new if all(keys is not None and after.get(keys[at]) is old[at] for at in open_parts) else None
