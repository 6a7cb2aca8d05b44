"""Gives a fork the files of its checkpoint, and keeps them right while the code around that point runs again."""

from __future__ import annotations

import functools
import os
import re
import threading
import time
from pathlib import PurePath

from forkpoint.integrations.files import open_files
from forkpoint.integrations.files.open_files import OpenFile
from forkpoint.integrations.files.overlay import Overlay
from forkpoint.integrations.files.recorded_changes import ChangeMaker
from forkpoint.integrations.files.recorder import Author, FileRecorder
from forkpoint.recording.steps import Scope, Task
from forkpoint.replay.steered_session import SteeredSession
from forkpoint.store import file_history
from forkpoint.store.file_history import FileHistory
from forkpoint.store.files import FileChange, FileReader

FRESH_SECONDS = 0.25  # even an original run that has ended can take another turn, and change a real file


class ForkFiles:
    """A task that starts again finds its files as it first did.

    A subgraph inside it, which goes on where it was, gets them back as it left them.
    """

    def __init__(self, session: SteeredSession, reader: FileReader, recorder: FileRecorder, overlay: Overlay) -> None:
        self._run, self._activity, self._reader = session.run, session.activity, reader
        self._recorder, self._overlay, self._maker = recorder, overlay, ChangeMaker(session, recorder)
        line = [(it.run, it.number) for it in session.reader.lineage(self._run.id)]
        self._history = FileHistory(line, reader.changes({run: 0 for run, _ in line}))
        self._read_at, self._lock = time.monotonic(), threading.RLock()
        has_ended = session.reader.run(self._run.family).status in ("finished", "failed", "cancelled")
        self._fresh_seconds = FRESH_SECONDS if has_ended else 0
        self.past = self._history.until()  # the changes that it has, as this process begins
        self._writers = {task for it in self.past for task in it.tasks}  # less those that have started again
        self._kept: list[FileChange] = []  # of work beside the fork point
        self._rewound: dict[str, dict[str, list[FileChange]]] = {}  # by task, and then by path

    def restore(self, opened: dict[str, list[OpenFile]]) -> None:
        """Lays out the files, with none of that recorded. `opened` are those that the agent's import left open."""
        states, changes = self._history.at(), {it.path: it for it in self._history.changes}
        absent: set[str] = set()
        for path, key in sorted((self._maker.path_of(change), key) for key, change in changes.items()):
            self._recorder.on_record.add(path)
            put = functools.partial(self._maker.restore, path, states[key], open_files.still_open(opened.get(path, [])))
            if states[key] and (folder := os.path.dirname(path)) in absent:  # a command made it, in a later folder
                self._overlay.when_made.setdefault(folder, []).append(put)
            else:
                put()
            if states[key] is None or os.path.dirname(path) in absent:
                absent.add(path)

    def begin(self) -> None:
        """Adds what the work beside the fork point wrote later, since the fork keeps that work's results."""
        patterns = self._run.replay.settled
        kept = [it for it in self._later() if any(re.search(p, task) for p in patterns for task in it.tasks)]
        self._keep(kept)
        self._kept = kept

    def of_call(self, call: int) -> list[FileChange]:
        self._catch_up()
        return [it for it in self._history.changes if call in it.calls]

    def of_task(self, task_id: str) -> list[FileChange]:
        """What the nearest ancestor's task with that id wrote."""
        return self._nearest([it for it in self._later() if any(task_id in task for task in it.tasks)])

    def is_rewound(self, task: Task, change: FileChange) -> bool:
        return change.path in self._rewound.get(task.place, ())

    def start(self, task: Task) -> None:
        """After an `interrupt()` nothing is rewound, as in LangGraph."""
        if time.monotonic() - self._read_at >= self._fresh_seconds:
            self._catch_up()
        with self._lock:
            has_written = task.place in self._writers
            self._writers.discard(task.place)
        if not task.is_unrecorded:
            self._rewound.pop(task.place, None)  # it starts once more in this process, as for a retry
        if not has_written or any(f"{it}|".startswith(f"{task.place}|") for it in self._activity.asked_before):
            return
        rewound = self._rewound[task.place] = self._only_changed_by(task)
        for found in sorted(rewound.values(), key=lambda it: it[0].name()):
            self._maker.set(self._maker.path_of(found[0]), found[0].before)

    def resume(self, scope: Scope) -> None:
        assert scope.task and scope.info
        with self._lock:
            rewound = self._rewound.get(scope.task.place, {})
            for path, found in sorted(rewound.items()):
                inner = [it for it in found if it.tasks[-1] != scope.task.place]
                if inner := inner if scope.info.next else [it for it in inner if _is_in(scope, it)]:
                    self._maker.set(self._maker.path_of(inner[-1]), inner[-1].after)
                    if scope.info.next:
                        del rewound[path]
            if scope.info.number is None and not scope.is_new:  # a branch that got further than the fork point
                self._keep([it for it in self._later() if _is_in(scope, it) and _ends_by(scope, it)])

    def _only_changed_by(self, task: Task) -> dict[str, list[FileChange]]:
        """Its changes by their path, less the paths that work which does not run again has changed since."""
        found: dict[str, list[FileChange]] = {}
        finished, around = tuple(task.scope.finished_tasks()), Author.of(task).tasks[:-1]
        shared = {it.name() for it in self._kept}
        for change in (*self.past, *self._recorder.made):
            if task.place in change.tasks and not any(place.endswith(finished) for place in change.tasks):
                found.setdefault(change.path, []).append(change)
            elif found and not (change.tasks and change.tasks[-1] in around):
                shared.add(change.name())
        shared |= {str(folder) for name in shared for folder in PurePath(name).parents}
        return {path: changes for path, changes in found.items() if changes[0].name() not in shared}

    def _later(self) -> list[FileChange]:
        """The ancestors' changes after the fork point."""
        had = {it.id for it in self.past}
        return [it for it in self._history.changes if it.id not in had and it.run != self._run.id]

    def _nearest(self, changes: list[FileChange]) -> list[FileChange]:
        nearest = next((run for run, _ in self._history.line if any(it.run == run for it in changes)), None)
        return [it for it in changes if it.run == nearest]

    def _keep(self, changes: list[FileChange]) -> None:
        """Makes them under their own tasks' names, unless the fork has done so before."""
        own = [it for it in (*self.past, *self._recorder.made) if it.run in ("", self._run.id)]
        made = {tuple(it.tasks) for it in own}
        for change in self._nearest(changes):
            if tuple(change.tasks) not in made:
                self._maker.make(change, Author(change.step, tuple(change.tasks), tuple(change.calls)))
        self._recorder.commit()

    def _catch_up(self) -> None:
        """Keeps the old content in view of each real file that an ancestor has changed meanwhile."""
        with self._lock:
            known, self._read_at = self._history.changes, time.monotonic()
            last = {run: 0 for run, _ in self._history.line[1:]}
            last |= {it.run: it.id for it in known if it.run in last}
            if news := self._reader.changes(last):
                seen = file_history.latest([*known, *self._recorder.made])
                known += news
                for key, change in sorted({it.path: it for it in reversed(news)}.items()):
                    self._recorder.on_record.add(path := self._maker.path_of(change))
                    if key not in seen and self._overlay.locate(path) == path:
                        self._maker.restore(path, change.before)


def _is_in(scope: Scope, change: FileChange) -> bool:
    return any(task.rpartition("|")[0] == scope.namespace for task in change.tasks)


def _ends_by(scope: Scope, change: FileChange) -> bool:
    """Whether its step began before the checkpoint that the scope goes on from. Their ids grow with time."""
    return change.step < scope.step
