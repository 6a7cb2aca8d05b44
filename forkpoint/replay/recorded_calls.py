"""The calls that a fork's ancestors made after its fork point, and which of them it has used."""

from __future__ import annotations

import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, fields

from forkpoint.replay.lineage import Ancestor, Lineage
from forkpoint.store.postgres.connection import Row
from forkpoint.store.postgres.writer import Recorder

_COLUMNS = (
    "id, coalesce(original, id) as original, within, run_id::text as run, head, task, path, kind, name, key, match,"
    " status, source, gist"
)


@dataclass(frozen=True)
class CallSummary:
    id: int
    original: int  # the call that was really made, of which this row may be a copy
    run: str
    head: int
    task: str
    path: str
    gist: str
    key: str
    match: str
    status: str
    source: str
    rank: tuple[int, int, int]


class RecordedCalls:
    """The parent's timeline comes first, in its order, and then what other ancestors did instead, nearest first."""

    def __init__(self, recorder: Recorder, lineage: Lineage) -> None:
        self._database, self._run = recorder.database, recorder.run
        self._lineage, self.lock = lineage, threading.RLock()
        self._ancestors: dict[str, Ancestor] = {}
        self._by_match: dict[str, list[CallSummary]] = defaultdict(list)
        self._by_name: dict[tuple[str, str], list[CallSummary]] = defaultdict(list)
        self._inner: dict[int, list[int]] = defaultdict(list)
        self._used: set[int] = set()
        self._seen, self._running = 0, list[int]()

    def identical(self, match: str) -> list[CallSummary]:
        self._read()
        return [entry for entry in self._by_match[match] if entry.original not in self._used]

    def named(self, kind: str, name: str) -> Iterator[CallSummary]:
        return (entry for entry in self._by_name[kind, name] if entry.original not in self._used)

    def all_named(self, kind: str, name: str) -> list[CallSummary]:
        return list(self._by_name[kind, name])

    def unused_tools(self) -> list[CallSummary]:
        self._read()
        entries = (it for (kind, _), named in self._by_name.items() if kind == "tool" for it in named)
        return [it for it in entries if it.original not in self._used]

    def use(self, original: int, is_whole: bool = True) -> None:
        """A call that is entered again leaves the calls inside it to be used."""
        self._used.add(original)
        for inner in self._inner.get(original, ()) if is_whole else ():
            self.use(inner)

    def pass_over(self, task: str) -> None:
        """Uses up the calls of a task that does not run again."""
        with self.lock:
            self._read()
            self._used.update(it.original for named in self._by_name.values() for it in named if task in it.task)

    def give_back(self, original: int) -> None:
        self._used.discard(original)
        for inner in self._inner.get(original, ()):
            self.give_back(inner)

    def _read(self) -> None:
        """An ancestor may still be going, so each look takes in what it has done since."""
        is_first = not self._ancestors
        if is_first:
            self._ancestors = self._lineage.ancestors
        rows = self._database.rows(
            f"select {_COLUMNS} from runs_call where run_id = any(%s) and (id > %s or id = any(%s)) order by id",
            list(self._ancestors),
            self._seen,
            self._running,
        )
        self._seen = max([self._seen, *(row["id"] for row in rows)])
        self._running = [row["id"] for row in rows if row["status"] == "running"]
        past = [row for row in rows if row["status"] in ("finished", "failed") and not self._add(row)]
        if is_first:
            self._use_up(past)

    def _add(self, row: Row) -> bool:
        """False if the call is in the fork's past."""
        ancestor = self._ancestors[row["run"]]
        is_settled = any(re.search(pattern, row["task"]) for pattern in self._run.replay.settled)
        if row["head"] < ancestor.first or is_settled or row["id"] in self._run.journal:
            return False
        rank = (0, -ancestor.depth, row["id"]) if row["head"] < ancestor.last else (1, ancestor.depth, row["id"])
        entry = CallSummary(**{it.name: row[it.name] for it in fields(CallSummary) if it.name != "rank"}, rank=rank)
        for entries in (self._by_match[entry.match], self._by_name[row["kind"], row["name"]]):
            entries.append(entry)
            if len(entries) > 1 and entries[-2].rank > rank:
                entries.sort(key=lambda it: it.rank)
        if row["within"]:
            self._inner[row["within"]].append(entry.original)
        return True

    def _use_up(self, past: list[Row]) -> None:
        """What the fork's line has done already stands for the same call in the ancestors beyond it."""
        query = "select original from runs_call where run_id = %s and original is not null"
        for row in self._database.rows(query, self._run.id):
            self.use(row["original"])
        for row in past:
            depth = self._ancestors[row["run"]].depth
            beyond = (it for it in self._by_match[row["match"]] if self._ancestors[it.run].depth > depth)
            same = next((it.original for it in beyond if it.original not in self._used), None)
            is_live = row["source"] in ("live", "cached") and row["status"] == "finished"
            may_be_entered = row["source"] == "live" and row["id"] not in self._run.journal
            self.use(same if same and is_live else row["original"], is_whole=not may_be_entered)
