"""Watches the project's variables, and says what has changed since the last look."""

from __future__ import annotations

import types
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from typing import Any

from forkpoint.recording.variables import edits, forms
from forkpoint.recording.variables.comparison import Comparison, Findings
from forkpoint.recording.variables.discovery import Discovery
from forkpoint.recording.variables.edits import Edit, Path
from forkpoint.recording.variables.forms import Form
from forkpoint.recording.variables.images import Image
from forkpoint.recording.variables.namespaces import Namespace
from forkpoint.recording.variables.reach import Reach
from forkpoint.recording.variables.signatures import Signature

MOST_CHANGING_PARTS = 20_000  # one that the run has changed is compared at every look, up to this size

Variable = tuple[str, str]  # the name of its namespace, and its own
_UNWATCHED = (Form.FIXED, Form.FOREIGN, Form.COMPONENT)
_DATABASES = ("sqlite3", "_duckdb", "duckdb", "sqlalchemy", "chromadb", "faiss")  # which may be in memory


@dataclass(eq=False)
class _Watched:
    """A value that can change in place, and the variables that hold it."""

    value: Any
    image: Image | None  # a large one has none until code that names it is about to run
    is_large: bool  # then it is only compared after such code
    variables: list[Variable]

    def is_named(self, names: Container[str]) -> bool:
        return any(name in names for _, name in self.variables)


