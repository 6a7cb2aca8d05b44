"""The recorder of one run among the many of a program. It looks only at paths where it has heard of the run's write."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from types import FrameType
from typing import Any

from forkpoint.integrations.files import database_copies, process_files, restoring
from forkpoint.integrations.files.folder import Folder, is_folder
from forkpoint.integrations.files.observing import opened_files, other_programs, writes
from forkpoint.integrations.files.observing.allowed_snapshots import AllowedSnapshots
from forkpoint.integrations.files.observing.writes import HOLDERS, LOCK, Write
from forkpoint.integrations.files.open_files import OpenFile
from forkpoint.integrations.files.recorder import MOST_FOLLOWED, Author, FileRecorder, Watched
from forkpoint.integrations.files.snapshots import Snapshot, Stamp
from forkpoint.masking import SECRETS
from forkpoint.recording.context import here
from forkpoint.recording.guest_session import GuestSession
from forkpoint.store import files
from forkpoint.store.files import FileChange, FileState

MOST_OPENED = 4096  # paths that are kept before it looks which are still open
MOST_REMEMBERED = 500  # runs that may get another turn

Own = dict[str, Stamp | None]  # the files that a run made and nobody else has written to, each as it left it

_MIXED = FileState(files.FILE, mode=0o644, missing=files.MIXED)  # no real file has its time, so none is taken for it
_STAYS_OPEN = (
    "The program keeps {0} open, so it is not known who wrote to it. This run has the file as it was on disk after each"
    " step: maybe with other writes, and without what was not flushed."
)
_EARLIER_TURNS: dict[str, tuple[list[FileChange], Own]] = {}  # by the last checkpoint: its changes, and own files


class ObservedRecorder(FileRecorder):
    def __init__(self, session: GuestSession, folder: Folder) -> None:
        super().__init__(session.writer, session.activity, folder)
        self._session, self._limits, self._lock = weakref.ref(session), session.file_limits, LOCK
        self._own: Own = {}
        self._mixed: set[str] = set()
        self._copies: set[str] = set()  # of files that are not its own
        self._commands: list[Write] = []
        self.shared: set[str] = set()  # open beyond the work that opened them, so anyone may write through them
        self._told: set[str] = set()  # those of them that a warning names
        self._snapshots = AllowedSnapshots(folder, self._limits, self._own.__contains__)
        past, own = _EARLIER_TURNS.get(session.writer.origin.follows or "", ([], {}))
        self.past, self.inherited = past, {restoring.path_of(folder, it) for it in past}
        self._own.update({} if self._limits.hides else own)  # another turn may have hidden other values

    def changing(
        self, paths: list[str], appends: bool = False, author: Author | None = None, is_whole: bool = False
    ) -> AbstractContextManager[None]:
        paths = list(filter(self.folder.name_of, paths))
        return _writing(Write(self, author, paths, appends) if author else new_write(paths, appends, is_whole))

    def created(self, paths: list[str]) -> None:
        with self._guard(), LOCK:
            for path in filter(self.folder.name_of, paths if callers() is self else ()):
                is_beside = path in HOLDERS or any(it in self._mixed for it in self._watched if _is_near(it, path))
                self._hold(path)
                self._own[path] = None
                super().created([path])
                if is_beside:
                    self.mix(path)

    def expect(self, paths: list[str]) -> Callable[[], None]:
        given = [it for it in paths if self.folder.name_of(it) and not is_folder(self.folder.status(it))]
        self._commands.append(write := Write(self, self.author(), given, is_sure=False))
        begin(write)
        return functools.partial(writes.end, write)

    def share(self, opened: dict[str, list[OpenFile]]) -> None:
        """Looks at these after each call and step, for as long as they stay open."""
        with LOCK:
            for path, found in opened.items():
                self._hold(path)
                self.shared.add(path)
                self._watched_at(path, Author()).open = found
                for holder in HOLDERS[path] if len(HOLDERS[path]) > 1 else ():
                    holder.mix(path)

    def take_content(self, sources: dict[str, str]) -> None:
        """Each path is about to get the content of the one that is its key. It is the run's own only if that one is."""
        for old, new in sources.items():
            is_as_left = old in self._watched or self._own.get(old) == self._snapshots.stamp(old)
            if not (old in self._own and is_as_left):
                self._own.pop(new, None)
                self._copies.add(new)

    def touch(self, path: str, write: Write) -> None:
        with self._guard():
            if not self.is_open():
                return
            if path not in self._watched:
                self._hold(path)
                self._check_owner(path)
                if opened_files.at(path):
                    self.mix(path)
            if write.is_sure:
                self._touch(path, write.author, write.appends, write.is_whole).operations -= 1
            else:
                self._watched_at(path, write.author).only_appends = False

    def give_way(self, path: str) -> None:
        with self._guard():
            if self.is_open() and (watched := self._watched.get(path)) and not _has_unheard_writer(path):
                self._settle(path, watched, watched.author)
        if not self.is_open():
            writes.release(path, self)

    def mix(self, path: str) -> None:
        self._mixed.add(path)

    def settle(self, ending_call: int | None = None, is_checkpoint: bool = False) -> None:
        if self._watched:
            with self._guard():
                super().settle(ending_call, is_checkpoint)
                for path in (self.shared & self._known) - self._told:  # not under the lock, which the writer's precedes
                    self._told.add(path)
                    if session := self._session():
                        session.warn(_STAYS_OPEN.format(SECRETS.mask(str(self.folder.name_of(path)))))

    def take_changes(self) -> list[FileChange]:
        """The spool's thread asks too, so it takes no lock."""
        taken = self._waiting[:]
        del self._waiting[: len(taken)]
        return taken

    def close(self) -> None:
        with self._guard(), LOCK:
            while self._commands:
                writes.end(self._commands.pop())
            while self._watched:
                path, watched = self._watched.popitem()
                if watched.is_touched:  # a transaction has it locked, or a thread still writes
                    unread = FileState(files.FILE, mode=0o644, missing=files.UNREADABLE)
                    self._add(path, watched, watched.author, Snapshot(unread))
                writes.release(path, self)
            _release_ended()
            self._remember()

    def _remember(self) -> None:
        latest = {it.path: it for it in (*self.past, *self.made)}
        if latest and (root := self._activity.root):
            kept = [replace(latest[it], calls=[]) for it in sorted(latest)[:MOST_FOLLOWED]]
            paths = self._own.keys() & {restoring.path_of(self.folder, it) for it in kept}
            _EARLIER_TURNS[root.step] = kept, {it: self._own[it] for it in paths}
            if len(_EARLIER_TURNS) > MOST_REMEMBERED:
                del _EARLIER_TURNS[next(iter(_EARLIER_TURNS))]

    def _settle(self, path: str, watched: Watched, author: Author) -> None:
        going_on = [it for it in writes.going_on(path) if it.run is self]
        is_over = path not in self.shared and not self._is_at_work(watched.author)
        watched.open = [] if is_over and path in self._mixed else opened_files.at(path)  # then it may be the other's
        if watched.open and is_over:
            self.shared.add(path)
            self._own.pop(path, None)
        super()._settle(path, watched, author)
        if path in self._watched:
            is_alone = path in self.shared and not (watched.is_touched or going_on) and HOLDERS.get(path) == {self}
            if is_alone and not (watched.before.state and watched.before.state.missing == files.MIXED):
                self._mixed.discard(path)
            return
        if path in self._own:
            self._own[path] = self._snapshots.stamp(path)
        if going_on:
            self.touch(path, going_on[0])  # in another of its threads
        else:
            self._mixed.discard(path)
            writes.release(path, self)

    def _add(self, path: str, watched: Watched, author: Author, now: Snapshot, is_begun: bool = False) -> None:
        if not is_begun and path not in self._known and path in self.shared:
            super()._add(path, watched, author, watched.before, is_begun=True)  # where this turn starts from
        is_mixed = not is_begun and (path in self._mixed or other_programs.has_had_other(path))
        if is_mixed and (now.state or watched.before.state or _MIXED).kind != files.FOLDER:
            now = Snapshot(replace(_MIXED, size=now.state.size if now.state else 0), now.stamp)
            self._own.pop(path, None)
        super()._add(path, watched, author, now, is_begun)

    def _hold(self, path: str) -> None:
        if path not in HOLDERS:
            other_programs.hold(path)
        HOLDERS.setdefault(path, set()).add(self)

    def _check_owner(self, path: str) -> None:
        if self.folder.status(path) is None and path not in self._copies:
            self._own[path] = None
        elif self._own.get(path) != self._snapshots.stamp(path):
            self._own.pop(path, None)

    def is_open(self) -> bool:
        return bool((session := self._session()) and session.is_open)

    def _guard(self) -> AbstractContextManager[Any]:
        """Another request may be the caller, and the run's own secrets are to be masked."""
        return session.guard() if (session := self._session()) else suppress(Exception)


