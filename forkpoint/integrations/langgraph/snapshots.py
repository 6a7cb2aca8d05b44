"""Describes a graph's call, its tasks and its checkpoints, whoever runs the graph."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from langgraph.constants import START

from forkpoint.integrations.langgraph import graph_changes, state_layout, step_summaries, untracked_channels
from forkpoint.integrations.langgraph.internals import runnables
from forkpoint.integrations.langgraph.internals.loops import Loop
from forkpoint.integrations.langgraph.internals.tasks import RunningTask
from forkpoint.recording.context import here
from forkpoint.recording.session import Session
from forkpoint.recording.steps import ChannelLayout, Scope, Task
from forkpoint.recording.timeline import Snapshot
from forkpoint.store import langgraph_names, source
from forkpoint.store.checkpoints import CheckpointInfo, EnclosingTask, SubgraphCall
from forkpoint.text import printable
from forkpoint.values.blobs import digest

# The checkpoints from which a graph went on without untracked values, and the tasks that had finished by then.
Emptied = Mapping[tuple[str, str], list[str]]


def callee_of(nodes: list[str]) -> str:
    """Names a graph by its nodes: most graphs have no name of their own."""
    return json.dumps(sorted(nodes))


def subgraph_call(session: Session, task: Task, callee: str, input: Any, index: int, driver: Any) -> SubgraphCall:
    """`driver` is a smolagents agent's place, or None for a graph."""
    asked, calls = json.dumps(session.codec.look(input["task"] if driver else input), sort_keys=True), here().calls
    # Under an agent's step, which has no name worth showing, a scope is named after what was called.
    shown = [] if task.names else [callee] if driver else [calls[-1].name if calls else "graph"]
    identity = driver["identity"] if driver else ""
    return SubgraphCall(callee, digest(asked.encode()), list(map(str, calls)), shown, index, identity)


def task_of(running: RunningTask, scope: Scope | None, caller: Task | None) -> Task:
    """A node has a scope. A `@task`, or a node of a graph without checkpoints, has a caller."""
    scope = caller.scope if caller else scope
    assert scope
    is_unrecorded = caller is not None and (not running.is_call or caller.is_unrecorded)
    task = Task(running.id, running.namespace, running.name, scope, caller, running.answers, is_unrecorded)
    task.path = digest(ascii([task.around and task.around.path, running.path]).encode())[:12]
    return task


def note_places(session: Session, task: Task, running: RunningTask) -> None:
    """Of a node that the timeline shows."""
    if task.caller is None and task.scope.kind == "langgraph" and task.name not in (START, *task.scope.placed):
        task.scope.placed.add(task.name)
        scope, (node, routers) = "|".join(task.scope.names), runnables.callees_of_task(running.runnable)
        session.places.note(source.NODE, scope, task.name, node)
        session.places.note(source.ROUTER, scope, task.name, routers)


def links_of(session: Session, task: Task | None, emptied: Emptied) -> list[EnclosingTask]:
    if task is None:
        return []
    scope, answers = task.scope, task.answers()
    cell = session.codec.encoder().exact(answers) if answers else None
    link = EnclosingTask(
        scope.namespace, scope.step, task.namespace, task.id, cell, scope.finished_tasks(), dict(task.store_uses)
    )
    gone = emptied.get((scope.namespace, scope.step))
    link = replace(link, has_untracked=gone is None, emptied=gone, is_unrecorded=task.is_unrecorded)
    return [*(links_of(session, task.caller, emptied) if task.caller else scope.links), link]


def take(session: Session, loop: Loop, scope: Scope, is_input: bool) -> Snapshot:
    values, channels = loop.values(), loop.channels
    seconds = None if is_input else session.clock() - scope.started
    layout = scope.layout = scope.layout or ChannelLayout(
        state_layout.state_keys(channels), graph_changes.kinds_in(channels), loop.untracked_channels()
    )
    keys, input_keys = layout.keys, state_layout.input_keys(channels, values)
    encoder = session.codec.encoder()
    shown = {key: encoder.field(key, value) for key, value in state_layout.state_of(values, keys, input_keys).items()}
    cells = {key: cell for key, cell in shown.items() if key in keys and key not in input_keys}
    hidden, keeper = session.codec.encoder(), untracked_channels.UntrackedEncoder(session.codec, layout.untracked)
    if langgraph_names.SENDS in values:
        values[langgraph_names.SENDS] = list(map(keeper.send, values[langgraph_names.SENDS]))
    cells.update({key: hidden.field(key, value) for key, value in values.items() if key not in cells})
    lost = encoder.lost + [item for item in hidden.lost if item[0].startswith((f"/{state_layout.DRIVER}", "/__pregel"))]
    if layout.untracked:
        cells.update(keeper.cells(loop.untracked()))
    lost += keeper.lost.items()
    finished = [] if is_input else loop.finished()
    ran, following = [name for name, _ in finished], loop.next()
    if scope.kind == "smolagents":
        ran, gist = [name for name in ran if name != START], values.get(state_layout.DRIVER, {}).get("gist", "")
    else:
        changed = [key for key in keys if cells.get(key) != scope.cells.get(key) or ran == [START]]
        writes = [write for _, writes in finished for write in writes if write[0] in changed]
        gist = step_summaries.of_writes(_input_writes(values.get(START)) if is_input else writes)
    scope.cells, stops = cells, loop.stops_between(ran, following)
    assert scope.budget_from is not None
    info = CheckpointInfo(
        kind=scope.kind,
        number=None,
        born="" if is_input or scope.info is None else scope.info.born,
        budget_from=scope.budget_from,
        state=encoder.record(shown),
        keys=keys,
        input_keys=input_keys,
        ran=ran,
        next=following,
        lost=[[printable(path), name] for path, name in lost],
        slot=scope.slot,
        links=[replace(link, has_untracked=False, emptied=None) for link in scope.links] if stops else scope.links,
        failed=[name for name, writes in finished if langgraph_names.ERROR in dict(writes)],  # and went to a handler
        channels=layout.kinds,
        has_untracked=not stops,
    )
    # A subgraph's input is on the timeline once, as the state after `__start__`.
    is_plumbing = following == [START] and (scope.task is not None or scope.kind == "smolagents")
    sends = cells[langgraph_names.SENDS] if values.get(langgraph_names.SENDS) else None
    step = "" if is_input else scope.step
    return Snapshot(scope, cells, info, not is_plumbing, step, gist, seconds, sends, stops)


def _input_writes(pending: Any) -> list[tuple[str, Any]]:
    if not isinstance(pending, dict):
        return [(START, pending)]
    return [(str(key), value) for key, value in pending.items()]
