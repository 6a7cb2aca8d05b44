"""LangGraph's loop in the user's own program, where it has the user's checkpointer or none."""

from __future__ import annotations

import functools
from typing import Any

from langgraph.types import Command

from forkpoint.integrations.langgraph.internals import RUNTIME
from forkpoint.integrations.langgraph.internals.compatibility import DEFAULT_RECURSION_LIMIT, algo, loops, names
from forkpoint.integrations.langgraph.internals.loops import Loop
from forkpoint.store.checkpoints import next_version

_BREAKPOINTS = ("interrupt_before", "interrupt_after")


@functools.lru_cache(maxsize=64)
def _first_versions(count: int) -> list[str]:
    return [next_version(str(at)) for at in range(count)]


class ObservedLoop(Loop):
    @property
    def graph(self) -> Any:
        return self._loop._migrate_checkpoint.__self__

    @property
    def is_nested(self) -> bool:
        return bool(self._loop.is_nested)

    @property
    def is_async(self) -> bool:
        return isinstance(self._loop, loops.AsyncPregelLoop)

    @property
    def store(self) -> Any:
        return self._loop.store

    @property
    def context(self) -> Any:
        return getattr(self._loop.config[names.CONF].get(RUNTIME), "context", None)

    @property
    def has_past(self) -> bool:
        """Until it takes its input: whether it has loaded a checkpoint."""
        return bool(self._loop.checkpoint["channel_versions"])

    @property
    def changes_state(self) -> bool:
        """Whether its input changes the state or the next nodes, with no checkpoint of its own."""
        given = self.input
        return isinstance(given, Command) and bool(given.update or given.goto)

    @property
    def output(self) -> Any:
        return self._loop.output

    def settings(self) -> dict[str, Any]:
        """The config, less what LangGraph itself has added."""
        config, graph = self._loop.config, self.graph
        own = {key: it for key, it in config[names.CONF].items() if not str(key).startswith(("__", "checkpoint_"))}
        metadata = {
            key: it
            for key, it in (config.get("metadata") or {}).items()
            if own.get(key, own) is not it and key != "ls_integration"
        }
        found: dict[str, Any] = {"tags": list(config.get("tags") or ()), "metadata": metadata}
        if config["recursion_limit"] is not DEFAULT_RECURSION_LIMIT:
            found["recursion_limit"] = int(config["recursion_limit"])
        for name in _BREAKPOINTS:
            if (nodes := getattr(self._loop, name)) != getattr(graph, f"{name}_nodes"):
                found[name] = nodes if nodes == "*" else list(nodes)
        given = {name: it for name, it in found.items() if it}
        return {"configurable": own, **given}

    def bookkeeping(self) -> Any:
        """With versions of Forkpoint's kind. Each checkpointer has its own, and only their order counts."""
        stored = super().bookkeeping()
        versions = [stored["channel_versions"], *stored["versions_seen"].values()]
        order = sorted(set().union(*map(dict.values, versions)))
        ours = dict(zip(order, _first_versions(len(order)), strict=True))
        for some in versions:
            some.update(zip(list(some), map(ours.__getitem__, list(some.values())), strict=True))
        return stored

    def loaded_writes(self) -> dict[str, list[tuple[str, Any]]]:
        """By task."""
        found: dict[str, list[tuple[str, Any]]] = {}
        for task, channel, value in self._loop.checkpoint_pending_writes:
            if task != names.NULL_TASK_ID:
                found.setdefault(task, []).append((channel, value))
        return found

    def path_of(self, task: str) -> str:
        found = getattr(self._loop, "tasks", {}).get(task)
        return str(algo.task_path_str(found.path)) if found else ""
