"""Keeps the ids of input messages random, where LangGraph would make them from the `run_id` that Forkpoint gave."""

from __future__ import annotations

import functools
from typing import Any

from forkpoint.integrations.langgraph.internals.compatibility import loops


@functools.cache
def keep_random(run_id: str) -> None:
    """A replay knows a newly drawn id for what it is. One that is made from another run's id would be a difference."""
    ensure = getattr(loops, "ensure_message_ids", None)
    if ensure is None:
        return

    @functools.wraps(ensure)
    def ensure_random(*args: Any, **kwargs: Any) -> Any:
        if kwargs.get("input_run_id") == run_id:
            del kwargs["input_run_id"]
        return ensure(*args, **kwargs)

    vars(loops)["ensure_message_ids"] = ensure_random
