"""Adds a batch's checkpoints, calls, approvals and logs to a run, under the run's own numbers and ids."""

from __future__ import annotations

import json
import uuid
from dataclasses import replace
from typing import Any

import jsonschema
from django.db import connection

from forkpoint.approvals.decisions import BY_THE_PROGRAM
from forkpoint.store.checkpoints import KEY
from forkpoint.store.files import FileChange
from forkpoint.store.run_file.records import SavedApproval, SavedCall, SavedCheckpoint
from forkpoint.text import printable
from runs import models
from runs.models import Approval, Checkpoint, Log, Recording, Run
from runs.queries import prepared
from runs.run_files import rows
from runs.spool import store_log
from runs.spool.pending_rows import PendingRows
from runs.spool.record_checks import Records, need

_STORED = f"""
select checkpoint_ns, checkpoint_id, (metadata -> '{KEY}' -> 'number')::text, metadata -> '{KEY}' ->> 'born'
from checkpoints join unnest(%s::text[], %s::text[]) as sent(namespace, id)
on thread_id = %s and checkpoint_ns = sent.namespace and checkpoint_id = sent.id
"""
_SCHEMAS = jsonschema.Draft202012Validator(jsonschema.Draft202012Validator.META_SCHEMA)
_ENDED = "select id from runs_call where id = any(%s) and status in ('finished', 'failed')"


