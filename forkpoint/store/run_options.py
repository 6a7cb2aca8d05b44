"""What a user chose for a run, as it is stored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from forkpoint.store import call_names, call_rules
from forkpoint.store.calls import CallKind


@dataclass(frozen=True)
class ApprovalPolicy:
    """What a run holds for a person."""

    tools: frozenset[str]
    nodes: frozenset[str]
    code: bool
    plan: bool
    expires: float | None  # seconds
    required: frozenset[str] = frozenset()  # what the server holds, which only a person lets run

    @classmethod
    def of(cls, approve: dict[str, Any], required: list[str]) -> ApprovalPolicy:
        """A required name holds whatever has that name."""
        tools, nodes = (frozenset([*approve.get(key, ()), *required]) for key in ("tools", "nodes"))
        code, plan = (bool(approve.get(key)) or key in required for key in ("code", "plan"))
        return cls(tools, nodes, code, plan, approve.get("expires"), frozenset(required))

    def holds(self, names: Sequence[str]) -> bool:
        return not {*self.tools, *map(call_names.plain, self.tools)}.isdisjoint(names)

    def requires(self, names: Sequence[str]) -> bool:
        return not {*self.required, *map(call_names.plain, self.required)}.isdisjoint(names)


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
class EditedPrompt:
    """How the prompt of the call in `ReplayOptions.answer` is changed. The fork's own overrides apply to it too."""

    texts: list[list[Any]]  # each is a message's number, that of a text in it, the old words and the new
    inherited: int  # how many of the run's overrides are its parent's
    is_try: bool  # the call is sent, and the run ends there. If not, the call gets the answer


@dataclass(frozen=True)
class ReplayOptions:
    """How a fork answers its calls. `Run.replay` holds these fields as JSON."""

    models: str = "live"
    tools: str = "live"
    by_tool: dict[str, Any] = field(default_factory=dict)
    allow_network: bool = False
    settled: list[str] = field(default_factory=list)  # patterns for the tasks that the fork does not run again
    answer: EditedResult | None = None
    prompt: EditedPrompt | None = None
    is_test: bool = False  # decisions come from the recording too, and the first difference ends the run
    until: int | None = None  # the recorded checkpoint at which a test ends
    ignore: list[str] = field(default_factory=list)  # pointers that a test does not compare
    is_unattended: bool = False  # rules decide its approvals, so to approve a held call does not let a new one run
    unrecorded: dict[str, Any] | None = None  # an experiment's `call_rules`, with which it is unattended
    from_file: bool = False  # the recording was made in another folder, so the digests of its calls may not fit

    @classmethod
    def of(cls, stored: dict[str, Any]) -> ReplayOptions:
        parts = {"answer": EditedResult, "prompt": EditedPrompt}
        return cls(**{name: parts[name](**it) if name in parts and it else it for name, it in stored.items()})

    def stored(self) -> dict[str, Any]:
        """Without what format 1 of a file cannot have, unless it is needed."""
        return {name: it for name, it in asdict(self).items() if name != "prompt" or it}

    @property
    def is_strict(self) -> bool:
        return self.models == self.tools == "strict"

    @property
    def answers_itself(self) -> bool:
        """Whether the agent's own questions get their answers at once, or else end the run."""
        return self.is_test or self.unrecorded is not None

    def mode(self, kind: CallKind, names: Sequence[str]) -> Any:
        if not kind.policy.has_effects:
            return self.models
        is_let_run = self.unrecorded and call_rules.rule_for(self.unrecorded, names) == call_rules.LIVE
        return self.chosen_for(names) or ("reuse" if is_let_run else self.tools)

    def chosen_for(self, names: Sequence[str]) -> Any:
        """The choice for the first of these names that has one, or None."""
        chosen = {**{call_names.plain(name): it for name, it in self.by_tool.items()}, **self.by_tool}
        return next((chosen[name] for name in names if name in chosen), None)
