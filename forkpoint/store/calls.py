"""Records of the calls that steps make, and what sets each kind of call apart."""

from __future__ import annotations

import datetime
import enum
from dataclasses import dataclass, field
from typing import NamedTuple

READING_METHODS = ("GET", "HEAD", "OPTIONS")


@dataclass(frozen=True)
class KindPolicy:
    has_effects: bool = False  # it may change the world: it follows the `tools` mode, and can be held
    is_prompt: bool = False  # it asks with messages: their ids do not count, and nobody edits them
    is_tool: bool = False  # it runs the agent's own code, whose reads and effects are noted
    is_priced: bool = False
    most_compared: int | None = None  # recorded calls, in the search for one that differs only by a uuid or the time

    @property
    def follows_caller(self) -> bool:
        """Whether it is a part of the call around it, and so is made whenever that one is."""
        return self.has_effects and not self.is_tool


class CallKind(str, enum.Enum):
    MODEL = "model"
    TOOL = "tool"
    RETRIEVER = "retriever"
    EMBEDDING = "embedding"
    HTTP = "http"
    COMMAND = "command"

    @property
    def policy(self) -> KindPolicy:
        return _POLICIES[self]

    def may_write(self, name: str) -> bool:
        """Whether a call of this name can change the world. A request's name starts with its method."""
        return self.policy.has_effects and not (self is CallKind.HTTP and name.partition(" ")[0] in READING_METHODS)


_POLICIES = {
    CallKind.MODEL: KindPolicy(is_prompt=True, is_priced=True, most_compared=16),
    CallKind.TOOL: KindPolicy(has_effects=True, is_tool=True),
    CallKind.RETRIEVER: KindPolicy(most_compared=16),
    CallKind.EMBEDDING: KindPolicy(is_priced=True, most_compared=16),
    CallKind.HTTP: KindPolicy(has_effects=True),
    CallKind.COMMAND: KindPolicy(has_effects=True),
}
PRICED_KINDS = [kind.value for kind in CallKind if kind.policy.is_priced]
KINDS_WITH_EFFECTS = [kind.value for kind in CallKind if kind.policy.has_effects]
LARGEST_BODY = 10 << 20  # bytes of a body, of a command's output or of vectors that a call stores
WIRE = "wire"  # the key, in a result, of what only a replay needs. Pages do not show it


class CallKey(NamedTuple):
    """Names a call, or an approval, within its task. It is stored as its parts with spaces between."""

    name: str
    asked: str  # a digest
    occurrence: int  # 1 for the first time that the task asked this

    @classmethod
    def parse(cls, text: str) -> CallKey:
        name, asked, occurrence = text.rsplit(" ", 2)
        return cls(name, asked, int(occurrence))

    def __str__(self) -> str:
        return f"{self.name} {self.asked} {self.occurrence}"

    def asks_as(self, other: CallKey) -> bool:
        return self[:2] == other[:2]


@dataclass(frozen=True)
class Tokens:
    """What a model call used. The cached tokens are a part of the input.

    `token_details` has the other parts with a price of their own, by their names in genai-prices.
    """

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    token_details: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class CallStart:
    """Where a call was made, and what it asked. `runs.models.Call` describes each field, here and in `CallOutcome`."""

    checkpoint: int
    step: str
    task: str
    node: str
    path: str
    within: int | None
    kind: CallKind
    provider: str
    name: str
    gist: str
    key: CallKey
    match: str
    request: str
    given: str | None
    overridden: list[int] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class CallOutcome:
    """What became of a call. One that is answered from the recording gets a copy of this."""

    status: str = "running"
    source: str = "live"
    original: int | None = None
    code: str = ""
    result: str | None = None
    is_whole: bool = True
    raised: str | None = None
    error: str = ""
    changed: str | None = None
    stored: str | None = None
    reads: str | None = None
    writes: str | None = None
    ran_graph: bool | None = None
    only_delegated: bool = False


@dataclass(frozen=True)
class CallEnd:
    outcome: CallOutcome
    seconds: float
    partial: str = ""  # what had streamed, if there is no result
    tokens: Tokens | None = None


@dataclass(frozen=True, kw_only=True)
class CallRecord(CallStart, CallOutcome):
    id: int
    run: str
    original: int  # the call that was really made, of which this one may be a copy
    seconds: float | None
    created_at: datetime.datetime

    def outcome(self) -> CallOutcome:
        return CallOutcome(**{name: getattr(self, name) for name in CallOutcome.__dataclass_fields__})


@dataclass(frozen=True)
class CallSummary:
    """The part of a `CallRecord` that is needed to find it. A fork reads this of all its ancestors' calls."""

    id: int
    original: int
    within: int | None
    run: str
    head: int
    task: str
    path: str
    kind: CallKind
    name: str
    gist: str
    key: CallKey
    match: str
    status: str
    source: str
