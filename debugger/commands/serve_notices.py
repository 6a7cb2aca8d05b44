"""How other commands find a project's `serve`. Each has a private file in the data folder, locked while it lives."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import signal
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from debugger.commands import data
from forkpoint.errors import UnavailableError

STOP_SECONDS = 90
INSTALL = f"{__file__} {os.stat(__file__).st_mtime_ns}"  # it changes with an upgrade


class Notice(NamedTuple):
    pid: int
    is_in_background: bool  # `record` started it
    link: str = ""  # empty until it is known
    install: str = INSTALL


@contextlib.contextmanager
def turn(folder: Path) -> Iterator[None]:
    """For the moment in which a `serve` is looked for and its file is made, so that two are not started."""
    with data.open_lock(folder, "notices.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def create(folder: Path) -> int:
    """A descriptor, which holds the lock. Call it in a `turn`."""
    for path in folder.glob("serve-*.json"):
        if not _is_held(path):
            path.unlink(missing_ok=True)
    descriptor = os.open(folder / f"serve-{os.urandom(6).hex()}.json", os.O_RDWR | os.O_CREAT, 0o600)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    return descriptor


def write(descriptor: int, notice: Notice | None) -> None:
    """None empties it, since the link has the token in it. A full disk only keeps this `serve` from being found."""
    text = json.dumps(notice).encode() if notice else b""
    with contextlib.suppress(OSError):
        os.pwrite(descriptor, text, 0)
        os.ftruncate(descriptor, len(text))


def running(folder: Path) -> dict[Path, Notice]:
    """Those that were started by hand come first."""
    found = {}
    for path in filter(_is_held, folder.glob("serve-*.json")):
        with contextlib.suppress(OSError, ValueError, TypeError):
            found[path] = Notice(*json.loads(path.read_bytes()))
    return dict(sorted(found.items(), key=lambda item: item[1].is_in_background))


def stop_background(folder: Path) -> list[Notice]:
    """Waits until they have gone, with their database."""
    found = {path: notice for path, notice in running(folder).items() if notice.is_in_background}
    for path, notice in found.items():
        deadline = time.monotonic() + STOP_SECONDS
        with contextlib.suppress(ProcessLookupError):
            os.kill(notice.pid, signal.SIGTERM)
        while _is_held(path):
            if time.monotonic() > deadline:
                raise UnavailableError(f"The serve in the background does not stop. End process {notice.pid}.")
            time.sleep(0.02)
    return list(found.values())


def _is_held(path: Path) -> bool:
    with contextlib.suppress(OSError), path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
