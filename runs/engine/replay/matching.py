"""Finds the recorded call that a new one repeats."""

from __future__ import annotations

import datetime
import itertools
import json
from typing import Any

from ..recording import chance
from ..recording.database import Database
from ..recording.requests import Request
from ..text import storable
from . import ids
from .recording import Entry, Recording

MOST_PROMPTS_TRIED = 16


class Matcher:
    def __init__(self, database: Database, recording: Recording, since: float) -> None:
        self._database, self._recording, self._since = database, recording, since
        self._asked: dict[int, tuple[Any, datetime.date]] = {}

    def by_key(self, request: Request, key: str) -> list[Entry]:
        """Those that asked the same, whatever a person then made of it."""
        asked = key.rpartition(" ")[0]
        return list(itertools.islice((it for it in self._named(request) if it.key.rpartition(" ")[0] == asked), 1))

    def alike(self, request: Request, is_strict: bool) -> list[Entry]:
        """Those that differ only by a uuid or the clock and, for a strict call, by today's date."""
        now = self.said(request)
        if not chance.may_be_in(json.dumps(now)):
            return []
        entries = itertools.islice(self._named(request), MOST_PROMPTS_TRIED if request.kind == "model" else None)
        recorded = ((entry, *self.recorded(entry)) for entry in entries)
        return [
            entry
            for entry, then, day in recorded
            if chance.is_all_that_differs(then, now, self._since, day if is_strict else None)
        ]

    def nearest(self, request: Request) -> Entry | None:
        return next(self._named(request), None)

    def said(self, request: Request) -> Any:
        return _essence(request.kind, self._database.look(request.content))

    def recorded(self, entry: Entry) -> tuple[Any, datetime.date]:
        if entry.id not in self._asked:
            row = self._database.rows("select kind, request, created_at from runs_call where id = %s", entry.id)[0]
            asked = _essence(row["kind"], self._database.read(row["request"]).json())
            if row["kind"] == "model":  # prompts are too large to keep
                return asked, row["created_at"].astimezone().date()
            self._asked[entry.id] = asked, row["created_at"].astimezone().date()
        return self._asked[entry.id]

    def new_ids(self, recorded: str | None, request: Request) -> dict[str, str] | None:
        """By the recorded ones. None if the tool was given something else besides its arguments."""
        old_ids, new_ids = list[Any](), list[Any]()
        then = self._database.read(recorded).json() if recorded else {}
        now = self._database.look(request.given)
        old_ids.append(then.pop("id", None))
        new_ids.append(now.pop("id", None))
        if not chance.is_all_that_differs(ids.taken_out(then, old_ids), ids.taken_out(now, new_ids), self._since):
            return None
        pairs = zip(old_ids, new_ids, strict=False)
        return {old: new for old, new in pairs if isinstance(old, str) and isinstance(new, str) and old != new}

    def _named(self, request: Request) -> Any:
        return self._recording.named(request.kind, storable(request.name))


def _essence(kind: str, content: Any) -> Any:
    return ids.taken_out(content, []) if kind == "model" else content
