"""Who made a change: the nodes, the call and the people. Where the record cannot tell, it names all that could have."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from django.db import connection

from forkpoint.store.langgraph_names import BY_EDGE, node_of
from forkpoint.values.comparison import ValueComparer
from forkpoint.values.stored_value import Value
from forkpoint.values.value_paths import is_same, part_at
from runs.models import Approval, Call, Checkpoint
from runs.queries import timeline
from runs.queries.finding.history import History, HistoryEntry

SHORTEST_TELLING = 8  # a shorter text may be in a result by chance


@dataclass(frozen=True)
class Stub:
    """A call whose result a person supplied. `who` is empty if the fork took it over from its parent."""

    name: str
    who: str


@dataclass(frozen=True)
class Blame:
    change: HistoryEntry
    nodes: list[str] = field(default_factory=list)
    call: Call | None = None  # the one call of those nodes that returned this value
    decisions: list[Approval] = field(default_factory=list)  # what people edited or answered for those nodes
    stubs: list[Stub] = field(default_factory=list)
    inside: Blame | None = None  # the step of a subgraph that set the same value


def of(history: History, change: HistoryEntry) -> Blame:
    if change.cause != "step":
        return Blame(change)
    row, nodes = change.row, _writers(history, change)
    (step,) = timeline.steps([row])
    is_narrowed = set(nodes) != set(row.ran)
    calls = [call for call in step.calls if not is_narrowed or call.node in nodes]
    givers = [call for call in calls if call.result and _gave(history.read(call.result), change)]
    decided = step.approvals().filter(decision__in=("edit", "respond"))
    decisions = [it for it in decided if not is_narrowed or node_of(it.task) in nodes]
    stubs = [_stub(call) for call in calls if call.source == "stub"]
    inside = _inside(history, change, nodes[0]) if len(nodes) == 1 else None
    return Blame(change, nodes, givers[0] if len(givers) == 1 else None, decisions, stubs, inside)


def _stub(call: Call) -> Stub:
    is_own = call.original in (None, (call.run.replay.get("answer") or {}).get("call"))
    return Stub(call.name, call.run.forked_by if is_own else "")


def _writers(history: History, change: HistoryEntry) -> list[str]:
    """Of nodes that ran side by side, those that wrote the key, or else the very item."""
    row = change.row
    if len(set(row.ran)) < 2 or not change.keys:
        return list(dict.fromkeys(row.ran))
    writes = _writes(row)
    if len({task for task, _, _ in writes}) < len(row.ran):
        return list(dict.fromkeys(row.ran))
    to_key = [(task, history.read(cell)) for task, channel, cell in writes if channel == change.keys[0]]
    item = part_at(change.state, change.keys[:2]) if len(change.keys) > 1 else None
    exact = [task for task, written in to_key if item and _holds(written, change.keys[1], item)]
    pulled = {task.removeprefix(BY_EDGE) for task, _, _ in writes}
    sent = [name for name in row.ran if name not in pulled or row.ran.count(name) > 1]
    tasks = exact or [task for task, _ in to_key]
    names = {name for task in tasks for name in ([task.removeprefix(BY_EDGE)] if task.startswith(BY_EDGE) else sent)}
    return [name for name in dict.fromkeys(row.ran) if name in names] or list(dict.fromkeys(row.ran))


def _writes(row: Checkpoint) -> list[tuple[str, str, str]]:
    with connection.cursor() as cursor:
        cursor.execute(
            "select task_path, channel, convert_from(blob, 'utf8') from checkpoint_writes"
            " where thread_id = %s and checkpoint_ns = %s and checkpoint_id = %s and type = 'cell'",
            [str(row.recorded_by), row.namespace, row.step],
        )
        return list(cursor.fetchall())


def _holds(written: Value, key: str, item: Value) -> bool:
    parts = [part for name, part in written.entries() if written.kind == "list" or name == key]
    return any(next(ValueComparer().differences(part, item), None) is None for part in (written, *parts))


def _gave(result: Value, change: HistoryEntry) -> bool:
    value = change.value
    if value is None or (not value.size and value.scalar in (None, "")):
        return False
    content = value.get("content") if value.kind == "object" else None
    telling = [part for part in (value, content) if part and (part.size or len(str(part.scalar)) >= SHORTEST_TELLING)]
    return any(is_same(result, part) or _spells(part, result) for part in (value, content) if part) or any(
        is_same(part, wanted) for part in _parts(result, 4) for wanted in telling
    )


def _spells(text: Value, result: Value) -> bool:
    """A tool's result reaches a message as text."""
    return isinstance(text.scalar, str) and text.scalar in (
        json.dumps(result.json(), ensure_ascii=False),
        str(result.json()),
    )


def _parts(value: Value, depth: int) -> Iterator[Value]:
    for _, part in value.entries(0, 32) if depth else ():
        yield part
        yield from _parts(part, depth - 1)


def _inside(history: History, change: HistoryEntry, node: str) -> Blame | None:
    row, rows = change.row, timeline.checkpoints(history.run)
    start = rows.filter(namespace=row.namespace, number__lt=row.number).last()
    between = rows.filter(number__gt=start.number if start else row.number, number__lt=row.number)
    inner = between.filter(enclosing=[*row.enclosing, row.namespace]).order_by("namespace", "-number")
    ends = [end for end in inner.distinct("namespace") if end.scope[len(row.scope) :][:1] == [node]]
    alike = [
        end for end in ends if change.value and is_same(part_at(history.read(end.state), change.keys), change.value)
    ]
    latest = next(history.back_from(alike[0], change.keys), None) if len(alike) == 1 else None
    return of(history, latest) if latest and latest.cause in ("step", "edit") else None
