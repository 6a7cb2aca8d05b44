"""Gives each graph that a task calls its own checkpoints back, when the task runs again."""

from __future__ import annotations

import json
from dataclasses import replace

from forkpoint.errors import RestoreError
from forkpoint.integrations.langgraph.graph_session import GraphSession
from forkpoint.recording.steps import Task
from forkpoint.store.calls import CallKey
from forkpoint.store.checkpoints import SubgraphCall


def claim(session: GraphSession, task: Task, wanted: SubgraphCall, resuming: bool) -> SubgraphCall:
    """LangGraph goes by the order in which they start, which threads do not keep."""
    if task.recorded_slots is None:
        task.recorded_slots = session.reader.subgraph_calls(session.run.id, task.namespace) if resuming else []
    with session.activity.lock:
        free = [_completed(slot, wanted) for slot in task.recorded_slots if slot.index not in task.claimed]
        possible = [
            slot for slot in free if slot.callee == wanted.callee and _is_reachable(session, task, slot, wanted)
        ]
        # An input with a uuid in it matches nothing and takes the next slot. Another call's known input must not.
        fitting = [slot for slot in possible if wanted.input not in slot.others or _is_same_call(slot, wanted)]
        if (wanted.callee, wanted.input) in task.taken_inputs:
            raise RestoreError(
                "Subgraphs that run side by side started in another order, and one was given another's checkpoint."
                " Fork again once the parent has finished this step, or fork from the checkpoint before it."
            )
        if fitting:
            slot = max(fitting, key=lambda slot: (slot.calls == wanted.calls) + 2 * (slot.input == wanted.input))
            slot = next((earlier for earlier in possible if earlier.index in slot.after), slot)
            if slot.input != wanted.input and not _is_same_call(slot, wanted):
                task.taken_inputs.add((slot.callee, slot.input))
        else:
            slot = wanted
            if task.recorded_slots:
                taken = task.claimed.keys() | {slot.index for slot in task.recorded_slots}
                slot = replace(wanted, index=min(set(range(len(taken) + 1)) - taken))
                slot = replace(slot, after=[at for at, it in task.claimed.items() if it == (slot.callee, slot.input)])
        task.claimed[slot.index] = wanted.callee, wanted.input
        return replace(slot, is_imported=False)


def _completed(slot: SubgraphCall, wanted: SubgraphCall) -> SubgraphCall:
    """An imported slot may be that of any graph which has its nodes, within any call."""
    if slot.is_imported and wanted.callee[:1] == "[" and set(json.loads(slot.callee)) <= set(json.loads(wanted.callee)):
        return replace(slot, callee=wanted.callee, calls=wanted.calls)
    return slot


def _is_same_call(slot: SubgraphCall, wanted: SubgraphCall) -> bool:
    return bool(wanted.calls) and slot.calls == wanted.calls and not slot.is_imported


def _is_reachable(session: GraphSession, task: Task, slot: SubgraphCall, wanted: SubgraphCall) -> bool:
    """A graph inside a call that the journal answers is not entered again."""
    answered = any(session.journal.answers(task.place, CallKey.parse(call)) for call in slot.calls)
    return not answered and slot.call_names == wanted.call_names
