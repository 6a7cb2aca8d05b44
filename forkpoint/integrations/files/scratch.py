"""A process's private folder, for a fork's files. The process is killed and not ended, so another one removes it."""

from __future__ import annotations

import contextlib
import fcntl
import glob
import os
import posix
import shutil
import subprocess
import threading

PREFIX = os.path.join(os.path.realpath(os.environ.get("TMPDIR") or "/tmp"), "forkpoint-files-")
_LOCK = threading.Lock()
_made: list[str] = []


def new_path() -> str:
    """One that nothing is at yet."""
    with _LOCK:
        if not _made:
            name = os.urandom(8).hex()
            posix.mkdir(draft := f"{PREFIX}new-{name}", 0o700)
            fcntl.flock(posix.open(draft, os.O_RDONLY), fcntl.LOCK_EX)  # for as long as the process lives
            posix.rename(draft, PREFIX + name)  # so one with such a name and no lock is abandoned
            _made.append(PREFIX + name)
    return f"{_made[0]}/{os.urandom(8).hex()}"


def is_in_use() -> bool:
    return bool(_made)


def remove(paths: list[str]) -> None:
    """Even folders that are read-only, or too deep for Python's own functions. It follows no link."""
    for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]) if paths else ():
        names = b"\0".join(map(os.fsencode, paths))
        subprocess.run(["xargs", "-0", *command], input=names, stderr=subprocess.DEVNULL, check=False)


def remove_abandoned() -> None:
    for folder in glob.glob(glob.escape(PREFIX) + "[0-9a-f]" * 16):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:  # in use, or another user's
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            try:
                shutil.rmtree(folder)
            except (OSError, RecursionError):
                remove([folder])
