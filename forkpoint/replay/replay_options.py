"""How a fork answers its calls. `Run.replay` holds these fields as JSON."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from forkpoint.errors import InvalidError, nearest
from forkpoint.text import printable

MODEL_MODES = ("live", "reuse", "strict")
MODES = ("live", "reuse", "guarded", "strict")
_BY_TOOL = 'by_tool is an object, as in {"search": "live", "refund": "ask", "send": {"stub": "sent"}}.'


@dataclass(frozen=True)
class EditedResult:
    """An edited result for one recorded call."""

    run: str
    call: int
    original: int
    name: str
    result: str  # a cell
    is_json: bool  # the call had no result to edit, so this is a stub
    around: list[str]  # the `match` of each call that it is inside
    step: str  # by whose end it must have been used


@dataclass(frozen=True)
class ReplayOptions:
    models: str = "live"
    tools: str = "live"
    by_tool: dict[str, Any] = field(default_factory=dict)
    allow_network: bool = False
    settled: list[str] = field(default_factory=list)  # patterns for the tasks that the fork does not run again
    answer: EditedResult | None = None
    is_test: bool = False  # decisions come from the recording too, and the first difference ends the run
    until: int | None = None  # the recorded checkpoint at which a test ends
    ignore: list[str] = field(default_factory=list)  # pointers that a test does not compare

    @classmethod
    def of(cls, stored: dict[str, Any]) -> ReplayOptions:
        return cls(**{**stored, "answer": EditedResult(**stored["answer"]) if stored.get("answer") else None})

    @property
    def is_strict(self) -> bool:
        return self.models == self.tools == "strict"

    def mode(self, kind: str, name: str) -> Any:
        return self.models if kind == "model" else self.by_tool.get(name, self.tools)


def checked(
    models: Any = "live", tools: Any = "guarded", by_tool: Any = None, allow_network: bool = False
) -> dict[str, Any]:
    by_tool = {} if by_tool is None else by_tool
    for name, mode, modes in (("models", models, MODEL_MODES), ("tools", tools, MODES)):
        if mode not in modes:
            raise InvalidError(f"{name} cannot be {mode!r}. {nearest(str(mode), modes)}")
    if not isinstance(by_tool, dict):
        raise InvalidError(_BY_TOOL)
    for name, mode in by_tool.items():
        if printable(name) != name or not (
            mode in (*MODES, "ask") or (isinstance(mode, dict) and list(mode) == ["stub"])
        ):
            raise InvalidError(
                f"The choice for {name!r} is not live, reuse, guarded, strict, ask or a stub. {_BY_TOOL}"
            )
    return {"models": models, "tools": tools, "by_tool": by_tool, "allow_network": allow_network}
