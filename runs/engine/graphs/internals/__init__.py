"""Every private name of LangGraph that Forkpoint uses is in this package. The contract tests guard them."""

from __future__ import annotations

from typing import Any

from langgraph._internal import _constants as names
from langgraph.checkpoint.base import WRITES_IDX_MAP

from .compatibility import coerce_context

__all__ = ["coerce_context"]

SENDS = names.TASKS
RESUME = names.RESUME
RESUME_INDEX = WRITES_IDX_MAP[RESUME]
RETURN = names.RETURN
INTERRUPT = names.INTERRUPT
ERROR = names.ERROR
CONTROL_WRITES = (ERROR, "__error_source_node__", INTERRUPT, RESUME)
NO_TASK = names.NULL_TASK_ID
RUNTIME = names.CONFIG_KEY_RUNTIME
TRIGGER = "branch:to:"
PLUMBING = ("branch:", "join:", "start:", "__pregel")


def is_resuming(config: Any) -> bool:
    return bool(config[names.CONF].get(names.CONFIG_KEY_RESUMING))


def checkpointer_of(config: Any) -> Any:
    return config.get(names.CONF, {}).get(names.CONFIG_KEY_CHECKPOINTER)


def next_slot(config: Any) -> int | None:
    """LangGraph numbers the graphs that one task calls in the order that they start."""
    scratchpad = config[names.CONF].get(names.CONFIG_KEY_SCRATCHPAD)
    return scratchpad.subgraph_counter() if scratchpad else None
