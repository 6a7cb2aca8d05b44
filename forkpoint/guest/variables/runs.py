"""Follows the variables through each of the program's calls."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any, TypeVar

from forkpoint.guest import activation
from forkpoint.guest.variables import agents, encoding, processes, works
from forkpoint.guest.variables.agents import AgentVariables
from forkpoint.guest.variables.call_variables import CallVariables
from forkpoint.guest.variables.encoding import SharedChange
from forkpoint.guest.variables.groups import Group
from forkpoint.guest.variables.works import TurnListener, Work
from forkpoint.recording import profile_hook
from forkpoint.recording.context import here
from forkpoint.recording.followed_variables import FollowedVariables
from forkpoint.recording.guest_session import GuestSession
from forkpoint.recording.requests import CallRequest
from forkpoint.recording.steps import LiveCall, Scope, Task
from forkpoint.recording.timeline import Snapshot
from forkpoint.recording.variables import calls, history, own_code
from forkpoint.recording.variables.images import Image
from forkpoint.recording.variables.watch import Variable
from forkpoint.store import variable_changes
from forkpoint.store.variable_changes import CHANNEL, LOST, UNSURE, VariableChange
from forkpoint.values.lost import HIDDEN_TYPE

T = TypeVar("T")

PATIENCE = 2  # seconds. Encoding a value may wait for a lock of the program's, whose holder waits here
CHANGES_WITHIN_A_RUN = 32  # after which a checkpoint has the present values in their place
_GAVE_UP = "The program's variables could not be followed from here on, so a fork may lack changes to them: {}."
_SHARED = (
    "Other work in the program changed {} during this run. A fork starts with the value of its checkpoint, and does not"
    " get those changes that came later."
)
_TORN = "Another thread kept changing the program's variables while they were saved, so a fork may have a change twice."


def follow(session: GuestSession, agent: Any, hides: bool) -> None:
    own_code.FOLDERS[:] = [activation.FOLDER]
    with session.guard():
        RunVariables(session, agent, hides).begin()


def _working(method: Callable[..., T]) -> Callable[..., T | None]:
    """One at a time in the process. The program's objects may raise anything, which ends only this."""

    @functools.wraps(method)
    def alone(run: RunVariables, *arguments: Any) -> T | None:
        process = run.process
        if not run.is_on or process is not processes.current():
            return None
        if not process.lock.acquire(timeout=PATIENCE):
            run.give_up(TimeoutError("Another thread was saving them."))
            return None
        was_working, process.is_working = process.is_working, True
        try:
            return None if was_working else method(run, *arguments)  # a value's own code may run while it is encoded
        except Exception as error:
            run.give_up(error)
            return None
        finally:
            process.is_working = was_working
            process.lock.release()

    return alone


