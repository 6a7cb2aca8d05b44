"""Turns what one run does to its working folder into records. It needs only a writer."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace

from forkpoint.integrations.files import open_files, restoring
from forkpoint.integrations.files.database_copies import BusyError
from forkpoint.integrations.files.folder import Folder, is_folder
from forkpoint.integrations.files.open_files import OpenFile
from forkpoint.integrations.files.snapshots import Snapshot, SnapshotTaker
from forkpoint.masking import SECRETS
from forkpoint.recording.activity import RunActivity
from forkpoint.recording.context import here
from forkpoint.recording.steps import Task
from forkpoint.store import files
from forkpoint.store.files import FileChange, FileState, FileWriter

MOST_SINGLE_COMMITS = 100  # in one task. After that, old contents are committed this many at a time
MOST_FOLLOWED = 200  # of a run's files, in the look at what a command or a tool uses


@dataclass(frozen=True)
class Author:
    """The task and the calls that a change is made by."""

    step: str = ""
    tasks: tuple[str, ...] = ()
    calls: tuple[int, ...] = ()
    task: Task | None = field(default=None, compare=False)

    @classmethod
    def of(cls, task: Task | None, calls: Iterable[int] = ()) -> Author:
        places, inner = list[str](), task
        while inner:
            places, inner = [inner.place, *places], inner.around
        return cls(task.scope.step if task else "", tuple(dict.fromkeys(places)), tuple(calls), task)

    def encloses(self, other: Author) -> bool:
        return other.tasks[: len(self.tasks)] == self.tasks and other.calls[: len(self.calls)] == self.calls


@dataclass(eq=False)
class Watched:
    """A path that may have changed since `before`."""

    before: Snapshot
    author: Author
    is_touched: bool = False  # a hook has seen it being changed
    only_appends: bool = True  # through a file that stays open, any write that leaves the start as it was counts
    is_begun: bool = False  # a record says that a change to it has begun
    is_database: bool = False
    operations: int = 0  # that are under way
    open: list[OpenFile] = field(default_factory=list)


class FileRecorder:
    """It reads a file before a change, and again when the call, the task or the step ends."""

    def __init__(self, writer: FileWriter, activity: RunActivity, folder: Folder) -> None:
        self.folder, self._writer, self._activity = folder, writer, activity
        self.made: list[FileChange] = []  # by this process, in order
        self._snapshots = SnapshotTaker(folder)
        self._lock: AbstractContextManager[object] = threading.RLock()
        self._watched: dict[str, Watched] = {}
        self._waiting: list[FileChange] = []
        self._known: set[str] = set()  # the paths that have a record
        self.inherited: set[str] = set()
        self.past: list[FileChange] = []  # the changes that the run has as this process begins
        self.on_record: set[str] = set()  # in a fork, the paths that any run of its line has changed, even later
        self.stores: set[str] = set()  # a path of each one that a library has written to in this process
        self._commits = 0
        self._ending: set[int] = set()  # calls that are over, and still count as live while their end is stored
        writer.take_files_from(self)

    def go_on_from(self, earlier: list[FileChange]) -> None:
        """Takes the run's records from its earlier processes. A crash may have come between a change and its record."""
        for change in earlier:
            self._snapshots.total += change.new_bytes
            self._snapshots.stored.update(key for it in (change.before, change.after) if it for key in it.chunks)
        for change in {it.path: it for it in earlier}.values():
            self._known.add(path := restoring.path_of(self.folder, change))
            if change.is_begun:
                author = Author(change.step, tuple(change.tasks), tuple(change.calls))
                self._watched[path] = Watched(Snapshot(change.before), author, True, False, True)
        self.commit(is_checkpoint=True)

    def author(self, ending_call: int | None = None) -> Author:
        calls = [call.row for call in here().live_calls]
        return Author.of(self._activity.task(), dict.fromkeys([*calls, ending_call] if ending_call else calls))

    def changing(
        self, paths: list[str], appends: bool = False, author: Author | None = None, is_whole: bool = False
    ) -> AbstractContextManager[None]:
        """The block may create, change or delete these. If they are a whole, even those that stay get a record."""
        return self._changing(paths, appends, author or self.author(), is_whole)

    @contextmanager
    def _changing(self, paths: list[str], appends: bool, author: Author, is_whole: bool) -> Iterator[None]:
        with self._lock:
            found = [self._touch(path, author, appends, is_whole) for path in paths if self.folder.name_of(path)]
            is_due = self._is_commit_due()
        try:
            if is_due:
                self._writer.commit_files()
            yield
        finally:
            with self._lock:
                for watched in found:
                    watched.operations -= 1

    def created(self, paths: list[str]) -> None:
        """For new files whose names were not known before they were made."""
        with self._lock:
            for path in filter(self.folder.name_of, paths):
                self._watched.setdefault(path, Watched(Snapshot(None), self.author(), True, False))

    def watch(self, path: str, opened: OpenFile | None = None) -> None:
        """Looks at it after each call and step: while that file is open or, for a database, from now on."""
        if self.folder.name_of(path):
            with self._lock:
                watched = self._watched_at(path, self.author())
                watched.open = open_files.still_open([*watched.open, opened]) if opened else watched.open
                watched.is_database |= opened is None
                watched.only_appends &= not watched.is_database

    def expect(self, paths: list[str]) -> Callable[[], None]:
        """The caller's command may change these. Each is looked at again when that ends, which this returns to tell."""
        with self._lock:
            for path in filter(self.folder.name_of, paths):
                if path not in self._watched and not is_folder(self.folder.status(path)):
                    self._watched_at(path, self.author()).only_appends = False
        return lambda: None

    def renewed(self, path: str, known: Snapshot | None) -> Snapshot:
        """What is there now. It is read only if it may have changed."""
        with self._lock:
            return known if known and known.stamp == self._snapshots.stamp(path) else self._snapshot(path)

    def compare(self, path: str, before: Snapshot) -> Snapshot:
        """Records what the caller's sandbox has done to it since, and returns what is there now."""
        with self._lock:
            self._settle(path, watched := Watched(before, self.author(), only_appends=False), watched.author)
            return watched.before

    def written(self) -> list[str]:
        """The paths that the run has changed, with those that a fork inherits."""
        with self._lock:
            touched = (path for path, watched in self._watched.items() if watched.is_touched)
            return sorted({*self.inherited, *self._known, *touched})[:MOST_FOLLOWED]

    def follows(self, path: str) -> bool:
        """Whether this run has a record of it, or is about to get one."""
        return path in self._known or path in self._watched

    def moved(self, old: str, new: str) -> None:
        """Files that are open stay open under their new name."""
        with self._lock:
            if (source := self._watched.get(old)) and (target := self._watched.get(new)) and source is not target:
                source.open, target.open = [], source.open

    def open_at(self, path: str) -> list[OpenFile]:
        with self._lock:
            return open_files.still_open(self._watched[path].open) if path in self._watched else []

    def current(self, path: str) -> Snapshot:
        with self._lock:
            for opened in self.open_at(path):
                opened.flush()
            return self._snapshot(path)

    def settle(self, ending_call: int | None = None, is_checkpoint: bool = False) -> None:
        if not self._watched:
            return
        author = self.author(ending_call)
        calls = [it for it in list(self._activity.live) if it.task is author.task and it.row not in (0, *author.calls)]
        is_a_calls = bool(calls) and ending_call is None  # a write through an open file is then a running call's
        with self._lock:
            if ending_call:
                self._ending = {ending_call, *self._ending.intersection(it.row for it in list(self._activity.live))}
            for path, watched in list(self._watched.items()):
                is_beside = not watched.author.encloses(author) and self._is_at_work(watched.author)
                can_wait = is_beside or (is_a_calls and not watched.is_touched)
                if not watched.operations and (is_checkpoint or not can_wait):
                    is_its_own = watched.is_touched or is_beside
                    self._settle(path, watched, watched.author if is_its_own else author)

    def take_changes(self) -> list[FileChange]:
        with self._lock:
            taken, self._waiting = self._waiting, []
        return taken

    def commit(self, is_checkpoint: bool = False) -> None:
        """Stores what the caller has changed so far."""
        self._commits = 0
        self.settle(is_checkpoint=is_checkpoint)
        if self._waiting:
            self._writer.commit_files()

    def _is_commit_due(self) -> bool:
        """The real folder's old content is gone once it is changed, so a crash must not lose its record."""
        if not self._waiting or not self._waiting[-1].is_begun:
            return False
        self._commits += 1
        return self._commits <= MOST_SINGLE_COMMITS or len(self._waiting) >= MOST_SINGLE_COMMITS

    def _is_at_work(self, author: Author) -> bool:
        if author.calls:
            row = author.calls[-1]
            return row not in self._ending and any(call.row == row for call in list(self._activity.live))
        return author.task is not None and not author.task.has_ended

    def _touch(self, path: str, author: Author, appends: bool, is_whole: bool) -> Watched:
        earlier = self._watched.get(path)
        if earlier and earlier.is_touched and earlier.author != author and not earlier.operations:
            self._settle(path, earlier, earlier.author)
        watched = self._watched_at(path, author)
        watched.author, watched.is_touched = author, True
        watched.only_appends &= appends
        watched.operations += 1
        if (self.folder.is_real or is_whole) and path not in self._known:
            self._add(path, watched, author, watched.before, is_begun=True)
        return watched

    def _watched_at(self, path: str, author: Author) -> Watched:
        if path not in self._watched:
            self._watched[path] = Watched(self._snapshot(path), author)
        return self._watched[path]

    def _snapshot(self, path: str) -> Snapshot:
        try:
            return self._snapshots.take(path)
        except BusyError:
            return Snapshot(FileState(files.FILE, missing=files.UNREADABLE))

    def _settle(self, path: str, watched: Watched, author: Author) -> None:
        watched.open = open_files.still_open(watched.open)
        for opened in watched.open:
            opened.flush()
        with suppress(BusyError):  # what its transaction commits is found later
            if watched.is_touched or watched.before.stamp != self._snapshots.stamp(path):
                after, old = self._snapshots.take(path), watched.before.state
                is_same = files.are_alike(old, after.state) if watched.is_database else old == after.state
                if watched.is_begun or not is_same:
                    self._add(path, watched, author, after)
                else:
                    watched.before = replace(watched.before, stamp=after.stamp)
            watched.is_touched = False
            watched.only_appends = not watched.is_database
            if not watched.open and not watched.is_database:
                self._watched.pop(path, None)

    def _add(self, path: str, watched: Watched, author: Author, now: Snapshot, is_begun: bool = False) -> None:
        (before, old), (after, new) = self._snapshots.keep(watched.before), self._snapshots.keep(now)
        name, blobs = str(self.folder.name_of(path)), old | new
        change = FileChange(
            path=json.dumps(SECRETS.split(name, is_exact=True) or name),
            before=before,
            after=after,
            is_append=watched.only_appends and not is_begun,
            is_begun=is_begun,
            step=author.step,
            tasks=list(author.tasks),
            calls=list(author.calls),
            new_bytes=sum(map(len, blobs.values())),
        )
        self.made.append(change)
        self._waiting.append(replace(change, blobs=blobs))
        self._known.add(path)
        watched.before, watched.is_begun = Snapshot(after, now.stamp), is_begun
