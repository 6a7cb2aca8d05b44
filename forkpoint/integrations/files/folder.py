"""The working folder as an original run sees it: the real one."""

from __future__ import annotations

import errno
import fcntl
import functools
import os
import posix
import stat
import sys
import tempfile
import threading
from collections.abc import Iterator

from forkpoint.integrations.files import scratch
from forkpoint.store.files import SANDBOX

MOST_LINKS = 40
_NOT_FILES = ("/dev/", "/proc/")  # their links lead to no path
NOT_A_RUNS = frozenset({"__pycache__", "site-packages"})
BESIDE_A_DATABASE = ("-wal", "-shm", "-journal")  # how the names of SQLite's other files end
_MAKING = threading.Lock()


class Folder:
    """Its methods take full paths without links, as `resolve` gives them."""

    is_real = True

    def __init__(self, root: str) -> None:
        self.root = root
        self._prefix = os.path.join(root, "")
        self.sandbox = self._prefix + SANDBOX  # nothing is there: what lies under it is in a private folder
        self._sandbox_place = ""
        others = [*disposable_folders(), os.path.join(os.path.realpath(sys.prefix), ""), *_shared_paths(root)]
        self.apart = (scratch.PREFIX, *(it for it in others if it != self._prefix and it.startswith(self._prefix)))

    def has(self, path: str) -> bool:
        """A temporary folder, a cache, a shared path or Python's environment is no part of it, even if it is inside."""
        return f"{path}/".startswith(self._prefix) and not f"{path}/".startswith(self.apart)

    @property
    def has_sandbox(self) -> bool:
        return bool(self._sandbox_place)

    def is_in_sandbox(self, path: str) -> bool:
        return path.startswith(self.sandbox) and path[len(self.sandbox) :][:1] in ("", "/")

    def name_of(self, path: str) -> str | None:
        """Its name among a run's files, or None if it is not one of those."""
        name = path[len(self._prefix) :]
        return name if name and self.has(path) and NOT_A_RUNS.isdisjoint(name.split("/")) else None

    def path_of(self, name: str) -> str:
        return self._prefix + name

    def locate(self, path: str) -> str:
        """Where on the disk to read it."""
        if not self.is_in_sandbox(path):
            return path
        with _MAKING:
            if not self._sandbox_place:
                posix.mkdir(place := scratch.new_path())
                self._sandbox_place = place
        return self._sandbox_place + path[len(self.sandbox) :]

    def writable(self, path: str, keeps_content: bool = True) -> str:
        """Where on the disk to change it."""
        return self.locate(path)

    def seen_as(self, located: str) -> str:
        """The reverse of `locate`."""
        return located

    def names_in(self, path: str) -> list[str]:
        return posix.listdir(self.locate(path))

    def status(self, path: str) -> os.stat_result | None:
        return status_of(self.locate(path))

    def is_behind_link(self, path: str) -> bool:
        """Whether a folder above it has become a link, so that what is found there has another path."""
        while len(path := path.rpartition("/")[0]) > len(self.root):
            if self._target(path) is not None:
                return True
        return False

    def below(self, path: str) -> Iterator[str]:
        """All that a folder holds, each folder before its content. Nothing for a file or a link."""
        if is_folder(self.status(path)) and posix.access(self.locate(path), os.R_OK):
            for name in self.names_in(path):
                yield (inner := f"{path}/{name}")
                yield from self.below(inner)

    def resolve(self, given: str, follows: bool = True, dir_fd: int | None = None) -> str:
        """The path that the system would get to. If it `follows`, then also through a link at the end."""
        if not given.startswith("/"):
            given = f"{self.seen_as(posix.getcwd() if dir_fd is None else path_of_descriptor(dir_fd))}/{given}"
        waiting, path, links = given.split("/")[::-1], "", 0
        while waiting:
            name = waiting.pop()
            if name == "..":
                if path and not is_folder(self.status(path)):
                    return f"{path}/parent"  # which cannot be reached either, and for the same reason
                path = path.rpartition("/")[0]
            elif name not in ("", "."):
                inner = f"{path}/{name}"
                if inner.startswith(_NOT_FILES) and not self.root.startswith(_NOT_FILES):
                    return "/".join([inner, *reversed(waiting)])
                target = self._target(inner) if waiting or follows else None
                if target is None:
                    path = inner
                elif (links := links + 1) > MOST_LINKS:
                    raise error(errno.ELOOP)
                else:
                    path = "" if target.startswith("/") else path
                    waiting += target.split("/")[::-1]
        return self.seen_as(path) or "/"

    def _target(self, path: str) -> str | None:
        try:
            return posix.readlink(self.locate(path))
        except OSError:
            return None


def disposable_folders() -> list[str]:
    """Those for temporary files and caches, each with a slash at its end."""
    named = [os.environ.get(name) for name in ("TMPDIR", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR")]
    return _in_full((*named, tempfile.tempdir))


@functools.lru_cache(maxsize=8)
def _in_full(named: tuple[str | None, ...]) -> list[str]:
    usual = ["/tmp", "/var/tmp", "/var/cache", "/dev", "/proc", "~/.cache", "~/Library/Caches"]
    found = (os.path.expanduser(it) for it in (*named, *usual) if it)
    return [os.path.join(os.path.realpath(it), "") for it in found]


def _shared_paths(root: str) -> list[str]:
    """Those that forks use as they are, each with a slash at its end."""
    named = filter(None, map(str.strip, os.environ.get("FORKPOINT_SHARED_PATHS", "").split(",")))
    paths = (os.path.normpath(os.path.join(root, it)) for it in named)
    return [os.path.join(path + suffix, "") for path in paths for suffix in ("", *BESIDE_A_DATABASE)]


def status_of(located: str) -> os.stat_result | None:
    try:
        return posix.lstat(located)
    except OSError:
        return None


def is_folder(status: os.stat_result | None) -> bool:
    return status is not None and stat.S_ISDIR(status.st_mode)


def path_of_descriptor(descriptor: int) -> str:
    if sys.platform == "darwin":
        return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
    fcntl.fcntl(descriptor, fcntl.F_GETFD)  # for the usual error, if it is not open
    return posix.readlink(f"/proc/self/fd/{descriptor}")


def error(number: int) -> OSError:
    return OSError(number, os.strerror(number))
