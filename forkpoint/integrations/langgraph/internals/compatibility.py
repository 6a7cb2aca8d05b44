"""Hides the differences between the supported releases of LangGraph and langchain-core.

`integrations/versions.py` has the supported range.
"""

from __future__ import annotations

import dataclasses
import functools
import importlib
import types
from collections.abc import Callable, Collection
from typing import Any

import langgraph.channels
import langgraph.func
import langgraph.graph.state
import langgraph.pregel
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.tools import base as tools
from langgraph.channels.base import BaseChannel
from langgraph.types import Interrupt, Send
from pydantic import BaseModel

from forkpoint.integrations import versions
from forkpoint.integrations.patches import Patches

# LangGraph

_BEFORE_0_5 = versions.installed("langgraph") < (0, 5)
_BEFORE_0_6 = versions.installed("langgraph") < (0, 6)


def _module(name: str, before_0_6: str) -> Any:
    return importlib.import_module(f"langgraph.{before_0_6 if _BEFORE_0_6 else name}")


names = _module("_internal._constants", "constants")
algo = _module("pregel._algo", "pregel.algo")
loops = _module("pregel._loop", "pregel.loop")
runner = _module("pregel._runner", "pregel.runner")
_checkpoint = _module("pregel._checkpoint", "pregel.checkpoint")
_main = _module("pregel.main", "pregel")
MISSING = _module("_internal._typing", "constants").MISSING
DEFAULT_RECURSION_LIMIT = _module("_internal._config", "utils.config").DEFAULT_RECURSION_LIMIT
RunnableCallable = _module("_internal._runnable", "utils.runnable").RunnableCallable
RunnableSeq = _module("_internal._runnable", "utils.runnable").RunnableSeq
TaskFunction = getattr(langgraph.func, "TaskFunction" if _BEFORE_0_6 else "_TaskFunction")
RUNTIME = "__pregel_runtime" if _BEFORE_0_6 else names.CONFIG_KEY_RUNTIME
_DELTA_CHANNEL = getattr(langgraph.channels, "DeltaChannel", None)  # since 1.2


def add_later_names(patches: Patches) -> None:
    """Gives the classes of 0.4 and 0.5 the read-only attributes that Forkpoint uses of later ones."""
    builders: Any = langgraph.graph.state
    if _BEFORE_0_6:
        patches.replace(Interrupt, "id", property(lambda it: it.interrupt_id))
        patches.replace(langgraph.pregel.Pregel, "context_schema", None)
        patches.replace(langgraph.pregel.Pregel, "get_context_jsonschema", lambda graph: None)
        patches.replace(builders.StateNodeSpec, "input_schema", property(lambda it: it.input))
    if _BEFORE_0_5:
        patches.replace(builders.StateGraph, "state_schema", property(lambda it: it.schema))
        patches.replace(builders.StateGraph, "input_schema", property(lambda it: it.input))


def interrupt_with_id(value: Any, id: str, **fields: Any) -> Interrupt:
    """Before 0.6 an interrupt's id is hashed from its namespace, so this one only tells it from the others."""
    kind: Any = Interrupt
    return kind(value=value, resumable=True, ns=[id]) if _BEFORE_0_6 else kind(value, id, **fields)  # type: ignore[no-any-return]


def renamed(interrupt: Interrupt, id: str) -> Interrupt:
    return interrupt_with_id(interrupt.value, id) if _BEFORE_0_6 else dataclasses.replace(interrupt, id=id)


def saving_each_step(settings: tuple[Any, ...]) -> tuple[Any, ...]:
    """Changes what `Pregel._defaults` returned, so that each checkpoint is saved before the next step."""
    return settings if _BEFORE_0_6 else (*settings[:-1], "sync")


def save_each_step(loop: Any) -> None:
    """Does the same to a loop from before 0.6, which has no such setting."""
    if not _BEFORE_0_6:
        return
    loop.checkpoint_during = True
    if isinstance(loop, loops.AsyncPregelLoop):
        loop.amatch_cached_writes = functools.partial(_once_saved, loop, loop.amatch_cached_writes)
        loop.stack.push_async_callback(_once_saved, loop, None)


async def _once_saved(loop: Any, then: Any) -> Any:
    if hasattr(loop, "_put_checkpoint_fut"):
        await loop._put_checkpoint_fut
    return await then() if then else None


def context_option(graph: Any, context: Any) -> dict[str, Any]:
    """The keyword of `invoke` that gives a graph its context. Before 0.6 its settings are only in the config."""
    return {} if _BEFORE_0_6 else {"context": coerce_context(graph.context_schema, context)}


def context_or_defaults(graph: Any, context: Any) -> Any:
    """With none given, a graph gets its context's defaults, as it would from LangGraph's server."""
    schema = getattr(graph, "context_schema", None)
    if context is not None or schema is None:
        return context
    try:
        return coerce_context(schema, {})
    except (TypeError, ValueError):
        return None


def runtime_with(context: Any) -> Any:
    return None if _BEFORE_0_6 else _module("runtime", "").Runtime(context=context)


def sends_outside_channels(checkpoint: Any) -> dict[str, list[Send]]:
    """The pending Sends as the value of their channel, which they do not have before 0.5."""
    return {names.TASKS: list(checkpoint.get("pending_sends", ()))} if _BEFORE_0_5 else {}


def as_stored(checkpoint: Any) -> dict[str, Any]:
    """A checkpoint in the form of 0.5 and later, in which every release's are stored."""
    rest = {key: value for key, value in checkpoint.items() if key != "pending_sends"}
    return {**rest, "v": 4} if rest["v"] == 3 else rest


