"""The run, the task and the calls that the caller is a part of.

They are in one context variable, so a process can record many runs at once.
"""

from __future__ import annotations

import itertools
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from forkpoint.recording.steps import LiveCall, Task
from forkpoint.store.calls import CallKey, Tokens

if TYPE_CHECKING:
    from forkpoint.recording.guest_session import SkippedCall
    from forkpoint.recording.session import Session

T = TypeVar("T")


class Context(NamedTuple):
    session: Session | None = None
    task: Task | None = None
    calls: tuple[CallKey, ...] = ()  # the calls around the caller, within its task
    live_calls: tuple[LiveCall, ...] = ()  # the same, through subgraphs too
    is_carried: bool = False  # a step handed this work to a thread, which may outlive that step
    is_lasting: bool = False  # it is one piece of work, and not a thread that serves whoever comes later
    is_left_alone: bool = False  # its requests and commands are not calls: they are inside one, or a library's own
    gets_token: bool = False  # it exchanges credentials for a token, which even a strict replay may do
    hears_tokens: Callable[[Tokens], None] | None = None  # takes the usage of a request left alone
    skipped: SkippedCall | None = None  # the call around it, which its program does not record


_NOWHERE = Context()
_CONTEXT: ContextVar[Context] = ContextVar("forkpoint", default=_NOWHERE)


def here() -> Context:
    found = _CONTEXT.get()
    if not found.is_carried or found.skipped:
        return found
    if found.task is None or found.task.has_ended:
        return _NOWHERE
    ended = [call for call in found.live_calls if call.has_ended]
    if not ended:
        return found
    calls = tuple(key for key in found.calls if all(key != call.key for call in ended))
    return found._replace(calls=calls, live_calls=tuple(call for call in found.live_calls if call not in ended))


def own_session() -> Session | None:
    """The caller's session, even if its step has ended."""
    return _CONTEXT.get().session


def own_secrets() -> Any:
    """Those of the caller's session, if it keeps its own."""
    return getattr(_CONTEXT.get().session, "secrets", None)


def origin() -> Context:
    """The same as `here`, but work that a step left behind still belongs to that step."""
    found = _CONTEXT.get()
    if found.is_carried and found.is_lasting and found.task and found.task.has_ended:
        return found._replace(calls=(), live_calls=())
    return here()


enter, leave = _CONTEXT.set, _CONTEXT.reset


class entered(AbstractContextManager[None]):  # as `contextlib` names its classes
    """A step enters a dozen, so it is no generator."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def __enter__(self) -> None:
        self._token = enter(self._context)

    def __exit__(self, *error: object) -> None:
        leave(self._token)


def left_alone(
    gets_token: bool = False, hears_tokens: Callable[[Tokens], None] | None = None
) -> AbstractContextManager[None]:
    """The requests and commands in this block are not recorded."""
    return entered(_CONTEXT.get()._replace(is_left_alone=True, gets_token=gets_token, hears_tokens=hears_tokens))


def each_left_alone(items: Iterable[T]) -> Iterator[T]:
    """The same for the making of each item, and not for what the reader does between two."""
    iterator = iter(items)
    while True:
        with left_alone():
            found = list(itertools.islice(iterator, 1))
        if not found:
            return
        yield found[0]


async def each_left_alone_later(items: AsyncIterator[T]) -> AsyncIterator[T]:
    while True:
        with left_alone():
            try:
                item = await anext(items)
            except StopAsyncIteration:
                return
        yield item


def carrying(work: Callable[..., T], is_lasting: bool = True) -> Callable[..., T]:
    """Makes work for another thread a part of the caller's step. No other context variable goes with it."""
    context = origin()._replace(is_carried=True, is_lasting=is_lasting)

    def carried(*args: Any, **kwargs: Any) -> T:
        with entered(context):
            return work(*args, **kwargs)

    return carried


def is_in_live_call() -> bool:
    """Whether the caller is the code of a call that is really being made, and not only entered for what is inside."""
    context = here()
    return bool(context.calls and context.live_calls and context.live_calls[-1].may_connect)


def calls_around() -> list[str]:
    """The live calls around the caller, as an approval names them."""
    return [f"{call.task.place} {call.key}" for call in here().live_calls]
