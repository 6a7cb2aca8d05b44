"""The inspector's tabs. Each is one function and one template, loaded when it is shown."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from debugger.showing import call_tabs, file_views, forms, source_views
from debugger.showing.cards import Card
from debugger.showing.conversation import transcript
from debugger.showing.conversation.scopes import Scopes
from debugger.showing.value_tree import Budget, Node
from forkpoint import pointers
from forkpoint.text import printable
from forkpoint.values import diff
from forkpoint.values.cells import Cells
from runs.models import Checkpoint, Run
from runs.queries import files, logs, recorded_programs, stores, timeline, values

MOST_CHANGES = 100
Context = dict[str, Any]


@dataclass(frozen=True)
class ShownChange:
    path: str
    old: Node | None
    new: Node | None

    @property
    def is_inline(self) -> bool:
        """Whether both sides fit on one line."""
        sides = [side for side in (self.old, self.new) if side]
        return all(
            side.look in ("scalar", "leaf", "lost") or (side.look == "text" and not side.is_block) for side in sides
        )


def context(run: Run, number: int, tab: str, message: int | None = None) -> Context:
    """A tab that is not there gives the first. `message` is an item that the conversation is to include."""
    scopes = Scopes(run)
    row = scopes.row(number)
    steps = timeline.steps_at(run, row)
    present = {
        "conversation": transcript.exists(scopes, number),
        "files": files.has_any(run),
        "store": row.store_mark is not None,
        "approvals": any(step.decisions for step in steps),
    }
    tabs = [name for name in ("conversation", *TABS) if present.get(name, True)]
    tab = tab if tab in tabs else tabs[0]
    calls = [call for step in steps for call in step.calls]
    counts = {
        "calls": len(calls),
        "prompt": sum(call.kind == "model" for call in calls),
        "logs": sum(len(step.log_kinds) for step in steps),
    }
    if tab == "conversation":
        shown: Context = {"conversation": transcript.latest(scopes, number, message)}
    else:
        shown = TABS[tab](run, row, steps, values.glance())
    return {
        "run": run,
        "row": row,
        "steps": steps,
        "tab": tab,
        "tabs": [(name, counts.get(name)) for name in tabs],
        "settings": (run.recipe or run.recorded) and forms.settings_of(recorded_programs.as_of(run, number)),
        "template": f"inspector/{tab}.html",
        **shown,
    }


def change_list(changes: Any, kind: str, is_editable: bool) -> Context:
    found, budget = list(itertools.islice(changes, MOST_CHANGES + 1)), Budget()

    def shown(change: diff.ValueChange) -> ShownChange:
        is_code = kind == "smolagents" and change.path[-1:] in (("action",), ("code_action",), ("source",))
        old, new = (
            Node(value, depth=3, is_code=is_code, budget=budget) if value else None
            for value in (change.old, change.new)
        )
        if new and is_editable:
            new = replace(new, path=pointers.join(change.path))
        return ShownChange(printable(".".join(change.path)), old, new)

    return {"items": [shown(change) for change in found[:MOST_CHANGES]], "has_more": len(found) > MOST_CHANGES}


def _changes(run: Run, row: Checkpoint, steps: list[timeline.Step], cells: Cells) -> Context:
    state, left = values.read(row.state, cells), values.read(row.unedited or row.state, cells)
    edits = change_list(diff.changes(left, state), row.kind, True)
    made = diff.changes(values.read(row.before or '["dict",[]]', cells), left)
    # The action that has just run is in memory now, and null is no news.
    news = (change for change in made if row.kind != "smolagents" or _is_news(change))
    return {"edits": edits, "changes": change_list(news, row.kind, not edits["items"])}


def _is_news(change: diff.ValueChange) -> bool:
    return change.path != ("action",) or bool(
        change.new and (change.new.kind != "scalar" or change.new.scalar is not None)
    )


def _state(run: Run, row: Checkpoint, steps: list[timeline.Step], cells: Cells) -> Context:
    root = Node(values.read(row.state, cells), path="", depth=3, is_plain=True)
    page = root.page
    if row.kind == "smolagents":
        order = ("action", "variables", "task", "memory", "system_prompt")
        nodes = {node.key: replace(node, is_removable=False, is_code=node.key == "action") for node in page.nodes}
        nodes["action"] = replace(nodes["action"], depth=4)
        page = replace(page, nodes=[nodes[key] for key in order])
    return {
        "root": root,
        "page": page,
        "sends": Node(values.read(row.sends, cells), "sends", depth=3) if row.sends else None,
    }


def _logs(run: Run, row: Checkpoint, steps: list[timeline.Step], cells: Cells) -> Context:
    return {"sections": [(step, logs.joined(step.logs())) for step in steps if step.log_kinds]}


def _store(run: Run, row: Checkpoint, steps: list[timeline.Step], cells: Cells) -> Context:
    items, budget = stores.contents(row), Budget()
    shown = [Node(item.value, " / ".join([*item.namespace, item.key]), depth=1, budget=budget) for item in items[:500]]
    return {"items": shown, "left": len(items) - len(shown)}


def _approvals(run: Run, row: Checkpoint, steps: list[timeline.Step], cells: Cells) -> Context:
    return {"cards": [Card(approval) for step in reversed(steps) for approval in step.approvals()]}


TABS: dict[str, Callable[[Run, Checkpoint, list[timeline.Step], Cells], Context]] = {
    "changes": _changes,
    "state": _state,
    "calls": call_tabs.calls,
    "prompt": call_tabs.prompt,
    "files": lambda run, row, steps, cells: file_views.tab(run, row),
    "source": lambda run, row, steps, cells: source_views.tab(run, row, steps),
    "logs": _logs,
    "approvals": _approvals,
    "store": _store,
}
