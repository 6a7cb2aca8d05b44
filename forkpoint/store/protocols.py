"""What the library needs of the place where runs are kept.

Recording needs only a `Writer`. Answering from a recording needs a `Reader`, and waiting for people needs `Controls`.
"""

from __future__ import annotations

import datetime
import enum
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

from forkpoint.store import store_views
from forkpoint.store.approvals import ApprovalRecord, GivenDecision, NewApproval
from forkpoint.store.cache_events import CacheEvent, CacheKey
from forkpoint.store.calls import CallEnd, CallKey, CallOutcome, CallRecord, CallStart, CallSummary
from forkpoint.store.checkpoints import StoredCheckpoint, SubgraphCall, TaskWrite
from forkpoint.store.new_runs import ImportedRun, NewFork
from forkpoint.store.runs import (
    ForkPoint,
    LogEntry,
    OutputBatch,
    RunControls,
    RunEnding,
    RunFacts,
    RunRecord,
    Span,
    TimelineRow,
)
from forkpoint.store.store_views import StoreWrite
from forkpoint.values.codec import ValueCodec

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver


class PagesToWake(enum.Enum):
    """The open pages that a commit wakes."""

    NOBODY = enum.auto()
    RUN = enum.auto()
    RUN_AND_LIST = enum.auto()
    EVERYONE = enum.auto()  # for a change of status, which the family's pages and the inbox show too


class FailurePolicy(Protocol):
    """What a process does when its store fails. A `Writer` never raises that error: the agent could catch it."""

    def protecting(self, call: CallKey | None = None) -> AbstractContextManager[None]:
        """The result of this block, or of this call, is to be stored even if the store is away for a while."""

    def give_up_enclosing(self) -> None:
        """The calls around the caller need the store in order to end, so they are no longer protected."""

    def on_outage(self, error: BaseException) -> None:
        """The store is away, and will come back."""

    def stop(self) -> NoReturn:
        """The caller cannot go on during the outage."""

    def leave(self, error: str = "") -> NoReturn:
        """The run is no longer this process's, or cannot be recorded for that reason."""


class Writer(Protocol):
    """Adds records to one run. Call a method inside `commit`, unless it says otherwise."""

    run: RunRecord
    codec: ValueCodec
    policy: FailurePolicy
    lock: threading.RLock  # held during a commit

    def commit(self, wakes: PagesToWake = PagesToWake.RUN, durable: bool = True) -> AbstractContextManager[RunControls]:
        """All that is added in the block is stored together, with its values. One inside another is a part of it."""

    def confirm(self, asked_at: float) -> None:
        """Makes sure, outside a commit, that a process which was suspended since that time still has the run."""

    def add_checkpoint(self, checkpoint: StoredCheckpoint, parent: str | None, takes_input: bool) -> None: ...

    def add_row(self, row: TimelineRow, store_owner: str | None, drawn: list[int] | None, stop: str | None) -> None:
        """It marks the last write of `store_owner`. `stop` is the note of a pause that is now due."""

    def add_writes_later(self, namespace: str, checkpoint: str, writes: list[TaskWrite]) -> None:
        """Call it outside a commit. They go with the next one."""

    def begin_call(self, start: CallStart, head: int, outcome: CallOutcome) -> int: ...

    def end_call(
        self, call: int, end: Callable[[ValueCodec], CallEnd], raised: Exception | None, durable: bool
    ) -> None:
        """Commits by itself, even if it has to wait for the store. `end` may then be called again with a new codec."""

    def stop_calls(self) -> None:
        """Marks the calls that are still running as stopped by their own process."""

    def add_log(self, entry: LogEntry) -> None: ...

    def add_output(self, batch: OutputBatch) -> None: ...

    def add_output_alone(self, take: Callable[[], OutputBatch]) -> None:
        """Commits by itself, and never holds the run's lock while it waits for Python."""

    def add_store_writes(self, owner: str, writes: list[StoreWrite]) -> list[int]: ...

    def add_cache_event(self, key: CacheKey, event: CacheEvent) -> None: ...

    def add_facts(self, facts: RunFacts) -> None: ...

    def add_warning(self, text: str) -> None: ...

    def add_seconds(self, seconds: float) -> None: ...

    def reseal(self, seal: Callable[[Any], Any], mask: Callable[[str], str]) -> None:
        """Passes what people typed for the run through `seal`, and its names through `mask`."""

    def end(self, ending: RunEnding) -> None: ...


class Controls(Protocol):
    """Pauses one run, and brings it people's decisions. Call each method inside its writer's commit."""

    def request_pause(self) -> None: ...

    def rest(self, status: str, note: str = "", lets_go: bool = False) -> None:
        """The run is now paused or waiting. If it `lets_go`, a new process will go on with it."""

    def add_approval(self, approval: NewApproval, given: GivenDecision | None) -> None: ...

    def withdraw(self, approvals: list[str]) -> None: ...

    def mark_under_way(self, approvals: list[str], is_under_way: bool) -> None: ...

    def take_answers(self) -> list[ApprovalRecord]:
        """The decisions on interrupts that have not been taken before."""


