"""Gives each graph that a task calls its own checkpoints back, when the task runs again."""

from __future__ import annotations

from dataclasses import replace

from ..recording.activity import Task
from ..recording.journal import name_in
from ..recording.marks import Slot
from ..recording.session import Session


def claim(session: Session, task: Task, wanted: Slot, resuming: bool) -> Slot:
    """LangGraph goes by the order in which they start, which threads do not keep."""
    if task.recorded_slots is None:
        task.recorded_slots = session.saver.slots_of(task.namespace) if resuming else []
    with session.activity.lock:
        free = [slot for slot in task.recorded_slots if slot.index not in task.claimed]
        fitting = [slot for slot in free if slot.callee == wanted.callee and _is_reachable(session, task, slot, wanted)]
        if fitting:
            slot = max(fitting, key=lambda slot: (slot.calls == wanted.calls) + 2 * (slot.input == wanted.input))
        else:
            slot = wanted
            if task.recorded_slots:
                taken = task.claimed | {slot.index for slot in task.recorded_slots}
                slot = replace(wanted, index=min(set(range(len(taken) + 1)) - taken))
        task.claimed.add(slot.index)
        return slot


def _is_reachable(session: Session, task: Task, slot: Slot, wanted: Slot) -> bool:
    """A graph inside a call that the journal answers is not entered again."""
    answered = any(session.journal.answers(task.namespace, call) for call in slot.calls)
    return not answered and [*map(name_in, slot.calls)] == [*map(name_in, wanted.calls)]
