"""Connects a process's barrier to its run, and tells the supervisor when to ask."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

from forkpoint.integrations.files import PATCHES
from forkpoint.integrations.files.barrier.write_barrier import WriteBarrier
from forkpoint.integrations.outside.compiled import library_loads, waiting_threads
from forkpoint.integrations.outside.compiled.effects import CompiledEffects
from forkpoint.integrations.outside.compiled.known_calls import KnownCalls
from forkpoint.recording.context import here
from forkpoint.recording.session import Session
from forkpoint.store import effect_notes

_UNWATCHED = (
    "This system does not let Forkpoint watch compiled code. If {} connects, starts a process or writes files by"
    " itself, this fork does that again without asking."
)


class CompiledWatch:
    def __init__(self) -> None:
        self._barrier: WriteBarrier | None = None
        self._session: Session | None = None
        self._trusts = True
        self._told: tuple[bool, ...] = ()
        self._lock = threading.Lock()

    def prepare(self) -> None:
        """Call it before the process may start a barrier."""
        WriteBarrier.before_first_filter = self._attach

    def trust(self, trusts: bool) -> None:
        """Whether a loading agent's call is made if its library holds the GIL, so that nobody can be asked."""
        self._trusts = trusts
        self._tell_rules()

    def rest(self) -> None:
        """A library's own thread now waits with its call, since it is not known what this process will be used for."""
        if self._barrier:
            self._effects.has_order.clear()

    def wake(self) -> None:
        if self._barrier:
            self._effects.has_order.set()

    def has_refused_unasked(self) -> bool:
        """It first reads what the supervisor has decided by itself."""
        if not self._barrier:
            return False
        self._barrier.catch_up()
        return self._effects.has_refused_unasked

    def follow(self, session: Session) -> None:
        """Call it before the run's code. An original run has a barrier only if its process was a spare."""
        run, writes = session.run, effect_notes.permission_for("")
        has_rules = any(name.startswith(writes) and mode != "live" for name, mode in run.replay.by_tool.items())
        asks = bool(run.parent) and (run.replay.tools != "live" or has_rules)
        if asks and not (self._barrier and self._barrier.has_filter) and (unknown := library_loads.unknown()):
            session.warn(_UNWATCHED.format(", ".join(unknown[:5])))
        if not self._barrier:
            return
        self._effects.asks = self._known.is_on = asks
        self._session, self._trusts = session, False
        self._barrier.forget_paths()
        if asks:
            self._barrier.asking, session.activity.when_calls_change = self._around_task, self._tell_rules
        self._tell_rules()
        self.wake()

    def _attach(self, barrier: WriteBarrier) -> None:
        waiting_threads.patch(PATCHES)
        self._known, self._effects = KnownCalls(barrier.channel, PATCHES), CompiledEffects(barrier)
        self._barrier, barrier.note = barrier, self._effects.note
        self._tell_rules()

    @contextlib.contextmanager
    def _around_task(self) -> Iterator[None]:
        """A rejection ends the task, whatever the library has made of its failed call."""
        task = here().task
        assert task
        waiting_threads.note_this_thread()
        self._effects.begin(task)
        try:
            self._tell_rules()
            self._effects.ask_about_open_connections(task)
            yield
        finally:
            rejection = self._effects.end(task)
            self._tell_rules()
            if rejection:
                raise rejection

    def _tell_rules(self) -> None:
        """A call that is really made needs no permission, and only its connections outlast it.

        Those of a model's call lead to that model, so they are not heard at all.
        """
        if not self._barrier:
            return
        with self._lock:
            calls = self._effects.calls_of_all(self._session) if self._session else []
            asks = self._effects.asks and not (calls and all(it.is_model for it in calls))
            if (rules := (asks, self._trusts or bool(calls), bool(calls))) != self._told:
                self._told = rules
                self._barrier.channel.tell("set_rules", *rules)


COMPILED = CompiledWatch()
