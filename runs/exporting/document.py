"""The export, version 1. docs/sharing.md describes it."""

from __future__ import annotations

import json
from collections import defaultdict
from typing import Any, cast

from django.utils import timezone

from forkpoint import pointers
from forkpoint.masking import hide_settings
from forkpoint.values import diff
from runs.actions.inputs import title_of
from runs.costs import spending
from runs.exporting import shapes
from runs.exporting.secrets import Mask
from runs.exporting.table import Table
from runs.models import Approval, Call, Log, Run
from runs.queries import logs, runs, timeline, values
from runs.queries.finding import notes
from runs.snapshots import one_moment

FORMAT = "forkpoint.export"
VERSION = 1

_NOTHING = '["dict",[]]'


@one_moment()
def of(key: object, whole_family: bool) -> shapes.Export:
    run = runs.get(key)
    members = [it.run.id for it in runs.family(run) if not it.run.is_deleted] if whole_family else [run.id]
    writer, found = _Writer(run), Run.objects.in_bulk(members)
    return {
        "format": FORMAT,
        "version": VERSION,
        "exported_at": timezone.now().isoformat(),
        "run": str(run.id),
        "runs": [writer.run(found[member]) for member in members],
        "checkpoints": writer.checkpoints,
        "values": writer.table.entries,
    }


def as_json(document: shapes.Export) -> str:
    return json.dumps(document, separators=(",", ":"))


class _Writer:
    def __init__(self, run: Run) -> None:
        self._cells = values.reader()
        self._mask = Mask(run, self._cells)
        self.table = Table(self._mask.text)
        self.checkpoints: list[shapes.ExportedCheckpoint] = []
        self._places: dict[int, int] = {}
        self._logs: dict[Any, list[Log]] = defaultdict(list)
        self._approvals: dict[Any, list[Approval]] = defaultdict(list)
        self._read: set[Any] = set()

    def run(self, run: Run) -> shapes.ExportedRun:
        rows, unfinished, mask = list(timeline.checkpoints(run)), timeline.open_steps(run), self._mask
        steps = timeline.steps([row for row in rows if row.pk not in self._places])
        self._read_in_bulk([*steps, *unfinished])
        for step in steps:
            self._places[step.checkpoint.pk] = len(self.checkpoints)
            self.checkpoints.append(self._checkpoint(step))
        first, turns = (values.read(cell, self._cells).json() for cell in (run.input, run.turns))
        given = mask.json({"input": first, **hide_settings({"config": run.config, "context": run.context})})
        spent = spending.of_run(run)
        return {
            "id": str(run.id),
            "agent": run.agent,
            "kind": run.kind,
            "origin": run.origin,
            "label": run.label or None,
            "sandbox": run.sandbox,
            "sandbox_from": run.sandbox_from,
            "executor": run.executor or None,
            "name": mask.text(run.name) or None,
            "title": title_of(given["input"]),
            "status": run.status,
            "created_at": run.created_at.isoformat(),
            "parent": {"run": str(run.parent_id), "checkpoint": cast(int, run.forked_at)} if run.parent_id else None,
            "edit": mask.summary(run.edit) or None,
            "input": given["input"],
            "config": given["config"],
            "context": given["context"],
            "turns": [{"after": after, "input": mask.json(said)} for after, said in turns],
            "output": self._value(run.output),
            "error": run.error and mask.text(run.error),
            "seconds": None if run.imported else run.seconds,
            "usage": {
                "input_tokens": run.input_tokens,
                "output_tokens": run.output_tokens,
                "cost": spent.cost,
                "unpriced_calls": spent.unpriced_calls,
            },
            "notes": [
                {"checkpoint": number, "text": mask.text(note.text), "author": note.author}
                for number, note in notes.of(run).items()
            ],
            "timeline": [self._places[row.pk] for row in rows],
            "unfinished": [{"after": step.checkpoint.number, **self._step(step)} for step in unfinished],
        }

    def _read_in_bulk(self, steps: list[timeline.Step]) -> None:
        holders = {step.run for step in steps} - self._read
        self._read |= holders
        for log in Log.objects.filter(run__in=holders).order_by("id"):
            self._logs[log.run_id, log.step].append(log)
        for approval in Approval.objects.filter(run__in=holders).order_by("created_at", "position"):
            self._approvals[approval.run_id, approval.step].append(approval)
        cells = [step.checkpoint.state for step in steps]
        cells += [cell for step in steps for call in step.calls for cell in (call.request, call.result) if cell]
        self._cells.load_all([json.loads(cell) for cell in cells])

    def _checkpoint(self, step: timeline.Step) -> shapes.ExportedCheckpoint:
        row = step.checkpoint
        return {
            "run": str(row.run_id),
            "number": row.number,
            **self._step(step),
            "next": row.next,
            "imported": row.is_imported,
            "summary": self._mask.summary(row.gist),
            "seconds": row.seconds,
            "state": self._value(row.state),
            "sends": self._value(row.sends),
            "lost": [{"path": self._mask.text(path), "type": name} for path, name in row.lost],
            "changes": self._changes(row.before or _NOTHING, row.unedited or row.state),
            "edits": self._changes(row.unedited or row.state, row.state),
        }

    def _step(self, step: timeline.Step) -> shapes.ExportedStep:
        key = (step.run, step.key or None)
        return {
            "scope": step.checkpoint.scope,
            "ran": step.names,
            "calls": [self._call(call) for call in step.calls],
            "logs": [{**it, "text": self._mask.text(it["text"])} for it in logs.joined(self._logs[key])],
            "approvals": [self._approval(approval) for approval in self._approvals[key]],
        }

    def _changes(self, before: str, after: str) -> list[shapes.ExportedChange]:
        found = diff.changes(values.read(before, self._cells), values.read(after, self._cells))
        return [self._change(change) for change in found]

    def _change(self, change: diff.ValueChange) -> shapes.ExportedChange:
        found: shapes.ExportedChange = {"path": pointers.join(map(self._mask.text, change.path))}
        if change.old:
            found["old"] = self.table.pack(change.old)
        if change.new:
            found["new"] = self.table.pack(change.new)
        return found

    def _call(self, call: Call) -> shapes.ExportedCall:
        return {
            "id": call.id,
            "within": call.within,
            "kind": call.kind,
            "node": call.node,
            "source": call.source,
            "status": call.status,
            "seconds": call.seconds,
            "input_tokens": call.input_tokens,
            "output_tokens": call.output_tokens,
            "name": self._mask.text(call.name),
            "request": self._value(call.request),
            "result": self._value(call.result),
            "partial": self._mask.text(call.partial) or None,
            "error": self._mask.text(call.error) or None,
        }

    def _approval(self, approval: Approval) -> shapes.ExportedApproval:
        return {
            "kind": approval.kind,
            "status": approval.status,
            "decision": approval.decision,
            "tool": approval.tool and self._mask.text(approval.tool),
            "value": self._value(approval.value),
            "answer": self._mask.json(approval.answer),
            "reason": self._mask.text(approval.reason) or None,
            "decided_by": approval.decided_by or None,
            "decided_at": approval.decided_at.isoformat() if approval.decided_at else None,
        }

    def _value(self, cell: str | None) -> Any:
        return None if cell is None else self.table.pack(values.read(cell, self._cells))
