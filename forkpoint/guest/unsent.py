"""The batches in a process's folder that the server does not have yet."""

from __future__ import annotations

import itertools
import shutil
from contextlib import suppress
from pathlib import Path

from forkpoint.store.spool import batches, folders

MOST_AT_ONCE = 200
_SENT = "sent"  # a file with the part and the place in it that have been reached. Losing it only causes repeats.


class Unsent:
    def __init__(self, folder: Path) -> None:
        self.folder, self._part, self._place = folder, "", 0
        with suppress(OSError, ValueError):
            part, place = (folder / _SENT).read_text().split()
            self._part, self._place = part, int(place)

    def next_ones(self, size: int) -> list[bytes]:
        """About that many bytes, and at least one batch if there is any. It removes the parts that are done with."""
        parts = folders.parts(self.folder)
        for part in parts:
            if part.name != self._part:
                self._part, self._place = part.name, 0
            if found := self._read(part, size):
                return found
            if part != parts[-1]:
                part.unlink()
        return []

    def mark_sent(self, sent: list[bytes]) -> None:
        self._place += sum(map(len, sent))
        with suppress(OSError):
            (self.folder / _SENT).write_text(f"{self._part} {self._place}")

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _read(self, part: Path, size: int) -> list[bytes]:
        with part.open("rb") as file:
            file.seek(self._place)
            data = file.read(size)
            if batches.END in data:
                return list(itertools.islice(batches.whole_ones(data), MOST_AT_ONCE))
            while batches.END not in data and (more := file.read(len(data))):
                data += more
        return list(itertools.islice(batches.whole_ones(data), 1))
