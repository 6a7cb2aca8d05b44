"""What a process does once it has lost the database.

It cannot tell which of its last commits survived, so it never goes on. It only lets the tool calls that are under
way end, and stores their results. A new process then takes the run from what the database has.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from forkpoint.hosting.process.worker_socket import WorkerSocket
from forkpoint.recording.context import here
from forkpoint.store.calls import CallKey
from forkpoint.store.postgres import outages, resource_errors


class ExitOnOutagePolicy:
    """The `FailurePolicy` of a worker's process."""

    def __init__(self, worker: WorkerSocket) -> None:
        self._worker, self._changed = worker, threading.Condition()
        self._awaited: dict[object, tuple[CallKey | None, int]] = {}
        self._stopped: set[int] = set()
        self._cause: BaseException | None = None

    @contextmanager
    def protecting(self, call: CallKey | None = None) -> Iterator[None]:
        """The process stays until this block has ended."""
        token = object()
        with self._changed:
            self._awaited[token] = call, threading.get_ident()
        try:
            yield
        finally:
            with self._changed:
                self._awaited.pop(token, None)
                self._changed.notify_all()

    def give_up_enclosing(self) -> None:
        """A call that is recorded from within could not end without the database."""
        if enclosing := here().calls:
            with self._changed:
                self._awaited = {token: it for token, it in self._awaited.items() if it[0] not in enclosing}
                self._changed.notify_all()

    def on_outage(self, error: BaseException) -> None:
        with self._changed:
            is_first, self._cause = self._cause is None, self._cause or error
        if is_first:
            self._worker.send("stalled", error=outages.reason_of(error), shortage=resource_errors.cause_of(error))

    def leave(self, error: str = "") -> NoReturn:
        self._worker.leave(error)

    def stop(self) -> NoReturn:
        with self._changed:
            self._stopped.add(threading.get_ident())
            self._changed.notify_all()
            self._changed.wait_for(lambda: all(thread in self._stopped for _, thread in self._awaited.values()))
        self._worker.leave()
