"""Starts commands from a thread that has no filter. With one, `sudo` and a sandbox's own filter would fail."""

from __future__ import annotations

import _thread
import functools
import os
import queue
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from forkpoint.integrations.patches import Patches


class ProcessStarter:
    """Make it before any thread has a filter."""

    def __init__(self, patches: Patches) -> None:
        self._pid = os.getpid()
        self._jobs: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = queue.SimpleQueue()
        _thread.start_new_thread(self._serve, ())  # `threading` does not list it, so nobody waits for its end
        patches.wrap(sys.modules["_posixsubprocess"], "fork_exec", self._moved)
        patches.wrap(subprocess.Popen, "_posix_spawn", self._moved)
        if hasattr(subprocess, "_fork_exec"):
            patches.wrap(subprocess, "_fork_exec", self._moved)

    def _moved(self, original: Any) -> Any:
        def start(*args: Any) -> Any:
            if os.getpid() != self._pid:  # a copy of the process has no such thread
                return original(*args)
            self._jobs.put((started := Future[Any](), functools.partial(original, *args)))
            return started.result()

        return start

    def _serve(self) -> None:
        while True:
            started, start = self._jobs.get()
            try:
                started.set_result(start())
            except BaseException as error:
                started.set_exception(error)
            del started, start  # or the Popen would live on
