"""A checked fork: what it would change, and the records that it starts with.

Checkpoints keep their ids and step numbers, because task ids, namespaces and interrupt ids are
hashed from them. The fork then resumes like any paused run. LangGraph's own time travel is not
used: it passes edits through reducers, and loses those made inside a subgraph.
"""

from __future__ import annotations

import itertools
import json
from dataclasses import asdict, dataclass, replace
from typing import Any

from forkpoint import pointers
from forkpoint.forking import broken_pairs, pending_calls, related_checkpoints
from forkpoint.forking.fork_request import EditedCheckpoint
from forkpoint.overrides import override
from forkpoint.store import langgraph_names, variable_changes
from forkpoint.store.checkpoints import StoredCheckpoint, TaskWrite
from forkpoint.store.new_runs import NewFork
from forkpoint.store.protocols import Reader
from forkpoint.store.run_options import EditedResult
from forkpoint.store.runs import RunRecord, TimelineRow
from forkpoint.text import one_line, storable
from forkpoint.values import diff

MOST_CHANGES_SHOWN, MOST_PENDING_SHOWN = 50, 8
MOST_CHANGES_SEARCHED = 2000


@dataclass(frozen=True)
class Fork:
    reader: Reader
    row: TimelineRow
    target: StoredCheckpoint
    edited: EditedCheckpoint
    around: related_checkpoints.RelatedCheckpoints
    answer: EditedResult | None
    only_replaces: bool

    def preview(self) -> dict[str, Any]:
        edited, around = self.edited, self.around
        return {
            "changes": self._changes(),
            "has_more_changes": len(self._differences(MOST_CHANGES_SHOWN + 1)) > MOST_CHANGES_SHOWN,
            **self._consequences(),
            "next": edited.next,
            "rerouted": edited.rerouted,
            "lost": edited.lost + [item for other, _ in around.checkpoints for item in other.info.lost],
            "lost_variables": self._lost_variables(),
            "notes": edited.notes,
            "kept": around.kept,
            "enclosing": around.enclosing,
            "journal": around.journal,
            "settled": around.settled,
        }

    def _lost_variables(self) -> list[list[str]]:
        codec, channel = self.reader.codec, variable_changes.CHANNEL
        cells = [it.cells.get(channel) for it in (self.target, *(other for other, _ in self.around.checkpoints))]
        cells += [it.cell for _, writes in self.around.checkpoints for it in writes if it.channel == channel]
        return variable_changes.lost(codec, (it for cell in cells for it in variable_changes.read(codec, cell)))

    def _consequences(self) -> dict[str, Any]:
        """The calls that are about to run, and what the edit leaves out of step."""
        read, edited = self.reader.codec.read, self.edited
        state, changes = read(edited.state), [] if self.answer else self._differences(MOST_CHANGES_SEARCHED)
        broken = broken_pairs.find(read(self.target.info.state), state, changes)
        if self.answer or not edited.next:
            calls = []
        elif self.target.info.kind == "smolagents":
            calls = pending_calls.of_agent(state)
        else:
            sends = read(edited.cells[langgraph_names.SENDS]) if edited.has_sends else None
            calls = pending_calls.of_graph(state, sends, broken.calls)
        return {
            "pending": [call.shown() for call in calls[:MOST_PENDING_SHOWN]],
            "more_pending": max(0, len(calls) - MOST_PENDING_SHOWN),
            "stale": list(map(asdict, pending_calls.stale(calls, changes))),
            "broken": list(map(asdict, broken.offers)),
        }

    def _differences(self, most: int) -> list[diff.ValueChange]:
        old, new = self.target.info.state, self.edited.state
        if self.answer:
            old, new = self.reader.call(self.answer.call).result or "null", self.answer.result
        found = diff.changes(self.reader.codec.read(old), self.reader.codec.read(new), in_place=self.only_replaces)
        return list(itertools.islice(found, most))

    def _changes(self) -> list[dict[str, Any]]:
        return [
            {
                "path": pointers.join(change.path),
                **{side: [value.json()] if value else [] for side, value in (("old", change.old), ("new", change.new))},
            }
            for change in self._differences(MOST_CHANGES_SHOWN)
        ]

    def records(self, run: RunRecord, status: str) -> NewFork:
        """What turns the draft run into a fork."""
        edited, around, summary = self.edited, self.around, self._summary()
        info = replace(
            self.target.info, state=edited.state, lost=edited.lost, next=edited.next, input_keys=edited.input_keys
        )
        checkpoint = {**self.target.checkpoint, **edited.bookkeeping, "channel_values": edited.cells}
        own: tuple[StoredCheckpoint, list[TaskWrite]] = replace(self.target, checkpoint=checkpoint, info=info), []
        row = replace(
            self.row,
            run=run.id,
            state=edited.state,
            unedited=self.row.unedited or self.row.state,
            gist=("" if self.answer else summary) or self.row.gist,  # the step's own has the values before the edit
            next=edited.next,
            lost=edited.lost,
            sends=edited.cells[langgraph_names.SENDS] if edited.has_sends else None,
        )
        forked = replace(
            run,
            status=status,
            replay=replace(run.replay, settled=around.settled, answer=self.answer),
            journal=around.journal,
            store_view=[*(run.store_view or []), *([None, write] for write in around.store_writes)],
        )
        checkpoints = [(self._copy(run, source), writes) for source, writes in (own, *around.checkpoints)]
        own_overrides = run.overrides[len(self.reader.run(str(run.parent)).overrides) :] if run.overrides else []
        changes = [
            "edited prompt" * (not own_overrides) if run.replay.prompt else summary,
            override.label(own_overrides),
            "recorded code" if run.recorded_code else "",
        ]
        edit = ", ".join(filter(None, changes)) or ("strict replay" if run.replay.is_strict else "")
        return NewFork(forked, edit, checkpoints, row)

    def _copy(self, run: RunRecord, source: StoredCheckpoint) -> StoredCheckpoint:
        info = source.info
        if info.number is not None and info.number > self.row.number:
            info = replace(info, number=None)  # a branch beside ours, from later than the fork's timeline shows
        if info.links:
            others = {*info.slot.others, *self.around.inputs.get(info.links[-1].task, ())} - {info.slot.input}
            info = replace(info, slot=replace(info.slot, others=sorted(others)))
        return replace(source, thread=run.id, info=info)

    def _summary(self) -> str:
        """The edit in a few words, for the family tree."""
        if self.answer:
            return storable(one_line(f"other result of {self.answer.name}", 48))
        changes = self._changes()
        if not changes:
            is_routed = self.edited.rerouted is not None and self.edited.next != self.target.info.next
            return "routed again" if is_routed else ""
        first = next((it for it in changes if it["new"]), changes[0])  # a replaced item can look removed and added
        keys = pointers.split(first["path"])
        name = ".".join(keys[-2:]) if keys[-1].isdigit() else keys[-1]
        if not first["new"]:
            words = f"removed {name}"
        elif len(text := json.dumps(first["new"][0], ensure_ascii=False)) <= 24:
            words = f"{name}={text}"
        else:
            words = f"{'edited' if first['old'] else 'added'} {name}"
        return storable(one_line(words, 48) + (f" +{len(changes) - 1}" if len(changes) > 1 else ""))