def callers() -> ObservedRecorder | None:
    """That of the run whose step the caller is a part of."""
    task = here().task
    found = process_files.recorder() if task and not task.has_ended else None
    return found if isinstance(found, ObservedRecorder) else None


def had_files(session: GuestSession) -> bool:
    """Whether the turn before it wrote any, in this process."""
    return session.writer.origin.follows in _EARLIER_TURNS


def new_write(paths: list[str], appends: bool = False, is_whole: bool = False) -> Write:
    run = callers() if paths else None
    return Write(run, run.author() if run else Author(), paths, appends, is_whole)


def begin(write: Write) -> None:
    """It never raises. A run whose write cannot be followed ends with a gap."""
    try:
        writes.begin(write)
    except Exception as error:
        for path in write.paths:
            for holder in list(HOLDERS.get(path, ())):
                holder.mix(path)
        if write.run and (session := GuestSession.current()):
            session.give_up(error)


def begin_in(
    frame: FrameType,
    paths: list[str],
    appends: bool = False,
    opens: bool = False,
    sources: dict[str, str] | None = None,
) -> None:
    """For a write that this frame is about to make. `sources` is as in `take_content`."""
    if not LOCK.is_callers():
        write = new_write(paths, appends)
        write.is_going_on = writes.while_at(frame)
        begin(write)
        if opens:
            if len(opened_files.PATHS) > MOST_OPENED:
                still_open()
            opened_files.PATHS.update(paths)
        if sources and isinstance(write.run, ObservedRecorder):
            write.run.take_content(sources)


