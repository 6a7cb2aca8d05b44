"""What is going on in a run right now: its graphs, their tasks, and the calls inside those."""

from __future__ import annotations

import json
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from forkpoint.recording import context, profile_hook
from forkpoint.recording.context import Context, here
from forkpoint.recording.random_draws import RandomDraws
from forkpoint.recording.steps import LiveCall, Scope, Task
from forkpoint.store.calls import CallKey
from forkpoint.text import storable
from forkpoint.values.blobs import digest


@dataclass(frozen=True, eq=False)
class BlockedThread:
    """A thread that waits for a person."""

    task: Task
    calls: tuple[CallKey, ...]
    is_over: Callable[[], bool]
    thread: int = field(default_factory=threading.get_ident)


class RunActivity:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.scopes: dict[str, Scope] = {}
        self.root: Scope | None = None
        self._tasks: list[Task] = []
        self.live: list[LiveCall] = []
        self._counts: Counter[tuple[str, str, str]] = Counter()
        self._claimed: set[tuple[str, CallKey]] = set()
        self.holds: list[BlockedThread] = []
        self._preparing: list[int] = []
        self.asked_before: set[str] = set()  # the places of the tasks that have called `interrupt()`
        self.adopts_threads = False  # whether a thread with no context counts as a part of the newest task
        self.moves = 0  # it grows whenever a call gets further, so that a lull between two calls is not taken for rest
        self.when_calls_change: Callable[[], None] = lambda: None  # it is called with the lock

    def start_over(self) -> None:
        self._counts.clear()
        self._claimed.clear()

    def next_key(self, task: Task, name: str, identity: Any) -> CallKey:
        """Names something within its task: exactly what it asks, and how often that was asked before."""
        name, asked = storable(name), digest(json.dumps(identity, sort_keys=True).encode())
        with self.lock:
            self._counts[task.place, name, asked] += 1
            return CallKey(name, asked, self._counts[task.place, name, asked])

    def claim(self, task: Task, key: CallKey) -> bool:
        """False if something else has had that key since the graph was called."""
        with self.lock:
            is_free = (task.place, key) not in self._claimed
            self._claimed.add((task.place, key))
            return is_free

    def enter(self, scope: Scope) -> None:
        with self.lock:
            self.scopes[scope.namespace] = scope
            self.root = self.root if scope.task else scope

    def leave(self, scope: Scope) -> None:
        with self.lock:
            self.scopes.pop(scope.namespace, None)
            scope.has_ended = True

    @contextmanager
    def running(self, task: Task) -> Iterator[None]:
        with self.lock:
            self._tasks.append(task)
        task.draws = RandomDraws() if task.place in self.asked_before else None
        listening = profile_hook.listening(*profile_hook.LISTENERS.get(), task.draws) if task.draws else nullcontext()
        outer = here()
        try:
            with context.entered(Context(outer.session, task, (), outer.live_calls)), listening:
                yield
        finally:
            for end in list(task.open_calls):
                end()
            with self.lock:
                self._tasks.remove(task)
                task.has_ended = True

    @contextmanager
    def calling(self, call: LiveCall) -> Iterator[None]:
        with self.lock:
            self.live.append(call)
            self.when_calls_change()
        try:
            yield
        finally:
            with self.lock:
                self.live.remove(call)
                self.when_calls_change()
                call.has_ended = True
                self.moves += 1

    @contextmanager
    def preparing(self) -> Iterator[None]:
        """This thread has a call that is not live, or not yet: it reads the arguments, a decision or a recording."""
        with self.lock:
            self._preparing.append(threading.get_ident())
        try:
            yield
        finally:
            with self.lock:
                self._preparing.remove(threading.get_ident())
                self.moves += 1

    def task(self) -> Task | None:
        """The caller's task."""
        with self.lock:
            return here().task or (self._tasks[-1] if self._tasks and self.adopts_threads else None)

    def is_calling(self) -> bool:
        with self.lock:
            return bool(any(not call.is_open for call in self.live) or self._preparing or self.holds)

    def is_idle(self) -> bool:
        """Whether all that is going on waits, in the end, for a blocked scope or for a person."""
        with self.lock:
            scopes = list(self.scopes.values())
            waiters: list[Scope | BlockedThread] = [*scopes, *self.holds]
            waiting = {it.task for it in waiters} | {task.caller for task in self._tasks}
            busy = {task.scope for task in self._tasks}
            enclosing = {call for it in waiters for call in it.calls}
            return (
                all(scope.blocked or scope in busy for scope in scopes)
                and waiting.issuperset(self._tasks)
                and enclosing.issuperset(call.key for call in self.live if not call.is_open)
                and {hold.thread for hold in self.holds}.issuperset(self._preparing)
            )
