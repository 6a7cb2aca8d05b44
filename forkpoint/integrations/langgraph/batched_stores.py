"""Hears the writes to a Store such as `AsyncPostgresStore`. Its own task makes them, and that belongs to no step."""

from __future__ import annotations

import functools
from typing import Any

from langgraph.store.base.batch import AsyncBatchedBaseStore

from forkpoint.integrations import library_traffic
from forkpoint.integrations.patches import Patches
from forkpoint.recording.context import left_alone
from forkpoint.recording.outside_effects import OutsideEffect


def patch(patches: Patches) -> None:
    for verb in ("put", "delete"):
        patches.wrap(AsyncBatchedBaseStore, verb, functools.partial(_heard, verb))
        patches.wrap(AsyncBatchedBaseStore, f"a{verb}", functools.partial(_heard_later, verb))


def _heard(verb: str, original: Any) -> Any:
    def write(store: Any, *args: Any, **kwargs: Any) -> Any:
        _note(store, verb)
        with left_alone():
            return original(store, *args, **kwargs)

    return write


def _heard_later(verb: str, original: Any) -> Any:
    async def write(store: Any, *args: Any, **kwargs: Any) -> Any:
        _note(store, verb)
        with left_alone():
            return await original(store, *args, **kwargs)

    return write


def _note(store: Any, verb: str) -> None:
    is_file = type(store).__module__.startswith("langgraph.store.sqlite")  # a fork has its own
    if not is_file and (step := library_traffic.step_of_caller()):
        step[0].effects.before(
            step[1], OutsideEffect(f"the {type(store).__name__}", f"It was asked to {verb} an item.")
        )
