"""Temporary folders that are removed even if their process is killed."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

_PREFIX = "forkpoint-"
_MARK = ".forkpoint-scratch"  # made once the folder is locked, so a marked folder with no lock is abandoned
_REMOVE_AT_END_OF_INPUT = 'read -r line; rm -rf -- "$0"'


@contextlib.contextmanager
def folder(parent: str | Path | None = None) -> Iterator[str]:
    """A private folder. A shell removes it when this process ends; if that is killed too, the next call does."""
    _remove_abandoned(Path(parent or tempfile.gettempdir()))
    with contextlib.ExitStack() as stack:
        path = tempfile.mkdtemp(prefix=_PREFIX, dir=parent)
        stack.callback(shutil.rmtree, path, ignore_errors=True)
        fcntl.flock(_opened(path, stack), fcntl.LOCK_EX)
        Path(path, _MARK).touch()
        remover = subprocess.Popen(
            ["/bin/sh", "-c", _REMOVE_AT_END_OF_INPUT, path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath},
            start_new_session=True,
        )
        stack.enter_context(remover)
        stack.callback(remover.kill)
        yield path


def _remove_abandoned(parent: Path) -> None:
    for path in parent.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:  # in use, or another user's
            if (path / _MARK).exists():
                fcntl.flock(_opened(path, stack), fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(path)


def _opened(path: str | Path, stack: contextlib.ExitStack) -> int:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    stack.callback(os.close, descriptor)
    return descriptor
