"""Every private name of LangGraph that Forkpoint uses is in this package. The contract tests guard them."""

from __future__ import annotations

from typing import Any

from forkpoint.integrations.langgraph.internals.compatibility import RUNTIME, coerce_context, names

__all__ = ["RUNTIME", "coerce_context"]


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
