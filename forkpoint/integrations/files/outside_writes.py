"""Notes a step's write outside the working folder. In a fork, that asks a person first."""

from __future__ import annotations

import os
import stat

from forkpoint.integrations import library_traffic
from forkpoint.integrations.files import scratch
from forkpoint.integrations.files.barrier import write_barrier
from forkpoint.integrations.files.folder import Folder, disposable_folders, status_of
from forkpoint.recording.outside_effects import OutsideEffect


def before(folder: Folder, path: str, verb: str) -> None:
    if not is_outside(folder, path):
        return
    if note := library_traffic.before_effect():
        note(OutsideEffect(f"the folder {os.path.dirname(path)}", f"{verb} {path}"))
    if barrier := write_barrier.WriteBarrier.of_process:
        barrier.let_write(path)


def follow(folder: Folder, path: str) -> None:
    """The caller will hear of each write to that database or store, so opening it needs no permission."""
    if is_outside(folder, path):
        write_barrier.leave_to_hooks(path)


def is_outside(folder: Folder, path: str) -> bool:
    """Temporary files, caches and devices do not count."""
    if folder.has(path) or "/__pycache__/" in f"{path}/":
        return False
    if f"{path}/".startswith((scratch.PREFIX, *disposable_folders())):
        return False
    status = status_of(path)
    return not status or not (stat.S_ISCHR(status.st_mode) or stat.S_ISFIFO(status.st_mode))
