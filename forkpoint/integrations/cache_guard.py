"""Keeps a fork from writing to the agent's caches. LangGraph's node caches and LangChain's model caches share this."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from forkpoint.integrations.patches import Patches
from forkpoint.recording.session import Session
from forkpoint.store.cache_events import CLEAR, CacheKey

if TYPE_CHECKING:
    from forkpoint.replay.cache_history import CacheHistory


def is_fork() -> bool:
    session = Session.current()
    return session is not None and session.run.forked_at is not None


def history() -> CacheHistory | None:
    """Only a run that Forkpoint steers has one."""
    return getattr(Session.current(), "cache_history", None)


def wrap_subclasses(patches: Patches, base: Any, wrappers: dict[str, Callable[[Any], Any]]) -> None:
    """Wraps these methods and their async twins in every subclass, also in those that are defined later."""

    def wrap(kind: Any) -> None:
        for name, wrapper in wrappers.items():
            for method in (name, f"a{name}"):
                original = getattr(kind, method)
                if not hasattr(original, "is_guarded") and not getattr(original, "__isabstractmethod__", False):
                    wrapped = patches.wrapped(original, wrapper)
                    wrapped.is_guarded = True
                    patches.replace(kind, method, wrapped)
        for subclass in kind.__subclasses__():
            wrap(subclass)

    def on_subclass(kind: type, /, **options: Any) -> None:
        super(base, kind).__init_subclass__(**options)
        wrap(kind)

    patches.replace(base, "__init_subclass__", classmethod(on_subclass))
    for subclass in base.__subclasses__():
        wrap(subclass)


def writing(original: Any, note: Callable[..., list[CacheKey]] = lambda *args, **kwargs: []) -> Any:
    """In a fork the method does nothing. `note` gives what it clears."""

    def is_allowed(*args: Any, **kwargs: Any) -> bool:
        if events := history():
            for key in note(*args, **kwargs):
                events.add(CLEAR, key)
        return not is_fork()

    def write(cache: Any, *args: Any, **kwargs: Any) -> Any:
        return original(cache, *args, **kwargs) if is_allowed(*args, **kwargs) else None

    async def write_later(cache: Any, *args: Any, **kwargs: Any) -> Any:
        return await original(cache, *args, **kwargs) if is_allowed(*args, **kwargs) else None

    return write_later if inspect.iscoroutinefunction(original) else write
