"""Records of a run as a whole, and of its timeline."""

from __future__ import annotations

import datetime
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from forkpoint.store import store_views
from forkpoint.store.run_options import ApprovalPolicy, ReplayOptions
from forkpoint.store.source import SourceSpan

MONTY, OS = "monty", "os"  # the kinds of sandbox


class Span(NamedTuple):
    """The checkpoints of a timeline that one run holds, by their numbers."""

    run: str
    first: int
    last: int


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """A run's identity and options, and how far it was when it was read."""

    id: str
    agent: str
    family: str
    config: Any = field(default_factory=dict)  # JSON with its secrets sealed, as is `context`
    context: Any = None
    policy: ApprovalPolicy = field(default_factory=lambda: ApprovalPolicy.of({}, []))
    sandbox: str = ""  # the kind that its generated code runs in, if any
    given_paths: list[str] = field(default_factory=list)  # of the project, for a sandbox of the kind OS to read
    stream_tokens: bool | None = None
    sees_direct_calls: bool = True  # False if its family began before `tool.func()` was a call

    parent: str | None = None
    forked_at: int | None = None
    inherits: list[Span] = field(default_factory=list)
    journal: list[int] = field(default_factory=list)  # ancestors' calls that the steps around the fork point had made
    store_view: store_views.View | None = None
    replay: ReplayOptions = field(default_factory=ReplayOptions)
    overrides: list[dict[str, Any]] = field(default_factory=list)  # its parent's come first
    secret_choices: dict[str, str] = field(default_factory=dict)

    status: str = "running"
    head: int | None = None
    output: str | None = None
    error: str | None = None
    has_departed: bool = False  # a strict replay has left the recording
    store_seed: str | None = None
    kept_answers: str | None = None  # a cell
    recipe: str | None = None  # a cell, if the user's own program recorded its family
    sources: list[SourceSpan] = field(default_factory=list)
    recorded_code: str | None = None  # a cell: the files that a fork runs in the place of today's

    @property
    def store_owner(self) -> str:
        return store_views.owner_of(self.agent, self.id, self.parent is not None or self.store_view is not None)

    @property
    def replays_a_program(self) -> bool:
        """Whether it is to do just what the user's own program did, which had no journal."""
        return self.recipe is not None and self.parent == self.family and self.replay.is_strict

    def spans(self, last: int) -> list[Span]:
        """Its timeline up to that checkpoint, with the part that ancestors hold."""
        inherited = [Span(run, first, min(end, last)) for run, first, end in self.inherits]
        return [*inherited, Span(self.id, self.forked_at or 0, last)]


@dataclass(frozen=True)
class ForkPoint:
    """Where and when a run left its parent. `number` is 0 for a run that has none."""

    run: str
    number: int
    created_at: datetime.datetime


@dataclass(frozen=True)
class RunControls:
    """What the user has asked of the run, and how far it is, as of one commit."""

    pause: bool = False
    breakpoints: list[str] = field(default_factory=list)
    head: int | None = None
    break_when: str = ""


@dataclass(frozen=True)
class RunFacts:
    """What only a run's process can find out. None leaves a fact as it is."""

    graphs: Any = None  # JSON: the nodes and edges, by scope
    holdable: dict[str, list[str]] | None = None
    departure: Any = None  # JSON: where a strict replay left the recording
    executor: str | None = None
    store_seed: str | None = None
    kept_answers: str | None = None
    sources: list[SourceSpan] | None = None


@dataclass(frozen=True)
class RunEnding:
    status: str
    output: str | None = None  # a cell
    outcome: str = ""  # the output on one line
    error: str | None = None
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class TimelineRow:
    """A checkpoint that the timeline shows, and the step that led to it. `runs.models.Checkpoint` has each field."""

    run: str
    number: int
    namespace: str
    checkpoint_id: str
    kind: str
    scope: list[str]
    enclosing: list[str]
    ran: list[str]
    next: list[str]
    state: str
    before: str | None
    unedited: str | None = None
    sends: str | None
    lost: list[list[str]]
    step: str
    recorded_by: str
    gist: str
    seconds: float | None = None
    store_mark: int | None = None
    is_imported: bool = False
    created_at: datetime.datetime = field(default_factory=lambda: datetime.datetime.now(datetime.timezone.utc))


@dataclass(frozen=True)
class LogEntry:
    step: str
    node: str
    kind: str
    text: str


@dataclass(frozen=True)
class OutputBatch:
    """What has been printed since the last batch, and all that each streaming call has said so far."""

    printed: list[LogEntry]
    streamed: dict[int, str]


def replayable_parts(first: int, until: int | None, turn_ends: list[int]) -> list[tuple[int, int | None]]:
    """Where each replay of a run starts and ends, if it is to start anew after each of those checkpoints.

    A program's turns are replayed apart. It may leave one unfinished, and its checkpointer may alter the state.
    """
    cuts = [it for it in turn_ends if first <= it and (until is None or it < until)]
    parts: list[tuple[int, int | None]] = [*zip([first, *(it + 1 for it in cuts)], [*cuts, until], strict=True)]
    return [(start, end) for start, end in parts if start != end]