class Reader(Protocol):
    """Reads the records of any run."""

    codec: ValueCodec

    def run(self, run: str) -> RunRecord: ...

    def pending_input(self, run: str) -> list[Any]:
        """`[INPUT]` until the turn's first checkpoint is stored, and then `[]`."""

    def lineage(self, run: str) -> list[ForkPoint]:
        """The run, its parent, and so on."""

    def timeline(self, spans: list[Span]) -> list[TimelineRow]: ...

    def last_top_row(self, spans: list[Span], is_input: bool = False) -> TimelineRow | None:
        """The last row outside any subgraph. With `is_input`, the last that began a turn."""

    def first_time(self, run: str, number: int) -> datetime.datetime | None:
        """When the run stored its first row from that number on."""

    def drawn_uuids(self, runs: list[str]) -> set[int]: ...

    def call(self, id: int) -> CallRecord: ...

    def calls_after(self, runs: list[str], after: int, also: list[int]) -> list[CallSummary]: ...

    def calls_in_steps(self, run: RunRecord, steps: list[str]) -> list[tuple[CallSummary, bool]]:
        """Its own and its journal's that have ended, each with whether a person was asked inside it."""

    def unfinished_steps_calls(self, run: RunRecord) -> list[CallRecord]:
        """The calls of its steps that have no checkpoint yet, and of the steps that its journal is from."""

    def reused_calls(self, run: str) -> list[CallSummary]:
        """Its calls that were answered from an ancestor's."""

    def matches_around(self, call: int | None) -> list[str]:
        """The `match` of this call and of each that it is inside."""

    def has_inner_steps(self, call: int) -> bool:
        """Whether a call inside it was made from another step."""

    def times_made(self, run: str, match: str) -> int: ...

    def first_prompt(self, family: str) -> str | None: ...

    def called_tools(self, family: str) -> list[str]: ...

    def is_imported_call(self, family: str, key: str) -> bool: ...

    def is_allowed(self, agent: str, names: list[str]) -> bool:
        """Whether the agent's guarded forks may always run what has one of these names."""

    def sees_world(self, run: str) -> bool:
        """False if it began before retrievals, requests and commands were recorded."""

    def live_requests(self, run: str) -> list[str]:
        """The names of the HTTP requests that it has really made."""

    def node_writes(self, runs: list[str]) -> list[tuple[str, str]]:
        """The node and the text of each note that a node's own code wrote to the world."""

    def unfinished_steps_writes(self, run: str) -> list[LogEntry]:
        """The notes of their writes to the world, since the graph was last interrupted."""

    def approvals(
        self, run: str, task: str | None = None, prefix: str = "", tool: str | None = None, status: str | None = None
    ) -> list[ApprovalRecord]:
        """Oldest first. `prefix` is the start of their keys."""

    def approved_before_fork(self, fork: RunRecord, task: str, prefix: str) -> list[ApprovalRecord]:
        """The last one that an ancestor had let go by the fork point, if there is one."""

    def decided_inside(self, call: int) -> list[ApprovalRecord]: ...

    def saver(self) -> BaseCheckpointSaver[str]:
        """LangGraph's own view of the checkpoints, with each run as a thread."""

    def checkpoint(self, run: str, namespace: str, id: str) -> StoredCheckpoint: ...

    def checkpoint_before(self, run: str, namespace: str, id: str) -> StoredCheckpoint | None: ...

    def subgraph_heads(self, run: str, under: str) -> list[StoredCheckpoint]:
        """The last checkpoint of each subgraph's call under that top-level one, and of subgraphs with a memory."""

    def agent_heads(self, spans: list[Span]) -> list[StoredCheckpoint]:
        """The last checkpoint of each smolagents agent that outlives a step, oldest first."""

    def writes(self, run: str, namespace: str, checkpoint: str) -> list[TaskWrite]: ...

    def subgraph_calls(self, run: str, task: str) -> list[SubgraphCall]:
        """The graphs that a task had called before it was interrupted, paused or forked."""

    def store_uses(self, run: str, task: str) -> dict[str, str]:
        """What a task had asked of the Store by the time that it called those graphs."""

    def store_items(self, view: store_views.View, after: int = 0) -> list[StoreWrite]:
        """The last write to each place, in the order that the items were made."""

    def store_writes(self, run: str, after: int = 0, until: int | None = None, task: str = "") -> list[StoreWrite]:
        """In order. `task` is a part of the namespace of the task that wrote."""

    def cache_events(self, runs: list[str], keys: list[CacheKey]) -> list[CacheEvent]: ...


class RunCreator(Protocol):
    """Stores a whole run at once."""

    def add_fork(self, fork: NewFork) -> bool:
        """False if its draft is gone."""

    def add_import(self, key: str, runs: list[ImportedRun], defaults: Any) -> dict[str, str]:
        """Returns the runs' ids by their keys. If each key has a run already, it stores nothing."""
