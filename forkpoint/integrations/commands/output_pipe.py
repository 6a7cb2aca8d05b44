"""Copies a command's output as it passes to where it was meant to go."""

from __future__ import annotations

import collections
import os
import select
import threading

from forkpoint.store.calls import LARGEST_BODY

_BLOCK = 1 << 16
_MOST_LEFT_OVER = 64  # blocks that a pipe can hold when its writer ends
_POLL_MILLISECONDS = 200


class OutputPipe:
    """Give `entrance` to the command, and `start` it afterwards, or `close` it if the command did not start."""

    def __init__(self, destination: int, is_read_by_caller: bool) -> None:
        self._destination, self._is_read_by_caller = os.dup(destination), is_read_by_caller
        self._source, self.entrance = os.pipe()
        os.set_blocking(self._source, False)
        self._reading, self._writing = threading.Lock(), threading.Lock()
        self._pending: collections.deque[bytes] = collections.deque()
        self._is_open = True
        self.seen, self.is_whole = bytearray(), True

    def start(self) -> None:
        os.close(self.entrance)
        threading.Thread(target=self._pass_on, name="command output", daemon=True).start()

    def close(self) -> None:
        for descriptor in (self.entrance, self._source, self._destination):
            os.close(descriptor)

    def catch_up(self) -> None:
        """Takes in all that the command has written. A file has it when this returns, as it would have had."""
        for _ in range(_MOST_LEFT_OVER):
            if not self._read():
                break
        if not self._is_read_by_caller:  # or it could wait for a reader that waits for this
            self._deliver()

    def _pass_on(self) -> None:
        waiting = select.poll()
        waiting.register(self._source, select.POLLIN)
        while self._is_open:
            waiting.poll(_POLL_MILLISECONDS)
            self._read()
            self._deliver()
        self._deliver()
        with self._reading, self._writing:
            os.close(self._source)
            os.close(self._destination)

    def _read(self) -> bool:
        with self._reading:
            try:
                data = os.read(self._source, _BLOCK) if self._is_open else b""
            except BlockingIOError:
                return False
            self._is_open = bool(data)
            if data:
                self._pending.append(data)
                self.is_whole &= len(self.seen) + len(data) <= LARGEST_BODY
                self.seen += data if self.is_whole else b""
            return bool(data)

    def _deliver(self) -> None:
        with self._writing:
            while self._pending:
                data = self._pending.popleft()
                try:
                    sent = os.write(self._destination, data)
                except BlockingIOError:
                    select.select([], [self._destination], [])
                    sent = 0
                except OSError:  # its reader has gone, which the command learns when this pipe closes too
                    self._is_open, sent = False, len(data)
                if sent < len(data):
                    self._pending.appendleft(data[sent:])
