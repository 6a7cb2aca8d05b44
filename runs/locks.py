"""Limits on locks: how long a web process waits for one, and how long a silent process keeps one."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import psycopg
from django.db import connection

from forkpoint import settings

WAIT_SECONDS = 5
SILENT_SECONDS = max(WAIT_SECONDS, settings.number("FORKPOINT_LEASE") or 8)
BUSY = (
    f"Another process has been changing the same thing for {WAIT_SECONDS} s, so this was not done."
    " Try again. If a run is stuck, cancel it."
)
IS_WEB = threading.Event()  # workers and commands have their own limits

_WEB = "forkpoint web"
_SILENCE = f"'{SILENT_SECONDS * 1000:.0f}ms'"
# PostgreSQL has no time limit for a session whose client has stopped reading.
_END_UNREAD = f"""
select pg_terminate_backend(pid) from pg_stat_activity
where application_name = '{_WEB}' and wait_event = 'ClientWrite' and backend_xid is not null
  and query_start < now() - interval {_SILENCE} and datname = current_database() and usename = current_user
"""


def limit_web_process() -> None:
    """Has `limit_web_session` applied to every pooled connection from now on."""
    IS_WEB.set()
    connection.close()
    connection.close_pool()  # type: ignore[attr-defined]


def limit_web_session(session: psycopg.Connection[Any]) -> None:
    session.execute(
        f"set application_name = '{_WEB}'; set lock_timeout = '{WAIT_SECONDS}s';"
        f" set idle_in_transaction_session_timeout = {_SILENCE}".encode()
    )


def end_when_silent(session: psycopg.Connection[Any]) -> None:
    """Has PostgreSQL end a session, and so free its locks, once its process stops using it."""
    session.execute(
        f"set idle_session_timeout = {_SILENCE}; set idle_in_transaction_session_timeout = {_SILENCE}".encode()
    )


def end_unread_sessions() -> None:
    """Ends the transactions of web processes that were suspended in the middle of a large answer."""
    with connection.cursor() as cursor:
        cursor.execute(_END_UNREAD)


@contextlib.contextmanager
def turn(name: str) -> Iterator[bool]:
    """Whether this process got the lock of that name. It lasts over several transactions.

    A process that falls silent loses its session with the lock, so its next query fails.
    """
    with connection.cursor() as cursor:
        try:
            cursor.execute(f"set idle_session_timeout = {_SILENCE}")
            cursor.execute("select pg_try_advisory_lock(hashtextextended(%s, 0))", [name])
            yield cursor.fetchone()[0]
        finally:
            cursor.execute("select pg_advisory_unlock_all(); reset idle_session_timeout")
