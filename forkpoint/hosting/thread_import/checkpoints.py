"""Gives each checkpoint of a line the cells and the mark that recording it would have."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from langgraph.constants import START

from forkpoint import pointers
from forkpoint.hosting.thread_import import graph_lookup, states, task_ids, unrestored
from forkpoint.hosting.thread_import.branches import COPIES, ThreadBranch, segments
from forkpoint.hosting.thread_import.states import RestoredState
from forkpoint.hosting.thread_import.thread import SavedCheckpoint, Thread
from forkpoint.integrations.langgraph import state_layout, step_summaries
from forkpoint.integrations.langgraph.snapshots import callee_of
from forkpoint.store import langgraph_names
from forkpoint.store.checkpoints import CheckpointInfo, EnclosingTask, SubgraphCall
from forkpoint.values.blobs import digest
from forkpoint.values.codec import ValueCodec

_NO_STEP = {"update": "update_state", "fork": "time travel"}
_GAP = "steps not saved"


@dataclass(frozen=True)
class ImportedGraphCall:
    """One call of one graph."""

    graph: Any
    slot: SubgraphCall
    names: list[str] = field(default_factory=list)
    links: list[EnclosingTask] = field(default_factory=list)


@dataclass(eq=False)
class ImportedCheckpoint:
    saved: SavedCheckpoint
    place: ImportedGraphCall
    before: ImportedCheckpoint | None
    checkpoint: dict[str, Any]
    cells: dict[str, str]
    info: CheckpointInfo
    tasks: list[tuple[str, str]]
    gist: str
    sends: str | None
    is_old: bool

    @property
    def is_shown(self) -> bool:
        """A subgraph's input is on the timeline once, as the state after `__start__`."""
        return not (self.place.links and self.info.next == [START])

    @property
    def never_ran(self) -> set[str]:
        """The nodes that the checkpoint before it has as next, and that its step did not run."""
        due = set(self.before.info.next) if self.before else set()
        return due - set(self.info.ran) if due & set(self.info.ran) else set()


class CheckpointConverter:
    def __init__(self, codec: ValueCodec, thread: Thread, graphs: graph_lookup.GraphLookup) -> None:
        self._codec, self._thread, self._graphs = codec, thread, graphs
        self._top = ImportedGraphCall(graphs.top, SubgraphCall(callee_of(list(graphs.top.nodes))))

    def of(self, line: ThreadBranch, before: ImportedCheckpoint | None) -> list[ImportedCheckpoint]:
        """In the timeline's order. `before` is the entry that led to the first."""
        found = []
        for saved in line.tops:
            before = self._entry(saved, self._top, before)
            found += [before, *sorted(self._inside(line, before), key=lambda entry: entry.saved.id)]
        return found

    def _inside(self, line: ThreadBranch, around: ImportedCheckpoint) -> Iterator[ImportedCheckpoint]:
        for call in line.calls.get(around.saved, ()):
            place, before = self._place(around, call), None
            for saved in call:
                before = self._entry(saved, place, before)
                yield before
                yield from self._inside(line, before)

    def _place(self, around: ImportedCheckpoint, call: list[SavedCheckpoint]) -> ImportedGraphCall:
        task_ids.move(call, around.saved, around.tasks if around.is_old else [])
        namespace = call[0].namespace
        tasks = [_task(around, part) for part in segments(namespace)[len(segments(around.saved.namespace)) :]]
        links, inside, (task_id, name) = [], around.saved.namespace, tasks[-1]
        for key, node in tasks:  # a node, and the `@task`s within it
            inside = "|".join(filter(None, [inside, f"{node}:{key}"]))
            links.append(
                EnclosingTask(around.saved.namespace, around.saved.id, inside, key, None, _early(around.saved, task_id))
            )
        if len(tasks) > 1 and langgraph_names.is_handler(tasks[1][1]):  # it runs after the node, not within it
            del tasks[0], links[0]
        ends = [self._thread.checkpoint(saved) for saved in (call[0], call[-1])]
        graph = self._graphs.called_by(around.place.graph, name, ends)
        nodes = list(graph.nodes if graph else graph_lookup.nodes_in(ends[1]))
        asked = json.dumps(self._codec.look(ends[0]["channel_values"].get(START)), sort_keys=True)
        count = namespace.rpartition("|")[2]
        slot = SubgraphCall(callee_of(nodes), digest(asked.encode()), index=int(count) if count.isdigit() else 0)
        names = [*around.place.names, *(node for _, node in tasks)]
        return ImportedGraphCall(graph, replace(slot, is_imported=True), names, [*around.place.links, *links])

    def _entry(
        self, saved: SavedCheckpoint, place: ImportedGraphCall, before: ImportedCheckpoint | None
    ) -> ImportedCheckpoint:
        state, encoder = states.of(self._thread, saved, place.graph, place.names), self._codec.encoder()
        if state.is_old:
            task_ids.adopt_writes(saved, state.tasks)
        seen = state_layout.state_of(state.values, state.keys, state.input_keys)
        shown = {key: encoder.field(key, value) for key, value in seen.items()}
        cells = {key: cell for key, cell in shown.items() if key in state.keys and key not in state.input_keys}
        hidden = {key: value for key, value in state.values.items() if key not in cells}
        cells.update({key: self._codec.encoder().exact(value) for key, value in hidden.items()})
        lost = list(unrestored.places_in({**seen, langgraph_names.SENDS: hidden.get(langgraph_names.SENDS)}))
        lost += [*map(list, encoder.lost), *([pointers.join([key]), "UntrackedValue"] for key in state.untracked)]
        if any(
            map(langgraph_names.is_handler, place.names)
        ):  # a stock saver keeps only the text of the handler's error
            lost.append([pointers.join([langgraph_names.ERROR]), "Exception"])
        is_first = saved.source == "input" or before is None
        info = CheckpointInfo(
            kind="langgraph",
            number=None,
            born=before.info.born if before and not is_first else saved.id,
            budget_from=_budget_from(saved, before),
            state=encoder.record(shown),
            keys=state.keys,
            input_keys=state.input_keys,
            ran=_ran(saved, before),
            next=[name for _, name in state.tasks],
            lost=lost,
            slot=place.slot,
            links=place.links,
            failed=_failed(saved, before),
        )
        sends = cells[langgraph_names.SENDS] if state.values.get(langgraph_names.SENDS) else None
        gist = _gist(self._thread, saved, state, cells, before)
        return ImportedCheckpoint(
            saved, place, before, state.checkpoint, cells, info, state.tasks, gist, sends, state.is_old
        )