def as_loaded(checkpoint: Any) -> Any:
    """A stored checkpoint in the form that this release reads."""
    sends = list(checkpoint["channel_values"].get(names.TASKS, ()))
    return {**checkpoint, "pending_sends": sends} if _BEFORE_0_5 else checkpoint


def next_tasks(checkpoint: Any, nodes: Any, channels: Any, managed: Any, config: Any, step: int) -> list[Any]:
    steps = (step,) if _BEFORE_0_5 else (step, step + 2)
    found = algo.prepare_next_tasks(checkpoint, [], nodes, channels, managed, config, *steps, for_execution=False)
    return list(found.values())


def managed_value(manager: Any, step: int, stop: int) -> Any:
    place = types.SimpleNamespace(step=step, stop=stop)
    return manager(place)() if _BEFORE_0_5 else manager.get(place)


def channels_of(specs: Any, checkpoint: Any) -> tuple[Any, Any]:
    """A checkpoint's channels and managed values."""
    if not _BEFORE_0_5:
        return _checkpoint.channels_from_checkpoint(specs, checkpoint)  # type: ignore[no-any-return]
    values = checkpoint["channel_values"]
    channels = {name: it for name, it in specs.items() if isinstance(it, BaseChannel)}
    restored = {name: channel.from_checkpoint(values.get(name, MISSING)) for name, channel in channels.items()}
    return restored, dict.fromkeys(specs.keys() - channels.keys(), lambda: None)


def is_stored_as_deltas(channel: Any) -> bool:
    return bool(_DELTA_CHANNEL and isinstance(channel, _DELTA_CHANNEL)) or type(channel).__name__ == "TranscriptChannel"


def channels_with_history(specs: Any, checkpoint: Any, config: Any, history: Callable[[str], Any]) -> tuple[Any, Any]:
    """The same for a stock saver's checkpoint. `history` gives the writes of a channel that is stored as deltas."""
    if _DELTA_CHANNEL is None:
        return channels_of(specs, checkpoint)

    class Saver:
        def get_delta_channel_history(self, config: Any, channels: list[str]) -> dict[str, Any]:
            return {name: history(name) for name in channels}

    saver: Any = Saver()
    return _checkpoint.channels_from_checkpoint(specs, checkpoint, saver=saver, config=config)  # type: ignore[no-any-return]


def keep_finished_tasks(loop: Any) -> None:
    """Has a loop use the stored writes of its first step. LangGraph would run some finished tasks again.

    Those are a subgraph's in older releases, and error handlers in newer ones.
    """
    loop.skip_done_tasks, loop.is_replaying = True, False  # the first name is from before 1.1
    if schedule := getattr(loop, "_resume_error_handlers_if_applicable", None):

        def schedule_unfinished() -> None:
            schedule()
            loop._reapply_writes_to_succeeded_nodes({key: it for key, it in loop.tasks.items() if not it.writes})

        loop._resume_error_handlers_if_applicable = schedule_unfinished


def forget_untracked(loop: Any, untracked: Collection[str], tasks: Collection[str]) -> None:
    """Takes untracked values out of the Sends and these tasks' writes. Up to early 1.0, LangGraph stores those."""
    if not (sanitize := getattr(algo, "sanitize_untracked_values_in_send", None)):
        return

    def cleaned(value: Any) -> Any:
        return sanitize(value, loop.channels) if isinstance(value, Send) else value

    writes = loop.checkpoint_pending_writes
    loop.checkpoint_pending_writes = [
        (task, name, cleaned(value) if task in tasks else value)
        for task, name, value in writes
        if name not in untracked or task not in tasks
    ]
    sends = loop.channels[names.TASKS]
    sends.values = list(map(cleaned, sends.values))


def coerce_context(schema: Any, context: Any) -> Any:
    """Makes a graph's context from a dict, which early releases of 0.6 leave to the caller."""
    if hasattr(_main, "_coerce_context"):
        return _main._coerce_context(schema, context)
    is_class = isinstance(schema, type) and (issubclass(schema, BaseModel) or dataclasses.is_dataclass(schema))
    return schema(**context) if is_class and isinstance(context, dict) else context


# langchain-core

LAST_CHUNK = {"chunk_position": "last"} if "chunk_position" in AIMessageChunk.model_fields else {}


def text_of(message: BaseMessage) -> str:
    """A message's text, which is a method before 1.0."""
    text: Any = message.text
    return str(text if isinstance(text, str) else text())


def thoughts_of(message: BaseMessage) -> list[str]:
    """A message's reasoning, which has no standard form before 1.0."""
    blocks = getattr(message, "content_blocks", ())
    return [str(block.get("reasoning", "")) for block in blocks if block["type"] == "reasoning"]


def without_injected(tool: Any, tool_input: dict[str, Any]) -> dict[str, Any]:
    """A tool's arguments without those that LangGraph injects, such as the state."""
    if hasattr(tool, "_filter_injected_args"):
        arguments = tool._filter_injected_args(tool_input)
    else:
        hints = (
            {} if isinstance(tool.args_schema, dict) else tools.get_all_basemodel_annotations(tool.get_input_schema())
        )
        injected = {*tools.FILTERED_ARGS, *(name for name, hint in hints.items() if tools._is_injected_arg_type(hint))}
        arguments = {name: value for name, value in tool_input.items() if name not in injected}
    runtime = getattr(tools, "_DirectlyInjectedToolArg", ())  # early releases of 1.0 look only at the tool's schema
    return {name: value for name, value in arguments.items() if not isinstance(value, runtime)}
