"""Runs, and what belongs to them."""

from typing import Any, Generic, Literal, NotRequired, TypeVar

from typing_extensions import TypedDict

from runs.exporting.shapes import LostValue, Parent, Usage
from runs.field_types import (
    AgentKind,
    CallKind,
    CallSource,
    CallStatus,
    Code,
    FileChangeKind,
    FileKind,
    Id,
    ModelMode,
    RunStatus,
    SecretChoice,
    Time,
    ToolMode,
)
from runs.queries.timeline import CheckpointSummary

T = TypeVar("T")


class Listed(TypedDict, Generic[T]):
    """`count` is of all that match, whatever `limit` and `offset` are."""

    items: list[T]
    count: int


class Refusal(TypedDict):
    detail: str
    path: NotRequired[str | None]


class Agent(TypedDict):
    """`error` says why it cannot be run now."""

    name: str
    kind: AgentKind
    error: str | None
    is_loading: bool


class ImportedThread(TypedDict):
    source: str
    thread: str


class Program(TypedDict):
    """The user's own program, which recorded the run. `cut_short` says why the recording stops before the run did."""

    program: str
    host: str
    thread: str | None
    tags: list[str]
    metadata: dict[str, Any]
    is_remote: bool
    cut_short: str | None


class Holds(TypedDict, total=False):
    """What a run holds for a person. `expires` is in seconds."""

    tools: list[str]
    nodes: list[str]
    code: bool
    plan: bool
    expires: float


class Replay(TypedDict):
    """How a fork answers its calls."""

    models: ModelMode
    tools: ToolMode
    by_tool: dict[str, Any]
    allow_network: bool


class Departure(TypedDict):
    """Where a strict replay first differed from the recording. `is_within` means in the step after the checkpoint."""

    checkpoint: int
    is_within: bool
    reason: str
    path: str | None
    recorded: NotRequired[Any]
    now: NotRequired[Any]


class RunFields(TypedDict):
    id: Id
    agent: str
    status: RunStatus
    output: Any
    error: str | None
    status_detail: str | None
    parent: Parent | None
    usage: Usage
    imported: ImportedThread | None
    recorded: Program | None
    loaded_at: Time | None
    trusted: bool
    context: Any
    breakpoints: list[str]
    break_when: str | None
    name: str | None
    approve: Holds
    sandbox: bool | Literal["os"]
    given_paths: list[str]
    sandbox_from: int | None
    stream_tokens: bool | None
    executor: str | None
    replay: Replay | None
    overrides: list[dict[str, Any]]
    code: Code
    departure: Departure | None
    warnings: list[str]


class Run(RunFields):
    config: dict[str, Any]


class ListedRun(RunFields):
    """The fields that `omitted` names are too large for a list, and are null. `GET /runs/ID` has them."""

    config: dict[str, Any] | None
    omitted: list[Literal["output", "config", "context"]]


class Checkpoint(CheckpointSummary):
    state: Any
    lost: list[LostValue]


class MissingSecret(TypedDict):
    name: str
    reason: str
    choices: list[SecretChoice]


class Preview(TypedDict):
    """What a fork would do. `rerouted` is what would run with `reroute`, or null if that makes no difference."""

    next: list[str]
    rerouted: list[str] | None
    kept: list[str]
    enclosing: list[str]
    missing_secrets: list[MissingSecret]
    lost: list[LostValue]
    warnings: list[str]


class StoreItem(TypedDict):
    namespace: list[str]
    key: str
    value: Any


class CallSummary(TypedDict):
    """`checkpoint` is the one that its step started from, and `within` the id of the call that made it."""

    id: int
    kind: CallKind
    name: str
    checkpoint: int
    within: int | None
    source: CallSource
    status: CallStatus
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int
    cost: float | None
    overrides: list[str]


class Call(CallSummary):
    request: Any
    result: Any
    error: str | None


class FileVersion(TypedDict):
    """`size` is in bytes. `not_stored` says why the content was not stored."""

    size: int | None
    not_stored: str | None
    has_secrets: bool


class File(FileVersion):
    """`changed_at` is the checkpoint of the last change. `not_stored` says why the content was not stored."""

    path: str
    kind: FileKind
    change: FileChangeKind
    changed_at: int


class Receipt(TypedDict):
    """`taken` is how many batches not to send again, and `refused` why some of those were not stored."""

    taken: int
    refused: list[str]


class SavedTest(TypedDict):
    """`path` is from `folder`, in which to run `commands`. `paths` has a file for each run."""

    path: str
    folder: str
    commands: list[str]
    paths: list[str]
    notes: list[str]
