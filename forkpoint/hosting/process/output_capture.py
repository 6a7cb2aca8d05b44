"""Catches what the process prints, so that it can be shown with the step that printed it."""

from __future__ import annotations

import codecs
import io
import os
import sys
import tempfile
import threading
from collections.abc import Callable
from typing import Any


class OutputCapture:
    """Passes stdout and stderr to a listener.

    A process has one pair of streams, so this is one for the process. Until a listener is set, output is dropped.
    """

    def __init__(self) -> None:
        self.listener: Callable[[str], None] = lambda text: None
        self.passes_on = False  # in a process that the agent forked, whose parent reads the file
        self._file: Any = None
        self._read = 0
        self._lock = threading.Lock()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def catch_python(self) -> None:
        """Before any library is imported, since log handlers keep the stream that they find."""
        sys.stdout, sys.stderr = (
            io.TextIOWrapper(_Sink(self, number), "utf-8", "backslashreplace", write_through=True) for number in (1, 2)
        )

    def catch_descriptors(self) -> None:
        """For C code and subprocesses. A file, unlike a pipe, can never block them."""
        self._file = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        for number in (1, 2):
            os.dup2(self._file.fileno(), number)

    def pull(self) -> None:
        with self._lock:
            while data := os.pread(self._file.fileno(), 1 << 20, self._read):
                self._read += len(data)
                self.hear(self._decoder.decode(data))

    def hear(self, text: str) -> None:
        if self.passes_on:
            os.write(1, text.encode())
        else:
            self.listener(text)


class _Sink(io.BufferedIOBase):
    def __init__(self, streams: OutputCapture, number: int) -> None:
        self._streams, self._number = streams, number
        self.name = "<stdout>" if number == 1 else "<stderr>"

    def write(self, data: Any) -> int:
        self._streams.hear(bytes(data).decode(errors="replace"))
        return len(data)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._number

    def close(self) -> None:
        """Scripts wrap `sys.stdout.buffer` anew, and the old wrapper would close it."""


OUTPUT = OutputCapture()
