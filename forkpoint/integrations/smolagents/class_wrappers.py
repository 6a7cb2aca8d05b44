"""Sends smolagents' model and tool calls through the call wrapper."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from smolagents import Model, MultiStepAgent, Tool

from forkpoint.integrations.smolagents import internals, model_calls, tool_calls


def wrap_classes(model: Any = None) -> None:
    """Wraps every model and tool class so far. A model need not be a subclass of `Model`."""
    for kind in {*_family(Model), *(type(model).__mro__ if model else ())}:
        _wrap(kind, "generate", model_calls.recorded_generate)
        _wrap(kind, "generate_stream", model_calls.recorded_generate_stream)
    for kind in _family(Tool) | _family(MultiStepAgent):
        _wrap(kind, "__call__", tool_calls.recorded_call)


def _family(kind: type) -> set[type]:
    return {kind}.union(*map(_family, kind.__subclasses__()))


def _wrap(kind: type, name: str, wrapper: Callable[[Any], Any]) -> None:
    original = vars(kind).get(name)
    if callable(original) and not hasattr(original, "is_recorded"):
        wrapped = internals.PATCHES.wrapped(original, wrapper)
        wrapped.is_recorded = True
        internals.PATCHES.replace(kind, name, wrapped)
