"""What a worker can ask of an agent process. Each order travels as one JSON object."""

from __future__ import annotations

import typing
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Guard:
    """Says that an agent is not loaded for an original run, so its loading may repeat no effect unasked."""

    run: str = ""  # whose recording answers
    is_its_own: bool = False  # the process is to carry that run out, so the run's modes count
    allows_network: bool = False  # what is not recorded is made
    has_live_tools: bool = False  # that run's tools are live, which must be known before the rules are read


@dataclass(frozen=True)
class Load:
    """Asks the process to import its target. It is an agent process's first order."""

    target: Any  # the fields of a `Target`
    database: str
    keys: list[str]  # for secrets, in hex
    filled: list[str]  # the variables that came from the working folder's .env
    unsteady: list[str]  # those that the agent's code gives another value each time
    is_for_fork: bool = False  # so what the import writes must not reach the real folder
    recording: str = ""  # for the replay of a file, a packed `LoadingAnswers`
    recorded_code: Any = None  # the fields of a `RecordedCode`, to load in the place of today's
    guard: Any = None  # the fields of a `Guard`
    may_become_fork: bool = False  # so what compiled code does on import must be heard


@dataclass(frozen=True)
class ImportLibraries:
    """Asks a new process to become a library server, in place of loading a target."""

    folders: list[str]  # the project's
    imports: list[Any]  # the fields of each `LibraryImport`


@dataclass(frozen=True)
class Describe:
    """Asks for what the Agents page shows."""


@dataclass(frozen=True)
class Run:
    """Asks the process to carry out a run. After it, any order only wakes the run."""

    run: str
    holder: str
    is_drawn: bool = False  # the run has its graph's nodes and edges already


@dataclass(frozen=True)
class Wake:
    """Wakes a run that is paused or waiting."""


@dataclass(frozen=True, kw_only=True)
class CheckFork:
    """Asks whether an edit applies.

    With a `status`, the draft `run` becomes the fork. Without, it is a preview, and `run` is the parent.
    """

    agent: str
    run: str
    checkpoint: int  # the id of a timeline row
    edits: Any
    reroute: bool
    call: int | None
    tools: list[str]
    reply: int | None = None
    models: list[list[str]] = field(default_factory=list)  # the name and the provider of each that an override names
    status: str | None = None
    settings: Any = None  # for a preview, the fork's `config`, `context`, `recipe` and `recorded_code`
    has_live_tools: bool = False

    @property
    def guard(self) -> Guard:
        is_its_own = self.status is not None
        return Guard(self.run, is_its_own, has_live_tools=is_its_own and self.has_live_tools)


@dataclass(frozen=True, kw_only=True)
class Judge:
    """Asks for the verdict of a function or of a model. The process is used for nothing else."""

    agent: str
    run: str  # whose settings the agent is opened with
    recipe: str | None
    judging: Any  # the fields of a `Judging`

    @property
    def guard(self) -> Guard:
        return Guard(self.run)


@dataclass(frozen=True, kw_only=True)
class Import:
    """Asks for a stock saver's thread to be stored as runs."""

    rows: Any
    config: Any
    context: Any
    columns: Any  # of a new run, those whose default only Django knows
    key: str
    source: str
    thread: str


@dataclass(frozen=True)
class Play:
    """Asks a process with no database to carry out a run in a file."""

    job: str  # a packed `Job`


Order = Play | Load | ImportLibraries | Describe | Run | Wake | CheckFork | Judge | Import
_KINDS = {kind.__name__: kind for kind in typing.get_args(Order)}


def to_json(order: Order) -> Any:
    return {"do": type(order).__name__, **vars(order)}


def from_json(data: Any) -> Order:
    order: Order = _KINDS[data["do"]](**{name: value for name, value in data.items() if name != "do"})
    return order
