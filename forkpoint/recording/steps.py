"""A graph, a task and a call, each while it runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from forkpoint.recording.profile_hook import EffectListener, FunctionListener
from forkpoint.recording.random_draws import RandomDraws
from forkpoint.store.calls import CallKey
from forkpoint.store.checkpoints import CheckpointInfo, EnclosingTask, SubgraphCall

if TYPE_CHECKING:
    from forkpoint.recording.tool_reads import ToolReads
    from forkpoint.store.variable_changes import VariableChange


@dataclass(frozen=True)
class ChannelLayout:
    """What does not change from one of a graph's checkpoints to the next."""

    keys: list[str]  # of the state
    kinds: dict[str, str]
    untracked: list[str]


@dataclass(eq=False)
class Scope:
    """One graph while it runs: the run's own, a subgraph, or a smolagents agent."""

    namespace: str
    kind: str
    task: Task | None
    calls: tuple[CallKey, ...]
    slot: SubgraphCall
    links: list[EnclosingTask]
    step: str = ""  # the id of the checkpoint that the present step started from
    info: CheckpointInfo | None = None
    budget_from: int | None = None
    cells: dict[str, str] = field(default_factory=dict)  # of its last checkpoint in this process
    shown: str | None = None  # the state in its last row on the timeline
    started: float = 0.0
    blocked: bool = False
    has_ended: bool = False
    is_new: bool = False  # this call of the graph made the checkpoint that the present step started from
    layout: ChannelLayout | None = None  # from its first checkpoint on
    placed: set[str] = field(default_factory=set)  # the nodes whose functions have been noted
    finished_tasks: Callable[[], list[str]] = list
    said: Callable[[], str] = str  # the model's last words in the state

    @property
    def names(self) -> list[str]:
        return [*self.task.scope.names, *self.task.names, *self.slot.shown] if self.task else []

    @property
    def number(self) -> int:
        """The checkpoint on the timeline that the present step started from."""
        if self.info and self.info.number is not None:
            return self.info.number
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
    has_ended: bool = False
    noted_effects: dict[tuple[str, str], set[str]] = field(default_factory=dict)  # by kind of note and target
    writable: set[str] = field(default_factory=set)  # the targets outside that a person has let it write to
    open_calls: list[Callable[[], None]] = field(default_factory=list)  # each ends a call that the task left open
    _questions: Counter[tuple[CallKey, ...]] = field(default_factory=Counter)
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

    @property
    def is_in_company(self) -> bool:
        """Whether other tasks may run beside it, or beside one that is around it."""
        is_one_of_several = self.caller is not None or bool(self.scope.info and len(self.scope.info.next) > 1)
        return is_one_of_several or bool(self.around and self.around.is_in_company)

    def reasoning(self) -> str:
        return self.said() or self.scope.said() or (self.around.reasoning() if self.around else "")

    def next_question(self, calls: tuple[CallKey, ...]) -> int:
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


@dataclass(eq=False)
class LiveCall:
    """A call while it is really being made."""

    task: Task
    key: CallKey
    may_connect: bool
    is_model: bool = False  # it only asks a model, for a reply or for embeddings
    row: int = 0
    stored: list[list[Any]] = field(default_factory=list)  # the place, the value and the index of each write
    reads: ToolReads | None = None
    own_effects: EffectListener | None = None
    listener: FunctionListener | None = None  # tells its changes to variables from those of work beside it
    variables: list[VariableChange] = field(default_factory=list)  # its changes to the project's, once it has ended
    ran_graph: bool = False
    is_open: bool = False  # its caller has gone on, and may still read a stream or wait for a process
    scores: dict[int, float] | None = None  # in a retrieval, those seen for documents, by their `id()`
    has_ended: bool = False
