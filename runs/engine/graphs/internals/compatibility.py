"""Hides the differences between the supported releases of LangGraph, its savers and langchain-core.

`loading/versions.py` has the supported range.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection
from typing import Any

import langgraph.channels
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.tools import base as tools
from langgraph._internal._constants import TASKS
from langgraph.pregel import _algo, _checkpoint, main
from langgraph.types import Send
from pydantic import BaseModel

from ...loading import versions

# LangGraph

_DELTA_CHANNEL = getattr(langgraph.channels, "DeltaChannel", None)  # since 1.2


def is_stored_as_deltas(channel: Any) -> bool:
    return bool(_DELTA_CHANNEL and isinstance(channel, _DELTA_CHANNEL)) or type(channel).__name__ == "TranscriptChannel"


def channels_with_history(specs: Any, checkpoint: Any, config: Any, history: Callable[[str], Any]) -> tuple[Any, Any]:
    """A checkpoint's channels and managed values. `history` gives the writes of a channel that is stored as deltas."""
    if _DELTA_CHANNEL is None:
        return _checkpoint.channels_from_checkpoint(specs, checkpoint)

    class Saver:
        def get_delta_channel_history(self, config: Any, channels: list[str]) -> dict[str, Any]:
            return {name: history(name) for name in channels}

    saver: Any = Saver()
    return _checkpoint.channels_from_checkpoint(specs, checkpoint, saver=saver, config=config)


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


def forget_untracked(loop: Any, names: Collection[str]) -> None:
    """Takes untracked values out of the pending writes and Sends. Before 1.0.2 LangGraph stores those itself."""
    if not (sanitize := getattr(_algo, "sanitize_untracked_values_in_send", None)):
        return

    def cleaned(value: Any) -> Any:
        return sanitize(value, loop.channels) if isinstance(value, Send) else value

    writes = loop.checkpoint_pending_writes
    loop.checkpoint_pending_writes = [(task, name, cleaned(value)) for task, name, value in writes if name not in names]
    sends = loop.channels[TASKS]
    sends.values = list(map(cleaned, sends.values))


def coerce_context(schema: Any, context: Any) -> Any:
    """Makes a graph's context from a dict, which early releases of 0.6 leave to the caller."""
    if hasattr(main, "_coerce_context"):
        return main._coerce_context(schema, context)
    is_class = isinstance(schema, type) and (issubclass(schema, BaseModel) or dataclasses.is_dataclass(schema))
    return schema(**context) if is_class and isinstance(context, dict) else context


# langgraph-checkpoint-postgres


def saver_reads_inline_values() -> bool:
    """Whether the stock saver returns the values that are in a checkpoint's own row."""
    return versions.installed("langgraph-checkpoint-postgres") >= (2, 0, 23)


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