class TimelineRows:
    """It changes the recording and the run, which the caller saves."""

    def __init__(self, recording: Recording, run: Run, pending: PendingRows) -> None:
        self._recording, self._run, self._pending = recording, run, pending

    def add(self, records: Records) -> None:
        self._pending.store_writes += store_log.rows_of(self._recording, self._run, records.store_writes)
        self._add_checkpoints(records)
        self._pending.writes += rows.of_writes(str(self._run.id), records.writes)
        self._add_calls(records.calls)
        self._add_files(records.files)
        self._add_streamed(records.streamed)
        self._add_approvals(list(records.approvals.values()))
        self._pending.logs += [rows.of(Log, it, run=self._run, text=printable(it.text)) for it in records.logs]

    def _number(self, own: int) -> int:
        return next((stored for sent, stored in self._recording.kept if sent == own), self._head(own))

    def _head(self, own: int) -> int:
        """The run's newest checkpoint when this was the recording's."""
        recording = self._recording
        need(0 <= own < max(recording.rows, 1), f"a record names step {own}, which was never sent")
        if not recording.rows:
            return max(recording.first - 1, 0)
        return recording.first + own - sum(sent <= own for sent, _ in recording.kept)

    def _add_checkpoints(self, records: Records) -> None:
        recording, run, added = self._recording, self._run, self._pending.steps
        kept = self._kept(records)
        for row in records.rows:
            need(row.number == recording.rows, f"step {row.number} is out of order")
            recording.rows += 1
            if (stored := kept.get((row.namespace, row.checkpoint_id))) is not None:
                recording.kept.append([row.number, stored])
                continue
            run.head = self._number(row.number)
            recording.seconds += 0 if row.enclosing else row.seconds or 0
            recording.last_checkpoint = recording.last_checkpoint if row.namespace else row.checkpoint_id
            own = {"number": run.head, "store_mark": store_log.mark(recording, row.store_mark)}
            never = {"unedited": None, "drawn": None, "is_imported": False}
            added.append(rows.of(Checkpoint, row, run=run, recorded_by=run.id, **own, **never))
        new = (self._renumbered(it) for place, it in records.checkpoints.items() if place not in kept)
        self._pending.checkpoints += rows.of_checkpoints(str(run.id), new)

    def _kept(self, records: Records) -> dict[tuple[str, str], int | None]:
        """The numbers of the checkpoints that an earlier recording has stored: a resume starts with them."""
        kept: dict[tuple[str, str], int | None] = {}
        if not (self._recording.position and records.checkpoints):
            return kept
        with connection.cursor() as cursor:
            cursor.execute(_STORED, [*map(list, zip(*records.checkpoints, strict=True)), str(self._run.id)])
            for namespace, key, text, born in cursor.fetchall():
                number, info = json.loads(text or "null"), records.checkpoints[namespace, key].info
                if info and born and info.born != born:
                    self._recording.born[info.born] = born
                if (info is None or info.number is None) if number is None else number < self._recording.first:
                    kept[namespace, key] = number
        return kept

    def _renumbered(self, saved: SavedCheckpoint) -> SavedCheckpoint:
        if not (info := saved.info):
            return saved
        number = None if info.number is None else self._number(info.number)
        return replace(saved, info=replace(info, number=number, born=self._recording.born.get(info.born, info.born)))

    def _add_calls(self, calls: dict[int, SavedCall]) -> None:
        known, run, changed = self._recording.calls, self._run, self._pending.calls
        begun = [known[str(key)] for key in calls if str(key) in known]
        ended = {key for (key,) in prepared.rows(_ENDED, [begun], is_kept=False)} if begun else set()
        new = [str(key) for key in sorted(calls) if str(key) not in known]
        known.update(zip(new, self._pending.new_call_ids(), strict=False))
        for call in calls.values():
            if (key := known[str(call.id)]) in ended:
                continue
            within = None if call.within is None else known.get(str(call.within), key)
            need(within is None or within < key, f"call {call.id} is within no earlier call")
            places: dict[str, Any] = {"checkpoint": self._number(call.checkpoint), "head": self._head(call.head)}
            changed.append(row := rows.of_call(replace(call, id=key, original=key, within=within, **places), run))
            row.status = call.status
            if call.tokens and call.status != "running":
                run.input_tokens += call.tokens.input_tokens
                run.output_tokens += call.tokens.output_tokens

    def _add_files(self, changes: list[FileChange]) -> None:
        """A later turn starts with a file as it found it, since other requests may have written there meanwhile."""
        recording, begun = self._recording, [it.path for it in changes if it.is_begun]
        earlier = models.FileChange.objects.filter(run=self._run.id, path__in=begun, number__lte=recording.first)
        found_again = set(earlier.values_list("path", flat=True)) if recording.position and begun else set()
        for change in changes:
            need(all(str(it) in recording.calls for it in change.calls), "a file was changed within no known call")
            if change.is_begun and change.path in found_again:
                own = replace(change, number=recording.first, tasks=[], calls=[])
            else:
                number = self._head(change.number - 1) + 1 if change.number else recording.first
                own = replace(change, number=number, calls=[recording.calls[str(it)] for it in change.calls])
            self._pending.files.append(rows.of_file(own, self._run))

    def _add_streamed(self, streamed: dict[int, str]) -> None:
        known = self._recording.calls
        self._pending.streamed |= {known[str(key)]: printable(it) for key, it in streamed.items() if str(key) in known}

    def _add_approvals(self, approvals: list[SavedApproval]) -> None:
        """One that the run has already keeps its question and its place, and its first answer."""
        if sent := {it.id: it for it in map(self._approval, approvals)}:
            for key in Approval.objects.filter(pk__in=sent, status="decided").values_list("id", flat=True):
                del sent[key]
            self._pending.approvals += sent.values()

    def _approval(self, saved: SavedApproval) -> Approval:
        is_decided = saved.status == "decided"
        return rows.of(
            Approval,
            saved,
            id=uuid.uuid5(self._run.id, saved.id),
            run=self._run,
            checkpoint=self._number(saved.checkpoint),
            head=self._head(saved.head),
            decided_by=BY_THE_PROGRAM if is_decided else "",
            delivered=is_decided,
            schema=saved.schema if _is_a_schema(saved.schema) else None,
            nearest=None,
            is_replayed=False,
            is_under_way=False,
        )


def _is_a_schema(schema: Any) -> bool:
    """A question with one that is not can still be read and answered."""
    return isinstance(schema, dict) and _SCHEMAS.is_valid(schema)
