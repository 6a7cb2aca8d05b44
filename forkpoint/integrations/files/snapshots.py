"""Reads what is at a path into the form that is stored, within the caps and without secrets."""

from __future__ import annotations

import json
import os
import posix
import stat
import time
from dataclasses import dataclass, field, replace

from forkpoint.integrations.files import database_copies, locked_files
from forkpoint.integrations.files.folder import Folder, status_of
from forkpoint.integrations.files.overlay import Overlay
from forkpoint.masking import SECRETS, binary
from forkpoint.store import files
from forkpoint.store.files import FileState
from forkpoint.values.blobs import digest

LONGEST_SECRET = 1 << 15
TICK = 20_000_000  # nanoseconds. Two writes that are closer than this may leave a file with the same time

Stamp = tuple[tuple[int, ...] | None, ...]


@dataclass(frozen=True)
class Snapshot:
    state: FileState | None
    stamp: Stamp | None = None  # while the path has this one, nothing has changed. None if that cannot be told
    blobs: dict[str, bytes] = field(default_factory=dict)  # those that the run has not stored


class SnapshotTaker:
    """Takes one run's snapshots, and counts what they add to its total."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self.stored: set[str] = set()
        self.total = 0
        self._searched: dict[str, object] = {}  # by a file's start, the version of the secrets that it has none of

    def stamp(self, path: str) -> Stamp:
        located = self._folder.locate(path)
        found = map(status_of, [located, f"{located}-wal"] if path in database_copies.CONNECTED else [located])
        return tuple(it and (it.st_mtime_ns, it.st_ctime_ns, it.st_size, it.st_ino) for it in found)

    def take(self, path: str) -> Snapshot:
        """It raises `database_copies.BusyError` if a database cannot be read just now."""
        stamp, status = self.stamp(path), self._folder.status(path)
        is_settled = all(it is None or it[0] < time.time_ns() - TICK for it in stamp)
        snapshot = self._read(path, status) if status and not self._folder.is_behind_link(path) else Snapshot(None)
        return replace(snapshot, stamp=stamp if is_settled else None)

    def keep(self, snapshot: Snapshot) -> tuple[FileState | None, dict[str, bytes]]:
        """Its state as it is to be stored, and the blobs to store with that."""
        new = {key: data for key, data in snapshot.blobs.items() if key not in self.stored}
        size = sum(map(len, new.values()))
        if snapshot.state and size and self.total + size > files.MOST_BYTES:
            return replace(snapshot.state, chunks=(), encoding="", missing=files.RUN_IS_FULL), {}
        self.stored.update(new)
        self.total += size
        return snapshot.state, new

    def _read(self, path: str, status: os.stat_result) -> Snapshot:
        located, mode = self._folder.locate(path), stat.S_IMODE(status.st_mode)
        state = FileState(files.FILE, status.st_size, mode, status.st_mtime_ns)
        if stat.S_ISDIR(status.st_mode):
            return Snapshot(FileState(files.FOLDER, mode=mode))
        if stat.S_ISLNK(status.st_mode):
            return self._with_content(FileState(files.LINK), os.fsencode(posix.readlink(located)))
        if not stat.S_ISREG(status.st_mode):
            return Snapshot(None)
        if isinstance(self._folder, Overlay) and (missing := self._folder.missing(path)):
            return Snapshot(missing)
        if status.st_size > files.LARGEST_FILE:
            return Snapshot(replace(state, missing=files.TOO_LARGE))
        try:
            data = _content(path, located) if status.st_size else b""
        except OSError:
            return Snapshot(replace(state, missing=files.UNREADABLE))
        if len(data) > files.LARGEST_FILE:
            return Snapshot(replace(state, missing=files.TOO_LARGE))
        return self._with_content(state, data)

    def _with_content(self, state: FileState, data: bytes) -> Snapshot:
        chunks, state = files.chunks_of(data), replace(state, size=len(data))
        if self._may_hold_secret(data, chunks) and (found := binary.split(data, is_exact=True)):
            chunks, state = files.chunks_of(json.dumps(found[0]).encode()), replace(state, encoding=found[1])
        new = {key: chunk for key, chunk in chunks if key not in self.stored}
        return Snapshot(replace(state, chunks=tuple(key for key, _ in chunks)), blobs=new)

    def _may_hold_secret(self, data: bytes, chunks: list[tuple[str, bytes]]) -> bool:
        """Searching is slow, so the start of a growing file is searched only once."""
        version, starts = SECRETS.version, _starts([key for key, _ in chunks])
        known = sum(
            len(chunk) for start, (_, chunk) in zip(starts, chunks, strict=True) if self._searched.get(start) is version
        )
        if known < len(data) and binary.split(data[max(0, known - LONGEST_SECRET) :], is_exact=True):
            return True
        self._searched.update(dict.fromkeys(starts, version))
        return False


def _starts(keys: list[str]) -> list[str]:
    """A digest of the content up to the end of each chunk."""
    found = [""]
    for key in keys:
        found.append(digest((found[-1] + key).encode()))
    return found[1:]


def _content(path: str, located: str) -> bytes:
    if path in database_copies.CONNECTED and (data := database_copies.read(located)) is not None:
        return data
    return locked_files.read(located, files.LARGEST_FILE + 1)
