"""Loads what `saving` pickled, with today's code, and keeps account of each part that is not today's."""

from __future__ import annotations

import functools
import importlib
import inspect
import os
import sys
import textwrap
import threading
import types
from typing import Any

import pydantic
from langchain_core.callbacks import BaseCallbackHandler

from forkpoint.errors import LoadError, nearest
from forkpoint.integrations.langgraph.program_storage import ForkStore
from forkpoint.rebuilding import functions, watched
from forkpoint.rebuilding.agent_parts import config_of
from forkpoint.rebuilding.arguments import TodaysCall
from forkpoint.rebuilding.functions import FunctionPlace
from forkpoint.rebuilding.modules import Modules
from forkpoint.values import pickles
from forkpoint.values.lost import Lost

_SUPPLIED = ("checkpointer", "store")
Site = tuple[str, str, str, str]  # a module, and then a call's function, callee and target


class Restorer(pickles.Dialect):
    """Stored pickles name its public methods, through `saving.Step`."""

    def __init__(self, modules: Modules, saver: Any, store: ForkStore) -> None:
        self._modules, self._saver, self._store, self._folder = modules, saver, store, os.getcwd()
        self.lost: list[str] = []
        self.from_notebook: list[str] = []
        self.not_relinked: dict[str, str] = {}  # why, by name
        self.as_recorded: list[str] = []  # phrases
        self.left_out: list[str] = []

    def resolve(self, reference: tuple[Any, ...]) -> Any:
        match reference:
            case ("step", name):
                return getattr(self, name)
            case ("global", module, name):
                return self.attribute(module, name)
            case ("module", name):
                return self._modules.load(name)
            case ("in folder", pieces):
                return self._folder.join(pieces)
            case ("at home", pieces):
                return os.path.expanduser("~").join(pieces)
            case ("tracer",):  # a fork is no call of the program's, so it is left out of the program's traces
                return BaseCallbackHandler()
            case ("saver",):
                return self._saver
            case ("missing", name):
                self.lost.append(name)
                return Lost(name)
        return Lost(str(reference[0]))

    def attribute(self, module: str, name: str) -> Any:
        found = self._modules.load(module)
        try:
            return functools.reduce(getattr, name.split("."), found)
        except AttributeError:
            place = self._modules.places.get(module)
            hint = nearest(name, (it for it in vars(found) if not it.startswith("_")))
            raise LoadError(f"{place.file if place else module} no longer has {name!r}. {hint}") from None

    def store(self, index: dict[str, Any]) -> ForkStore:
        if index and not any(type(it) is Lost for it in index.values()):
            self._store.use_index(index)
        return self._store

    def fresh(self, name: str) -> Any:
        return threading.Lock() if name == "lock" else threading.RLock()

    def make(self, kind: type, settings: dict[str, Any]) -> Any:
        return kind(**settings)

    def blank(self, kind: type) -> Any:
        return object.__new__(kind)

    def fill_tool(self, tool: Any, state: tuple[Any, str | bool]) -> None:
        """A description that was its function's docstring follows that."""
        tool.__setstate__(state[0])
        if state[1] and (doc := inspect.getdoc(tool.func or tool.coroutine)) and doc != state[1]:
            tool.description = textwrap.dedent((tool.func or tool.coroutine).__doc__).strip()

    def schema(self, name: str, doc: str, fields: dict[str, Any], annotations: dict[str, Any]) -> type:
        made = pydantic.create_model(name, __config__=pydantic.ConfigDict(arbitrary_types_allowed=True), **fields)
        made.__doc__, made.__annotations__ = doc, annotations
        return made

    def typed_dict(self, library: str, name: str, fields: dict[str, Any], attributes: dict[str, Any]) -> Any:
        made = importlib.import_module(library).TypedDict(name, fields)
        for key, value in attributes.items():
            setattr(made, key, value)
        return made

    def cell(self) -> types.CellType:
        return types.CellType()

    def fill_cell(self, cell: types.CellType, contents: list[Any]) -> None:
        cell.cell_contents = contents[0]

    def code(self, version: tuple[int, int], parts: tuple[Any, ...]) -> types.CodeType | None:
        return types.CodeType(*parts) if tuple(version) == sys.version_info[:2] else None

    def function(
        self, module: str | None, place: Any, name: str, recorded: types.CodeType | None, cells: dict[str, Any]
    ) -> Any:
        names = vars(self._modules.load(module)) if module else {}
        code = self._relinked(module, FunctionPlace(*place), recorded, cells) if module and place else recorded
        name = name.replace(".<locals>", "")
        may_be_generated = name.startswith("__create_fn__") or name.endswith((".__init__", ".__eq__", ".__hash__"))
        if isinstance(code, str):
            self.not_relinked[name], code = code, recorded
        elif module in self._modules.places and not place and not may_be_generated:
            if self._modules.places[module].file:
                self.not_relinked[name] = "its file had changed while the program ran"
            else:
                self.from_notebook.append(name)
        if code is None:
            raise LoadError(f"The code of {name} was recorded on another version of Python, and cannot be used.")
        return types.FunctionType(code, names, closure=tuple(cells[it] for it in code.co_freevars))

    def _relinked(
        self, module: str, place: FunctionPlace, recorded: types.CodeType | None, cells: dict[str, Any]
    ) -> types.CodeType | str:
        code = functions.today(self._modules.source(module), place)
        if isinstance(code, str):
            return code
        if new := [it for it in code.co_freevars if it not in cells]:
            return f"it now uses {new[0]}, whose value was not recorded"
        return "its parameters have changed" if recorded and _parameters(code) != _parameters(recorded) else code

    def fill_function(self, function: Any, state: tuple[dict[str, Any], ...]) -> None:
        special, attributes, used = state
        for name, value in special.items():
            setattr(function, name, value)
        vars(function).update(attributes)
        function.__globals__.update(used)

    def construct(
        self, name: str, args: Any, kwargs: Any, site: Site | None, built: dict[str, Any], config: dict[str, Any]
    ) -> Any:
        constructor = getattr(importlib.import_module(watched.FUNCTIONS[name]), name)
        parameters = list(inspect.signature(constructor).parameters)
        graph = constructor(**self._arguments(name, parameters, args, kwargs, site))
        return configured(graph, built, {key: it for key, it in config.items() if it != built.get(key)})

    def construct_agent(
        self, kind: Any, name: str, args: Any, kwargs: Any, site: Site | None, tools: Any, added: Any, changed: Any
    ) -> Any:
        constructor, agent = getattr(importlib.import_module("smolagents"), name).__init__, object.__new__(kind)
        parameters = list(inspect.signature(constructor).parameters)[1:]
        given = [it.name for it in (args[0] if args else kwargs.get("tools") or ())]
        vars(agent).update(added)
        constructor(agent, **self._arguments(name, parameters, args, kwargs, site))
        agent.tools.update({key: it for key, it in tools.items() if key not in given and key not in agent.tools})
        vars(agent).update(changed)
        self.as_recorded += [f"the agent's {it}" for it in changed]
        return agent

    def _arguments(self, name: str, parameters: list[str], args: Any, kwargs: Any, site: Site | None) -> Any:
        given = {**dict(zip(parameters, args, strict=False)), **kwargs}
        kept, call = list(given), None
        if site:
            source, plan = self._modules.source(site[0]), self._modules.plan(site[0])
            call = TodaysCall.find(source, plan, vars(self._modules.load(site[0])), site[1:])
        if call:
            given, kept, left_out = call.arguments(parameters, given)
            self.left_out += [it for it in left_out if it not in _SUPPLIED]
        if kept := [it for it in kept if it not in _SUPPLIED]:
            self.as_recorded.append(f"{name}({', '.join(f'{it}=…' for it in kept)})")
        return given

    def compile(self, builder: Any, options: dict[str, Any], config: dict[str, Any], is_copy: bool) -> Any:
        if is_copy:
            self.as_recorded.append("the graph's nodes and edges")
        graph = builder.compile(**options)
        return graph.with_config(config) if config else graph

    def copy_graph(self, kind: Any, attributes: dict[str, Any]) -> Any:
        self.as_recorded.append("the graph's structure and options")
        vars(graph := object.__new__(kind)).update(attributes)
        return graph


def configured(graph: Any, before: dict[str, Any], added: dict[str, Any]) -> Any:
    """With what the program added through `with_config`, less what today's code has set by itself."""
    today = config_of(graph)
    added = {key: it for key, it in added.items() if today.get(key) == before.get(key)}
    return graph.copy({"config": {**(graph.config or {}), **added}}) if added else graph


def _parameters(code: types.CodeType) -> tuple[str, ...]:
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