class VariableWatch:
    def __init__(self, discovery: Discovery | None = None) -> None:
        self._discovery = discovery or Discovery()
        self.reach = Reach(self._discovery.functions)
        self.spaces: dict[str, Namespace] = {}
        self.large: list[_Watched] = []
        self.changed: dict[Variable, Image] = {}  # as of the last look. Each look that finds a change makes a new dict
        self.as_loaded: dict[Variable, Image] = {}  # the same variables
        self._values: dict[str, dict[str, Any]] = {}  # by namespace, as are the signatures
        self._signatures: dict[str, Signature] = {}
        self._watched: dict[int, _Watched] = {}  # by identity
        self._lost: dict[Path, str] = {}
        self._small = Signature()  # of every namespace, and every value that is not large
        self._changeable: dict[frozenset[str], list[Variable]] = {}

    def add(self, modules: list[types.ModuleType], agent: Any = None) -> None:
        """From now on it watches all that these lead to."""
        self.follow(self._discovery.explore(modules, agent))

    def follow(self, spaces: Iterable[Namespace]) -> None:
        for space in spaces:
            self.spaces[space.name] = space
            for name, value in self._read(space).items():
                self._hold((space.name, name), value, is_changed=False)
        self.reach.forget()
        self._changeable = {}
        self._join()

    def prepare(self, names: Container[str]) -> None:
        """Call it before code with these names runs."""
        for it in self.large:
            if it.image is None and it.is_named(names):
                it.image = self._image(it.value)

    def look(self, names: Callable[[], Container[str]] | None) -> Findings | None:
        """`names` gives those in the code that has run since the last look. With None, it may have been any."""
        large = [it for it in self.large if it.image and (names is None or it.is_named(names()))]
        large = [it for it in large if it.image and not it.image.holds()]
        if not large and self._small.holds():
            return None
        small = (it for it in self._watched.values() if not it.is_large)
        changed = [*large, *(it for it in small if it.image and not it.image.holds())]
        changed += [it for it in self.large if it not in changed and any(_overlap(it, other) for other in changed)]
        touched = {variable: self.image_of(variable) for it in changed for variable in it.variables}
        values = dict(self._values)
        bindings = [edit for name, it in self._signatures.items() if not it.holds() for edit in self._rebound(name)]
        for edit in bindings:
            space, name = edit.target
            touched[space, name] = self.image_of((space, name), values)
        for edit in bindings:
            self._release(edit.target)
        comparison = Comparison(self._lost, self._discovery.by_identity)
        for it in self._watched.values():
            self._compare(it, it in changed, comparison)
        for edit in bindings:
            comparison.add(edit)
        found = comparison.findings(self.guards_setup)
        for edit in bindings:
            for name, _ in edit.added:  # which lacks a value that is linked
                value = self._values[edit.path[0]][name]
                self._hold((edit.path[0], name), value, is_changed=edit.target not in self._lost)
        self.as_loaded = touched | self.as_loaded
        self.changed = self.changed | {it: self.image_of(it) for it in touched}
        self._join()
        return found

    def has_lost(self, variable: Variable) -> bool:
        return any(path[:2] == variable for path in list(self._lost))

    def aliases(self, variable: Variable) -> list[Variable]:
        """With the other variables that hold the same object."""
        watched = self._watched.get(id(self._values.get(variable[0], {}).get(variable[1])))
        return list(watched.variables) if watched else [variable]

    def changeable(self, names: frozenset[str]) -> list[Variable]:
        """Those with one of these names that are not constants."""
        if names not in self._changeable:
            named = [(space, it) for space, values in list(self._values.items()) for it in values if it in names]
            values = [self._values[space].get(name) for space, name in named]
            self._changeable[names] = [
                variable
                for variable, value in zip(named, values, strict=True)
                if id(value) in self._watched or (not callable(value) and self.reach.is_assigned(variable[1]))
            ]
        return self._changeable[names]

    def image_of(self, variable: Variable, values: dict[str, dict[str, Any]] | None = None) -> Image:
        value = (values or self._values)[variable[0]].get(variable[1])
        watched = self._watched.get(id(value))
        if watched is None and isinstance(value, (tuple, frozenset)):
            return self._image(value)
        return watched.image if watched and watched.image else Image(value)

    def _read(self, space: Namespace) -> dict[str, Any]:
        signature = self._signatures[space.name] = Signature()
        for holder in space.holders():
            signature.add(holder)
        values = self._values[space.name] = space.variables()
        return values

    def _rebound(self, space: str) -> list[Edit]:
        before = self._values[space]
        return list(edits.of_keys((space,), before, self._read(self.spaces[space])))

    def _hold(self, variable: Variable, value: Any, is_changed: bool) -> None:
        if forms.of(value) in _UNWATCHED or id(value) in self._discovery.by_identity:
            return
        if id(value) not in self._watched:
            image = Image.if_small(value, self._discovery.by_identity)
            if image and isinstance(value, (tuple, frozenset)) and _is_constant(image):
                return
            is_large = image is None
            self._watched[id(value)] = _Watched(
                value, self._image(value) if is_large and is_changed else image, is_large, []
            )
        self._watched[id(value)].variables.append(variable)

    def _release(self, variable: Path) -> None:
        for key, it in list(self._watched.items()):
            if variable in it.variables:
                it.variables = [other for other in it.variables if other != variable]
                if not it.variables:
                    del self._watched[key]

    def _compare(self, it: _Watched, has_changed: bool, comparison: Comparison) -> None:
        before, stops = it.image or Image(it.value), self._discovery.by_identity
        if not (has_changed and it.image):
            comparison.compare_parts(it.variables[0], before, before, [])
            return
        if grown := before.grown(stops):
            it.image = grown[0]
            comparison.compare_parts(it.variables[0], before, *grown)
        else:
            it.image = Image.of(it.value, stops)
            comparison.compare(it.variables[0], before, it.image)
        it.is_large = it.image.size > MOST_CHANGING_PARTS or (it.is_large and forms.of(it.value) is Form.BULK)

    def _image(self, value: Any) -> Image:
        return Image.of(value, self._discovery.by_identity)

    def _join(self) -> None:
        images = [it.image for it in self._watched.values() if it.image and not it.is_large]
        small = [signature for image in images for signature, _ in image.pages]
        self._small = Signature.joined([*self._signatures.values(), *small])
        self.large = [it for it in self._watched.values() if it.is_large]

    def guards_setup(self, flag: Edit) -> bool:
        """Whether the code that sets it also names a database or an index, which a new process has yet to fill."""
        if len(flag.path) > 1:
            return False
        values = self._values[flag.path[0]]
        kinds = [type(values[name]) for name in self.reach.beside(flag.arguments[0]) & values.keys()]
        return any(str(it.__module__).startswith(_DATABASES) or hasattr(it, "add_texts") for it in kinds)


def _overlap(one: _Watched, other: _Watched) -> bool:
    return bool(one.image and other.image and not one.image.copies.keys().isdisjoint(other.image.copies.keys()))


def _is_constant(image: Image) -> bool:
    return all(isinstance(it, (tuple, frozenset)) for _, values in image.pages for it in values)
