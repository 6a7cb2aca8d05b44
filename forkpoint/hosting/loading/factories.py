"""Calls a factory with what it asks for: the config, a runtime, a checkpointer or the Store."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from forkpoint.errors import LoadError
from forkpoint.hosting.loading.run_resources import RunResources
from forkpoint.integrations.langgraph import internals
from forkpoint.integrations.langgraph.store_log import attach


class FactoryCall:
    def __init__(
        self, factory: Any, is_served: bool, config: Any, context: Any, store: InMemoryStore, supplies: RunResources
    ) -> None:
        """`is_served` says that a langgraph.json names it, so that LangGraph's server is what it was written for."""
        self._factory, self._is_served, self._config, self._store = factory, is_served, config, store
        self._supplies = supplies
        saver = ForkpointSaver(supplies.session and supplies.session.saver, config["configurable"]["thread_id"])
        values = {"config": config, "runtime": ServerRuntime(context, store), "store": store, "checkpointer": saver}
        wanted = wants(factory, is_served)
        self._arguments = {name: values[what] for name, what in wanted.items()}
        self.has_store = is_served or not {"runtime", "store"}.isdisjoint(wanted.values())

    @contextmanager
    def surroundings(self) -> Iterator[None]:
        """Readies the Store, and makes `get_config()` and `get_store()` work in the factory, as on the server."""
        if self.has_store:
            self._supplies.fill(self._store)
        configurable = {**self._config["configurable"], internals.RUNTIME: _graph_runtime(self._store)}
        served: Any = {**self._config, "configurable": configurable}
        token = var_child_runnable_config.set(served if self._is_served else var_child_runnable_config.get())
        try:
            yield
        finally:
            var_child_runnable_config.reset(token)
        if self.has_store and self._supplies.session:  # the agent's code may have kept it
            attach(self._supplies.session, self._store)

    def make(self) -> Any:
        parameters = inspect.signature(self._factory).parameters
        named = dict(self._arguments)
        placed = [named.pop(name, it.default) for name, it in parameters.items() if it.kind is it.POSITIONAL_ONLY]
        return self._factory(*placed, **named)


def _graph_runtime(store: InMemoryStore) -> Any:
    try:
        from langgraph.runtime import Runtime
    except ImportError:  # before LangGraph 0.6
        return None
    return Runtime(store=store)


def wants(factory: Any, is_served: bool) -> dict[str, str]:
    """What each parameter is to get. One that is left out keeps its default."""
    parameters = [
        it
        for it in inspect.signature(factory).parameters.values()
        if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)
    ]
    wanted = {it.name: what for it in parameters if (what := _named_or_annotated(it))}
    rest = [it for it in parameters if it.name not in wanted]
    if len(rest) == 1 and "config" not in wanted.values() and set(wanted.values()) <= {"runtime"}:
        default = rest[0].default
        if default is inspect.Parameter.empty or (is_served and (default is None or isinstance(default, dict))):
            wanted[rest.pop().name] = "config"
    for parameter in rest:
        if parameter.default is parameter.empty:
            raise LoadError(
                f"The factory needs {parameter.name!r}. A factory may take `config`, `runtime`, `checkpointer` and"
                " `store`. Give its other parameters defaults."
            )
    return wanted


def _named_or_annotated(parameter: inspect.Parameter) -> str | None:
    """By the text of the annotation, which need not resolve."""
    name = parameter.name
    annotation = "" if parameter.annotation is parameter.empty else str(parameter.annotation)
    if "runtime" in f"{name} {annotation}".lower():
        return "runtime"
    if name == "config" or "RunnableConfig" in annotation:
        return "config"
    if parameter.default is not parameter.empty and parameter.default is not None:
        return None  # a Store or a saver of the project's own
    if name == "checkpointer" or re.search(r"Saver\b|\bCheckpointer\b", annotation):
        return "checkpointer"
    is_untyped = not set(re.findall(r"\w+", annotation)) - {"typing", "Any", "Optional", "None", "class", "object"}
    is_store = re.search(r"\b(Base|InMemory|(Async)?(Postgres|Sqlite|Redis))Store\b", annotation)
    return "store" if is_store or (name == "store" and is_untyped) else None


@dataclass
class ServerRuntime:
    """What LangGraph's server gives to a factory, for a run with no signed-in user."""

    context: Any
    store: InMemoryStore
    access_context = "threads.create_run"
    user = None

    @property
    def execution_runtime(self) -> ServerRuntime:
        return self

    def ensure_user(self) -> NoReturn:
        raise PermissionError("No user is signed in: Forkpoint does not run the `auth` of langgraph.json.")


class ForkpointSaver(InMemorySaver):
    """The checkpointer that a factory gets. It reads the run's thread from the recording.

    The graph that the factory returns is recorded, and its subgraphs with it, whatever they were compiled with.
    So only a graph that is called with a thread of its own writes here, and that must not end up in the run.
    """

    def __init__(self, recorded: Any, thread: Any) -> None:
        super().__init__()
        self._recorded, self._thread = recorded, thread

    def get_tuple(self, config: Any) -> CheckpointTuple | None:
        return super().get_tuple(config) or (self._recorded.get_tuple(config) if self._is_run(config) else None)

    def list(self, config: Any, **options: Any) -> Iterator[CheckpointTuple]:
        own = [*super().list(config, **options)]
        yield from own or (self._recorded.list(config, **options) if self._is_run(config) else ())

    def _is_run(self, config: Any) -> bool:
        return bool(self._recorded and config) and config["configurable"].get("thread_id") == self._thread
