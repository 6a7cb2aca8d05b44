"""The records of a file. A field that has its default is left out. `runs.models` describes those that are columns."""

from __future__ import annotations

import datetime
import json
from dataclasses import dataclass, field
from typing import Any, Literal

from forkpoint.store.approvals import ApprovalRecord
from forkpoint.store.calls import CallRecord, Tokens
from forkpoint.store.checkpoints import KEY, CheckpointInfo
from forkpoint.store.plain_records import replace
from forkpoint.store.run_options import ApprovalPolicy, ReplayOptions
from forkpoint.store.runs import RunRecord, Span, TimelineRow
from forkpoint.values.cells import FORMAT

# A file has the lowest version that can hold it, so that older releases read it if they can.
VERSION = 1
FOR_PROGRAMS_AND_PROMPTS = 2  # recorded runs, and changed prompts
FOR_OS_SANDBOX = 3
FOR_DIRECT_CALLS = NEWEST_VERSION = 4
SUFFIX = ".forkpoint"


@dataclass(frozen=True, kw_only=True)
class Header:
    version: int
    run: str  # the one that the file is about
    opens_at: int | None = None  # a checkpoint of that run
    utc_offset: int = 0  # in minutes, of the clock that the agent read


@dataclass(frozen=True, kw_only=True)
class AgentPlace:
    """Where the agent is. Its paths start at the top of the repository, or else at the working folder."""

    name: str
    folder: str = ""  # the working folder
    manifest: str | None = None  # the name of the langgraph.json in that folder, if that names the agent
    file: str | None = None
    module: str | None = None
    attribute: str | None = None
    setup: str | None = None
    is_recorded: bool = False  # its runs' recipes say how to build it
    paths: list[str] = field(default_factory=list)  # then, the program's other folders on `sys.path`


@dataclass(frozen=True, kw_only=True)
class TestPlan:
    """What must hold. A file without one is an exact test."""

    __test__ = False  # for pytest

    strength: Literal["exact", "behaviour"]
    hold: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    checks: list[str | dict[str, Any]] = field(default_factory=list)
    tries: int = 1
    must_pass: int = 1
    unrecorded: dict[str, Any] = field(default_factory=dict)  # `call_rules`, none of which is LIVE


@dataclass(frozen=True)
class Drawing:
    nodes: list[str]
    edges: list[tuple[str, str, bool, str]]


@dataclass(frozen=True, kw_only=True)
class TurnSettings:
    """What a recorded program gave the turn that starts at the checkpoint `first`."""

    first: int
    config: dict[str, Any] = field(default_factory=dict)
    context: Any = None
    recipe: str | None = None


@dataclass(kw_only=True)
class SavedRun:
    id: str
    agent: str
    kind: Literal["langgraph", "smolagents"]
    title: str
    name: str = ""
    status: Literal["queued", "running", "paused", "waiting", "finished", "failed", "cancelled"]
    outcome: str = ""
    error: str | None = None
    input: str
    turns: str = '["list",[]]'
    output: str | None = None
    config: dict[str, Any] = field(default_factory=dict)
    context: Any = None
    family: str
    parent: str | None = None
    forked_at: int | None = None
    forked_by: str = ""
    edit: str = ""
    inherits: list[tuple[str, int, int]] = field(default_factory=list)
    replay: dict[str, Any] = field(default_factory=dict)
    overrides: list[dict[str, Any]] = field(default_factory=list)
    departure: dict[str, Any] | None = None
    journal: list[int] = field(default_factory=list)
    head: int | None = None
    approve: dict[str, Any] = field(default_factory=dict)
    required: list[str] = field(default_factory=list)
    sandbox_from: int | None = None
    sandbox_kind: Literal["monty", "os"] = "monty"
    given_paths: list[str] = field(default_factory=list)
    executor: str = ""
    sees_world: bool = True
    sees_direct_calls: bool = False
    stream_tokens: bool | None = None
    secret_choices: dict[str, str] = field(default_factory=dict)
    store_view: list[tuple[str | None, int]] = field(default_factory=list)
    store_seed: str | None = None
    kept_answers: str | None = None
    imported: dict[str, Any] | None = None
    recorded: dict[str, Any] | None = None
    recipe: str | None = None
    turn_settings: list[TurnSettings] = field(default_factory=list)  # only if they differ
    label: str = ""
    warnings: list[str] = field(default_factory=list)
    graphs: dict[str, Drawing] = field(default_factory=dict)
    seconds: float = 0
    is_deleted: bool = False
    created_at: datetime.datetime

    def settings_at(self, number: int) -> dict[str, Any]:
        turn: Any = next((it for it in reversed(self.turn_settings) if it.first <= number), self)
        return {"config": turn.config, "context": turn.context, "recipe": turn.recipe}

    def record(self) -> RunRecord:
        same = ["id", "agent", "family", "config", "context", "stream_tokens", "parent", "forked_at", "journal"]
        same += ["secret_choices", "status", "head", "output", "error", "store_seed", "kept_answers", "recipe"]
        same += ["overrides", "given_paths", "sees_direct_calls"]
        return RunRecord(
            **{name: getattr(self, name) for name in same},
            policy=ApprovalPolicy.of(self.approve, self.required),
            sandbox="" if self.sandbox_from is None else self.sandbox_kind,
            inherits=[Span(*span) for span in self.inherits],
            store_view=list(map(list, self.store_view)),
            replay=ReplayOptions.of(self.replay),
            has_departed=self.departure is not None,
        )


