"""Follows the project's variables through one run, in a process that has only that run.

A new process makes the changes of its top-level checkpoint. From there, code that runs again makes its own changes
again, and each subgraph, task or call that is not run has its stored ones made for it. A change has an id, so none is
made twice.
"""

from __future__ import annotations

import os
import threading
import types
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from typing import Any

from forkpoint.recording.context import here
from forkpoint.recording.steps import LiveCall, Scope, Task
from forkpoint.recording.variables import authors, history, own_code
from forkpoint.recording.variables.authors import Author, OwnCodeListener
from forkpoint.recording.variables.history import ChangeEncoder, Decoded, VariableHistory
from forkpoint.recording.variables.program_links import ProgramLinks
from forkpoint.recording.variables.watch import VariableWatch
from forkpoint.store import variable_changes
from forkpoint.store.variable_changes import LOST, VariableChange
from forkpoint.values.codec import ValueCodec

_SEEN_LATE = (
    "{} was changed by code that does not name it. It is too large to compare after every step, so a fork from an"
    " earlier checkpoint of this turn may lack that change."
)
_GAVE_UP = "The project's variables could not be followed from here on, so a fork may lack changes to them: {!r}"
_WAS_LOST = "The run went on in a new process without its change to {} ({}), which could not be saved."


class VariableTracker:
    def __init__(self, codec: ValueCodec, warn: Callable[[str], None]) -> None:
        self._codec, self._warn, self._lock = codec, warn, threading.RLock()
        self.watch = VariableWatch()
        self._history = VariableHistory(codec, self.watch)
        self._encoder = ChangeEncoder(codec)
        self.program: ProgramLinks | None = None  # if the user's own program recorded the family's first run
        self._top = Author(None)  # its changes are those of the present top-level step
        self._authors: dict[Scope | Task | LiveCall, Author] = {}
        self._interrupted: dict[str, VariableChange] = {}  # those of that step, up to its last interrupt
        self._warnings: list[str] = []
        self._is_on = self._is_working = False
        self._listener = OwnCodeListener(self._on_own_code)
        self._running: Author | None = None  # the last that was heard since the last look
        self._heard: Author | None = None  # the same, during a look

    def begin(self, agent: Any, folders: list[str], is_of_program: bool = False) -> None:
        """The variables now have the values that they have in every process which has loaded this agent."""
        own_code.FOLDERS[:] = folders
        self._is_on = True
        os.register_at_fork(after_in_child=self._let_go)
        with self._working():
            self.watch.add(own_code.loaded_modules(), agent)
            self.program = ProgramLinks(agent) if is_of_program else None
            self._link_program()

    def restore(self, cell: str | None, names_lost: bool) -> None:
        """To a top-level checkpoint, before anything has run."""
        if changes := variable_changes.read(self._codec, cell):
            decoded = self._history.decoded(changes)
            with self._working():
                self._history.go_on_from(changes)
                self._make_unseen(decoded)
                lost = variable_changes.lost(self._codec, changes) if names_lost else []
                self._warnings += [_WAS_LOST.format(*it) for it in lost]
        with self._working():
            self._start_programs_step()

    def open(self, work: Scope | Task | LiveCall, author: Author) -> None:
        with self._working():
            if author.around and (author.around.inside or author.around.at_step is None):
                self._look(author.around)
            if self.watch.large:
                self.watch.prepare(author.names())
            self._authors[work] = author
            author.begin()

    def close(self, work: Scope | Task | LiveCall) -> list[VariableChange]:
        """Returns its changes."""
        with self._working():
            if author := self._authors.pop(work, None):
                self._look(author)
                author.end()
        return list(author.changes.values()) if author else []

    def author(self, work: Scope | Task | LiveCall | None = None) -> Author:
        """By default, the caller's."""
        if work is None:
            at = here()
            work = at.task
            work = next((it for it in reversed(at.live_calls) if it.task is at.task and it in self._authors), work)
        return (work and self._authors.get(work)) or self._top

    def listener_for(self, author: Author) -> OwnCodeListener | None:
        """For one that may run beside others. It slows code down, so code that names no variable gets none."""
        with self._working():
            self._running = self._heard  # this is no look
            if self._is_on and self.watch.changeable(author.names()):
                return self._listener
        return None

    def look(self) -> None:
        with self._working():
            self._look(self.author())

    def repeat(self, changes: list[VariableChange], work: Scope | None = None, even_if_made: bool = False) -> None:
        """Makes the changes of something that does not run, as a part of `work` or of the caller."""
        if not changes:
            return
        author = self.author(work)
        decoded = self._history.decoded([it for it in changes if even_if_made or it.id not in self._top.changes])
        with self._working():
            self._look(author)
            decoded = [it for it in decoded if even_if_made or it[0].id not in self._top.changes]
            self._warnings += self._history.make(decoded, self.watch.reach.is_sum)
            names = {it.name for it in changes} | history.names_in(decoded)
            unseen = [it for it, _ in decoded if it.kind == LOST or it.space not in self.watch.spaces]
            for change in (*self._observed(lambda: names), *unseen):
                self._history.add(change)
            for change in changes:
                author.take(change)

    def start_step(self, scope: Scope) -> None:
        self.author(scope).at_step = self.watch.changed

    def checkpoint(self, scope: Scope, is_last: bool) -> str | None:
        """The cell to store with a checkpoint of that graph, if there is anything to store."""
        author, cell = self.author(scope), None
        with self._working():
            self._look(author)
            if scope.task is None:
                if is_last:
                    self._look_everywhere()
                self._top.changes, author.changes, self._interrupted = {}, {}, {}
                cell = self._history.cell()
                self._start_programs_step()
            elif changes := self._interrupted | author.changes:
                cell = variable_changes.cell_of(self._codec, changes.values())
            self.start_step(scope)
        return cell

    def interrupt(self) -> list[VariableChange]:
        """Returns the changes of the step so far. They stay, as in LangGraph, though its code will run again."""
        with self._working():
            self._look(self._top)
            self._look_everywhere()
            self._interrupted = dict(self._top.changes)
        return list(self._interrupted.values())

    def after_interrupt(self, changes: list[VariableChange]) -> None:
        self.repeat(changes)
        self._interrupted |= {it.id: it for it in changes}

    @contextmanager
    def importing(self, module: types.ModuleType) -> Iterator[None]:
        """A step imports it. What that changes is not the run's doing: a new process that imports it does the same."""
        self.look()
        yield
        with self._working():
            if len(self._top.innermost()) == 1:
                self.watch.look(frozenset)
            self._look(self.author())
            self.watch.add([module])
            self._link_program()
            self._make_unseen(self._history.take_postponed())

    def _link_program(self) -> None:
        self.watch.spaces |= self.program.find() if self.program else {}

    def _start_programs_step(self) -> None:
        if self.program:
            self.program.start_step()

    def _let_go(self) -> None:
        """In a process that the agent forks, the thread that had the lock is gone."""
        self._lock, self._is_on = threading.RLock(), False

    def _on_own_code(self) -> None:
        if (author := self.author()) is not self._running:
            with self._lock:
                if not self._is_working:  # a look may run the project's `__eq__`, say
                    with self._working(warns=False):
                        self._look(self._heard or author)
                    self._running = author

    def _make_unseen(self, decoded: list[Decoded]) -> None:
        """For changes that the history has already."""
        self._warnings += self._history.make(decoded, lambda variable, key: False)
        self.watch.look(history.names_in(decoded).copy)

    def _look(self, looking: Author) -> None:
        heard = self._heard
        for change in self._observed(lambda: looking.names() | heard.names() if heard else looking.names()):
            self._history.add(change)
            aliases = {name for _, name in self.watch.aliases((change.space, change.name))}
            authors.author_of(aliases, looking, heard).take(change)

    def _look_everywhere(self) -> None:
        for change in self._observed(None) if self.watch.large else ():
            self._history.add(change)
            self._top.take(change)
            self._warnings.append(_SEEN_LATE.format(history.shown((change.space, change.name))))

    def _observed(self, names: Callable[[], Container[str]] | None) -> list[VariableChange]:
        found = self.watch.look(names) if self._is_on else None
        return list(self._encoder.encoded(found)) if found else []

    @contextmanager
    def _working(self, warns: bool = True) -> Iterator[None]:
        """The project's objects may raise anything, and the agent must not get that error from Forkpoint."""
        with self._lock:
            self._heard, self._running, self._is_working = self._running, None, True  # so all that listen wait
            try:
                yield
            except Exception as error:
                self._is_on = False
                self._warnings.append(_GAVE_UP.format(error))
            finally:
                self._is_working = False
            warnings, self._warnings = (self._warnings, []) if warns else ([], self._warnings)
        for text in warnings:
            self._warn(text)
