"""Applies an edit to a LangGraph checkpoint, bypassing reducers."""

from __future__ import annotations

import typing
from dataclasses import replace
from typing import Any

from langchain_core.messages import AnyMessage
from langgraph.channels.base import BaseChannel
from langgraph.constants import START
from pydantic import BaseModel, ValidationError

from forkpoint import pointers
from forkpoint.edits import json_patch, part_access, type_hints
from forkpoint.edits.operations import Operation
from forkpoint.errors import EditError, RestoreError, nearest
from forkpoint.forking.fork_request import EditedCheckpoint, ForkRequest
from forkpoint.integrations.langgraph import edge_router, graph_changes, loaded_graphs, pending_sends, state_layout
from forkpoint.integrations.langgraph.internals import checkpoints
from forkpoint.integrations.langgraph.snapshots import callee_of
from forkpoint.integrations.loaded_agent import LoadedAgent
from forkpoint.store import langgraph_names
from forkpoint.store.checkpoints import StoredCheckpoint, next_version
from forkpoint.store.langgraph_names import node_of
from forkpoint.store.protocols import Reader
from forkpoint.values.codec import ValueCodec


def check(reader: Reader, loaded: LoadedAgent, stored: StoredCheckpoint, finished: list[str]) -> None:
    """Raises if today's code cannot go on from a checkpoint around the fork point, with these nodes finished."""
    graph, values = _read(reader, loaded, stored, finished)
    if graph:
        graph_changes.check_values(graph.channels, stored.info, values)


def _read(
    reader: Reader, loaded: LoadedAgent, stored: StoredCheckpoint, finished: list[str]
) -> tuple[Any, dict[str, Any]]:
    """Today's graph for a checkpoint, if it can be found, and the checkpoint's values."""
    graph = _graph_of(loaded, stored)
    for name in stored.info.next:
        if graph and name not in graph.nodes:
            raise RestoreError(
                f"The node {name!r} was to run next, but the graph no longer has it."
                f" Fork from an earlier checkpoint, or bring the node back. {nearest(name, set(graph.nodes) - {START})}"
            )
    values = {name: reader.codec.decode(cell) for name, cell in stored.cells.items()}
    if graph:
        graph_changes.check_joins(reader, graph.channels, stored, values, finished)
    return graph, values


def edit(reader: Reader, loaded: LoadedAgent, stored: StoredCheckpoint, request: ForkRequest) -> EditedCheckpoint:
    codec, (graph, values) = reader.codec, _read(reader, loaded, stored, [])
    stored = graph_changes.rescheduled(codec, graph, stored, values) if graph else stored
    info = stored.info
    state = state_layout.state_of(values, info.keys, info.input_keys)
    # Routing functions are the user's code, so a fork that was not asked to route again calls none.
    routes = graph and (request.reroute or (request.is_preview and request.operations))
    router = edge_router.Router(codec, loaded, graph, stored) if routes else None
    old_route, old_calls = router.route(state) if router else None, pending_sends.tool_calls(state)

    edited = _Editor(codec, graph, stored).apply(state, request.operations)
    edited = replace(edited, has_sends=bool(values.get(langgraph_names.SENDS)))
    if graph:
        held = {key: value for key, value in state.items() if key not in edited.input_keys}
        graph_changes.check_values(graph.channels, info, held)
        edited = replace(edited, notes=edited.notes + graph_changes.notes(graph, info, values))
    if router is None and not _validates(graph):  # the user's code has seen none of them
        left = _left_alone(state, request.operations) - set(info.input_keys)
        edited = replace(edited, untouched={stored.cells[key]: values[key] for key in left if key in info.keys})
    if edited.has_sends and edited.state != info.state:
        edited = pending_sends.follow(codec, edited, values[langgraph_names.SENDS], old_calls, state)
    return edge_router.decide(router, edited, old_route, state, request.reroute)


