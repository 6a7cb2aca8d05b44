"""Runs what is due by the clock. Every web process does it, so each task must be safe to do twice at once."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable

from django.conf import settings
from django.db import DatabaseError, InterfaceError, close_old_connections

from runs import availability, connections, locks, notify
from runs.actions import decisions
from runs.cleanup import unused_blobs
from runs.experiments import scheduler
from runs.queries import agents, approvals
from runs.spare_memory import SpareMemory
from runs.spool import endings

logger = logging.getLogger(__name__)

INTERVAL = 0.5
_warned: set[str] = set()
_workers: set[int] = set()


def warn_of_typos() -> None:
    for warning in set(approvals.unmatched_anywhere()) - _warned:
        _warned.add(warning)
        logger.warning(warning)


def announce_lost_workers() -> None:
    """A worker that dies tells nobody, and pages say whether a run has one."""
    workers = set(agents.live_workers())
    if _workers - workers:
        notify.agents_changed()
    _workers.clear()
    _workers.update(workers)


CHORES: list[Callable[[], None]] = [
    decisions.expire_overdue,
    warn_of_typos,
    announce_lost_workers,
    scheduler.advance_experiments,
    endings.mark_silent_ones,
    unused_blobs.sweep_if_due,
]


def start(*more: Callable[[], None]) -> None:
    locks.limit_web_process()
    availability.watch(settings.DATABASE_URL, "web server")
    chores = [*CHORES, SpareMemory().give_back, *more]
    for place, chore in enumerate(chores):
        threading.Thread(target=_repeat, args=[chore, place, len(chores)], name=chore.__name__, daemon=True).start()


def _repeat(chore: Callable[[], None], place: int, places: int) -> None:
    timer = threading.Event()
    while not timer.wait(connections.until_turn(INTERVAL, place, places)):
        try:
            chore()
        except (DatabaseError, InterfaceError):
            pass  # the database is away, and what is due will still be due
        except Exception:
            logger.exception("%s failed. It will be tried again.", chore.__name__)
        finally:
            close_old_connections()
