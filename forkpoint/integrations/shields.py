"""Keeps an error in one of Forkpoint's hooks from reaching the user's own program.

A shield sees what became of the library's own function. If the hook around that fails, the program gets the library's
result all the same, and the function is still called exactly once.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from forkpoint.recording.context import own_session
from forkpoint.recording.guest_session import GuestSession

Wrapper = Callable[[Any], Any]  # takes a function, and gives the one to put in its place


class _Attempt:
    """What the library's function has done within one call of a hook."""

    __slots__ = ("error", "items", "results")

    def __init__(self) -> None:
        self.results: list[Any] = []  # of a generator, the items that the hook has not passed on
        self.error: BaseException | None = None
        self.items: Any = None  # of a generator


def shielded(original: Any, wrapper: Wrapper) -> Any:
    current: ContextVar[_Attempt | None] = ContextVar("attempt", default=None)
    for is_kind, track, shield in _KINDS:
        if is_kind(wrapper(original)):
            return shield(original, wrapper(functools.wraps(original)(track(original, current))), current)
    raise TypeError(f"{original!r} is not a function")


def _report(error: Exception) -> None:
    if isinstance(session := own_session(), GuestSession):
        session.give_up(error)


def _tracked(original: Any, current: ContextVar[_Attempt | None]) -> Any:
    def call(*args: Any, **kwargs: Any) -> Any:
        attempt = current.get() or _Attempt()
        try:
            attempt.results = [result := original(*args, **kwargs)]
        except BaseException as error:
            attempt.error = error
            raise
        return result

    return call


def _shield(original: Any, hook: Any, current: ContextVar[_Attempt | None]) -> Any:
    def call(*args: Any, **kwargs: Any) -> Any:
        token = current.set(attempt := _Attempt())
        try:
            return hook(*args, **kwargs)
        except Exception as error:
            if error is attempt.error:
                raise
            ours, theirs, results = error, attempt.error, attempt.results
        finally:
            current.reset(token)
            attempt.error, attempt.results = None, []  # a copy of the context may outlive the call
        if not (theirs or results):
            results = [original(*args, **kwargs)]  # if this fails too, the arguments were at fault
        _report(ours)
        if theirs:
            raise theirs
        return results[0]

    return call


def _tracked_later(original: Any, current: ContextVar[_Attempt | None]) -> Any:
    async def call(*args: Any, **kwargs: Any) -> Any:
        attempt = current.get() or _Attempt()
        try:
            attempt.results = [result := await original(*args, **kwargs)]
        except BaseException as error:
            attempt.error = error
            raise
        return result

    return call


def _shield_later(original: Any, hook: Any, current: ContextVar[_Attempt | None]) -> Any:
    async def call(*args: Any, **kwargs: Any) -> Any:
        token = current.set(attempt := _Attempt())
        try:
            return await hook(*args, **kwargs)
        except Exception as error:
            if error is attempt.error:
                raise
            ours, theirs, results = error, attempt.error, attempt.results
        finally:
            with suppress(ValueError):  # the garbage collector closes it, in another context
                current.reset(token)
            attempt.error, attempt.results = None, []
        if not (theirs or results):
            results = [await original(*args, **kwargs)]
        _report(ours)
        if theirs:
            raise theirs
        return results[0]

    return call


def _tracked_items(original: Any, current: ContextVar[_Attempt | None]) -> Any:
    def items(attempt: _Attempt) -> Iterator[Any]:
        try:
            for item in attempt.items:
                attempt.results.append(item)
                yield item
        except Exception as error:
            attempt.error = error
            raise

    def call(*args: Any, **kwargs: Any) -> Any:
        attempt = current.get() or _Attempt()
        attempt.items = iter(original(*args, **kwargs))
        return items(attempt)

    return call


def _shield_items(original: Any, hook: Any, current: ContextVar[_Attempt | None]) -> Any:
    def items(*args: Any, **kwargs: Any) -> Iterator[Any]:
        attempt, hooked = _Attempt(), hook(*args, **kwargs)
        try:
            while True:
                token = current.set(attempt)
                try:
                    item = next(hooked)
                except StopIteration:
                    return
                except Exception as error:
                    if error is attempt.error:
                        raise
                    ours = error
                    break
                finally:
                    current.reset(token)
                attempt.results.clear()
                yield item
            if attempt.error:
                _report(ours)
                raise attempt.error
            yield from attempt.results
            yield from attempt.items or original(*args, **kwargs)
            _report(ours)
        finally:
            try:
                hooked.close()
            except Exception as error:
                _report(error)
            attempt.error = None
            if hasattr(attempt.items, "close"):
                attempt.items.close()

    return items


def _tracked_items_later(original: Any, current: ContextVar[_Attempt | None]) -> Any:
    class Items:
        """Not a generator, which the event loop would have to close."""

        def __init__(self, *args: Any, **kwargs: Any) -> None:
            self._attempt = current.get() or _Attempt()
            self._attempt.items = aiter(original(*args, **kwargs))

        def __aiter__(self) -> Items:
            return self

        async def __anext__(self) -> Any:
            try:
                self._attempt.results.append(item := await anext(self._attempt.items))
            except StopAsyncIteration:
                raise
            except Exception as error:
                self._attempt.error = error
                raise
            return item

    return lambda *args, **kwargs: Items(*args, **kwargs)


def _shield_items_later(original: Any, hook: Any, current: ContextVar[_Attempt | None]) -> Any:
    async def items(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        attempt, hooked = _Attempt(), hook(*args, **kwargs)
        try:
            while True:
                token = current.set(attempt)
                try:
                    item = await anext(hooked)
                except StopAsyncIteration:
                    return
                except Exception as error:
                    if error is attempt.error:
                        raise
                    ours = error
                    break
                finally:
                    with suppress(ValueError):
                        current.reset(token)
                attempt.results.clear()
                yield item
            if attempt.error:
                _report(ours)
                raise attempt.error
            for item in attempt.results:
                yield item
            async for item in attempt.items or original(*args, **kwargs):
                yield item
            _report(ours)
        finally:
            try:
                await hooked.aclose()
            except Exception as error:
                _report(error)
            attempt.error = None
            if hasattr(attempt.items, "aclose"):
                await attempt.items.aclose()

    return items


_KINDS = (
    (inspect.isasyncgenfunction, _tracked_items_later, _shield_items_later),
    (inspect.isgeneratorfunction, _tracked_items, _shield_items),
    (inspect.iscoroutinefunction, _tracked_later, _shield_later),
    (callable, _tracked, _shield),
)
