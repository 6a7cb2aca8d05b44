"""An approval as a card, the same in the inbox, on the timeline and on its own page."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from debugger.showing import approval_forms, call_tabs, edit_drafts, exact_values
from debugger.showing.value_tree import Node
from forkpoint.approvals.decisions import BY_THE_CLOCK
from forkpoint.text import printable
from forkpoint.values import diff
from forkpoint.values.cells import TextStart
from forkpoint.values.stored_value import Value, same_json
from runs.models import Approval
from runs.queries import approvals, turn_requests, values

MOST_ARGUMENTS = 50
PAST = {
    "approve": "approved",
    "edit": "edited",
    "reject": "rejected",
    "respond": "answered",
    "reuse": "given the recorded result",
}


@dataclass(frozen=True)
class NearestCall:
    """The recorded call that can answer in place of a new one."""

    differences: list[dict[str, Any]]  # from its arguments to the new ones
    result: list[call_tabs.Part]
    error: str


@dataclass(frozen=True)
class ApprovalGroup:
    """The approvals that one interrupt, or one step, asked for."""

    position: int
    size: int
    open: int
    tools: list[str]


@dataclass(frozen=True)
class Card:
    approval: Approval

    @cached_property
    def request(self) -> str:
        return turn_requests.at(self.approval.run_id, self.approval.checkpoint)

    @property
    def together(self) -> ApprovalGroup | None:
        group = list(approvals.asked_with(self.approval).values_list("id", "tool", "status"))
        if len(group) < 2 or self.approval.id not in [key for key, _, _ in group]:
            return None
        keys, tools, statuses = zip(*group, strict=True)
        names = [tool or "a question" for tool in tools]
        return ApprovalGroup(keys.index(self.approval.id) + 1, len(group), statuses.count("pending"), names)

    @cached_property
    def _value(self) -> Value:
        return values.read(self.approval.value, values.glance())

    @property
    def arguments(self) -> list[tuple[str, Node]] | None:
        """By name, unless the value is better shown whole."""
        value = self._value
        if value.kind != "dict" or value.size > MOST_ARGUMENTS:
            return None
        depth = 0 if approvals.is_prompt(self.approval) else 1 if self.approval.kind == "node" else 3
        is_code = self.approval.is_code
        return [
            (
                printable(key).replace("_", " "),
                Node(it, depth=depth, is_code=is_code, is_whole=bool(depth) and _is_all_read(it)),
            )
            for key, it in value.entries()
        ]

    @property
    def for_developers(self) -> str:
        """The decision, if any, that amounts to writing code for the agent to run."""
        return "edit" if self.approval.is_code else "respond" if approvals.is_prompt(self.approval) else ""

    @property
    def defaults(self) -> list[tuple[str, Any]]:
        """What the tool will use for the arguments that it was not given."""
        schema, given = self.approval.schema, dict(self._value.entries())
        known = schema.get("properties") if isinstance(schema, dict) and self.approval.tool else None
        unset = [(key, it) for key, it in (known or {}).items() if key not in given and isinstance(it, dict)]
        return [
            (printable(key).replace("_", " "), it["default"])
            for key, it in unset
            if it.get("default") not in (None, "")
        ]

    @property
    def edits(self) -> list[tuple[str, str]]:
        """The values that an edit changed, if it is one of named values."""
        if self.approval.decision != "edit":
            return []
        old, new = values.json_of(self.approval.value), self.approval.shown_answer
        if not isinstance(old, dict) or not isinstance(new, dict):
            return []
        changed = [
            key for key in {**old, **new} if key not in old or key not in new or not same_json(old[key], new[key])
        ]
        return [(key, exact_values.text(new[key]) if key in new else "not set") for key in changed]

    @property
    def whole(self) -> Node:
        """Code and plans start unfolded: a person must see all that they approve."""
        is_text = self.approval.kind in ("code", "plan")
        value = values.read(self.approval.value) if is_text else self._value
        return Node(value, depth=3, is_code=self.approval.is_code, is_whole=_is_all_read(value))

    @cached_property
    def nearest(self) -> NearestCall | None:
        if (call := approvals.nearest_call(self.approval)) is None:
            return None
        differences = [
            {
                "path": ".".join(it.path),
                "old": [it.old.json()] if it.old else [],
                "new": [it.new.json()] if it.new else [],
            }
            for it in diff.changes(values.read(call.request), values.read(self.approval.value))
        ]
        result = call_tabs.result_parts(call, values.glance(), None) if call.result else []
        error = values.json_of(call.raised) if call.raised else {}
        return NearestCall(
            [edit_drafts.shown(it, is_whole=True) for it in differences], result, ": ".join(map(str, error.values()))
        )

    @property
    def answer_form(self) -> approval_forms.ApprovalForm:
        return approval_forms.ApprovalForm(self.approval, "respond")

    @property
    def has_expired(self) -> bool:
        return self.approval.decided_by == BY_THE_CLOCK

    @cached_property
    def original(self) -> Card | None:
        found = approvals.in_the_original(self.approval)
        return Card(found) if found else None

    @property
    def differs_from_original(self) -> bool:
        return bool(self.original and self.original.approval.value != self.approval.value)


def _is_all_read(value: Value) -> bool:
    return not (value.kind == "scalar" and isinstance(value.scalar, TextStart))
