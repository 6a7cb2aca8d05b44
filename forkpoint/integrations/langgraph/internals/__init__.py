"""Every private name of LangGraph that Forkpoint uses is in this package. The contract tests guard them."""

from __future__ import annotations

import re
from typing import Any

from langgraph.checkpoint.base import WRITES_IDX_MAP

from forkpoint.integrations.langgraph.internals.compatibility import RUNTIME, coerce_context, names

__all__ = ["RUNTIME", "coerce_context"]

SENDS = names.TASKS
RESUME = names.RESUME
RESUME_INDEX = WRITES_IDX_MAP[RESUME]
RETURN = names.RETURN
INTERRUPT = names.INTERRUPT
ERROR = names.ERROR
HANDLED = "__error_source_node__"  # written beside an error that goes to the node's handler
CONTROL_WRITES = (ERROR, HANDLED, INTERRUPT, RESUME)
NO_TASK = names.NULL_TASK_ID
TRIGGER = "branch:to:"
JOIN = "join:"
PLUMBING = ("branch:", JOIN, "start:", "__pregel")
HANDLER_NAME = "__(default_)?error_handler__"  # a pattern for the start of its node's name
HANDLER = "node_error_handler"  # an error handler's path is that of the failed task, this, and False


def is_handler(node: str) -> bool:
    return re.match(HANDLER_NAME, node) is not None


def is_handler_of(path: str, failed: str) -> bool:
    """Both are paths of tasks, as they are stored."""
    return path.startswith(f"{failed}, {HANDLER}, ")


def is_resuming(config: Any) -> bool:
    return bool(config[names.CONF].get(names.CONFIG_KEY_RESUMING))


def has_memory(config: Any) -> bool:
    """Whether a subgraph has `checkpointer=True`. Its namespace then names no task."""
    return ":" not in config[names.CONF].get(names.CONFIG_KEY_CHECKPOINT_NS, "")


def checkpointer_of(config: Any) -> Any:
    return config.get(names.CONF, {}).get(names.CONFIG_KEY_CHECKPOINTER)


def next_slot(config: Any) -> int | None:
    """LangGraph numbers the graphs that one task calls in the order that they start."""
    scratchpad = config[names.CONF].get(names.CONFIG_KEY_SCRATCHPAD)
    return scratchpad.subgraph_counter() if scratchpad else None
