"""Adds the program's source to its recordings. It runs in the spool's thread, and reads no file a second time."""

from __future__ import annotations

import functools
import os
import re
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from forkpoint.recording.guest_session import GuestSession
from forkpoint.recording.source import project_files
from forkpoint.recording.source.git_status import GitStatus
from forkpoint.recording.source.loaded_files import LOADED
from forkpoint.recording.source.snapshots import Snapshot, Snapshots
from forkpoint.store import source
from forkpoint.store.source import About
from forkpoint.store.spool.batches import Batch, SourceCells
from forkpoint.values.blobs import putting_in

if TYPE_CHECKING:
    from forkpoint.guest.hidden_values import HiddenValues

BATCH_BYTES = 400_000  # a proxy may refuse a request of a megabyte
SHORTEST_WAIT, BYTES_A_SECOND = 60, 2000  # before the files are sent again, since their runs may have been deleted


class ProgramSource:
    def __init__(self) -> None:
        self._snapshots, self._git = Snapshots(LOADED), GitStatus()
        self._taken: tuple[Any, Snapshot] | None = None
        self._replacements = -1
        self._told: WeakKeyDictionary[GuestSession, Any] = WeakKeyDictionary()  # what its last batch had
        self._sent: set[str] = set()
        self._resend_at = 0.0

    def added_to(
        self, ready: list[Batch], session: GuestSession, hidden: HiddenValues | None
    ) -> tuple[list[Batch], Callable[[], None]]:
        """The batches with the source in them, and what to call once they are written. The caller numbers them."""
        state = LOADED.version, len(session.places.found), session.secrets.version
        if self._told.get(session) == state:
            return ready, lambda: None
        snapshot, last, self._told[session] = self._snapshot(session, hidden), ready[-1], state
        if time.monotonic() > self._resend_at:
            wait = max(SHORTEST_WAIT, sum(map(len, snapshot.blobs.values())) / BYTES_A_SECOND)
            self._sent, self._resend_at = set(), time.monotonic() + wait
        new = {key: data for key, data in snapshot.blobs.items() if key not in self._sent}
        own = dict(last.blobs)
        cells = SourceCells(snapshot.cell, source.places_cell(list(session.places.found), putting_in(own)))
        *earlier, rest = _in_parts(new)
        start = 0 if last.sequence else 2  # a recording starts with its origin and its run, and nothing follows its end
        opening, closing = last.records[:start], [cells, *last.records[start:]]
        contents = [(opening, own), *(([], it) for it in earlier), (closing, rest)]
        whole = contents if earlier else [(opening + closing, own | rest)]
        batches = [replace(last, records=records, blobs=blobs) for records, blobs in whole]
        return [*ready[:-1], *batches], lambda: self._sent.update(new)

    def _snapshot(self, session: GuestSession, hidden: HiddenValues | None) -> Snapshot:
        if self._replacements < 0:
            LOADED.add_earlier_modules()
        if self._replacements != LOADED.replacements:
            self._replacements, self._git = LOADED.replacements, GitStatus()
            if LOADED.is_as_on_disk():  # else today's commit says nothing about what was loaded
                self._git.ask(LOADED.folders[0])
                self._git.collect(waits=True)
        reasons = _hidden_files(hidden) if hidden else {}
        state = LOADED.version, reasons, session.secrets.values()
        if self._taken is None or self._taken[0] != state:
            about = About(folder=LOADED.folders[0], commit=self._git.commit, is_dirty=self._git.is_dirty)
            self._taken = state, self._snapshots.take(about, session.secrets, why_not=lambda it: reasons.get(it, ""))
        return self._taken[1]


def _hidden_files(hidden: HiddenValues) -> dict[str, str]:
    """By path, why each is left out. A data file may have the hidden fields of people whom no recording has met."""
    reasons = {}
    for path, data in dict(LOADED.contents).items():
        if path not in LOADED.modules and not project_files.is_prompt(os.path.relpath(path, LOADED.folders[0])):
            reasons[path] = "the program hides fields, and it may be data"
        elif _sets_one(hidden.keys, data) or (
            hidden.is_within(data) and hidden.pattern.search(data.decode(errors="replace"))
        ):
            reasons[path] = "it holds a hidden value"
    return reasons


@functools.lru_cache(maxsize=source.MOST_FILES)
def _sets_one(keys: frozenset[str], data: bytes) -> bool:
    """Whether it gives a literal to a field of one of these names."""
    names = "|".join(map(re.escape, keys)) or "(?!)"
    return bool(re.search(rf"""\b(?:{names})["']?\]?\s*[:=]\s*(?:["'][^"'{{]|\d)""", data.decode(errors="replace")))


def _in_parts(blobs: dict[str, bytes]) -> list[dict[str, bytes]]:
    parts, room = [dict[str, bytes]()], BATCH_BYTES
    for key, data in blobs.items():
        if len(data) > room and parts[-1]:
            parts.append({})
            room = BATCH_BYTES
        parts[-1][key], room = data, room - len(data)
    return parts
