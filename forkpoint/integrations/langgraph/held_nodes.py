"""Holds a node for a person before it runs."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from forkpoint.approvals.decisions import ApprovalRequest, Decision
from forkpoint.integrations.files import other_processes, run_files
from forkpoint.integrations.langgraph.graph_session import GraphSession
from forkpoint.integrations.langgraph.internals.tasks import RunningTask, TaskOverride
from forkpoint.recording.steps import Task
from forkpoint.replay import recorded_writes, skipped_nodes

_WROTE = "When this step was recorded, it wrote to {}. That cannot be replayed, so running it may write there again."
_CUT_SHORT = "A crash cut this node short after it was approved. It may have done some or all of its work."


def is_held(running: RunningTask) -> bool:
    """Also in a graph that is not recorded. A smolagents agent's own steps are not nodes."""
    session = GraphSession.current()
    if session is None or (task := session.activity.task()) is None:
        return False
    if not (_needs_approval(session, running) or session.effects.earlier.targets(task)):
        return False
    return not (task.id == running.id and task.scope.kind == "smolagents" and not task.caller)


def _needs_approval(session: GraphSession, running: RunningTask) -> bool:
    return running.name in session.run.policy.nodes or bool(session.effects.written_by(running.name))


def hold(running: RunningTask) -> AbstractContextManager[TaskOverride]:
    """Blocks until it is decided. A rejection raises, since no edge says where to go in its place."""
    step = GraphSession.in_step()
    assert step
    session, task = step
    if stand_in := _recorded(session, task, running):
        return nullcontext(stand_in)
    written = session.effects.written_by(running.name)
    decided = _decision(session, task, running, _about(written) if written else "")
    if decided.decision == "reject":
        raise PermissionError(decided.refusal(f"the node {running.name}"))
    if decided.decision == "respond":
        return nullcontext(TaskOverride(running.input, [decided.value]))
    task.home.writable.update(written, session.effects.earlier.targets(task))
    session.effects.earlier.allow(task)
    return _approved(session, decided)


def _about(written: list[str]) -> str:
    return f"{_WROTE.format(', '.join(written))} {other_processes.caution_about(written)}".strip()


def _recorded(session: GraphSession, task: Task, running: RunningTask) -> TaskOverride | None:
    """In a strict replay it does not run, unless the fork starts inside it."""
    start = session.follower.counterpart(task.scope.namespace)
    if start is None or task.is_unrecorded or session.journal.slots_ahead(task):
        return None
    if (found := recorded_writes.of_task(session.reader, str(session.run.parent), start, running.path)) is None:
        return None
    session.calls.write_again(found.store)
    session.variables.repeat(found.variables)
    session.recorded_calls.pass_over(found.task)
    run_files.stand_in_for(session, found.task)
    session.output.log("note", running.name + skipped_nodes.HELD)
    return TaskOverride(running.input, writes=found.channels)


def _decision(session: GraphSession, task: Task, running: RunningTask, description: str) -> Decision:
    ask = ApprovalRequest("node", running.input, running.name, description=description)
    key = session.activity.next_key(task, running.name, ["node", session.codec.look(running.input)])
    key, earlier = session.holds.earlier_key(task, key, running.input), session.effects.earlier
    prefix = str(key)
    if earlier.targets(task):
        prefix, about = f"{key} {earlier.key(task)}", earlier.description(task, running.name)
        first = session.holds.ask(task, ask, f"{key} after 0") if _needs_approval(session, running) else None
        if first and first.decision in ("reject", "respond"):
            return first
        ask = ApprovalRequest("in_doubt", first.value if first else running.input, running.name, description=about)
    for crashes in itertools.count():
        decided = session.holds.ask(task, ask, f"{prefix} after {crashes}")
        if not decided.was_begun:
            return decided
        ask = ApprovalRequest("in_doubt", decided.value, running.name, description=_CUT_SHORT)
    raise AssertionError


@contextmanager
def _approved(session: GraphSession, decided: Decision) -> Iterator[TaskOverride]:
    with session.approvals.carrying_out(decided):
        yield TaskOverride(decided.value)