class _Editor:
    """Channels that the edit leaves alone keep their very cells."""

    def __init__(self, codec: ValueCodec, graph: Any, stored: StoredCheckpoint) -> None:
        self._codec, self._graph, self._mark = codec, graph, stored.info
        self._cells, self._versions = stored.cells, dict(stored.checkpoint["channel_versions"])
        self._updated = stored.checkpoint.get("updated_channels")
        self._has_input = START in self._cells
        today = graph and [name for name, channel in graph.channels.items() if isinstance(channel, BaseChannel)]
        self._keys = state_layout.state_keys(today) if graph else stored.info.keys

    def apply(self, state: dict[str, Any], operations: list[Operation]) -> EditedCheckpoint:
        codec, info = self._codec, self._mark
        left = _left_alone(state, operations)
        before = {key: codec.encoder().exact(value) for key, value in state.items() if key not in left}
        rejected = None if self._has_input else _rejections(self._graph, state)
        json_patch.apply(state, operations, _types(self._graph, self._keys), codec.look)
        if rejected is not None:
            _check_schema(self._graph, state, rejected)

        encoder, input_keys = codec.encoder(), self._input_keys(state)
        after = {key: encoder.field(key, value) for key, value in state.items() if key not in left}
        changed = [key for key in {**before, **after} if before.get(key) != after.get(key)]
        for key in changed:
            if self._has_input and key in (START, *input_keys, *info.input_keys):
                self._cells[START] = codec.encoder().exact(state_layout.input_of(state, input_keys))
            else:
                self._set_channel(key, after.get(key))

        shown = {key: value.text for key, value in codec.read(info.state).entries()}
        whole = encoder.record({key: after[key] if key in changed else shown[key] for key in state})
        lost = [*map(list, encoder.lost), *(item for item in info.lost if pointers.split(item[0])[0] not in before)]
        gone = [key for key in state if key in info.keys and key not in self._keys]
        notes = [f"Today's graph has no {key!r} in its state, so no node will see it." for key in gone]
        bookkeeping = {"channel_versions": self._versions, "updated_channels": self._updated}
        return EditedCheckpoint(self._cells, whole, lost, info.next, notes, bookkeeping, input_keys)

    def _input_keys(self, state: dict[str, Any]) -> list[str]:
        is_entrypoint = self._has_input and self._mark.next != [START]  # its input may have any key
        return [
            key for key in state if key in self._mark.input_keys or (is_entrypoint and key not in (*self._keys, START))
        ]

    def _set_channel(self, key: str, cell: str | None) -> None:
        if key not in self._keys:
            raise EditError(pointers.join([key]), f"the graph's state has no {key!r}. {nearest(key, self._keys)}")
        if cell is not None:
            self._cells[key] = cell
            self._versions.setdefault(key, next_version(None))
        elif self._graph and checkpoints.has_default(self._graph.channels[key]):
            raise EditError(pointers.join([key]), f"{key!r} has a reducer, so it always has a value. Empty it instead.")
        else:
            del self._cells[key]


def _left_alone(state: dict[str, Any], operations: list[Operation]) -> set[str]:
    """The keys that no operation reaches."""
    paths = [path for it in operations for path in (it.path, it.source) if path is not None]
    return set(state) - {path[0] for path in paths} if all(paths) else set()


def _validates(graph: Any) -> bool:
    schema = getattr(getattr(graph, "builder", None), "state_schema", None)
    return isinstance(schema, type) and issubclass(schema, BaseModel)


def _graph_of(loaded: LoadedAgent, stored: StoredCheckpoint) -> Any:
    """A subgraph is known by its nodes. One that a node builds afresh is not there to be found."""
    if not stored.info.links:
        return loaded.subject
    same = [
        it
        for it in loaded_graphs.graphs()
        if callee_of(list(it.nodes)) == stored.info.slot.callee and set(stored.info.keys) <= set(it.channels)
    ]
    if same:
        return same[0] if len({tuple(map(_code_of, it.nodes.values())) for it in same}) == 1 else None
    path = "|".join(node_of(link.task) for link in stored.info.links)
    declared = dict(loaded.subject.get_subgraphs(recurse=True)) if loaded.kind == "langgraph" else {}
    return declared.get(path) if stored.info.slot.index == 0 else None


def _code_of(node: Any) -> Any:
    function = getattr(node.bound, "func", None) or getattr(node.bound, "afunc", None)
    return getattr(function, "__code__", type(node.bound))


def _types(graph: Any, keys: list[str]) -> dict[str, Any]:
    if graph is None or not hasattr(graph, "builder"):
        return {}
    declared = type_hints.fields(graph.builder.state_schema) if isinstance(graph.builder.state_schema, type) else {}
    types = {key: declared.get(key, graph.channels[key].ValueType) for key in keys}
    for key in keys:
        reducer = getattr(graph.channels[key], "operator", None) or getattr(graph.channels[key], "reducer", None)
        if "messages" in getattr(getattr(reducer, "func", reducer), "__name__", "") and _is_bare_list(types[key]):
            types[key] = list[AnyMessage]
    return types


def _is_bare_list(hint: Any) -> bool:
    return all(typing.get_args(option) in ((), (Any,)) for option in type_hints.options(hint))


def _rejections(graph: Any, state: dict[str, Any]) -> dict[tuple[Any, ...], ValidationError] | None:
    """What a Pydantic state has against these values."""
    if not _validates(graph):
        return None
    schema = graph.builder.state_schema
    try:
        schema(**{key: value for key, value in state.items() if key in schema.model_fields})
    except ValidationError as error:
        return {tuple(item["loc"][:1]): error for item in error.errors()}
    return {}


def _check_schema(graph: Any, state: dict[str, Any], before: dict[tuple[Any, ...], ValidationError]) -> None:
    for place, error in (_rejections(graph, state) or {}).items():
        if place not in before:
            raise EditError(pointers.join(place), str(part_access.misfit_from(error, place)))