@dataclass(frozen=True, kw_only=True)
class SavedRow(TimelineRow):
    namespace: str = ""
    kind: str = "langgraph"
    scope: list[str] = field(default_factory=list)
    enclosing: list[str] = field(default_factory=list)
    before: str | None = None
    sends: str | None = None
    lost: list[list[str]] = field(default_factory=list)
    recorded_by: str = ""  # in a file, empty for its own run
    created_at: datetime.datetime
    drawn: list[int] | None = None


@dataclass(frozen=True, kw_only=True)
class SavedCheckpoint:
    """LangGraph's own checkpoint, with a cell for each channel's value."""

    id: str
    namespace: str = ""
    parent: str | None = None
    checkpoint: dict[str, Any]  # less its id and its values
    values: dict[str, str]
    metadata: dict[str, Any]
    info: CheckpointInfo | None = None

    @classmethod
    def of(
        cls, namespace: str, parent: str | None, checkpoint: Any, metadata: Any, info: CheckpointInfo | None
    ) -> SavedCheckpoint:
        """It takes a copy, since LangGraph goes on changing its own."""
        rest = {name: it for name, it in checkpoint.items() if name not in ("id", "channel_values")}
        rest, metadata = json.loads(json.dumps([rest, {name: it for name, it in metadata.items() if name != KEY}]))
        values = dict(checkpoint["channel_values"])
        info = info and replace(info, format=FORMAT)
        return cls(
            id=checkpoint["id"],
            namespace=namespace,
            parent=parent,
            checkpoint=rest,
            values=values,
            metadata=metadata,
            info=info,
        )


@dataclass(frozen=True, kw_only=True)
class SavedWrites:
    """What one task wrote in the step after a checkpoint."""

    namespace: str = ""
    checkpoint: str
    task: str
    path: str = ""
    values: list[tuple[int, str, str]]  # the index, the channel and the cell of each


@dataclass(frozen=True, kw_only=True)
class SavedCall(CallRecord):
    within: int | None = None
    provider: str = ""
    gist: str = ""
    given: str | None = None
    seconds: float | None = None
    head: int
    partial: str = ""
    tokens: Tokens | None = None


@dataclass(frozen=True, kw_only=True)
class SavedApproval(ApprovalRecord):
    schema: Any = None
    description: str = ""
    answer: Any = None
    reason: str = ""
    is_under_way: bool = False
    delivered: bool = False


@dataclass(frozen=True)
class SavedNote:
    number: int
    text: str
    author: str


@dataclass(frozen=True, kw_only=True)
class SavedStoreWrite:
    """A write in the log of one run. That of an original run starts with what the agent's Store had."""

    id: int
    is_own: bool = True  # False if another run made it
    task: str = ""
    place: str
    value: str | None = None
    index: Any = None
    created_at: datetime.datetime


@dataclass(frozen=True, kw_only=True)
class SavedCacheEvent:
    key: str
    kind: str
    task: str
    head: int
    at: float
    cell: str | None = None
    ttl: float | None = None
