"""Pickles what an agent was built from. What the user's modules define is named, not copied, so a fork gets today's."""

from __future__ import annotations

import functools
import inspect
import io
import pathlib
import sys
import threading
import types
from dataclasses import dataclass
from typing import Any

import cloudpickle

from forkpoint.masking import SECRETS
from forkpoint.masking.known_secrets import Secret
from forkpoint.rebuilding import clients, constructions, functions, sources, watched
from forkpoint.rebuilding.agent_parts import (
    anchor_of,
    config_of,
    is_agent,
    is_graph,
    is_kind,
    is_smolagent,
    size_of,
    store_index_of,
)
from forkpoint.rebuilding.program import Program
from forkpoint.rebuilding.sources import Names
from forkpoint.rebuilding.texts import Texts
from forkpoint.rebuilding.watched import Watch
from forkpoint.values import pickles
from forkpoint.values.blobs import Blobs
from forkpoint.values.cells import compact

MOST_OBJECTS = 100_000
MOST_BYTES = 4 << 20
_CONTAINERS = {tuple, set, frozenset, bool, types.CodeType, types.CellType, types.MethodType, types.MappingProxyType}
_FRESH = {type(threading.Lock()): "lock", type(threading.RLock()): "reentrant lock"}
_OF_TYPED_DICTS = ("__module__", "__qualname__", "__doc__", "__total__", "__required_keys__", "__optional_keys__")
_COMPILE_OPTIONS = ("checkpointer", "store", "cache", "debug", "name")


class NotSavedError(Exception):
    def __init__(self, reason: str, is_too_large: bool = False) -> None:
        super().__init__(reason)
        self.is_too_large = is_too_large


class _TooLarge(BaseException):
    """It passes through the trials of single objects."""


@dataclass(frozen=True)
class Step:
    """Stands in a pickle for a method of `restoring.Restorer`."""

    name: str

    def __call__(self) -> None:
        """Pickle wants a callable."""


@dataclass(frozen=True)
class Saved:
    """A pickle. It refers to none of the program's objects."""

    cell: str
    blobs: dict[str, bytes]
    modules: dict[str, Names]
    secrets: object  # the version of those that were known
    found: list[Secret]  # those that only their names gave away

    def has_later_secret(self) -> bool:
        texts = (data.decode("latin-1") for data in self.blobs.values())
        return self.secrets is not SECRETS.version and any(it in text for text in texts for it in SECRETS.values())


def saved(value: Any, seen: Program, agent: Any = None) -> Saved:
    """`agent` is the one that is being described. Only `value` itself can be that, and any other use of it is lost."""
    Watch.prepare()
    SECRETS.learn_environment()
    texts = Texts()
    try:
        while True:  # a secret may be seen before the name that gives it away
            blobs, dialect = Blobs(lambda *digests: {}), _Dialect(seen, texts, agent)
            pickled = pickles.dump(_Agent(value) if value is agent else value, blobs, dialect, {})
            if not texts.has_missed_one():
                break
    except _TooLarge:
        raise NotSavedError(f"it has more than {MOST_OBJECTS:,} parts", True) from None
    except Exception as error:
        raise NotSavedError(SECRETS.mask(f"{type(error).__name__}: {error}")[:200]) from None
    data = blobs.fetch([*pickled.chunks, *(key for keys in pickled.buffers for key in keys), *pickled.inside])
    if sum(map(len, data.values())) > MOST_BYTES:
        raise NotSavedError(f"it has more than {MOST_BYTES >> 20} MB", True)
    cell = compact(["pickle", pickled.chunks, pickled.buffers, *([pickled.inside] if pickled.inside else []), None])
    return Saved(cell, data, dialect.modules, SECRETS.version, texts.found())


@dataclass(frozen=True)
class _Agent:
    subject: Any


