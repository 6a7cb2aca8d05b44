"""The calls that a fork's ancestors made after its fork point, and which of them it has used."""

from __future__ import annotations

import re
import threading
from collections import defaultdict
from collections.abc import Iterator

from forkpoint.replay.lineage import Ancestor, Lineage
from forkpoint.store.calls import CallKey, CallKind, CallSummary
from forkpoint.store.protocols import Reader
from forkpoint.store.runs import RunRecord


class RecordedCalls:
    """The recording.

    The parent's timeline comes first, in its order, and then what other ancestors did instead, nearest first.
    """

    def __init__(self, reader: Reader, run: RunRecord, lineage: Lineage) -> None:
        self._reader, self._run = reader, run
        self._lineage, self.lock = lineage, threading.RLock()
        self._ancestors: dict[str, Ancestor] = {}
        self._by_match: dict[str, list[CallSummary]] = defaultdict(list)
        self._by_name: dict[tuple[CallKind, str], list[CallSummary]] = defaultdict(list)
        self._inner: dict[int, list[int]] = defaultdict(list)
        self._inner_kinds: dict[int, set[CallKind]] = defaultdict(set)
        self._used: set[int] = set()
        self.passed_over: list[str] = []
        self._seen, self._running = 0, list[int]()

    def identical(self, match: str) -> list[CallSummary]:
        self._read()
        return [entry for entry in self._by_match[match] if entry.original not in self._used]

    def has_repeat(self, match: str, key: CallKey) -> bool:
        """Whether a task made a used call once more, as one in the user's program does after an answer."""
        with self.lock:
            unused = {(it.run, it.task) for it in self.identical(match) if it.key == key}
            used = (it for it in self._by_match[match] if it.key == key and it.original in self._used)
            return any((it.run, it.task) in unused for it in used)

    def named(self, kind: CallKind, name: str) -> Iterator[CallSummary]:
        return (entry for entry in self._by_name[kind, name] if entry.original not in self._used)

    def all_named(self, kind: CallKind, name: str) -> list[CallSummary]:
        return list(self._by_name[kind, name])

    def rank(self, call: CallSummary) -> tuple[int, int, int]:
        ancestor = self._ancestors[call.run]
        return (0, -ancestor.depth, call.id) if call.head < ancestor.last else (1, ancestor.depth, call.id)

    def kinds_inside(self, original: int) -> set[CallKind]:
        """Of the calls that this one made itself."""
        return self._inner_kinds.get(original, set())

    def unused_writes(self) -> list[CallSummary]:
        """The tool calls, requests and commands that may have changed the world."""
        self._read()
        entries = (it for (kind, name), named in self._by_name.items() if kind.may_write(name) for it in named)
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
            self.passed_over.append(task)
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
        calls = self._reader.calls_after(list(self._ancestors), self._seen, self._running)
        self._seen = max([self._seen, *(call.id for call in calls)])
        self._running = [call.id for call in calls if call.status == "running"]
        past = [call for call in calls if call.status in ("finished", "failed") and not self._add(call)]
        if is_first:
            self._use_up(past)

    def _add(self, call: CallSummary) -> bool:
        """False if the call is in the fork's past."""
        ancestor = self._ancestors[call.run]
        is_settled = any(re.search(pattern, call.task) for pattern in self._run.replay.settled)
        if call.head < ancestor.first or is_settled or call.id in self._run.journal:
            return False
        for entries in (self._by_match[call.match], self._by_name[call.kind, call.name]):
            entries.append(call)
            if len(entries) > 1 and self.rank(entries[-2]) > self.rank(call):
                entries.sort(key=self.rank)
        if call.within:
            self._inner[call.within].append(call.original)
            self._inner_kinds[call.within].add(call.kind)
        return True

    def _use_up(self, past: list[CallSummary]) -> None:
        """What the fork's line has done already stands for the same call in the ancestors beyond it."""
        for call in self._reader.reused_calls(self._run.id):
            self.use(call.original)
        for call in past:
            depth = self._ancestors[call.run].depth
            beyond = (it for it in self._by_match[call.match] if self._ancestors[it.run].depth > depth)
            same = next((it.original for it in beyond if it.original not in self._used), None)
            is_live = call.source in ("live", "cached") and call.status == "finished"
            may_be_entered = call.source == "live" and call.id not in self._run.journal
            self.use(same if same and is_live else call.original, is_whole=not may_be_entered)