def still_open() -> dict[str, list[OpenFile]]:
    """The files that stay open beyond a write, less the logs. It forgets those that have been closed."""
    with suppress(TimeoutError), LOCK:
        known = {it for it in opened_files.PATHS.copy() if not writes.going_on(it)}
        found = opened_files.by_path(known)
        opened_files.PATHS.difference_update(known - found.keys())
        _release_ended()
        in_steps = {path for path in found for it in _holders(path) if path not in it.shared}
        return {path: it for path, it in found.items() if path not in in_steps and not opened_files.is_log(path)}
    return {}


def _holders(path: str) -> list[ObservedRecorder]:
    return [it for it in HOLDERS.get(path, ()) if isinstance(it, ObservedRecorder)]


def _release_ended() -> None:
    """A run that was cut short has not let go of its paths."""
    for path in list(HOLDERS):
        for holder in _holders(path):
            if not holder.is_open():
                writes.release(path, holder)


def changing(paths: list[str]) -> AbstractContextManager[None]:
    """The block may create, change or delete these."""
    return _writing(new_write(paths))


@contextmanager
def _writing(write: Write) -> Iterator[None]:
    begin(write)
    try:
        yield
    finally:
        writes.end(write)


def _has_unheard_writer(path: str) -> bool:
    """Whether something has it open, and can write with no hook's knowledge."""
    is_heard = path in database_copies.CONNECTED and path not in opened_files.PATHS
    return not is_heard and bool(opened_files.by_path({path}))


def _is_near(held: str, path: str) -> bool:
    return path.startswith(f"{held.rpartition('/')[0]}/")
