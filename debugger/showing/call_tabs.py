"""The inspector's Calls and Prompt tabs."""

from __future__ import annotations

from typing import Any

from debugger.showing.value_tree import Node
from forkpoint.values.cells import Cells
from runs.models import Call, Checkpoint, Run
from runs.queries import timeline, values

Context = dict[str, Any]


def calls(run: Run, row: Checkpoint, steps: list[timeline.Step], cells: Cells) -> Context:
    def shown(call: Call) -> Context:
        is_editable = call.status in ("finished", "failed")
        result = Node(values.read(call.result or "null", cells), path=f"#{call.pk}") if is_editable else None
        return {
            "call": call,
            "arguments": Node(values.read(call.request, cells)) if call.kind == "tool" else None,
            "result": result,
        }

    return {"sections": [(step, [shown(call) for call in step.calls]) for step in steps if step.calls]}


def prompt(run: Run, row: Checkpoint, steps: list[timeline.Step], cells: Cells) -> Context:
    def shown(call: Call) -> Context:
        parts = dict(values.read(call.request, cells).entries())
        return {
            "call": call,
            "messages": Node(parts["messages"]).page,
            "options": Node(parts["options"], "options", depth=0),
        }

    sections = [(step, [shown(call) for call in step.calls if call.kind == "model"]) for step in steps]
    return {"sections": [section for section in sections if section[1]]}
