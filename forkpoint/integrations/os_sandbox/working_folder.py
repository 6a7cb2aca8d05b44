"""The folder that a confined sandbox works in.

Its files are recorded and restored like any of the run's, under the name `<sandbox>`. They lie in a private folder, and
never in the project, where a module or a setting that generated code wrote could be loaded later.
"""

from __future__ import annotations

import _io
import os
import posix
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePath
from typing import Any

from forkpoint.errors import InvalidError
from forkpoint.integrations.files import lent_files, process_files, restoring, scratch
from forkpoint.integrations.files.folder import Folder, is_folder
from forkpoint.integrations.files.recorder import FileRecorder
from forkpoint.integrations.files.snapshots import Snapshot
from forkpoint.integrations.os_sandbox import limits
from forkpoint.recording.session import Session
from forkpoint.store import files

_KNOWN: weakref.WeakKeyDictionary[FileRecorder, dict[str, Snapshot]] = weakref.WeakKeyDictionary()
_LOCK = threading.RLock()  # the sandboxes of one run share the folder


def current() -> WorkingFolder:
    folder, session = process_files.folder(), Session.current()
    assert folder
    return WorkingFolder(folder, process_files.recorder(), session.run.given_paths if session else [])


class WorkingFolder:
    def __init__(self, folder: Folder, recorder: FileRecorder | None, given: list[str]) -> None:
        self._folder, self._recorder, self._place = folder, recorder, folder.locate(folder.sandbox)
        self._given = {name: self._real_path(name) for name in given}
        self._known = _KNOWN.setdefault(recorder, {}) if recorder else {}

    def places(self) -> tuple[str, str, tuple[str, ...]]:
        """The project, where the sandbox works, and what it was given."""
        return self._folder.root, self._place, tuple(self._given.values())

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Around a time in which a sandbox runs. If that fills the disk, what it has written meanwhile is removed."""
        with _LOCK:
            self._link_given()
            stamps = {name: _stamp(status) for name, status in limits.entries(self._place)}
            before = {name: self._snapshot(name) for name in stamps}
        try:
            yield
        except limits.DiskFullError:
            scratch.remove([*self._changed(stamps)])
            raise
        finally:
            with _LOCK:
                self._record(before)

    def mark(self) -> int:
        return len(self._recorder.made) if self._recorder else 0

    def take_in(self, result: Any, mark: int) -> None:
        """Copies in each file that a tool has written since the mark, if it gave that file's name as its result."""
        folder = self._folder
        written = {restoring.path_of(folder, it) for it in self._recorder.made[mark:]} if self._recorder else set()
        for name in lent_files.names_in(result) if written else ():
            path, copy = folder.path_of(name), f"{folder.sandbox}/{name}"
            if path in written and not folder.is_in_sandbox(path) and restoring.is_file(folder, path):
                with self.changing(), _io.open(folder.locate(path), "rb") as file:
                    status = os.fstat(file.fileno())
                    state = files.FileState(files.FILE, status.st_size, 0o644, status.st_mtime_ns)
                    restoring.put(folder, copy, state, file.read())

    def _real_path(self, name: str) -> str:
        """A run's file may come from elsewhere, so its names are checked here too."""
        path = self._folder.resolve(self._folder.path_of(files.checked_given_name(name)))
        if not path.startswith(self._folder.path_of("")) or "/." in f"/{path.removeprefix(self._folder.root)}":
            raise InvalidError(
                f"{name} is a link to {path}. A run is given no hidden file, and none outside its project."
            )
        if self._folder.status(path) is None:
            raise InvalidError(f"The run was given {name}, which is not in {self._folder.root}.")
        return self._folder.locate(path)

    def _link_given(self) -> None:
        for name, target in self._given.items():
            if not (self._folder.status(path := f"{self._folder.sandbox}/{name}") or self._folder.is_behind_link(path)):
                with suppress(FileExistsError, NotADirectoryError):
                    for parent in reversed(PurePath(name).parents):
                        with suppress(FileExistsError):
                            posix.mkdir(f"{self._place}/{parent}")
                    posix.symlink(target, f"{self._place}/{name}")

    def _snapshot(self, name: str) -> Snapshot:
        if self._recorder is None:
            return Snapshot(None)
        found = self._known[name] = self._recorder.renewed(f"{self._folder.sandbox}/{name}", self._known.get(name))
        return found

    def _record(self, before: dict[str, Snapshot]) -> None:
        if self._recorder is None:
            return
        now = {name for name, _ in limits.entries(self._place)}
        for name in sorted(now | before.keys()):
            path = f"{self._folder.sandbox}/{name}"
            if self._folder.name_of(path):
                self._known[name] = self._recorder.compare(path, before.get(name, Snapshot(None)))

    def _changed(self, stamps: dict[str, Any]) -> Iterator[str]:
        """It goes into no new folder, which may be too deep or too full for that."""
        for folder in ("", *(name for name, stamp in stamps.items() if stamp is None)):
            with suppress(OSError), posix.scandir(f"{self._place}/{folder}") as listed:
                for entry in () if self._folder.is_behind_link(f"{self._folder.sandbox}/{folder}/") else listed:
                    stamp = stamps.get(os.path.join(folder, entry.name), ())
                    if not entry.is_symlink() and stamp != _stamp(entry.stat(follow_symlinks=False)):
                        yield entry.path


def _stamp(status: os.stat_result) -> tuple[int, ...] | None:
    return None if is_folder(status) else (status.st_mtime_ns, status.st_size, status.st_ino)