class _Dialect(pickles.Dialect):
    def __init__(self, seen: Program, texts: Texts, agent: Any) -> None:
        self._seen, self._texts, self._agent = seen, texts, None if agent is None else anchor_of(agent)
        self.modules: dict[str, Names] = {}
        self._judged: dict[int, tuple[Any, tuple[Any, ...] | None]] = {}
        self._count, self._is_trial = 0, False

    def text(self, value: str) -> tuple[Any, ...] | None:
        return self._texts.reference(value)

    def reference(self, value: Any) -> tuple[Any, ...] | None:
        self._count += 1
        if self._count > MOST_OBJECTS:
            raise _TooLarge
        kind = type(value)
        if kind is Step:
            return "step", value.name
        if kind in _CONTAINERS:
            return None
        if kind is dict or kind is list:
            if kind is dict:
                self._texts.learn_from(value)
            return self._global(value)
        if self._is_trial:
            return self._by_name(value)
        if id(value) not in self._judged:
            self._judged[id(value)] = value, self._by_name(value) or self._if_lost(value)
        return self._judged[id(value)][1]

    def _global(self, value: Any) -> tuple[Any, ...] | None:
        if not (home := self._seen.home_of(value)):
            return None
        is_unfinished = is_kind(type(value), "langgraph.", "StateGraph") and home[1] in self._seen.plan(home[0]).changed
        return None if is_unfinished else ("global", self._module(home[0]), home[1])

    def _module(self, names: Names) -> str:
        if sources.file_of(names) is not None:
            self.modules[names["__name__"]] = names
        return str(names["__name__"])

    def _by_name(self, value: Any) -> tuple[Any, ...] | None:
        kind = type(value)
        if self._agent is not None and is_agent(kind) and anchor_of(value) is self._agent:
            return ("agent",)
        if found := self._global(value):
            return found
        if is_kind(kind, "langchain_core.", "BaseCallbackHandler") and not clients.is_users(kind):
            return ("tracer",)
        if issubclass(kind, types.ModuleType):
            return "module", self._module(sources.names_of(value))
        if kind is object:
            return _sentinels().get(id(value))
        if kind is types.FunctionType or issubclass(kind, type):
            names, name = sources.names_of(sys.modules.get(value.__module__)), value.__qualname__
            if "." in name and self._seen.is_steady(names, name.partition(".")[0]) and pickles.class_name(value):
                return "global", self._module(names), name
        if kind is types.FunctionType and "<locals>" in value.__qualname__ and (name := functions.alias_of(value)):
            return "global", value.__globals__["__name__"], name
        return ("saver",) if is_kind(kind, "langgraph.checkpoint.base", "BaseCheckpointSaver") else None

    def _if_lost(self, value: Any) -> tuple[Any, ...] | None:
        kind = type(value)
        if kind is types.FunctionType or issubclass(kind, type) or kind is _Agent or kind in _FRESH:
            return None
        if is_kind(kind, "langgraph.store.base", "BaseStore"):
            return None
        if clients.is_providers_model(value):
            is_kept = clients.model_settings(value) is not None
        elif clients.is_sdk_client(value):
            is_kept = clients.client_settings(value) is not None
        elif is_smolagent(value):
            is_kept = constructions.arguments_of(value) is not None
        else:
            is_kept = not clients.is_never_copied(kind) and (clients.is_open(kind) or self._can_copy(value))
        return None if is_kept else ("missing", kind.__name__)

    def _can_copy(self, value: Any) -> bool:
        self._is_trial = True
        try:
            return pickles.can_dump(value, self)
        finally:
            self._is_trial = False

    def reduce(self, value: Any) -> Any:
        kind = type(value)
        if kind is types.FunctionType:
            return self._function(value)
        if kind is types.CellType:
            return _cell(value)
        if kind is types.CodeType:
            reduce = cloudpickle.Pickler.dispatch_table[kind]
            return Step("code"), (sys.version_info[:2], reduce(functions.portable(value, value.co_filename))[1])
        if issubclass(kind, type):
            return _class(value)
        if self._is_trial and clients.is_never_copied(kind):
            raise TypeError(f"{kind.__name__} is never copied")
        if kind in _FRESH and not self._is_trial:
            return Step("fresh"), (_FRESH[kind],)
        if kind is _Agent:
            return self._construction(value.subject)
        return self._construction(value) if is_agent(kind) else self._other(value)

    def _other(self, value: Any) -> Any:
        kind = type(value)
        if issubclass(kind, pathlib.PurePath):
            return kind, (str(value),)
        if is_kind(kind, "langgraph.store.base", "BaseStore"):
            return Step("store"), (store_index_of(value),)
        if is_kind(kind, "pydantic.", "SecretStr"):
            self._texts.add("secret", value.get_secret_value())
        elif is_kind(kind, "rich.console", "Console"):
            return kind, ()
        elif clients.is_providers_model(value):
            return Step("make"), (kind, clients.model_settings(value))
        elif clients.is_sdk_client(value) and (settings := clients.client_settings(value)):
            return Step("make"), (kind, settings)
        elif is_kind(kind, "langchain_core.", "StructuredTool"):
            doc = inspect.getdoc(value.func or value.coroutine) or ""
            is_from_doc = inspect.cleandoc(value.description).split() == doc.split()
            return Step("blank"), (kind,), (_without_caches(value), is_from_doc and doc), None, None, Step("fill_tool")
        return NotImplemented

    def _function(self, function: Any) -> Any:
        if not clients.is_users(function) and pickles.class_name(function):
            return NotImplemented
        names, code = function.__globals__, function.__code__
        file = sources.file_of(names)
        place = functions.place_of(file, code) if file and not code.co_filename.startswith("<") else None
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        self._texts.learn_from({name: it for name, cell in cells.items() for it in _contents(cell)})
        has_home = bool(file) or (
            file is None and sources.names_of(sys.modules.get(names.get("__name__", ""))) is names
        )
        used = {} if has_home else {name: names[name] for name in sources.globals_used(code) if name in names}
        defaults = reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ())
        self._texts.learn_from(dict(zip(*defaults, strict=False)))
        kept = ["__name__", "__qualname__", "__module__", "__defaults__", "__kwdefaults__", "__annotations__"]
        kept += ["__doc__"] if function.__doc__ not in (None, *code.co_consts[:1]) else []
        state = {name: getattr(function, name) for name in kept}, vars(function), used
        module = self._module(names) if has_home or file == "" else None
        parts = module, place and tuple(place), function.__qualname__, code, cells
        return Step("function"), parts, state, None, None, Step("fill_function")

    def _construction(self, subject: Any) -> Any:
        note, given = constructions.of(subject), constructions.arguments_of(subject)
        if note and given and note.constructor != watched.COMPILE:
            caller = note.caller if note.is_direct and note.caller and note.caller.site.callee else None
            names = sources.names_of(sys.modules.get(caller.module)) if caller else {}
            site = caller and names and (self._module(names), caller.site.scope, caller.site.callee, caller.site.target)
            parts = note.constructor, given.args, given.kwargs, site or None
            if is_graph(subject):
                return Step("construct"), (*parts, note.config, config_of(subject))
            added, changed = given.changes_to(subject)
            added = added if clients.is_users(type(subject)) else {}
            return Step("construct_agent"), (type(subject), *parts, dict(subject.tools), added, changed)
        if not is_graph(subject):
            raise TypeError("it was built before the recording began")
        if not hasattr(subject, "builder") or (note and note.size != size_of(subject)):  # its builder has grown since
            return Step("copy_graph"), (type(subject), {**vars(subject), "config": config_of(subject)})
        options = {name: getattr(subject, name) for name in _COMPILE_OPTIONS if hasattr(subject, name)}
        options |= {
            "interrupt_before": subject.interrupt_before_nodes,
            "interrupt_after": subject.interrupt_after_nodes,
        }
        return Step("compile"), (subject.builder, options, config_of(subject), not self._global(subject.builder))


