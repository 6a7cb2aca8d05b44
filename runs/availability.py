"""Knows whether the database is there, so that nothing in this process waits for a pool that cannot fill.

The connection that it keeps for that can also listen for notices.
"""

from __future__ import annotations

import contextlib
import logging
import select
import threading
import time
from collections.abc import Callable, Iterable

import psycopg
from django.db import connection
from procrastinate.exceptions import AppNotOpen
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from forkpoint.store.postgres import outages, resource_errors

logger = logging.getLogger(__name__)

RETRY_SECONDS = 0.2
AWAY = threading.Event()
EXPECTED = threading.Event()  # this process is about to stop the database itself
LISTENERS: set[Callable[[psycopg.Notify | None], None]] = set()  # None says that the connection was lost
_probe: psycopg.Connection | None = None
OWN_WORKER_IS_UP = threading.Event()  # it is clear until the first worker that `serve` starts is ready
OWN_WORKER_IS_UP.set()
# So that a machine that has gone without a word is noticed too.
_IMPATIENT = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
}


def impatient(address: str) -> str:
    return make_conninfo("", **{**_IMPATIENT, **conninfo_to_dict(address)})


def watch(address: str, who: str) -> None:
    threading.Thread(target=_watch, args=[impatient(address), who], name="availability", daemon=True).start()


def is_connected() -> bool:
    return _probe is not None


def listen(channels: Iterable[str]) -> None:
    """Has their notices passed to `LISTENERS`, until the connection is lost."""
    if (probe := _probe) is None:
        raise psycopg.OperationalError("The database does not answer.")
    probe.execute(sql.SQL("; ").join(sql.SQL("listen {}").format(sql.Identifier(it)) for it in channels))


class OutageLogFilter(logging.Filter):
    """Logs an outage once. The libraries would print a traceback for every task and connection."""

    def filter(self, record: logging.LogRecord) -> bool:
        error = record.exc_info[1] if record.exc_info else None
        return not outages.is_outage(error) and not isinstance(error, AppNotOpen)


def _watch(address: str, who: str) -> None:
    global _probe
    while True:
        try:
            with psycopg.connect(address, autocommit=True) as probe:
                if AWAY.is_set():
                    _forget_pool()
                    AWAY.clear()
                    logger.warning("The %s has its database again.", who)
                probe.add_notify_handler(_tell)
                _probe = probe
                while True:
                    select.select([probe], [], [], 5)  # a server that ends says so, or closes the socket
                    probe.execute("select 1")
        except psycopg.Error as error:
            _probe = None
            if not AWAY.is_set():
                AWAY.set()
                if not EXPECTED.is_set():
                    reason = resource_errors.cause_of(error) or outages.reason_of(error)
                    logger.warning("The %s has lost its database, and waits for it: %s", who, reason)
                _forget_pool()
            _tell(None)
            time.sleep(RETRY_SECONDS)


def _tell(notice: psycopg.Notify | None) -> None:
    for hear in list(LISTENERS):
        hear(notice)


def _forget_pool() -> None:
    """It would sleep ever longer between its dead connections, and between its tries for new ones."""
    with contextlib.suppress(KeyError):
        connection.close_pool()  # type: ignore[attr-defined]
