"""The agent process's side of its socket to the worker: one JSON object a line."""

from __future__ import annotations

import json
import os
import select
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from forkpoint.hosting import orders


class WorkerSocket:
    """Takes orders and sends answers.

    If the worker is gone, the process ends. An error could reach the agent, which would catch it and go on.
    """

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._lines = connection.makefile("rb")
        self._lock = threading.Lock()
        self.with_each_event: Callable[[], dict[str, Any]] = dict

    def send(self, event: str, **details: Any) -> None:
        details |= self.with_each_event()
        with self._lock, _ending_without_worker():
            self._connection.sendall(json.dumps({"event": event, **details}, default=str).encode() + b"\n")

    def receive(self) -> orders.Order:
        with _ending_without_worker():
            line = self._lines.readline()
        if not line:
            os._exit(1)
        return orders.from_json(json.loads(line))

    def stays_quiet(self, seconds: float) -> bool:
        return not select.select([self._connection], [], [], seconds)[0]

    def detach(self) -> socket.socket:
        """For a process that takes no more orders."""
        self._lines.close()
        return self._connection

    def park(self) -> None:
        self.send("parked")
        self.receive()

    def leave(self, error: str = "") -> NoReturn:
        """Waits to be killed. While this process lives, the worker can find all that it started."""
        self.send("done", error=error)
        threading.Event().wait(30)
        os._exit(1)


@contextmanager
def _ending_without_worker() -> Iterator[None]:
    try:
        yield
    except OSError:
        os._exit(1)
