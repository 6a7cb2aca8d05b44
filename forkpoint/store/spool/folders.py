"""Where a spool is, and what is in it.

A spool has a folder for each recording process. The process appends batches to numbered parts, and holds a lock on the
file `alive` there for as long as it lives. Whoever loads or sends the batches removes the parts, and then the folder.
The file `writers` stays. Through its locks, processes tell each other which of their project's files they write.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

SETTING = "FORKPOINT_SPOOL"
ALIVE = "alive"
ADDRESS = "address"  # a file in which `serve` leaves its address, for the links that a program shows
SUFFIX = ".spool"


def default_for(project: Path) -> Path:
    path = str(project.resolve())
    name = re.sub(r"[^\w.-]", "_", os.path.basename(path))[:40]
    tag = hashlib.sha256(os.fsencode(path)).hexdigest()[:10]
    return platformdirs.user_data_path("forkpoint") / "spools" / f"{name}-{tag}"


def for_program() -> Path:
    """The setting's, or that of the nearest folder, from the working one upwards, that has been served.

    What is meant for another machine has a spool for that server, so that it never mixes with local runs.
    """
    if given := os.environ.get(SETTING, "").strip():
        return Path(given).expanduser().absolute()
    here = Path.cwd().resolve()
    if server := os.environ.get("FORKPOINT_SERVER", "").strip().rstrip("/"):
        return Path(f"{default_for(here)}-to-{hashlib.sha256(os.fsencode(server)).hexdigest()[:10]}")
    served = (spool for spool in map(default_for, (here, *here.parents)) if (spool / ADDRESS).is_file())
    return next(served, default_for(here))


def processes(spool: Path) -> list[Path]:
    """Their folders, oldest first. One whose name starts with a dot is still being made."""
    return sorted(it.parent for it in spool.glob(f"*/{ALIVE}") if not it.parent.name.startswith("."))


def parts(process: Path) -> list[Path]:
    """In their order. Only the last can grow."""
    return sorted(process.glob(f"*{SUFFIX}"))


def is_alive(process: Path) -> bool:
    with suppress(FileNotFoundError), open(process / ALIVE, "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


@contextmanager
def claimed(process: Path) -> Iterator[bool]:
    """Whether the caller is, for this block, the only one to load or send the folder's batches."""
    try:
        folder = os.open(process, os.O_RDONLY)
    except FileNotFoundError:
        yield False
        return
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield False
        else:
            try:
                yield True
            finally:
                fcntl.flock(folder, fcntl.LOCK_UN)  # a child that was forked meanwhile would keep it
    finally:
        os.close(folder)


def size(spool: Path) -> int:
    total = 0
    for part in spool.glob(f"*/*{SUFFIX}"):
        with suppress(FileNotFoundError):
            total += part.stat().st_size
    return total
