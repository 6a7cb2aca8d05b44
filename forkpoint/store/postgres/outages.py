"""Tells the database errors that will pass from those that would only happen again."""

from __future__ import annotations

import psycopg

_DISK_FULL = "53100"
_LOCK_TIMEOUT = "55P03"
# Connection, deadlock, disk full, too many clients, shutdown, I/O, lock timeout, idle too long, read-only standby.
_PASSING = ("08", "40", _DISK_FULL, "53300", "57P", "58", _LOCK_TIMEOUT, "25P03", "25006")


def is_outage(error: BaseException | None) -> bool:
    cause = _cause(error)
    if cause is None or cause.sqlstate is None:
        return isinstance(cause, (psycopg.OperationalError, psycopg.InterfaceError))
    return cause.sqlstate.startswith(_PASSING)


def is_full_disk(error: BaseException | None) -> bool:
    cause = _cause(error)
    return cause is not None and cause.sqlstate == _DISK_FULL


def is_lock_timeout(error: BaseException | None) -> bool:
    cause = _cause(error)
    return cause is not None and cause.sqlstate == _LOCK_TIMEOUT


def reason_of(error: BaseException) -> str:
    return str(_cause(error) or error).strip().partition("\n")[0]


def _cause(error: BaseException | None) -> psycopg.Error | None:
    """Django and procrastinate wrap the driver's errors."""
    while error is not None and not isinstance(error, psycopg.Error):
        error = error.__cause__
    return error
