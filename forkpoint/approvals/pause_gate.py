"""Holds a run at a checkpoint or for a person, with everything in the process still alive."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

from forkpoint.recording.activity import BlockedThread, RunActivity
from forkpoint.recording.steps import LiveCall, Scope
from forkpoint.store.protocols import Controls, PagesToWake, Writer
from forkpoint.store.runs import RunControls
from forkpoint.text import storable

SETTLE_SECONDS = 0.1  # for the threads beside a held call to begin their own calls
COMPILED_BREAKPOINT = "Stopped at a breakpoint that the graph was compiled with."


def stop_due(following: list[str], controls: RunControls) -> str | None:
    """The note for a stop before these nodes, or None. It is empty if the user only asked for a pause."""
    hits = [name for name in following if name in controls.breakpoints]
    return f"Stopped at the breakpoint on {hits[0]}." if hits else "" if controls.pause else None


class PauseGate:
    def __init__(self, writer: Writer, controls: Controls, activity: RunActivity, park: Callable[[], None]) -> None:
        self._writer, self._controls, self._activity, self._park = writer, controls, activity, park
        self._condition = threading.Condition()
        self._parked_seconds = 0.0
        self._note = ""
        self._held = threading.local()
        self.paused_at: int | None = None
        self.around_parking: Callable[[], AbstractContextManager[None]] = nullcontext

    def clock(self) -> float:
        """Seconds, leaving out those spent waiting for a person."""
        return time.monotonic() - self._parked_seconds

    def thread_clock(self) -> float:
        """It also leaves out what this thread waited for a person while others went on."""
        return self.clock() - float(getattr(self._held, "seconds", 0.0))

    @contextmanager
    def calling(self, call: LiveCall) -> Iterator[None]:
        """No call begins while the run is paused or waiting, since its process may then be dropped."""
        with ExitStack() as stack:
            with self._condition:
                stack.enter_context(self._activity.calling(call))
            yield

    def hold(self, hold: BlockedThread) -> None:
        """Returns when the hold is over. The run is waiting once nothing else can go on."""
        started = self.thread_clock()
        with self._condition:
            self._activity.holds.append(hold)
            try:
                while not hold.is_over():
                    was_idle, moves = self._activity.is_idle(), self._activity.moves
                    self._condition.wait(SETTLE_SECONDS)
                    if was_idle and self._activity.is_idle() and moves == self._activity.moves:
                        self._wait()
            finally:
                self._activity.holds.remove(hold)
        self._held.seconds = self.clock() - started

    def reach(self, scope: Scope, controls: RunControls, turned: str | None) -> None:
        """Returns when the scope may take its next step. The run is paused once every branch waits here."""
        note = turned or stop_due(scope.info.next if scope.info else [], controls)
        if note is None:
            return
        with self._condition:
            if note:
                self._note = note
                with self._writer.commit():
                    self._controls.request_pause()
            scope.blocked = True
            while scope.blocked:
                if self._activity.is_idle() and not self._activity.holds:
                    self._pause()
                elif self._is_pause_wanted():
                    self._condition.wait(0.05)
                    continue
                self._release()

    def pause(self, note: str) -> None:
        """Pauses between two calls of the graph, whatever the user has asked."""
        with self._writer.commit(PagesToWake.EVERYONE):
            self._controls.rest("paused", note)
        self.park()

    def park(self) -> None:
        """Gives the worker its slot back, and returns when the run is taken up again."""
        started = time.monotonic()
        with self.around_parking():
            self._park()
        self._parked_seconds += time.monotonic() - started

    def _is_pause_wanted(self) -> bool:
        with self._writer.commit(PagesToWake.NOBODY) as controls:
            return controls.pause

    def _wait(self) -> None:
        # A decision locks the run too, so it is either seen here or finds the run waiting.
        with self._writer.commit(PagesToWake.NOBODY):
            if any(hold.is_over() for hold in self._activity.holds):
                return
            with self._writer.commit(PagesToWake.EVERYONE):
                self._controls.rest("waiting")
        self.park()

    def _pause(self) -> None:
        with self._writer.commit(PagesToWake.EVERYONE) as controls:
            if controls.pause:
                self._controls.rest("paused", storable(self._note))
        if controls.pause:
            self.paused_at = max(scope.number for scope in list(self._activity.scopes.values()))
            self.park()

    def _release(self) -> None:
        self._note = ""
        for scope in list(self._activity.scopes.values()):
            scope.blocked = False
        self._condition.notify_all()
