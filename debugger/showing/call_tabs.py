"""The inspector's Calls and Prompt tabs."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from debugger.showing.value_tree import Node
from forkpoint import pointers
from forkpoint.store import effect_notes
from forkpoint.store.calls import WIRE
from forkpoint.values.cells import Cells
from forkpoint.values.stored_value import Value
from runs.models import Call, Checkpoint, Run
from runs.queries import timeline, values

Context = dict[str, Any]
Part = tuple[str, Node]  # with its label

_LABELS = {
    "json": "body",
    "text": "body",
    "bytes": "body",
    "form": "form",
    "exit_code": "exit code",
    "stdout": "output",
    "stderr": "errors",
    "environment": "variables",
}
_FOLDED = ("headers", "options", "environment", "texts")
_RESULTS = {"model": "reply", "retriever": "documents"}


@dataclass(frozen=True)
class ShownCall:
    call: Call
    asked: list[Part]
    answered: list[Part]
    status: Any = None  # of an HTTP response
    is_cut: bool = False
    inside: list[ShownCall] = field(default_factory=list)


@dataclass(frozen=True)
class ShownEffect:
    target: str
    detail: str
    may_write: bool


def calls(run: Run, row: Checkpoint, steps: list[timeline.Step], cells: Cells) -> Context:
    sections = [(step, _nested([_shown(call, cells) for call in step.calls]), _effects(step)) for step in steps]
    sees_world = Run.objects.filter(pk=row.recorded_by, sees_world=True).exists()
    return {"sections": [it for it in sections if it[1] or it[2]], "sees_world": sees_world}


def prompt(run: Run, row: Checkpoint, steps: list[timeline.Step], cells: Cells) -> Context:
    def shown(call: Call) -> Context:
        parts = {"messages": values.read('["list",[]]'), "options": values.read('["dict",[]]')}
        parts |= values.read(call.request, cells).entries()
        return {
            "call": call,
            "messages": Node(parts["messages"]).page,
            "options": Node(parts["options"], "options", depth=0),
        }

    sections = [(step, [shown(call) for call in step.calls if call.kind == "model"]) for step in steps]
    return {"sections": [section for section in sections if section[1]]}


def result_parts(call: Call, cells: Cells, path: str | None) -> list[Part]:
    """With a `path`, they can be edited. A response and a command's result have a part for each of their keys."""
    result = values.read(call.result or "null", cells)
    if call.kind != "tool" and result.kind == "dict" and not result.get("role"):
        return _parts(result, None if call.kind == "embedding" else path)
    return [(_RESULTS.get(call.kind, "result"), Node(result, path=path))]


def _shown(call: Call, cells: Cells) -> ShownCall:
    request, asked = values.read(call.request, cells), list[Part]()
    if call.kind == "tool":
        asked = [("arguments", Node(request))]
    elif call.kind != "model":
        asked = [it for it in _parts(request, None) if it[0] not in ("method", "headers")]
    if call.kind == "http" and call.given:
        asked += _parts(values.read(call.given, cells), None)
    if call.status not in ("finished", "failed"):
        return ShownCall(call, asked, [])
    parts = result_parts(call, cells, f"#{call.pk}")
    if call.kind != "http":
        return ShownCall(call, asked, parts)
    status, is_cut = (values.read(call.result or "null", cells).at(it) for it in ("/status", f"/{WIRE}/is_cut"))
    return ShownCall(call, asked, parts, status and status.scalar, bool(is_cut and is_cut.scalar))


def _parts(value: Value, path: str | None) -> list[Part]:
    """A row for each key, except for what only a replay needs."""
    nodes = ((key, Node(it, path=path and path + pointers.join([key]))) for key, it in value.entries() if key != WIRE)
    return [
        (_LABELS.get(key, key), replace(node, depth=0) if key in _FOLDED else node)
        for key, node in nodes
        if key != "stderr" or node.value.scalar != ""
    ]


def _nested(shown: list[ShownCall]) -> list[ShownCall]:
    """Puts each call under the one that made it, where that is in the same step."""
    by_id, top = {it.call.pk: it for it in shown}, list[ShownCall]()
    for it in shown:
        (by_id[it.call.within].inside if it.call.within in by_id else top).append(it)
    return top


def _effects(step: timeline.Step) -> list[ShownEffect]:
    notes = step.logs().filter(kind__in=effect_notes.KINDS) if step.log_kinds.intersection(effect_notes.KINDS) else ()
    return [ShownEffect(*it.text.partition("\n")[::2], it.kind != effect_notes.READ) for it in notes]