class RunVariables(FollowedVariables):
    def __init__(self, session: GuestSession, agent: Any, hides: bool) -> None:
        self.session, self.process, self.is_on = session, processes.current(), True
        self._agent, self._hides = agent, hides
        self.is_beside_main = threading.current_thread() is not threading.main_thread()
        self._used: AgentVariables
        self.logs: dict[Group, list[SharedChange]] = {}  # what a top-level checkpoint stores
        self.at_step: dict[Variable, Image] = {}  # the changed variables, as the top-level step began
        self.works: dict[Scope | Task | LiveCall, Work] = {}
        self._withheld: set[Variable] = set()  # they may hold what another call hides
        self._warned_of: set[Variable] = set()
        self._stored: set[SharedChange] = set()
        self._of_ended: dict[str, list[SharedChange]] = {}  # by task, until its writes are stored
        self._cell: str | None = None

    @_working
    def begin(self) -> None:
        self._used = agents.of(self._agent)
        if self._used.groups or self._used.may_import:
            self.session.variables, self.session.calls.variables = self, CallVariables(self)
            self.process.runs.append(self)
            self._join()

    def give_up(self, error: Exception) -> None:
        self.is_on = False
        self.session.warn(_GAVE_UP.format(type(error).__name__))

    def entered(self, scope: Scope, resumes: bool) -> None:
        if scope.task:
            self._enter(scope, resumes)

    def left(self, scope: Scope) -> None:
        if scope.task:
            self.end(scope)

    def is_needed(self) -> bool:
        """Whether a task or a call may change anything."""
        return self._used.may_import or not all(it.is_constant for it in self.logs)

    def running(self, task: Task, code: Any) -> AbstractContextManager[None]:
        return self._running(task, code) if self.is_needed() else nullcontext()

    @contextmanager
    def _running(self, task: Task, code: Any) -> Iterator[None]:
        is_agents = task.scope.kind == "smolagents" and not task.caller
        key = id(code) if is_agents else (*task.scope.names, *task.names)
        work = self.open(task, lambda: self._used.reach.of_step(key, code), None if task.caller else task.scope)
        listener = self.listener_for(work) if work and task.is_in_company and not is_agents else None
        try:
            with profile_hook.listening(*profile_hook.LISTENERS.get(), listener) if listener else nullcontext():
                yield
        finally:
            if listener:
                listener.is_listening = False
            if (changes := self.end(task)) and not task.is_unrecorded and not is_agents:
                self._of_ended[task.id] = changes

    def added_to(self, snapshot: Snapshot) -> Snapshot:
        if not (cell := self._checkpoint(snapshot.scope)):
            return snapshot
        return replace(snapshot, cells={**snapshot.cells, CHANNEL: variable_changes.held(cell)})

    def of_task(self, task: str) -> str | None:
        changes = self._of_ended.pop(task, None)
        return variable_changes.held(self._cell_of(changes)) if changes else None

    def close(self) -> None:
        self._look(None)  # while its secrets are known
        process, self.is_on = self.process, False
        is_alone = process is processes.current() and process.lock.acquire(timeout=PATIENCE)
        try:
            process.runs.remove(self)
            for work in list(self.works.values()):
                process.works.end(work, 0)
            for group in self.logs if is_alone and not process.is_working else ():
                if not any(group in it.logs for it in process.runs):
                    group.rest()
        finally:
            if is_alone:
                process.lock.release()
            self.session.variables, self.session.calls.variables = FollowedVariables(), None
            self._agent, self.works, self.logs, self.at_step = None, {}, {}, {}

    def take(self, group: Group, change: SharedChange, authors: list[Work], is_sure: bool) -> None:
        own = [it for it in authors if it.run is self]
        self.logs[group].append(change)
        self._cell = None
        for secret in change.secrets:
            self.session.secrets.add(secret)
        if (
            self._hides
            and change.may_be_personal
            and not (own and len(own) == len(authors) and (is_sure or len(own) > 1))
        ):
            self._withheld.update(group.aliases(change))
        if not own and change.variable not in self._warned_of:
            self._warned_of.add(change.variable)
            self.session.warn(_SHARED.format(history.shown(change.variable)))
        graphs = [work for key, work in self.works.items() if type(key) is Scope]
        takers = {it for work in own for it in work.outwards()} if own else set(graphs)
        for work in takers:
            has_all = all(work in it.outwards() for it in (authors if work.is_call else own))
            is_clear = has_all and (is_sure or len(authors) > 1 or not work.is_call)
            if is_clear or not work.is_call:  # a fork that keeps a task or a graph has the value as it was by then
                work.changes[change.change.id] = change
            if not is_clear:
                note = encoding.note(UNSURE, change.variable, "")
                work.changes[note.change.id] = note

    def names_of(self, request: CallRequest) -> frozenset[str]:
        return calls.names_of(request, self._used.reach)

    @_working
    def open(self, key: Task | LiveCall, names: Callable[[], frozenset[str]], scope: Scope | None) -> Work | None:
        around, is_call = self.works.get(scope) if scope else self._callers(), type(key) is LiveCall
        work = Work(self, around, self._used.widened(names()), is_call)
        if self.read(work) or (around and around.names):
            self.process.look(self.logs, work.names | around.names if around else work.names)
        self.process.works.begin(self.works.setdefault(key, work))
        return work

    @_working
    def end(self, key: Scope | Task | LiveCall) -> list[SharedChange]:
        if (work := self.works.get(key)) is None:
            return []
        now = works.tick()
        self.process.look(self.logs, work.names)
        if self._used.is_outdated():
            self._follow_imports(work)
        self.process.works.end(self.works.pop(key), now)
        return self._shown(work.changes.values())

    def read(self, work: Work) -> list[Variable]:
        """The variables that its code names, and that are no constants."""
        return [it for group in list(self.logs) for it in group.may_change(work.names)]

    def listener_for(self, work: Work) -> TurnListener | None:
        if not self.read(work):
            return None
        parts = sum(image.size for (_, name), image in self.images().items() if name in work.names)
        return TurnListener(work, self._take_turn, max(10, works.MOST_TURNS * 1000 // (1000 + parts)))

    def images(self) -> dict[Variable, Image]:
        return {variable: it for group in list(self.logs) for variable, it in group.images.items()}

    def is_restored(self, variable: Variable) -> bool:
        lost = (it for log in list(self.logs.values()) for it in log if it.change.kind == LOST)
        return variable not in self._withheld and all(it.variable != variable for it in lost)

    def stored(self, changes: Iterable[SharedChange]) -> list[VariableChange]:
        """Gives the recording their blobs."""
        for it in (changes := list(changes)):
            if it not in self._stored:
                self._stored.add(it)
                for data in it.blobs:
                    self.session.codec.blobs.put(data)
        return [it.change for it in changes]

    def _join(self) -> None:
        process, self.logs = self.process, {it: log for it, log in self.logs.items() if it in self._used.groups}
        for group in (it for it in self._used.groups if it not in self.logs):
            if not any(group in it.logs for it in process.runs):
                group.open(process.secrets())
            self._renew(group, 1)
            self.logs[group], self._cell = list(group.log), None
            for change in group.log:
                for secret in change.secrets:
                    self.session.secrets.add(secret)
                if self._hides and change.may_be_personal:
                    self._withheld.update(group.aliases(change))
        self.at_step = self.images()

    def _renew(self, group: Group, least: int | None) -> bool:
        """Has the group's log begin anew, if that is due. A look afterwards shows that nothing changed meanwhile."""
        self.process.look([group], None)
        if least is not None and not group.is_due(least):
            return False
        for _ in range(3):
            group.renew(self.process.secrets())
            log = group.log
            self.process.look([group], None)
            if group.log is log:
                return True
        group.is_torn = True
        self.session.warn(_TORN)
        return True

    def _follow_imports(self, work: Work) -> None:
        """A step has imported a module. What it changed there was not seen, and only checkpoints will have that."""
        known, at_step, self._used = self.images(), self.at_step, agents.of(self._agent)
        self._join()
        self.at_step = at_step
        for variable in self.images().keys() - known.keys():
            note = encoding.note(UNSURE, variable, "")
            for it in work.outwards():
                it.changes[note.change.id] = note

    @_working
    def _look(self, names: frozenset[str] | None) -> None:
        self.process.look(self.logs, names)

    def _take_turn(self, work: Work, runs: bool) -> None:
        if not runs:
            work.stop()
        self._look_for(work, runs)

    @_working
    def _look_for(self, work: Work, runs: bool) -> None:
        for _ in range(3):  # what another thread changes during a look is no doing of the work's
            stretch = works.stretch()
            self.process.look(self.logs, work.names)
            if not runs or stretch == works.stretch():
                break
        if runs:
            work.run_on(stretch)

    @_working
    def _enter(self, scope: Scope, resumes: bool) -> None:
        around = self._callers()
        self.process.look(self.logs, around.names if around else frozenset())
        work = self.works[scope] = Work(self, around)
        self.process.works.begin(work)
        for group in self.logs if resumes else ():  # the checkpoint around it is from before it was interrupted
            self._renew(group, None)
            for change in group.log:
                key = f"{scope.step}-{len(work.changes)}"
                work.changes[key] = change.with_id(key)

    @_working
    def _checkpoint(self, scope: Scope) -> str | None:
        self.process.look(self.logs, frozenset())
        if scope.task:
            changes = self._shown(self.works[scope].changes.values()) if scope in self.works else []
            return self._cell_of(changes) if changes else None
        for group in self.logs:
            if group.is_due(CHANGES_WITHIN_A_RUN) and self._renew(group, CHANGES_WITHIN_A_RUN):
                self.logs[group], self._cell = list(group.log), None
        self.at_step = self.images()
        if self._cell is None:
            changes = self._shown(it for log in self.logs.values() for it in log)
            self._cell = self._cell_of(changes) if changes else ""
        return self._cell

    def _shown(self, changes: Iterable[SharedChange]) -> list[SharedChange]:
        if not self._withheld:
            return list(changes)
        found = list(changes)
        withheld = dict.fromkeys(it.variable for it in found if it.variable in self._withheld)
        return [
            *(it for it in found if it.variable not in withheld),
            *(encoding.note(LOST, it, HIDDEN_TYPE) for it in withheld),
        ]

    def _cell_of(self, changes: list[SharedChange]) -> str:
        return variable_changes.cell_of(self.session.codec, self.stored(changes))

    def _callers(self) -> Work | None:
        at = here()
        call = next((it for it in reversed(at.live_calls) if it.task is at.task and it in self.works), None)
        return self.works.get(key) if (key := call or at.task) else None
