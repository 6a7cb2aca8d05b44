"""What requests may hold. A field that is not here is refused, never ignored."""

from typing import Any, Literal

from ninja import Field, Schema
from pydantic import ConfigDict, StrictBool, StrictStr

from runs.queries import run_filters


class Body(Schema):
    model_config = ConfigDict(extra="forbid")


class Start(Body):
    agent: StrictStr
    input: Any
    context: Any = None
    config: Any = None
    paused: StrictBool = False
    breakpoints: Any = None
    break_when: StrictStr | None = None
    approve: Any = None
    sandbox: StrictBool | Literal["os"] = False
    files: Any = None
    stream_tokens: StrictBool | None = None
    guarded: StrictBool = False
    key: StrictStr | None = None


class Turn(Body):
    input: Any


class Breakpoints(Body):
    breakpoints: Any = None
    break_when: StrictStr | None = None


class Changes(Body):
    """What a fork and an experiment both take."""

    edits: Any = None
    overrides: Any = None
    reroute: StrictBool = False
    models: Literal["live", "reuse", "strict"] = "live"
    by_tool: Any = None
    secrets: Any = None
    allow_network: StrictBool = False
    approve: Any = None
    context: Any = None
    config: Any = None
    code: Literal["today", "recorded"] | None = None


class Fork(Changes):
    tools: Literal["live", "reuse", "guarded", "strict"] = "guarded"
    break_when: StrictStr | None = None
    paused: StrictBool = False


class Decision(Body):
    decision: StrictStr
    value: Any = None
    reason: StrictStr | None = None
    always: StrictBool = False


class ToolOfAgent(Body):
    agent: StrictStr
    tool: StrictStr


class Page(Schema):
    limit: int = Field(100, ge=0, le=1000)
    offset: int = Field(0, ge=0, le=1 << 53)


class RunFilters(Page):
    agent: str = ""
    text: str = ""
    experiment: str = ""
    status: str = ""
    since: str = ""
    until: str = ""
    min_cost: str = ""
    max_cost: str = ""
    unpriced: str = ""
    has_error: str = ""
    error: str = ""
    tool: str = ""
    thread: str = ""
    tag: list[str] = []
    metadata: list[str] = []

    def without_paging(self) -> run_filters.RunFilters:
        return run_filters.RunFilters(**self.model_dump(exclude=set(Page.model_fields)))


class OfOneAgent(Page):
    agent: str


class OfOneRun(Page):
    run: str = ""


class ApprovalFilters(OfOneRun):
    status: str = ""
