"""Tells whether the database has run out of disk space or of connections, and what to do about that."""

from __future__ import annotations

import os
import shutil

from forkpoint.store.postgres import outages

DATA_FOLDER = "_FORKPOINT_DATA"  # the variable in which the private database's folder is passed on to child processes
LOG_SEGMENT = 16 << 20  # PostgreSQL ends if it cannot make one
FULL_DISK = "The database's disk is full: free some space on it."
NO_CONNECTION = (
    "The database has no connection left: raise its max_connections or CONNECTION LIMIT, or close other clients."
)
# libpq gives no SQLSTATE for a refused connection, only the server's words.
_REFUSALS = ("too many clients", "too many connections", "connection slots are reserved", "no more connections allowed")


def cause_of(error: BaseException) -> str | None:
    """The sentence for the shortage behind an outage, if there is one."""
    if not outages.is_outage(error):
        return None
    if any(words in outages.reason_of(error) for words in _REFUSALS):
        return NO_CONNECTION
    return FULL_DISK if outages.is_full_disk(error) or is_private_disk_full() else None


def explain(error: BaseException) -> str:
    """One sentence for any outage."""
    return cause_of(error) or f"The database stopped answering: {outages.reason_of(error)}"


def for_a_run(shortage: str) -> str:
    """The note on a run that waits for it to end."""
    return f"{shortage} The run then goes on."


def is_private_disk_full(least: int = LOG_SEGMENT) -> bool:
    """A server that a full disk has ended cannot say so itself."""
    try:
        return shutil.disk_usage(os.environ[DATA_FOLDER]).free < least
    except (KeyError, OSError):
        return False
