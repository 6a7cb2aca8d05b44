"""Applies an edit to a smolagents checkpoint. It needs no agent, so any depth works alike."""

from __future__ import annotations

import functools
import json
from typing import Any

from smolagents.memory import ActionStep, MemoryStep, PlanningStep, TaskStep

from forkpoint import pointers
from forkpoint.edits import json_patch
from forkpoint.edits.operations import Operation
from forkpoint.errors import EditError, nearest
from forkpoint.forking.fork_request import EditedCheckpoint
from forkpoint.integrations.langgraph.state_layout import DRIVER
from forkpoint.integrations.smolagents import actions, snapshots
from forkpoint.integrations.smolagents.sandbox import backends
from forkpoint.integrations.smolagents.sandbox.protocol import Edit
from forkpoint.store.checkpoints import CheckpointInfo
from forkpoint.values.codec import ValueCodec

_TYPES = {
    "task": str,
    "system_prompt": str,
    "memory": list[ActionStep | TaskStep | PlanningStep | MemoryStep],
    "variables": dict[str, Any],
    "action": Any,
}


def edit(
    codec: ValueCodec, cells: dict[str, str], info: CheckpointInfo, operations: list[Operation]
) -> EditedCheckpoint:
    values = {name: codec.decode(cell) for name, cell in cells.items()}
    keeper, place = snapshots.AgentSnapshots(codec), values[DRIVER]
    keeper.restore_variables(values["variables"])
    state = {key: values[key] for key in ("task", "system_prompt")}
    state.update(
        memory=keeper.release(values["memory"]), variables=keeper.variables(), action=keeper.release(values["action"])
    )
    before = {key: codec.look(value) for key, value in state.items()}
    apply = functools.partial(json_patch.apply, state, types=_TYPES, look=codec.look)
    if sandbox := backends.kind_of(variables := keeper.interpreter.variables):
        backends.named(sandbox).edit(variables, Edit(state, operations, apply, codec.look, keeper.state))
    else:
        apply(operations)
    _check_keys(state)
    changed = {key for key in _TYPES if json.dumps(codec.look(state[key])) != json.dumps(before[key])}
    notes = _stale_output(before, state, codec) if "variables" in changed else []
    views = [name for name in place["views"] if name in state["variables"]]
    notes += [
        f"{name} was a view of another value. It comes back as a copy that no longer follows it." for name in views
    ]

    if executor := place.get("executor"):
        notes.append(f"The code ran in {executor}, whose variables are not recorded. The fork starts without them.")

    if "task" in changed or "memory" in changed:
        changed |= _align_task(state, before["task"], "task" in changed)
    if "action" in changed:
        if place["next"] != "act":
            raise EditError("/action", "nothing is about to run here. Fork from the checkpoint after a think step.")
        reply, state["action"] = actions.rewritten(
            keeper.release(place["reply"]), place["syntax"], before["action"], state["action"]
        )
        place["reply"] = keeper.hold(reply)
    if "memory" in changed and place["answered"]:
        _align_answer(state["memory"], before["memory"], place, keeper, codec)
    if not sandbox:
        _set_variables(keeper, state["variables"])

    held = {
        **state,
        "memory": keeper.hold(state["memory"]),
        "variables": keeper.hold_variables(),
        "action": keeper.hold(state["action"]),
    }
    encoder = codec.encoder()
    encoded = {key: encoder.field(key, held[key]) for key in _TYPES}
    new = {**cells, **{key: encoded[key] for key in changed}, DRIVER: codec.encoder().exact(place)}
    lost = [list(item) for item in encoder.lost] + [item for item in info.lost if item[0].startswith(f"/{DRIVER}/team")]
    return EditedCheckpoint(new, encoder.record({key: new[key] for key in _TYPES}), lost, info.next, notes)


def _check_keys(state: dict[str, Any]) -> None:
    for key in state.keys() - _TYPES.keys():
        raise EditError(pointers.join([key]), f"an agent's state has no {key!r}. {nearest(key, _TYPES)}")
    for key in _TYPES:
        if key not in state or (state[key] is None and key != "action"):
            raise EditError(f"/{key}", f"an agent's state must keep its {key}.")
    for index, step in enumerate(state["memory"]):
        if not isinstance(step, MemoryStep):
            raise EditError(f"/memory/{index}", 'memory holds steps, such as {"$type": "TaskStep", "task": "…"}.')


def _align_task(state: dict[str, Any], old: str, task_changed: bool) -> set[str]:
    """The prompt is built from memory, and plans from `task`: an edit to either changes both."""
    latest = next((step for step in reversed(state["memory"]) if isinstance(step, TaskStep)), None)
    if latest is None or latest.task == state["task"]:
        return set()
    if task_changed:
        latest.task = state["task"]
    elif state["task"] == old:
        state["task"] = latest.task
    return {"task", "memory"}


def _align_answer(memory: list[Any], before: list[Any], place: dict[str, Any], keeper: Any, codec: ValueCodec) -> None:
    """Once the agent has answered, the last step's output is where that answer shows."""
    last = memory[-1] if memory else None
    if (
        isinstance(last, ActionStep)
        and last.is_final_answer
        and codec.look(last.action_output) != before[-1].get("action_output")
    ):
        place["answer"] = keeper.hold(last.action_output)


def _set_variables(keeper: snapshots.AgentSnapshots, edited: dict[str, Any]) -> None:
    shown, interpreter = keeper.variables(), keeper.interpreter
    for name in shown.keys() - edited.keys():
        for names in (interpreter.variables, interpreter.functions, keeper.state):
            names.pop(name, None)
    for name, value in edited.items():
        if name in shown and value is shown[name]:
            continue
        if keeper.has_code:
            interpreter.variables[name] = value
        if name in keeper.state or not keeper.has_code:
            keeper.state[name] = value  # the next turn sends these to the interpreter again


def _stale_output(before: dict[str, Any], state: dict[str, Any], codec: ValueCodec) -> list[str]:
    said = " ".join(str(step.get("observations") or step.get("task") or "") for step in before["memory"])
    still_said = " ".join(
        str(getattr(step, "observations", None) or getattr(step, "task", "")) for step in state["memory"]
    )
    now = codec.look(state["variables"])
    edited = [name for name, old in before["variables"].items() if name in now and now[name] != old]
    printed = [
        name
        for name in edited
        if any(text in said and text in still_said for text in _texts(before["variables"][name], now[name]))
    ]
    return [
        f"The model still sees the old value of {name} in earlier output. To change that too, edit the step in memory."
        for name in printed
    ]


def _texts(old: Any, new: Any) -> list[str]:
    """How the parts that changed would have been printed."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [text for key in old for text in _texts(old[key], new.get(key))]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [text for pair in zip(old, new, strict=True) for text in _texts(*pair)]
    return [] if old == new or old == "" else [str(old)]
