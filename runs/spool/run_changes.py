"""Turns a recording's next records into rows, and into changes to its run."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.utils import timezone

from forkpoint.store import source
from forkpoint.store.run_file.records import SavedRun
from forkpoint.store.run_file.value_reader import LARGEST_VALUE
from forkpoint.store.source import SourceSpan
from forkpoint.store.spool.batches import Batch
from forkpoint.text import printable
from forkpoint.values.cells import Cells
from runs.models import Recording, Run, SentBlobs, Status
from runs.queries import kept_source, values
from runs.queries.recorded_programs import Program
from runs.spool import beginnings, endings, record_checks
from runs.spool.cell_checks import CellChecker, Checked
from runs.spool.pending_rows import PendingRows
from runs.spool.record_checks import Records
from runs.spool.timeline_rows import TimelineRows

LARGEST_REMOTE_VALUE = 64 << 20
MOST_WARNINGS = 100


@dataclass(frozen=True)
class Sender:
    is_remote: bool
    name: str  # only the sender of a remote recording's first batch may send the others


@dataclass
class Addition:
    """One or more batches of a recording that follow each other, as one. It has the sequence of the last."""

    batch: Batch
    records: Records
    sender: Sender
    checked: Checked

    def add_to(self, recording: Recording | None, run: Run | None, may_wait: bool, pending: PendingRows) -> Recording:
        """With no recording, it is the start of one."""
        batch, records, cells = self.batch, self.records, Cells(self._fetch)
        largest = LARGEST_REMOTE_VALUE if self.sender.is_remote else LARGEST_VALUE
        record_checks.check(batch, records, CellChecker(batch.blobs, self.checked, largest), cells)
        if not (recording and run):
            assert records.origin and records.run
            recording = Recording(
                id=uuid.UUID(batch.recording), is_remote=self.sender.is_remote, sender=self.sender.name
            )
            run = beginnings.begin(recording, records.origin, records.run, cells, may_wait, pending.agents)
        recording.run, recording.sequence, recording.heard_at = run, batch.sequence, timezone.now()
        before = dict(vars(run))
        _change(recording, run, records, pending)
        if run._state.adding:
            pending.new_runs.append(run)
        elif changed := {name: it for name, it in vars(run).items() if it != before[name]}:
            pending.changed_runs.append({"id": run.id, **changed})
        pending.blobs |= batch.blobs
        pending.recordings.append(recording)
        if recording.state == Recording.State.OVER:
            pending.ended.append(run)
        elif batch.blobs:
            pending.sent_blobs.append(SentBlobs(recording_id=recording.id, digests=list(batch.blobs)))
        pending.wake(run, bool(records.run or records.approvals or run.status != before["status"]), bool(records.rows))
        return recording

    def _fetch(self, digests: Sequence[str]) -> dict[str, bytes]:
        sent = {it: self.batch.blobs[it] for it in digests if it in self.batch.blobs}
        return sent | values.blobs_of(earlier) if (earlier := [it for it in digests if it not in sent]) else sent


def _change(recording: Recording, run: Run, records: Records, pending: PendingRows) -> None:
    earlier = run.seconds - recording.seconds
    if recording.state == Recording.State.SILENT:
        endings.reopen(recording, run)
    TimelineRows(recording, run, pending).add(records)
    if records.run:
        _take_over(recording, run, records.run)
    if records.source:
        span = SourceSpan(recording.first, records.source.files, records.source.places)
        run.sources = [*map(list, source.with_span(kept_source.spans(run), span))]
    run.seconds, run.is_trusted = earlier + recording.seconds, run.is_trusted and not recording.is_remote
    if records.gap:
        endings.mark_gap(recording, run, records.gap.reason)
    elif run.status != Status.RUNNING:
        endings.end(recording)


def _take_over(recording: Recording, run: Run, saved: SavedRun) -> None:
    """Only these of a program's fields count. A run has the settings of its latest recording."""
    about = replace(Program.of(saved.recorded), is_remote=recording.is_remote, cut_short=None)
    recording.about = {**(recording.about or {}), **vars(about)}
    recording.seconds = max(recording.seconds, saved.seconds)
    run.recorded = vars(Program.of(run.recorded).then(about))
    run.config = recording.config = {key: it for key, it in saved.config.items() if it not in (None, [], {})}
    run.context, run.recipe = recording.context, recording.recipe = saved.context, saved.recipe
    run.status, run.output, run.note = saved.status, saved.output, ""
    run.outcome, run.error = printable(saved.outcome), saved.error and printable(saved.error)
    run.label, run.executor = printable(saved.label) or run.label, printable(saved.executor) or run.executor
    run.sees_world, run.stream_tokens = run.sees_world and saved.sees_world, saved.stream_tokens
    run.sees_direct_calls &= saved.sees_direct_calls
    run.kept_answers = saved.kept_answers or run.kept_answers
    run.graphs = run.graphs | {scope: vars(it) for scope, it in saved.graphs.items()}
    run.warnings = list(dict.fromkeys([*run.warnings, *map(printable, saved.warnings)]))[:MOST_WARNINGS]
