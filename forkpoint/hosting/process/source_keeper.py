"""Stores a run's source from its agent process, and again whenever the run loads more or reaches a new function."""

from __future__ import annotations

from typing import Any

from forkpoint.hosting.loading.recorded_code import RecordedCode
from forkpoint.hosting.loading.target import Target
from forkpoint.masking import SECRETS
from forkpoint.recording.session import Session
from forkpoint.recording.source.git_status import GitStatus
from forkpoint.recording.source.loaded_files import LOADED
from forkpoint.recording.source.snapshots import Snapshots
from forkpoint.store import source
from forkpoint.store.protocols import PagesToWake
from forkpoint.store.runs import RunFacts
from forkpoint.store.source import About, Source, SourceSpan

SNAPSHOTS = Snapshots(LOADED)


class SourceKeeper:
    """Make it before the run's session opens, or git would count as one of the run's commands."""

    def __init__(self, session: Session, target: Target, recorded: RecordedCode | None) -> None:
        self._session, self._recorded = session, recorded
        self._folder = recorded.folder if recorded else target.root
        named = source.name_of(target.source, self._folder) if target.is_file else target.source
        self._target = None if target.is_recorded else [named, target.is_file, target.attribute]
        self._base = Source.read(session.codec.read(recorded.cell)) if recorded else None
        if self._base:
            self._target = self._base.about.target
        self._git = GitStatus(self._base.about.commit, self._base.about.is_dirty) if self._base else GitStatus()
        if not recorded:
            self._git.ask(target.root)
        self._spans, self._first = session.run.sources, self._next_number()
        self._replacements, self._warned = LOADED.replacements, set[str]()
        self._stored: tuple[Any, ...] = ()
        self._files: tuple[Any, str] = None, ""
        session.places.on_news = session.after_task = self.store

    def begin(self) -> None:
        """The agent has been built."""
        LOADED.is_loading = False
        self.store()

    def store(self) -> None:
        self._git.collect(waits=False)
        if self._session.is_open and self._stored != self._state():
            with self._session.writer.commit(PagesToWake.NOBODY, durable=False):
                self._stored = self._state()
                self._add_span(self._stored[1:])
            self._warn_of_todays()

    def finish(self) -> None:
        self._git.collect(waits=True)
        self.store()

    def _state(self) -> tuple[Any, ...]:
        return len(self._session.places.found), LOADED.version, self._git.commit

    def _add_span(self, state: Any) -> None:
        put = self._session.codec.blobs.put
        if self._replacements != LOADED.replacements:  # the earlier steps had the file as it was before
            self._replacements, self._first = LOADED.replacements, self._next_number()
        if state != self._files[0]:
            git = self._git
            about = About(folder=self._folder, target=self._target, commit=git.commit, is_dirty=git.is_dirty)
            snapshot = SNAPSHOTS.take(about, SECRETS, self._base)
            for data in snapshot.blobs.values():
                put(data)
            self._files = state, snapshot.cell
        span = SourceSpan(self._first, self._files[1], source.places_cell(list(self._session.places.found), put))
        self._spans = source.with_span(self._spans, span)
        self._session.writer.add_facts(RunFacts(sources=self._spans))

    def _next_number(self) -> int:
        return 0 if (head := self._session.timeline.head) is None else head + 1

    def _warn_of_todays(self) -> None:
        for sentence in self._recorded.doubts() if self._recorded else ():
            if sentence not in self._warned:
                self._warned.add(sentence)
                self._session.warn(sentence)
