"""Finds the compiled graphs that exist in this process."""

from __future__ import annotations

import gc
from typing import Any

from langgraph.pregel import Pregel


def graphs() -> list[Any]:
    """Every compiled graph in this process, wherever the agent keeps it."""
    return [it for it in gc.get_objects() if issubclass(type(it), Pregel) and hasattr(it, "channels")]
