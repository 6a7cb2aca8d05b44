"""Holds a node for a person before it runs."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from ..approvals.asks import Ask, Verdict
from ..recording.activity import Task
from ..recording.session import Session
from ..replay import stand_ins, writes
from .internals.tasks import Change, RunningTask

_CUT_SHORT = "A crash cut this node short after it was approved. It may have done some or all of its work."


def is_held(running: RunningTask) -> bool:
    """Also in a graph that is not recorded. A smolagents agent's own steps are not nodes."""
    session = Session.current
    if session is None or running.name not in session.run.policy.nodes:
        return False
    task = session.activity.task()
    return task is not None and not (task.id == running.id and task.scope.kind == "smolagents" and not task.caller)


def hold(running: RunningTask) -> AbstractContextManager[Change]:
    """Blocks until it is decided. A rejection raises, since no edge says where to go in its place."""
    here = Session.in_step()
    assert here
    session, task = here
    if stand_in := _recorded(session, task, running):
        return nullcontext(stand_in)
    verdict = _verdict(session, task, running)
    if verdict.decision == "reject":
        raise PermissionError(verdict.refusal(f"the node {running.name}"))
    if verdict.decision == "respond":
        return nullcontext(Change(running.input, [verdict.value]))
    return _approved(session, verdict)


def _recorded(session: Session, task: Task, running: RunningTask) -> Change | None:
    """In a strict replay it does not run, unless the fork starts inside it."""
    start = session.follower.counterpart(task.scope.namespace)
    if start is None or task.is_unrecorded or session.journal.slots_ahead(task):
        return None
    if (found := writes.of_task(session.database, str(session.run.parent), start, running.path)) is None:
        return None
    session.calls.write_again(found.store)
    session.recording.pass_over(found.task)
    session.output.log("note", running.name + stand_ins.HELD)
    return Change(running.input, writes=found.channels)


def _verdict(session: Session, task: Task, running: RunningTask) -> Verdict:
    ask = Ask("node", running.input, running.name)
    key = session.holds.key(task, running.name, ["node", session.database.look(running.input)])
    key = session.holds.earlier_key(task, key, running.input)
    for crashes in itertools.count():
        verdict = session.holds.ask(task, ask, f"{key} after {crashes}")
        if not verdict.was_begun:
            return verdict
        ask = Ask("in_doubt", verdict.value, running.name, description=_CUT_SHORT)
    raise AssertionError


@contextmanager
def _approved(session: Session, verdict: Verdict) -> Iterator[Change]:
    with session.desk.carrying_out(verdict):
        yield Change(verdict.value)
