"""Makes recorded changes again, as changes of this run."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from forkpoint.integrations.files import database_copies, database_merging, restoring, store_layouts
from forkpoint.integrations.files.open_files import OpenFile
from forkpoint.integrations.files.paths import GivenPath
from forkpoint.integrations.files.recorder import Author, FileRecorder
from forkpoint.recording.session import Session
from forkpoint.store import files
from forkpoint.store.files import FileChange, FileState

_REPLACED = "{0} differed from the file that the recorded call changed. It now has what that call left there."
_ROWS_LOST = "{0} now has the rows that a reused call left in it. They could not be merged with this fork's own."
_FAILED = "{0} could not be made as it was recorded: {1}."
_ONE_AT_A_TIME = threading.RLock()  # calls that are reused in parallel may change one file


class ChangeMaker:
    def __init__(self, session: Session, recorder: FileRecorder) -> None:
        self._session, self._recorder, self._folder = session, recorder, recorder.folder
        self._last_made: dict[tuple[str, str], int] = {}  # by the run and the path, for the files of stores

    def path_of(self, change: FileChange) -> str:
        return restoring.path_of(self._folder, change)

    def restore(self, path: str, state: FileState | None, opened: Sequence[OpenFile] = ()) -> None:
        """It is no change to the run's files. A path that is none of those any more, as if it is now shared, stays."""
        if not self._folder.has(path):
            return
        state, data = self._loaded(state)
        if state and state.missing and self._folder.is_in_sandbox(path):
            self._session.warn(_FAILED.format(self._folder.name_of(path), state.missing))
        with self._warning(path):
            restoring.put(self._folder, path, state, data, opened)
        if path in database_copies.CONNECTED and (sentence := GivenPath(self._folder, path, path).lack()):
            self._session.warn(f"{sentence}.")  # SQLite would only say that it has no such table

    def set(self, path: str, state: FileState | None) -> None:
        with self._recorder.changing(self._with_content(path, state)):
            self.restore(path, state, self._recorder.open_at(path))

    def is_undone(self, change: FileChange) -> bool:
        """Whether the path is again as it was before the change."""
        now = self._recorder.current(self.path_of(change)).state
        return files.are_alike(change.before, now) and not files.are_alike(change.after, now)

    def make(self, change: FileChange, author: Author) -> None:
        """An append adds to what is there now, and so do a database's new rows."""
        path = self.path_of(change)
        if change.before == change.after or not self._folder.has(path):
            return
        paths = self._with_content(path, change.after)
        with _ONE_AT_A_TIME, self._recorder.changing(paths, change.is_append, author), self._warning(path):
            if self._is_overtaken(change):
                return
            if (added := self._appended(change)) is not None and restoring.is_file(self._folder, path):
                restoring.append(self._folder, path, added, self._recorder.open_at(path))
                return
            state, data = self._outcome(path, change)
            if state and not state.missing:
                state = replace(state, modified=time.time_ns())
            restoring.put(self._folder, path, state, data, self._recorder.open_at(path))

    def _is_overtaken(self, change: FileChange) -> bool:
        """Calls that wrote to a store side by side may be reused in another order. The later file has both writes."""
        if not store_layouts.is_part(change.name()):
            return False
        last = self._last_made[change.run, change.path] = max(
            self._last_made.get((change.run, change.path), 0), change.id
        )
        return change.id < last

    def _appended(self, change: FileChange) -> bytes | None:
        """What it added to a file's end, if that is all that it did."""
        if not change.is_append:
            return None
        (before, old), (after, new) = self._loaded(change.before), self._loaded(change.after)
        is_known = after and after.kind == files.FILE and not after.missing and not (before and before.missing)
        return new[len(old) :] if is_known and new.startswith(old) else None

    def _outcome(self, path: str, change: FileChange) -> tuple[FileState | None, bytes]:
        now, (state, data) = self._recorder.current(path), self._loaded(change.after)
        if state is None or state.kind != files.FILE or state.missing or files.are_alike(change.before, now.state):
            return state, data
        if store_layouts.is_part(change.name()):
            if store := next((it for it in list(self._recorder.stores) if f"{path}/".startswith(f"{it}/")), None):
                self._session.warn(_ROWS_LOST.format(self._folder.name_of(store)))
            return state, data
        before, old = self._loaded(change.before)
        own, is_known = self._loaded(now.state, now.blobs), not (before and before.missing)
        if (added := self._appended(change)) is not None:  # to a file that is not there
            return state, added
        if all(it.startswith(database_copies.HEADER) for it in (data, own[1])):
            if is_known and (merged := database_merging.merged(old, data, own[1])):
                return state, merged
            self._session.warn(_ROWS_LOST.format(change.name()))
        elif not state.is_like(now.state):
            self._session.output.log("note", _REPLACED.format(change.name()))
        return state, data

    def _loaded(self, state: FileState | None, have: dict[str, bytes] | None = None) -> tuple[FileState | None, bytes]:
        blobs, known = self._session.codec.blobs, have or {}
        return restoring.loaded(state, lambda keys: known | blobs.fetch([it for it in keys if it not in known]))

    def _with_content(self, path: str, state: FileState | None) -> list[str]:
        """The paths that change if this one gets that state."""
        is_alone = (state and state.kind == files.FOLDER) or self._folder.is_behind_link(path)
        return [path] if is_alone else [*self._folder.below(path), path]

    @contextmanager
    def _warning(self, path: str) -> Iterator[None]:
        try:
            yield
        except database_copies.BusyError:
            self._session.warn(_FAILED.format(self._folder.name_of(path), "a transaction has it locked"))
        except OSError as error:
            self._session.warn(_FAILED.format(self._folder.name_of(path), error.strerror))
