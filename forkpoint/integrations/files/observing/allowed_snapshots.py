"""Which files' content a recorded program reads. It does that while a request waits, and the content may leave it."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable

from forkpoint.integrations.files.folder import Folder
from forkpoint.integrations.files.snapshots import Snapshot, SnapshotTaker
from forkpoint.store import files
from forkpoint.store.files import FileLimits, FileState


class AllowedSnapshots(SnapshotTaker):
    def __init__(self, folder: Folder, limits: FileLimits, is_own: Callable[[str], bool]) -> None:
        super().__init__(folder)
        self._limits, self._is_own = limits, is_own

    def _read(self, path: str, status: os.stat_result) -> Snapshot:
        if stat.S_ISREG(status.st_mode) and status.st_size and (why := self._why_not(path, status.st_size)):
            mode = stat.S_IMODE(status.st_mode)
            return Snapshot(FileState(files.FILE, status.st_size, mode, status.st_mtime_ns, missing=why))
        return super()._read(path, status)

    def _why_not(self, path: str, size: int) -> str:
        limits = self._limits
        if limits.only_own and not self._is_own(path):
            return f"it is not only this run's, and {limits.only_own}"
        if size > limits.largest:
            return f"it is larger than the {limits.largest / (1 << 20):.4g} MB of FORKPOINT_FILE_MB"
        if self.total + size > limits.total:
            return f"the run may store only {limits.total / (1 << 20):.4g} MB of files"
        return ""