def _contents(cell: types.CellType) -> list[Any]:
    try:
        return [cell.cell_contents]
    except ValueError:
        return []


def _without_caches(tool: Any) -> dict[str, Any]:
    state = tool.__getstate__()
    fields = {name: it for name, it in state["__dict__"].items() if name in type(tool).model_fields}
    private = {name: None if "memo" in name else it for name, it in (state["__pydantic_private__"] or {}).items()}
    return {**state, "__dict__": fields, "__pydantic_private__": private or None}


def _cell(cell: types.CellType) -> Any:
    """Its contents come second, since they may lead back to it."""
    return Step("cell"), (), _contents(cell) or None, None, None, Step("fill_cell")


def _class(kind: Any) -> Any:
    if clients.is_users(kind) and type(kind).__name__ == "_TypedDictMeta":  # cloudpickle fails on one with a base
        kept = {name: getattr(kind, name) for name in _OF_TYPED_DICTS}
        return Step("typed_dict"), (type(kind).__module__, kind.__name__, dict(kind.__annotations__), kept)
    if clients.is_users(kind):  # one that a fork cannot look up
        pickles.track(kind)
        return cloudpickle.Pickler(io.BytesIO()).reducer_override(kind)
    if kind.__module__ == "langchain_core.utils.pydantic" and not pickles.class_name(kind):  # a tool's arguments
        fields = {name: (it.annotation, it) for name, it in kind.model_fields.items()}
        return Step("schema"), (kind.__name__, kind.__doc__, fields, dict(kind.__annotations__))
    return NotImplemented


def _sentinels() -> dict[int, tuple[str, str, str]]:
    return _sentinels_among(len(sys.modules))


@functools.lru_cache(maxsize=1)
def _sentinels_among(count: int) -> dict[int, tuple[str, str, str]]:
    """LangGraph compares these by identity. They are sought again once the count of modules changes."""
    modules = [name for name in list(sys.modules) if name.startswith("langgraph.")]
    found = ((module, *pair) for module in modules for pair in list(sources.names_of(sys.modules.get(module)).items()))
    return {id(it): ("global", module, name) for module, name, it in found if type(it) is object}
