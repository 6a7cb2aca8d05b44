"""What is going on in the process right now: graphs, their tasks, and the calls inside those."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from forkpoint.integrations.effect_detector import EffectDetector
from forkpoint.recording import profile_hook
from forkpoint.recording.random_draws import RandomDraws
from forkpoint.store.checkpoints import CheckpointInfo, EnclosingTask, SubgraphCall

if TYPE_CHECKING:
    from forkpoint.recording.tool_reads import ToolReads


@dataclass(eq=False)
class Scope:
    """One graph while it runs: the run's own, a subgraph, or a smolagents agent."""

    namespace: str
    kind: str
    task: Task | None
    calls: tuple[str, ...]
    slot: SubgraphCall
    links: list[EnclosingTask]
    step: str = ""  # the id of the checkpoint that the present step started from
    mark: CheckpointInfo | None = None
    budget_from: int | None = None
    cells: dict[str, str] = field(default_factory=dict)  # of its last checkpoint in this process
    shown: str | None = None  # the state in its last row on the timeline
    started: float = 0.0
    blocked: bool = False
    has_ended: bool = False
    is_new: bool = False  # this call of the graph made the checkpoint that the present step started from
    finished_tasks: Callable[[], list[str]] = list
    said: Callable[[], str] = str  # the model's last words in the state

    @property
    def names(self) -> list[str]:
        return [*self.task.scope.names, *self.task.names, *self.slot.shown] if self.task else []

    @property
    def number(self) -> int:
        """The checkpoint on the timeline that the present step started from."""
        if self.mark and self.mark.number is not None:
            return self.mark.number
        return self.task.scope.number if self.task else 0


@dataclass(eq=False)
class Task:
    """One node, or one `@task` of a node, while it runs."""

    id: str
    namespace: str
    name: str
    scope: Scope
    caller: Task | None
    answers: Callable[[], list[Any]]
    is_unrecorded: bool = False  # in a graph without checkpoints, whose tasks get new ids each time that it runs
    path: str = ""  # tells it from the tasks beside it, in any run
    claimed: dict[int, tuple[str, str]] = field(default_factory=dict)  # by slot, the callee and the input that took it
    taken_inputs: set[tuple[str, str]] = field(default_factory=set)  # of slots given to a call with another input
    recorded_slots: list[SubgraphCall] | None = None
    store_uses: dict[str, str] = field(default_factory=dict)
    recorded_store_uses: dict[str, str] | None = None
    said: Callable[[], str] = str  # the model's last words in this task
    draws: RandomDraws | None = None  # while it runs again towards a question that it had asked
    _questions: Counter[tuple[str, ...]] = field(default_factory=Counter)
    _answered: dict[str, object] = field(default_factory=dict)

    @property
    def around(self) -> Task | None:
        return self.caller or self.scope.task

    @property
    def home(self) -> Task:
        """The task under whose name its calls and approvals are kept, and found again."""
        return self.caller.home if self.is_unrecorded and self.caller else self

    @property
    def place(self) -> str:
        return self.home.namespace

    @property
    def is_abandoned(self) -> bool:
        """Its graph has ended without it, as when a node beside it fails."""
        return self.scope.has_ended or bool(self.around and self.around.is_abandoned)

    @property
    def is_in_agent(self) -> bool:
        return self.scope.kind == "smolagents" or bool(self.around and self.around.is_in_agent)

    def reasoning(self) -> str:
        return self.said() or self.scope.said() or (self.around.reasoning() if self.around else "")

    def next_question(self, calls: tuple[str, ...]) -> int:
        self._questions[calls] += 1
        return self._questions[calls] - 1

    def claim_question(self, keys: list[str]) -> str:
        """The first of these that has not answered another of the task's questions."""
        claim = object()
        return next((key for key in keys if self.home._answered.setdefault(key, claim) is claim), "")

    def has_claimed(self, keys: Iterable[str]) -> bool:
        return self.home._answered.keys() >= set(keys)

    @property
    def names(self) -> list[str]:
        if self.scope.kind == "smolagents":
            return []
        return [*self.caller.names, self.name] if self.caller else [self.name]


@dataclass(frozen=True, eq=False)
class BlockedThread:
    """A thread that waits for a person."""

    task: Task
    calls: tuple[str, ...]
    is_over: Callable[[], bool]
    thread: int = field(default_factory=threading.get_ident)


@dataclass(eq=False)
class LiveCall:
    """A call while it is really being made."""

    task: Task
    key: str
    may_connect: bool
    row: int = 0
    stored: list[list[Any]] = field(default_factory=list)  # the place, the value and the index of each write
    reads: ToolReads | None = None
    own_effects: EffectDetector | None = None
    ran_graph: bool = False


def calls_around() -> list[str]:
    return [f"{call.task.place} {call.key}" for call in INSIDE.get()]


INSIDE: ContextVar[tuple[LiveCall, ...]] = ContextVar("inside", default=())  # unlike CALLS, through subgraphs too
TASK: ContextVar[Task | None] = ContextVar("task", default=None)
CALLS: ContextVar[tuple[str, ...]] = ContextVar("calls", default=())


class Activity:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.scopes: dict[str, Scope] = {}
        self.root: Scope | None = None
        self._tasks: list[Task] = []
        self.live: list[LiveCall] = []
        self._counts: Counter[tuple[str, str]] = Counter()
        self._claimed: set[tuple[str, str]] = set()
        self.holds: list[BlockedThread] = []
        self._preparing: list[int] = []
        self.asked_before: set[str] = set()  # the places of the tasks that have called `interrupt()`
        self.moves = 0  # it grows whenever a call gets further, so that a lull between two calls is not taken for rest

    def start_over(self) -> None:
        self._counts.clear()
        self._claimed.clear()

    def numbered(self, task: Task, key: str) -> str:
        with self.lock:
            self._counts[task.place, key] += 1
            return f"{key} {self._counts[task.place, key]}"

    def claim(self, task: Task, key: str) -> bool:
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
        tokens = TASK.set(task), CALLS.set(())
        with self.lock:
            self._tasks.append(task)
        task.draws = RandomDraws() if task.place in self.asked_before else None
        try:
            with profile_hook.listening(*profile_hook.LISTENERS.get(), task.draws) if task.draws else nullcontext():
                yield
        finally:
            with self.lock:
                self._tasks.remove(task)
            TASK.reset(tokens[0])
            CALLS.reset(tokens[1])

    @contextmanager
    def calling(self, call: LiveCall) -> Iterator[None]:
        with self.lock:
            self.live.append(call)
        try:
            yield
        finally:
            with self.lock:
                self.live.remove(call)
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
        """The caller's task. A thread that the agent started has none, and gets the newest."""
        with self.lock:
            return TASK.get() or (self._tasks[-1] if self._tasks else None)

    def is_calling(self) -> bool:
        with self.lock:
            return bool(self.live or self._preparing or self.holds)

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
                and enclosing.issuperset(call.key for call in self.live)
                and {hold.thread for hold in self.holds}.issuperset(self._preparing)
            )
