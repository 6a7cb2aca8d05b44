"""What a tool can reach through its config and its runtime: the settings, the state and the graph's channels."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.store.base import BaseStore

from forkpoint.integrations.langgraph.internals import RUNTIME
from forkpoint.recording import watched_values
from forkpoint.recording.tool_reads import ToolReads, ToolSources, paused
from forkpoint.store.langgraph_names import CONTROL_WRITES

_READ, _SEND = "__pregel_read", "__pregel_send"


def sources_of(config: Any, injected: dict[str, Any]) -> ToolSources:
    """`config` is None for a tool that only finds it in its context."""
    config = config or var_child_runnable_config.get() or {}
    configurable = config.get("configurable") or {}
    roots = {"config": configurable, "metadata": config.get("metadata") or {}}
    with paused():
        roots["context"] = getattr(configurable.get(RUNTIME), "context", None)
        for name, value in injected.items():
            if _is_runtime(value):
                roots.update(state=value.state, context=value.context)
            elif not isinstance(value, BaseStore):
                roots[f"{name} injected"] = value

    def channel(name: str) -> list[Any]:
        try:
            return list(configurable[_READ]([name], True).values())
        except KeyError:  # today's graph does not have it
            return []

    return ToolSources(roots, {"channels": channel}, lambda writes: configurable[_SEND](writes))


@contextmanager
def watching(reads: ToolReads | None, config: Any = None) -> Iterator[Any]:
    """Yields the config to give the tool, and puts a watched one in the context too."""
    assert reads  # every live tool call has them
    token = var_child_runnable_config.set(_watched_config(reads, var_child_runnable_config.get()))
    try:
        yield _watched_config(reads, config)
    finally:
        var_child_runnable_config.reset(token)


def watched_argument(reads: ToolReads, name: str, value: Any) -> Any:
    if _is_runtime(value):
        _watch_runtime(reads, value)
    return reads.watch(f"{name} injected", value) if f"{name} injected" in reads.sources.roots else value


def _is_runtime(value: Any) -> bool:
    return watched_values.is_record(value) and {"tool_call_id", "state"} <= set(
        getattr(value, "__dataclass_fields__", ())
    )


def _watch_runtime(reads: ToolReads, runtime: Any) -> None:
    reads.watch_attributes(runtime, functools.partial(_read_runtime, reads))


def _read_runtime(reads: ToolReads, name: str, get: Callable[[], Any]) -> Any:
    if name == "__dict__":
        return {key: _read_runtime(reads, key, functools.partial(get().get, key)) for key in get()}
    if name in ("state", "context"):
        return reads.watch(name, get())
    return _watched_config(reads, get()) if name == "config" else get()


def _watched_config(reads: ToolReads, config: Any) -> Any:
    if not config or "configurable" not in config:
        return config
    configurable = reads.watch("config", config["configurable"])
    unheard = dict(dict.items(configurable)) if configurable is not config["configurable"] else {}
    if getattr(unheard.get(_READ), "reads", None) is not reads:
        if _READ in unheard:
            dict.update(configurable, {key: _Channels(reads, key, unheard[key]) for key in (_READ, _SEND)})
        if watched_values.is_record(runtime := unheard.get(RUNTIME)):
            _watch_runtime(reads, runtime)
    metadata = {"metadata": reads.watch("metadata", config["metadata"])} if config.get("metadata") else {}
    return {**config, "configurable": configurable, **metadata}


class _Channels:
    """Stands for the function in a config that reads channels, or for the one that writes to them."""

    def __init__(self, reads: ToolReads, key: str, plain: Any) -> None:
        self.reads, self._key, self._plain = reads, key, plain

    def __getattr__(self, name: str) -> Any:
        return getattr(self._plain, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._key == _SEND:
            args = (list(args[0]),)
            for channel, value in args[0]:
                if channel not in CONTROL_WRITES:
                    self.reads.note_sent(channel, value)
        else:
            chosen = args[0] if args else kwargs["select"]
            for channel in [chosen] if isinstance(chosen, str) else chosen:
                self.reads.note(("channels", channel))
        return self._plain(*args, **kwargs)
