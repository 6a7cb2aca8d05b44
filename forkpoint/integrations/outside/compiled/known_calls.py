"""Tells the supervisor which system calls other hooks answer for, so that it does not ask about them.

Many of these are made while their thread holds the GIL, when the fork could not be asked.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import posix
import socket
import threading
import types
from collections.abc import Generator, Iterator
from typing import Any

from forkpoint.integrations.files.barrier.channel import Channel
from forkpoint.integrations.patches import Patches

# The module, the class and the functions in which a library connects or starts a process.
_KNOWN = (
    ("os", "", ("posix_spawn", "posix_spawnp", "system")),
    ("psycopg", "", ("connect",)),  # Forkpoint's own connections rest only on this public name
    ("psycopg", "BaseConnection", ("cancel",)),
    # The inner ones are for code that took `connect` from psycopg before there was a barrier.
    ("psycopg", "Connection", ("connect", "_connect_attempt")),
    ("psycopg", "AsyncConnection", ("connect", "_connect_attempt")),
    ("psycopg.waiting", "", ("wait_conn", "wait_conn_async")),
    ("psycopg2", "", ("_connect",)),
    ("uvloop", "Loop", ("create_connection", "create_unix_connection", "subprocess_exec", "subprocess_shell")),
)


class KnownCalls:
    def __init__(self, channel: Channel, patches: Patches) -> None:
        self._channel, self._patches = channel, patches
        self.is_on = True
        self._told: dict[int, int] = {}  # by descriptor, its socket's inode
        for name in ("connect", "connect_ex", "sendto", "sendmsg"):
            patches.wrap(socket.socket, name, self._telling_of_socket)
        os.register_at_fork(after_in_child=lambda: channel.tell("add_child", os.getpid()))
        for module, kind, names in _KNOWN:
            patches.after_import(module, functools.partial(self._hook, kind, names))

    def _hook(self, kind: str, names: tuple[str, ...], module: Any) -> None:
        owner = getattr(module, kind, None) if kind else module
        for name in filter(functools.partial(hasattr, owner), names):
            if isinstance(found := inspect.getattr_static(owner, name), classmethod):
                self._patches.replace(owner, name, classmethod(self._patches.wrapped(found.__func__, self._known)))
            else:
                self._patches.wrap(owner, name, self._known)

    def _telling_of_socket(self, original: Any) -> Any:
        def use(connection: Any, *args: Any, **kwargs: Any) -> Any:
            if self.is_on:
                with contextlib.suppress(OSError):  # it is closed, as the call will say
                    inode = posix.fstat(descriptor := connection.fileno()).st_ino
                    if self._told.get(descriptor) != inode:
                        self._channel.tell("add_socket", inode)
                        self._told[descriptor] = inode
            return original(connection, *args, **kwargs)

        return use

    def _known(self, original: Any) -> Any:
        def call(*args: Any, **kwargs: Any) -> Any:
            if not self.is_on:
                return original(*args, **kwargs)
            with self._on_this_thread():
                result = original(*args, **kwargs)
            return self._awaited(result) if inspect.isawaitable(result) else result

        async def call_later(*args: Any, **kwargs: Any) -> Any:
            return await call(*args, **kwargs)

        return call_later if inspect.iscoroutinefunction(original) else call

    async def _awaited(self, work: Any) -> Any:
        return await self._in_steps(work.__await__())

    @types.coroutine
    def _in_steps(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """Other tasks use the thread between two steps."""
        advance: Any = functools.partial(steps.send, None)
        while True:
            try:
                with self._on_this_thread():
                    waited_for = advance()
            except StopIteration as end:
                return end.value
            try:
                advance = functools.partial(steps.send, (yield waited_for))
            except BaseException as error:
                advance = functools.partial(steps.throw, error)

    @contextlib.contextmanager
    def _on_this_thread(self) -> Iterator[None]:
        self._channel.tell("enter_known", thread := threading.get_native_id())
        try:
            yield
        finally:
            self._channel.tell("leave_known", thread)
