"""Reads a cluster's postmaster.pid, which a crash or a copy of the folder can leave behind."""

from __future__ import annotations

from pathlib import Path

import psutil

NAME = "postmaster.pid"
_KEYS_TRIED = 16


def lines(cluster: Path) -> list[str]:
    """The process, folder, start time, port, socket folder, host, shared memory and status, as far as written."""
    try:
        return [line.strip() for line in (cluster / NAME).read_text(errors="replace").splitlines()]
    except OSError:
        return []


def holder(cluster: Path) -> int | None:
    """The process that the file names, if that is a PostgreSQL server which runs in this very folder."""
    found = lines(cluster)
    try:
        process = psutil.Process(abs(int(found[0])))  # it is negative in single-user mode
        if process.name() not in ("postgres", "postmaster") or process.status() == psutil.STATUS_ZOMBIE:
            return None
        try:
            is_here = cluster.samefile(process.cwd())
        except psutil.AccessDenied:  # a server counts up from its folder's inode to find a key for its shared memory
            is_here = (int(found[6].split()[0]) - cluster.stat().st_ino) % (1 << 32) < _KEYS_TRIED
    except (IndexError, ValueError, OverflowError, OSError, psutil.Error):
        return None
    return process.pid if is_here else None


def remove_if_stale(cluster: Path) -> None:
    """PostgreSQL trusts the file while any process has that id.

    What is left of a killed server is still noticed without the file, by its shared memory.
    """
    if holder(cluster) is None:
        (cluster / NAME).unlink(missing_ok=True)