def _task(around: ImportedCheckpoint, segment: str) -> tuple[str, str]:
    """Its id and name. The namespace of a subgraph with its own memory has only the name."""
    name, _, task_id = segment.partition(":")
    return task_id or next((key for key, node in around.tasks if node == name), ""), name


def _early(saved: SavedCheckpoint, task_id: str) -> list[str]:
    """The `@task`s whose results cannot have come from a task. A stock write has no time, but its path has an order."""
    paths = {write.task_id: write.task_path for write in saved.writes}
    returned = [write.task_id for write in saved.writes if write.channel == langgraph_names.RETURN]
    return [key for key in returned if task_id not in saved.finished or _started_before(paths[key], paths[task_id])]


def _started_before(other: str, path: str) -> bool:
    """The last part but one of a `@task`'s path is its number among those that its caller started."""
    theirs, ours = other.rsplit(", ", 2), path.rsplit(", ", 2)
    return len(theirs) == len(ours) == 3 and theirs[0] == ours[0] and theirs[1] < ours[1]


def _ran(saved: SavedCheckpoint, before: ImportedCheckpoint | None) -> list[str]:
    if saved.source == "input":
        return []
    if saved.source in COPIES:
        return [_NO_STEP[saved.source]]
    if before is None or saved.step != before.saved.step + 1:
        return [_GAP]
    wrote = set() if before.is_old else {write.task_id for write in before.saved.writes}
    nodes = getattr(before.place.graph, "nodes", {})
    handlers = [it for name in _failed(saved, before) if (it := getattr(nodes.get(name), "error_handler_node", None))]
    return [*(name for key, name in before.tasks if key in wrote), *handlers] or before.info.next


def _failed(saved: SavedCheckpoint, before: ImportedCheckpoint | None) -> list[str]:
    if before is None or saved.source != "loop" or saved.step != before.saved.step + 1:
        return []
    return [name for key, name in before.tasks if before.saved.written(key, langgraph_names.HANDLED)]


def _budget_from(saved: SavedCheckpoint, before: ImportedCheckpoint | None) -> int:
    """LangGraph counts its recursion limit anew with each `invoke`."""
    if saved.source in COPIES:
        return saved.step + 1
    was_resumed = before and any(write.channel == langgraph_names.RESUME for write in before.saved.writes)
    return saved.step if saved.source == "input" or before is None or was_resumed else before.info.budget_from


def _gist(
    thread: Thread,
    saved: SavedCheckpoint,
    state: RestoredState,
    cells: dict[str, str],
    before: ImportedCheckpoint | None,
) -> str:
    if saved.source == "input":
        given = state.values.get(START)
        pairs = given.items() if isinstance(given, dict) else [(START, given)]
        return step_summaries.of_writes([(str(key), value) for key, value in pairs])
    changed = [key for key in state.keys if key in cells and not (before and before.cells.get(key) == cells[key])]
    is_step = before and saved.source == "loop" and saved.step == before.saved.step + 1
    writes = [it for it in before.saved.writes if it.is_result and it.channel in changed] if before and is_step else []
    written = [(write.channel, thread.value(write.blob)) for write in writes]
    return step_summaries.of_writes(written or [(key, state.values[key]) for key in changed])
