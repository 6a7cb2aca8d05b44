"""Checks an edit, and seeds a new thread from a checkpoint.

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
from forkpoint.errors import InvalidError, UnavailableError, nearest
from forkpoint.forking import edited_result, stored, surroundings
from forkpoint.forking.fork_request import EditedCheckpoint, ForkRequest
from forkpoint.forking.stored import StoredCheckpoint
from forkpoint.hosting.loading.agent_setup import LoadedAgent
from forkpoint.integrations import agent_tools
from forkpoint.integrations.langgraph import state_editor, store_log
from forkpoint.integrations.langgraph.internals import SENDS
from forkpoint.replay.replay_options import EditedResult
from forkpoint.store import checkpoints
from forkpoint.store.postgres import notices
from forkpoint.store.postgres.connection import Database, Row
from forkpoint.store.postgres.saver import CellSaver
from forkpoint.store.postgres.writer import RunRow
from forkpoint.text import one_line, storable
from forkpoint.values import diff

MOST_CHANGES_SHOWN = 50


@dataclass(frozen=True)
class Fork:
    database: Database
    row: Row
    target: StoredCheckpoint
    edited: EditedCheckpoint
    around: surroundings.Surroundings
    answer: EditedResult | None
    only_replaces: bool

    @classmethod
    def check(cls, database: Database, opened: LoadedAgent, row_id: int, order: ForkRequest) -> Fork:
        """Stores nothing. Raises if the edit does not apply, or today's code cannot go on from here."""
        row = database.rows("select * from runs_checkpoint where id = %s", row_id)[0]
        target = stored.read(database, str(row["run_id"]), row["namespace"], row["checkpoint_id"])
        if any(link.is_unrecorded for link in target.mark.links):
            raise InvalidError(
                "This checkpoint is within a graph that has checkpointer=False, which can only run again from its"
                " start. Fork from the checkpoint before that graph's step."
            )
        around, answer = surroundings.gather(database, target), None
        only_replaces = all(it.op in ("replace", "test") for it in order.operations)
        _check_tools(database, row, order.tools)
        if order.call is not None:
            call = database.rows("select * from runs_call where id = %s", order.call)[0]
            answer, order = (
                edited_result.edit(database, call, order.operations, target.id),
                replace(order, operations=[]),
            )
        for checkpoint, writes in around.checkpoints:
            if checkpoint.mark.kind == "langgraph":
                state_editor.check(database, opened, checkpoint, surroundings.finished_nodes(checkpoint, writes))
        if target.mark.kind == "smolagents":
            if order.reroute:
                raise InvalidError("A smolagents agent has no edges, so there is nothing to route again.")
            from forkpoint.integrations.smolagents import (
                state_editor as agent_editing,  # smolagents may not be installed
            )

            edited = agent_editing.edit(database, target.cells, target.mark, order.operations)
        else:
            edited = state_editor.edit(database, opened, target, order)
        if opened.kind == "langgraph" and not store_log.is_rewound(own := opened.subject.store):
            edited.notes.append(
                f"The graph's {type(own).__name__} is not rewound: the fork reads and writes it as it is now."
            )
        return cls(database, row, target, edited, around, answer, only_replaces)

    def preview(self) -> dict[str, Any]:
        edited, around = self.edited, self.around
        return {
            "changes": self._changes(),
            "next": edited.next,
            "rerouted": edited.rerouted,
            "lost": edited.lost + [item for other, _ in around.checkpoints for item in other.mark.lost],
            "notes": edited.notes,
            "kept": around.kept,
            "enclosing": around.enclosing,
            "journal": around.journal,
            "settled": around.settled,
        }

    def _changes(self) -> list[dict[str, Any]]:
        old, new = self.target.mark.state, self.edited.state
        if self.answer:
            recorded = self.database.rows("select result from runs_call where id = %s", self.answer.call)[0]
            old, new = recorded["result"] or "null", self.answer.result
        found = diff.changes(self.database.read(old), self.database.read(new), in_place=self.only_replaces)
        return [
            {
                "path": pointers.join(change.path),
                **{side: [value.json()] if value else [] for side, value in (("old", change.old), ("new", change.new))},
            }
            for change in itertools.islice(found, MOST_CHANGES_SHOWN)
        ]

    def store(self, run: RunRow, status: str) -> None:
        """Turns the draft run into a fork, all at once."""
        with self.database.transaction():
            if not self.database.rows("select id from runs_run where id = %s and status = 'draft' for update", run.id):
                raise UnavailableError("The request for this fork was given up.")
            saver, edited = CellSaver(self.database), self.edited
            mark = replace(
                self.target.mark, state=edited.state, lost=edited.lost, next=edited.next, input_keys=edited.input_keys
            )
            checkpoint = {**self.target.checkpoint, **edited.bookkeeping, "channel_values": edited.cells}
            self._copy(saver, run, replace(self.target, checkpoint=checkpoint, mark=mark), [])
            for other, writes in self.around.checkpoints:
                self._copy(saver, run, other, writes)
            summary = self._summary()
            name = summary or ("strict replay" if run.replay.is_strict else "")
            self._add_row(run, "" if self.answer else summary)
            replay = json.dumps(asdict(replace(run.replay, settled=self.around.settled, answer=self.answer)))
            journal = json.dumps(self.around.journal)
            view = json.dumps([*(run.store_view or []), *([None, write] for write in self.around.store_writes)])
            self.database.update(
                "runs_run", run.id, status=status, journal=journal, store_view=view, edit=name, replay=replay
            )
            self.database.rows("select pg_notify(%s, %s)", notices.PAGES, notices.status_groups(run.id, run.family))

    def _copy(self, saver: CellSaver, run: RunRow, source: StoredCheckpoint, writes: list[Row]) -> None:
        mark = source.mark
        if mark.number is not None and mark.number > self.row["number"]:
            mark = replace(mark, number=None)  # a branch beside ours, from later than the fork's timeline shows
        if mark.links:
            others = {*mark.slot.others, *self.around.inputs.get(mark.links[-1].task, ())} - {mark.slot.input}
            mark = replace(mark, slot=replace(mark.slot, others=sorted(others)))
        address: Any = {"configurable": {"thread_id": run.id, "checkpoint_ns": source.namespace}}
        checkpoint: Any = source.checkpoint
        saver.put_cells(address, checkpoint, source.cells, {**source.metadata, checkpoints.KEY: mark.stored()})
        for write in writes:
            self.database.rows(
                "insert into checkpoint_writes (thread_id, checkpoint_ns, checkpoint_id, task_id, task_path, idx,"
                " channel, type, blob) values (%s, %s, %s, %s, %s, %s, %s, %s, %s)",
                run.id,
                source.namespace,
                source.id,
                *(write[column] for column in ("task_id", "task_path", "idx", "channel", "type", "blob")),
            )

    def _add_row(self, run: RunRow, summary: str) -> None:
        edited = self.edited
        copied = {column: value for column, value in self.row.items() if column not in ("id", "created_at", "drawn")}
        changed = {
            "run_id": run.id,
            "state": edited.state,
            "unedited": self.row["unedited"] or self.row["state"],
            "gist": summary or self.row["gist"],  # the step's own would show the values from before the edit
            "next": edited.next,
            "lost": json.dumps(edited.lost),
            "sends": edited.cells[SENDS] if edited.has_sends else None,
        }
        self.database.insert("runs_checkpoint", **{**copied, **changed})

    def _summary(self) -> str:
        """The edit in a few words, for the family tree."""
        if self.answer:
            return storable(one_line(f"other result of {self.answer.name}", 48))
        changes = self._changes()
        if not changes:
            is_routed = self.edited.rerouted is not None and self.edited.next != self.target.mark.next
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


def _check_tools(database: Database, row: Row, chosen: list[str]) -> None:
    """A stub for a misspelt name would leave the real tool to run."""
    if chosen:
        query = (
            "select distinct call.name from runs_call as call join runs_run as run on run.id = run_id"
            " where call.kind = 'tool' and family = (select family from runs_run where id = %s)"
        )
        called = [it["name"] for it in database.rows(query, row["run_id"])]
        known = called if set(chosen) <= set(called) else [*called, *agent_tools.names()]
        for name in set(chosen) - set(known):
            raise InvalidError(f"by_tool names {name!r}, and the agent has no such tool. {nearest(name, known)}")
