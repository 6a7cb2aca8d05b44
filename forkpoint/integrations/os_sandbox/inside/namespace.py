"""The variables of generated code: saved as a pickle with a view, restored, and edited."""

from __future__ import annotations

import importlib
import json
import marshal
import os
import sys
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import xxhash

from forkpoint.edits.operations import Operation
from forkpoint.errors import RestoreError
from forkpoint.integrations.os_sandbox.inside import library_state
from forkpoint.masking import binary, patterns
from forkpoint.values import data_summaries, large_values, pickles, shapes
from forkpoint.values.blobs import Blobs
from forkpoint.values.cells import Cells
from forkpoint.values.encoder import Encoder
from forkpoint.values.stored_value import Value

_NOT_VARIABLES = ("__name__", "__builtins__", "__annotations__", "__doc__", "__warningregistry__")
_MAIN = "".join(["__main", "__"])  # no other text is this very object
_GENERATORS = {"Random": "random", "RandomState": "numpy.random"}  # a module's functions are methods of one of these


@dataclass(frozen=True)
class Tool:
    """Stands for one of the agent's tools, which runs outside."""

    name: str

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return Namespace.call_tool(self.name, args, kwargs)


class Namespace:
    call_tool: Callable[[str, Any, Any], Any]

    def __init__(self) -> None:
        self.names: dict[str, Any] = {"__name__": _MAIN}
        self.given: dict[str, Any] = {}  # what the agent's process has sent, by name
        self.imported: set[str] = set()  # `import a.b` binds only `a`
        self._root, self._dialect = os.getcwd(), _Dialect(self.names)
        self._parts, self._pictures = _Parts(), dict[bytes, str]()

    def save(self) -> tuple[Any, dict[str, tuple[bytes, bool]]]:
        """A cell whose view has no blobs, and the parts that it names and that the last one did not.

        With each part goes whether it may hold text.
        """
        variables, folder = self._variables(), os.path.relpath(os.getcwd(), self._root)
        whole = [variables, self.given, sorted(self.imported & sys.modules.keys()), folder, library_state.taken()]
        encoder = _Viewer(self._parts, self._dialect, self._pictures)
        cell = json.loads(encoder.pickled(whole, _with_figures(variables)))
        self._pictures = encoder.pictures
        return cell, self._parts.take_new(pickles.Pickled(*cell[1:-1]))

    def restore(self, pickled: pickles.Pickled, parts: dict[str, Any]) -> None:
        self._parts.known, self._parts.arrived = set(parts), parts
        variables, self.given, imported, folder, libraries = pickles.load(pickled, self._parts, self._dialect)
        self._parts.arrived = {}
        self.names.update(variables)
        self.imported = {importlib.import_module(it).__name__ for it in imported}
        library_state.restore(libraries)
        if os.path.isdir(folder):
            os.chdir(folder)

    def edit(self, operations: list[Operation]) -> None:
        """Their paths start with "variables". Objects change in place, so their aliases see it."""
        from forkpoint.edits import json_patch  # it is slow to import

        def look(value: Any) -> Any:
            return Value.parse(
                _Viewer(self._parts, self._dialect, self._pictures).view(value), Cells(self._parts.fetch)
            ).json()

        before = self._variables()
        state = {"variables": _with_figures(before)}
        json_patch.apply(state, operations, {"variables": dict[str, Any]}, look)
        after = {name: value for name, value in state["variables"].items() if not name.startswith("<figure ")}
        for name in before.keys() - after.keys():
            del self.names[name]
        self.names.update(after)
        self.given.update({it: after[it] for it in self.given.keys() & after.keys() if after[it] is not before.get(it)})

    def _variables(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in list(self.names.items())
            if name not in _NOT_VARIABLES and not (type(value) is Tool and value.name == name)
        }


def _with_figures(variables: dict[str, Any]) -> dict[str, Any]:
    """Code that draws through pyplot has no variable for its figure."""
    named = set(map(id, variables.values()))
    others = {f"<figure {number}>": it for number, it in library_state.open_figures().items() if id(it) not in named}
    return {**variables, **others}


