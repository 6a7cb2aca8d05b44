"""Lists the threads of a source, and copies the rows of one."""

from __future__ import annotations

import datetime
import json
import uuid
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from forkpoint.errors import NotFoundError, nearest
from forkpoint.text import printable
from forkpoint.values.blobs import digest
from runs.import_sources import postgres, sqlite
from runs.import_sources.rows import Rows

_UUID_EPOCH = datetime.datetime(1582, 10, 15, tzinfo=datetime.UTC)


@dataclass(frozen=True)
class ThreadCopy:
    source: str  # its name, with no user or password
    thread: str
    rows: Rows

    def fingerprint(self, *settings: Any) -> str:
        """It changes when the thread goes on."""
        checkpoints = sorted((row["namespace"], row["id"]) for row in self.rows.checkpoints)
        writes = sorted([*write[:-1], self.rows.blobs[write[-1]]] for write in self.rows.writes)
        return digest(json.dumps([self.thread, checkpoints, writes, settings], sort_keys=True).encode())


def listed(source: str) -> list[tuple[str, int, str]]:
    """The id, the number of checkpoints and the time of the newest, for each thread. The latest comes first."""
    with _opened(source) as database:
        return [(str(it["thread_id"]), it["checkpoints"], _time_of(it["newest"])) for it in database.threads()]


def copied(source: str, thread: str) -> ThreadCopy:
    with _opened(source) as database:
        rows = database.read(printable(thread))
        if not rows.checkpoints:
            known = [str(it["thread_id"]) for it in database.threads()[:1000]]
            raise NotFoundError(f"{database.name} has no thread {thread!r}. {nearest(thread, known)}")
        return ThreadCopy(database.name, thread, rows)


def _opened(source: str) -> AbstractContextManager[postgres.Postgres | sqlite.Sqlite]:
    if source.startswith("sqlite:///"):
        return sqlite.opened(source.removeprefix("sqlite:///"))
    return postgres.opened(source) if postgres.is_address(source) else sqlite.opened(source)


def _time_of(checkpoint: str) -> str:
    """A checkpoint's id is a version 6 UUID, which starts with its time."""
    try:
        digits = uuid.UUID(checkpoint).hex
    except ValueError:
        return ""
    time = _UUID_EPOCH + datetime.timedelta(microseconds=int(digits[:12] + digits[13:16], 16) // 10)
    return time.isoformat(timespec="seconds") if digits[12] == "6" else ""
