"""Marks the steps that start again in a new process, for the timeline.

A step gets a log row of the kind `cut` when it loses its process. That becomes `restart` when another process takes
the run, which may never happen.
"""

from __future__ import annotations

from forkpoint.text import printable
from runs.models import Approval, Checkpoint, Log, Run, Status
from runs.queries import timeline

LET_GO = "The run's process was let go while the run was paused or waiting. The step starts again in a new one."


def note_lost_process(run: Run, reason: str) -> None:
    """Call it with the run locked, and still as its process left it."""
    steps = timeline.open_steps(run)
    is_going = run.status == Status.RUNNING and not is_due_to_stop(run)
    begun = [step for step in steps if is_going or _has_begun(run, step)]
    for step in begun:
        Log.objects.create(run=run, step=step.key, node="", kind="cut", text=printable(reason))
    if steps and not begun and run.status == Status.RUNNING:
        Log.objects.create(run=run, step=steps[-1].key, node="", kind="note", text=printable(reason))


def note_new_process(run: Run) -> None:
    if run.worker is not None:
        Log.objects.filter(run=run, kind="cut").update(kind="restart")


def is_due_to_stop(run: Run) -> bool:
    """Whether it has reached a breakpoint or a pause, and not yet stopped there."""
    return bool(run.stop_due or (run.stop_due == "" and run.pause))


def _has_begun(run: Run, step: timeline.Step) -> bool:
    """A run at rest is inside a step that has made a call, has asked something, or has entered another graph."""
    row = step.checkpoint
    inner = Checkpoint.objects.filter(run=run, number__gt=row.number, enclosing__contains=[row.namespace])
    asked = Approval.objects.filter(run=run, step=step.key).exclude(kind="node")  # a held node has yet to start
    return bool(step.calls) or asked.exists() or inner.exists()
