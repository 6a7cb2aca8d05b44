"""The working folder as a fork sees it: its own files, laid over the real ones."""

from __future__ import annotations

import _io
import contextlib
import errno
import fnmatch
import os
import posix
import shutil
import stat
import threading
import weakref
from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePath

from forkpoint.integrations.files import scratch
from forkpoint.integrations.files.folder import Folder, error, is_folder, status_of
from forkpoint.store.files import FileState

_BESIDE_A_DATABASE = ("-wal", "-journal")  # SQLite's content is whole only with these


class Overlay(Folder):
    """A file is copied to a private folder before it is changed, and is read there from then on.

    A folder in both places has the entries of both. A covered path never shows the real one, or anything under it.
    """

    is_real = False

    def __init__(self, root: str) -> None:
        super().__init__(root)
        self.own = ""  # the private folder, once there is one
        self.lock = threading.RLock()
        self._covered: set[str] = set()
        self._missing: dict[int, FileState] = {}  # by the inode of its empty stand-in
        self._outside: dict[str, str] = {}  # what `lay` was given outside the working folder, and where that is
        self.when_made: dict[str, list[Callable[[], None]]] = {}  # by folder, what puts its files there
        self._holders: list[tuple[str, weakref.WeakMethod[Callable[[str], None]]]] = []

    def locate(self, path: str) -> str:
        if self.is_in_sandbox(path):
            return super().locate(path)
        if not self.own or not self.has(path):
            return self._outside.get(path, path)
        own = self._own_path(path)
        if self.covers(path):
            return own
        status = status_of(own)
        return path if status is None or (is_folder(status) and is_folder(status_of(path))) else own

    def seen_as(self, located: str) -> str:
        if self.own and f"{located}/".startswith(f"{self.own}/"):
            return self.root.rstrip("/") + located[len(self.own) :] or "/"
        return located

    def names_in(self, path: str) -> list[str]:
        located = self.locate(path)
        names = posix.listdir(located)
        if located != path or not self.own or not self.has(path):
            return names
        own = posix.listdir(self._own_path(path)) if is_folder(status_of(self._own_path(path))) else []
        kept = set(own)
        real = (name for name in names if name in kept or os.path.join(path, name) not in self._covered)
        return list(dict.fromkeys([*real, *own]))

    def writable(self, path: str, keeps_content: bool = True) -> str:
        """A folder's entries are not copied."""
        if not self.has(path) or self.is_in_sandbox(path):
            return super().locate(path)
        with self.lock:
            is_own, own = self.locate(path) != path, self._make_room(path)
            if is_own and not keeps_content and (emptied := status_of(own)):
                self._missing.pop(emptied.st_ino, None)
            if not is_own and (status := status_of(path)) and not status_of(own):
                _copy(path, own, status, keeps_content)
            return own

    def lay(self, given: str, data: bytes) -> None:
        """Has the fork read these bytes at that path, with any folders above it that are gone."""
        self._start()
        path = self.resolve(given)
        for folder in reversed(PurePath(path).parents):
            if self.status(str(folder)) is None:
                posix.mkdir(self._private(str(folder)))
        own = self._private(path)
        if status_of(own):
            posix.unlink(own)  # it has the real one's mode, which may forbid writing
        with _io.open(own, "xb") as file:
            file.write(data)

    def _private(self, path: str) -> str:
        return self.writable(path, False) if self.has(path) else self._outside.setdefault(path, scratch.new_path())

    def cover(self, path: str) -> None:
        """From now on the real one does not show at this path."""
        if self.has(path):
            self._start()
            self._covered.add(path)

    def made_folder(self, path: str) -> None:
        """It shows the real one's entries again, less those that are covered. A command may have put them there."""
        if is_folder(status_of(path)):
            self._covered.discard(path)
        for fill in self.when_made.pop(path, ()):
            fill()

    def covers(self, path: str) -> bool:
        while len(path) > len(self.root):
            if path in self._covered:
                return True
            path = path.rpartition("/")[0]
        return False

    def covers_any_in(self, path: str) -> bool:
        """Whether the fork's version of a folder may differ from the real one."""
        own = status_of(self._own_path(path)) if self.own else None
        return own is not None or any(it.startswith(f"{path}/") for it in list(self._covered))

    def covers_any_like(self, pattern: str) -> bool:
        """The same for a pattern of names. It may say yes too often."""
        names = (it[len(self._prefix) :] for it in list(self._covered))
        return bool(fnmatch.filter(names, pattern.replace("**/", "*"))) or self.covers(self.path_of(pattern))

    def before_restoring(self, path: str, method: Callable[[str], None]) -> None:
        """The method of something that has this folder open is given the name of each file that is restored in it."""
        self._holders.append((f"{path}/", weakref.WeakMethod(method)))

    def announce_restoring(self, path: str) -> None:
        for folder, held in self._holders:
            if path.startswith(folder) and (method := held()):
                method(path[len(folder) :])

    def movable(self, path: str) -> str:
        """Like `writable`, with all that a folder holds."""
        if not self.has(path):
            return path
        with self.lock:
            paths = [path, *self.below(path)]
            own = [self.writable(it) for it in paths]
            self._covered.update(paths)
            return own[0]

    def writable_database(self, path: str) -> str:
        with self.lock:
            if self.locate(path) == path:
                for suffix in _BESIDE_A_DATABASE if self.status(path) else ():
                    self.writable(path + suffix)
            own = self.writable(path)
            for suffix in ("", "-shm", *_BESIDE_A_DATABASE):
                self.cover(path + suffix)
            return own

    def mark_missing(self, path: str, state: FileState) -> None:
        """The file at this path has only the size and the time of one whose content is not there."""
        if status := self.status(path):
            posix.link(self.locate(path), scratch.new_path())  # so that no later file gets its inode
            self._missing[status.st_ino] = state

    @property
    def lacks_content(self) -> bool:
        return bool(self._missing)

    def missing(self, path: str) -> FileState | None:
        status = self.status(path) if self._missing and self.locate(path) != path else None
        state = status and self._missing.get(status.st_ino)
        return replace(state, size=status.st_size, modified=status.st_mtime_ns) if state and status else None

    def _start(self) -> None:
        with self.lock:
            if not self.own:
                posix.mkdir(own := scratch.new_path())
                self.own = own

    def _own_path(self, path: str) -> str:
        return self.own + path[len(self.root.rstrip("/")) :]

    def _make_room(self, path: str) -> str:
        """Makes the private folders above it. It fails as the system would if the fork has no such folder."""
        self._start()
        parent = os.path.dirname(path)
        if path != self.root and not is_folder(status_of(self._own_path(parent))):
            if not is_folder(posix.stat(self.locate(parent))):
                raise error(errno.ENOTDIR)
            posix.mkdir(self._make_room(parent))
        return self._own_path(path)


def _copy(real: str, own: str, status: os.stat_result, keeps_content: bool) -> None:
    if stat.S_ISDIR(status.st_mode):
        posix.mkdir(own, stat.S_IMODE(status.st_mode) | stat.S_IRWXU)
    elif stat.S_ISLNK(status.st_mode):
        posix.symlink(posix.readlink(real), own)
    else:
        draft = scratch.new_path()  # so that no reader finds half of it
        with _io.open(draft, "xb") as copy, contextlib.ExitStack() as stack:
            if keeps_content and stat.S_ISREG(status.st_mode):
                shutil.copyfileobj(stack.enter_context(_io.open(real, "rb")), copy)
        posix.chmod(draft, stat.S_IMODE(status.st_mode))
        posix.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))
        posix.rename(draft, own)