class _Dialect(pickles.Dialect):
    """Functions come back attached to the live variables, so that they see an edit."""

    def __init__(self, names: dict[str, Any]) -> None:
        self._names = names

    def text(self, value: str) -> tuple[Any, ...] | None:
        """A key is set off from the pickle's own bytes, since one of those could make it look like part of a word."""
        return ("text", f"\0{value}\0") if not value.startswith("\0") and patterns.found_in(value) else None

    def reference(self, value: Any) -> tuple[Any, ...] | None:
        kind = type(value)
        if kind is dict:  # cloudpickle gives a function new globals, which have only the name of its module
            return ("names",) if value is self._names or (len(value) == 1 and value.get("__name__") is _MAIN) else None
        if kind is Tool:
            return "tool", value.name
        if kind is types.CodeType:
            return "code", sys.implementation.cache_tag, marshal.dumps(value)
        if kind is types.ModuleType:
            return "module", value.__name__
        library = _GENERATORS.get(kind.__name__, "")
        return (library,) if library in sys.modules and value is sys.modules[library].random.__self__ else None

    def resolve(self, reference: tuple[Any, ...]) -> Any:
        tag = reference[0]
        if tag == "names":
            return self._names
        if tag == "text":
            return reference[1][1:-1]
        if tag == "code":
            if reference[1] != sys.implementation.cache_tag:
                raise RestoreError(f"they hold a function that only {reference[1]} can run")
            return marshal.loads(reference[2])
        if tag == "tool":
            return Tool(reference[1])
        return (
            importlib.import_module(reference[1]) if tag == "module" else importlib.import_module(tag).random.__self__
        )

    def owns(self, value: Any) -> bool:
        return not isinstance(value, type) and pickles.class_name(type(value)) is None


class _Parts(Blobs):
    """Each pickle and each large buffer is one part, so that the agent's process finds any secret in it whole."""

    def __init__(self) -> None:
        super().__init__(lambda keys, new: {})
        self.known: set[str] = set()  # to the agent's process
        self.arrived: dict[str, Any] = {}
        self._new: dict[str, tuple[bytes, bool]] = {}

    def put_chunks(self, data: memoryview) -> list[str]:
        if (key := xxhash.xxh3_128_hexdigest(data)) not in self.known:
            self._new[key] = bytes(data), binary.may_hold_text(memoryview(data.obj))
        return [key]

    def fetch(self, keys: Sequence[str]) -> dict[str, bytes]:
        return self.arrived

    def take_new(self, pickled: pickles.Pickled) -> dict[str, tuple[bytes, bool]]:
        self.known, new, self._new = set(pickled.digests()), self._new, {}
        large_values.forget(
            self.large, lambda made: isinstance(made, pickles.Pickled) and not self.known.issuperset(made.digests())
        )
        return {key: part for key, part in new.items() if key in self.known}


class _Viewer(Encoder):
    """Its views are whole in one text, and show a figure as its picture."""

    def __init__(self, parts: _Parts, dialect: _Dialect, earlier: dict[bytes, str]) -> None:
        super().__init__(parts, dialect)
        self._earlier, self.pictures = earlier, dict[bytes, str]()

    def view(self, value: Any, objects: int = 0) -> str:
        if not type(value).__module__.startswith("matplotlib.") or id(value) in self._unsaved:
            return super().view(value, objects)
        if not data_summaries.is_a(value, "matplotlib.figure", "Figure"):
            return super().view(shapes.Shown(type(value).__name__, {"repr": shapes.safe_repr(value)}))
        from forkpoint.integrations.os_sandbox import figures

        try:
            key = figures.fingerprint(value)
            if not (picture := self.pictures.get(key) or self._earlier.get(key)):
                picture = super().view(shapes.Shown("Figure", data_summaries.summary(figures.drawn(value))))
        except Exception as error:
            return self._unopened(value, f"cannot be drawn: {type(error).__name__}")
        self.pictures[key] = picture
        return picture

    def _keep(self, cell: str) -> str:
        return cell

    def _paged(self, cells: list[str]) -> str:
        return f"[{','.join(cells)}]"
