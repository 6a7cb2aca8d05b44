"""Applies an edit to a LangGraph checkpoint, bypassing reducers."""

from __future__ import annotations

import gc
import json
import typing
from typing import Any

from langchain_core.messages import AnyMessage
from langgraph.channels import BaseChannel
from langgraph.constants import START
from langgraph.pregel import Pregel
from pydantic import BaseModel, ValidationError

from .. import pointers
from ..edits import hints, parts, patching
from ..edits.operations import Operation
from ..errors import EditError, RestoreError, nearest
from ..forking.edited import Edited
from ..forking.stored import Stored
from ..loading.opening import Opened
from ..recording.database import Database
from ..recording.saver import CellSaver
from . import internals, layout, routing, sends
from .watching import callee_of


def check(database: Database, opened: Opened, stored: Stored) -> tuple[Any, dict[str, Any]]:
    """Today's graph for a checkpoint, if it can be found, and the checkpoint's values."""
    graph = _graph_of(opened, stored)
    for name in stored.mark.next:
        if graph and name not in graph.nodes:
            raise RestoreError(
                f"The node {name!r} was to run next, but the graph no longer has it."
                f" Fork from an earlier checkpoint, or bring the node back. {nearest(name, set(graph.nodes) - {START})}"
            )
    return graph, {name: database.decode(cell) for name, cell in stored.cells.items()}


def edit(database: Database, opened: Opened, stored: Stored, operations: list[Operation], reroute: bool) -> Edited:
    mark = stored.mark
    graph, values = check(database, opened, stored)
    keys = (
        layout.state_keys(name for name, it in graph.channels.items() if isinstance(it, BaseChannel))
        if graph
        else mark.keys
    )
    state = layout.state_of(values, mark.keys, mark.input_keys)
    before = {key: database.encoder().exact(value) for key, value in state.items()}
    rejected = _rejections(graph, state) if START not in values else None
    router = routing.Router(database, opened, graph, stored) if graph and (operations or reroute) else None
    old_route, old_calls = router.route(state) if router else None, sends.tool_calls(state)

    patching.apply(state, operations, _types(graph, keys), database.look)
    encoder = database.encoder()
    shown = {key: encoder.field(key, value) for key, value in state.items()}
    changed = [key for key in {**before, **shown} if before.get(key) != shown.get(key)]
    if rejected is not None:
        _check_schema(graph, state, rejected)
    takes_any_input = START in values and not hasattr(graph, "builder") and mark.next != [START]
    input_keys = [key for key in state if key in mark.input_keys or (takes_any_input and key not in (*keys, START))]

    cells, versions = stored.cells, dict(stored.checkpoint["channel_versions"])
    for key in changed:
        if START in values and key in (START, *input_keys, *mark.input_keys):
            cells[START] = database.encoder().exact(layout.input_of(state, input_keys))
        elif key not in keys:
            raise EditError(pointers.join([key]), f"the graph's state has no {key!r}. {nearest(key, keys)}")
        elif key in state:
            cells[key] = shown[key]
            versions.setdefault(key, CellSaver.next_version(None))
        elif graph and internals.whole(graph.channels[key].from_checkpoint(internals.MISSING)) is not internals.MISSING:
            raise EditError(pointers.join([key]), f"{key!r} has a reducer, so it always has a value. Empty it instead.")
        else:
            del cells[key]
    old_cells = {
        key: json.dumps(value.cell, separators=(",", ":")) for key, value in database.read(mark.state).entries()
    }
    state_cell = (
        encoder.record({key: shown[key] if key in changed else old_cells[key] for key in state})
        if changed
        else mark.state
    )
    lost = [list(item) for item in encoder.lost] + [
        item for item in mark.lost if pointers.split(item[0])[0] not in before
    ]
    notes = [
        f"Today's graph has no {key!r} in its state, so no node will see it."
        for key in state
        if key in mark.keys and key not in keys
    ]
    edited = Edited(
        cells,
        state_cell,
        lost,
        mark.next,
        notes,
        {"channel_versions": versions},
        input_keys,
        None,
        bool(values.get(internals.SENDS)),
    )
    if changed and edited.has_sends:
        edited = sends.follow(database, edited, values[internals.SENDS], old_calls, state)
    return routing.decide(router, edited, old_route, state, reroute)


def _graph_of(opened: Opened, stored: Stored) -> Any:
    """A subgraph is known by its nodes. One that a node builds afresh is not there to be found."""
    if not stored.mark.links:
        return opened.subject
    graphs = [item for item in gc.get_objects() if issubclass(type(item), Pregel) and hasattr(item, "channels")]
    same = [
        it
        for it in graphs
        if callee_of(list(it.nodes)) == stored.mark.slot.callee and set(stored.mark.keys) <= set(it.channels)
    ]
    if same:
        return same[0] if len({tuple(map(_code_of, it.nodes.values())) for it in same}) == 1 else None
    path = "|".join(link.task.rpartition("|")[2].partition(":")[0] for link in stored.mark.links)
    declared = dict(opened.subject.get_subgraphs(recurse=True)) if opened.kind == "langgraph" else {}
    return declared.get(path) if stored.mark.slot.index == 0 else None


def _code_of(node: Any) -> Any:
    function = getattr(node.bound, "func", None) or getattr(node.bound, "afunc", None)
    return getattr(function, "__code__", type(node.bound))


def _types(graph: Any, keys: list[str]) -> dict[str, Any]:
    if graph is None or not hasattr(graph, "builder"):
        return {}
    declared = hints.fields(graph.builder.state_schema) if isinstance(graph.builder.state_schema, type) else {}
    types = {key: declared.get(key, graph.channels[key].ValueType) for key in keys}
    for key in keys:
        reducer = getattr(graph.channels[key], "operator", None) or getattr(graph.channels[key], "reducer", None)
        if "messages" in getattr(getattr(reducer, "func", reducer), "__name__", "") and _is_bare_list(types[key]):
            types[key] = list[AnyMessage]
    return types


def _is_bare_list(hint: Any) -> bool:
    return all(typing.get_args(option) in ((), (Any,)) for option in hints.options(hint))


def _rejections(graph: Any, state: dict[str, Any]) -> dict[tuple[Any, ...], ValidationError] | None:
    """What a Pydantic state has against these values."""
    schema = getattr(getattr(graph, "builder", None), "state_schema", None)
    if not isinstance(schema, type) or not issubclass(schema, BaseModel):
        return None
    try:
        schema(**{key: value for key, value in state.items() if key in schema.model_fields})
    except ValidationError as error:
        return {tuple(item["loc"][:1]): error for item in error.errors()}
    return {}


def _check_schema(graph: Any, state: dict[str, Any], before: dict[tuple[Any, ...], ValidationError]) -> None:
    for place, error in (_rejections(graph, state) or {}).items():
        if place not in before:
            raise EditError(pointers.join(place), str(parts.misfit_from(error, place)))
