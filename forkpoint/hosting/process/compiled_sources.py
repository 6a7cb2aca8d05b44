"""Compiles a project's files once, for all the processes that the preloading server forks."""

from __future__ import annotations

import contextlib
import os
import posix
import select
import warnings
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any


class CompiledSources:
    """The project's files as the server has compiled them, since agent processes do not trust bytecode on the disk.

    A process uses one only if it has just read the very same source. Otherwise it compiles the file itself, and
    names it to the server through a pipe.
    """

    def __init__(self) -> None:
        self._known: dict[str, tuple[bytes, CodeType | None]] = {}
        self.named, self._naming = os.pipe()
        os.set_blocking(self._naming, False)
        self._pipe, self._unread = posix.fstat(self._naming), b""

    def compile_next(self) -> None:
        """Reads little at a time, so that a request for a process never waits for a whole project."""
        *paths, self._unread = (self._unread + os.read(self.named, 128)).split(b"\0")
        for path in map(os.fsdecode, paths):
            with contextlib.suppress(Exception), open(path, "rb") as file:  # a process meets that error itself
                if (source := file.read()) != self._known.get(path, (None, None))[0]:
                    with warnings.catch_warnings(record=True) as warned:
                        warnings.simplefilter("always")
                        code = compile(source, path, "exec", dont_inherit=True)
                    self._known[path] = source, None if warned else code  # each process must print the warning

    def use_in_child(self) -> None:
        os.close(self.named)
        plain: Any = SourceFileLoader.source_to_code

        def source_to_code(loader: Any, data: Any, path: Any, *others: Any, **options: Any) -> Any:
            if type(data) is bytes and type(path) is str and not others and not options:
                source, code = self._known.get(path, (None, None))
                if source != data:
                    self._name(path)
                elif code:
                    return code
            return plain(loader, data, path, *others, **options)

        SourceFileLoader.source_to_code = source_to_code  # type: ignore[method-assign, assignment]

    def _name(self, path: str) -> None:
        if "site-packages" not in path and len(name := os.fsencode(path) + b"\0") <= select.PIPE_BUF:
            with contextlib.suppress(OSError):
                if os.path.samestat(posix.fstat(self._naming), self._pipe):  # the agent may have closed it
                    posix.write(self._naming, name)
