"""The tasks and calls of all of a program's runs, and which of them made a change."""

from __future__ import annotations

import inspect
import itertools
import resource
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from forkpoint.guest.variables.encoding import SharedChange
from forkpoint.recording.variables import own_code

MOST_TURNS, MOST_EVENTS = 200, 50_000  # then it is no longer heard. Each turn takes a look, and each event some time
BRIEF = 0.004  # seconds. Python lets another thread run after 5 ms
_WAITS = frozenset(
    {"sleep", "acquire", "recv", "recv_into", "read", "select", "poll", "connect", "getaddrinfo", "waitpid", "input"}
)

tick = itertools.count(1).__next__


@dataclass(eq=False)
class Work:
    """A graph, a task or a call. A change that it makes is one of each work around it too."""

    run: object
    around: Work | None
    names: frozenset[str] = frozenset()  # those that its code can reach
    is_call: bool = False
    changes: dict[str, SharedChange] = field(default_factory=dict)  # by id
    inside: list[Work] = field(default_factory=list)
    has_company: bool = False  # another call has run beside it, or beside one that is around it
    is_heard: bool = False  # a listener says when its code runs
    threads: set[int] = field(default_factory=set)  # those in which it is heard to run
    began_running: float = 0.0
    stretch: object = None  # as it began to run
    ran_until: int = 0  # a tick, as is the next
    ended_at: int = sys.maxsize

    def outwards(self) -> Iterator[Work]:
        work: Work | None = self
        while work:
            yield work
            work = work.around

    def run_on(self, of_look: object) -> None:
        """Its code begins to run in this thread, just after a look that began in that `stretch`."""
        self.is_heard, self.began_running, self.stretch = True, time.monotonic(), of_look
        self.threads.add(threading.get_ident())

    def stop(self) -> None:
        """Before the look, for which it may have to wait."""
        self.ran_until = tick()
        self.threads.discard(threading.get_ident())


def stretch() -> object:
    """It stays equal for as long as this thread has not waited, and so no other has run Python code."""
    usage = resource.getrusage(resource.RUSAGE_THREAD) if hasattr(resource, "RUSAGE_THREAD") else None
    return (threading.get_ident(), usage.ru_nvcsw) if usage else object()


class Works:
    def __init__(self) -> None:
        self._open: list[Work] = []
        self._ended: deque[Work] = deque(maxlen=256)  # a group that their runs do not have is yet to see their changes

    def begin(self, work: Work) -> None:
        self._open.append(work)
        if around := work.around:
            around.threads.discard(threading.get_ident())
            around.inside.append(work)
            for it in around.inside:
                it.has_company |= len(around.inside) > 1 or around.has_company

    def end(self, work: Work, looked_at: int) -> None:
        self._open.remove(work)
        if work.around:
            work.around.inside.remove(work)
        if work.names:
            until = looked_at if work.threads else work.ran_until
            self._ended.appendleft(
                Work(None, None, work.names, is_heard=work.is_heard, ran_until=until, ended_at=looked_at)
            )

    def authors(self, names: set[str], since: int) -> tuple[list[Work], bool]:
        """Those that may have changed a variable with these names after that tick, and whether that is sure."""
        works = [*self._open, *itertools.takewhile(lambda it: it.ended_at > since, self._ended.copy())]
        naming = [it for it in works if not names.isdisjoint(it.names)]
        heard = [it for it in works if it.threads or it.ran_until > since]
        unheard = [it for it in naming if not it.is_heard and not it.inside]
        if heard := [it for it in heard if it in naming] or ([] if unheard else heard):
            is_brief = all(time.monotonic() - it.began_running < BRIEF for it in heard)
            found = heard if is_brief else [*heard, *(it for it in unheard if it not in heard)]
        elif not (found := unheard):  # all were waiting, so it was other work, or a library that one of them had called
            return [it for it in naming if not it.inside], False
        innermost = [it for it in found if not any(it is not other and it in other.outwards() for other in found)]
        return innermost, len(innermost) == 1


class TurnListener:
    """Has a look taken whenever a work's own code begins to run, and whenever it stops to wait."""

    def __init__(self, work: Work, take_turn: Callable[[Work, bool], None], turns: int) -> None:
        self._work, self._take_turn, self._turns = work, take_turn, turns
        self.is_listening, self._events = True, MOST_EVENTS

    def hear(self, frame: FrameType, event: str, argument: Any) -> None:
        try:
            is_running = threading.get_ident() in self._work.threads
            if event == "c_call":
                runs = is_running and getattr(argument, "__name__", "") not in _WAITS
            elif not is_running:
                runs = _is_own(frame.f_back if event == "return" else frame)
            else:
                runs = event != "return" or not _is_own(frame) or _goes_on(frame)
            if runs != is_running:
                self._take_turn(self._work, runs)
                if (turns := self._turns - 1) <= 0 and not runs:
                    self.miss()
                self._turns = turns
            self._events -= 1
            if self._events <= 0:
                self.miss()
        except Exception:  # the program would get it, as when its stack is full
            self.miss()

    def miss(self) -> None:
        self.is_listening = self._work.is_heard = False
        self._work.threads.clear()


def _is_own(frame: FrameType | None) -> bool:
    return frame is not None and own_code.is_own_file(frame.f_code.co_filename)


def _goes_on(returning: FrameType) -> bool:
    """A library may have called it back. A coroutine that returns to a library may be giving way to another."""
    if returning.f_code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        return _is_own(returning.f_back)
    return _is_own(returning.f_back) or returning.f_code.co_name.startswith(("<", "__"))
