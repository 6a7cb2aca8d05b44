"""The run, the task and the calls that the caller is a part of.

They are in one context variable, so a process can record many runs at once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from forkpoint.recording.steps import LiveCall, Task
from forkpoint.store.calls import CallKey

if TYPE_CHECKING:
    from forkpoint.recording.session import Session

T = TypeVar("T")


@dataclass(frozen=True)
class Context:
    session: Session | None = None
    task: Task | None = None
    calls: tuple[CallKey, ...] = ()  # the calls around the caller, within its task
    live_calls: tuple[LiveCall, ...] = ()  # the same, through subgraphs too
    is_carried: bool = False  # a step handed this work to a thread, which may outlive that step


_NOWHERE = Context()
_CONTEXT: ContextVar[Context] = ContextVar("forkpoint", default=_NOWHERE)


def here() -> Context:
    found = _CONTEXT.get()
    if not found.is_carried:
        return found
    if found.task is None or found.task.has_ended:
        return _NOWHERE
    ended = [call for call in found.live_calls if call.has_ended]
    if not ended:
        return found
    calls = tuple(key for key in found.calls if all(key != call.key for call in ended))
    return replace(found, calls=calls, live_calls=tuple(call for call in found.live_calls if call not in ended))


@contextmanager
def entered(context: Context) -> Iterator[None]:
    token = _CONTEXT.set(context)
    try:
        yield
    finally:
        _CONTEXT.reset(token)


def carrying(work: Callable[..., T]) -> Callable[..., T]:
    """Makes work for another thread a part of the caller's step. No other context variable goes with it."""
    context = replace(here(), is_carried=True)

    def carried(*args: Any, **kwargs: Any) -> T:
        with entered(context):
            return work(*args, **kwargs)

    return carried


def calls_around() -> list[str]:
    """The live calls around the caller, as an approval names them."""
    return [f"{call.task.place} {call.key}" for call in here().live_calls]
