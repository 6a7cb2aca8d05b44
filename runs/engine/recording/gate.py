"""Holds a run at a checkpoint, with everything in the process still alive."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable

from ..text import storable
from .activity import Activity, Scope
from .recorder import Recorder, Wishes


class Gate:
    def __init__(self, recorder: Recorder, activity: Activity, park: Callable[[], None]) -> None:
        self._recorder, self._activity, self._park = recorder, activity, park
        self._condition = threading.Condition()
        self._parked_seconds = 0.0
        self._note = ""
        self.paused_at: int | None = None

    def clock(self) -> float:
        """Seconds, leaving out those spent waiting for a person."""
        return time.monotonic() - self._parked_seconds

    def reach(self, scope: Scope, wishes: Wishes) -> None:
        """Returns when the scope may take its next step. The run is paused once every branch waits here."""
        hits = [name for name in (scope.mark.next if scope.mark else []) if name in wishes.breakpoints]
        if not hits and not wishes.pause:
            return
        with self._condition:
            if hits:
                self._note = f"Stopped at the breakpoint on {hits[0]}."
                with self._recorder.commit():
                    self._recorder.set(pause=True)
            scope.blocked = True
            while scope.blocked:
                if self._activity.is_idle():
                    self._pause()
                elif self._recorder.wishes().pause:
                    self._condition.wait(0.05)
                    continue
                self._release()

    def pause(self, note: str) -> None:
        """Pauses between two calls of the graph, whatever the user has asked."""
        with self._recorder.change_status():
            self._recorder.set(status="paused", note=note)
        self.park()

    def park(self) -> None:
        """Gives the worker its slot back, and returns when the run is taken up again."""
        started = time.monotonic()
        self._park()
        self._parked_seconds += time.monotonic() - started

    def _pause(self) -> None:
        with self._recorder.change_status() as wishes:
            if wishes.pause:
                self._recorder.set(status="paused", note=storable(self._note))
        if wishes.pause:
            self.paused_at = max(scope.number for scope in list(self._activity.scopes.values()))
            self.park()

    def _release(self) -> None:
        self._note = ""
        for scope in list(self._activity.scopes.values()):
            scope.blocked = False
        self._condition.notify_all()
