"""Stores forks and imported runs in PostgreSQL. `protocols.RunCreator` says what each method does."""

from __future__ import annotations

import json
from typing import Any

from forkpoint.store.checkpoints import StoredCheckpoint, TaskWrite
from forkpoint.store.new_runs import ImportedRun, NewFork
from forkpoint.store.postgres import notify_channels, rows
from forkpoint.store.postgres.connection import Database, Row
from forkpoint.store.postgres.saver import put_checkpoint
from forkpoint.store.runs import TimelineRow
from forkpoint.values import json_cells


class PostgresRunCreator:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add_fork(self, fork: NewFork) -> bool:
        database, run = self._database, fork.run
        with database.transaction():
            if not database.rows("select id from runs_run where id = %s and status = 'draft' for update", run.id):
                return False
            self._add_timeline(fork.checkpoints, [fork.row])
            options = {"journal": run.journal, "store_view": run.store_view, "replay": run.replay.stored()}
            columns = {name: json.dumps(value) for name, value in options.items()}
            database.update("runs_run", run.id, status=run.status, edit=fork.edit, **columns)
            self._announce(run.id, run.family)
        return True

    def add_import(self, key: str, runs: list[ImportedRun], defaults: Any) -> dict[str, str]:
        """`defaults` are the columns whose default only Django knows."""
        database, keys = self._database, [run.key for run in runs]
        with database.transaction():
            database.rows("select pg_advisory_xact_lock(hashtextextended(%s, 0))", key)
            earlier = database.rows("select key, id::text from runs_run where key = any(%s)", keys)
            if len(earlier) == len(keys):
                return {row["key"]: row["id"] for row in earlier}
            database.rows("update runs_run set key = null where key = any(%s)", keys)
            for run in runs:
                self._add_imported(run, defaults)
        return {run.key: run.id for run in runs}

    def _add_imported(self, run: ImportedRun, defaults: Row) -> None:
        database = self._database
        columns = {
            **defaults,
            **vars(run.ending),
            **{name: getattr(run, name) for name in ("id", "family", "key", "title", "head", "forked_at", "edit")},
            **{name: json.dumps(getattr(run, name)) for name in ("graphs", "inherits")},
            "input": json_cells.encode(run.input, database.codec.blobs.put),
            "imported": json.dumps(run.about),
            "parent_id": run.parent,
            "store_view": "[]" if run.parent else "null",
            "created_at": database.rows("select clock_timestamp() as now")[0]["now"],
        }
        database.insert("runs_run", **columns)
        self._add_timeline(run.checkpoints, run.rows)
        for approval in run.approvals:  # as withdrawn at first, because storing a pending one sends a webhook
            database.insert("runs_approval", status="withdrawn", **rows.of_approval(run.id, approval))
        database.rows("update runs_approval set status = 'pending' where run_id = %s", run.id)
        for entry in run.logs:
            database.insert("runs_log", run_id=run.id, **vars(entry))
        self._announce(run.id, run.family)

    def _add_timeline(
        self, checkpoints: list[tuple[StoredCheckpoint, list[TaskWrite]]], shown: list[TimelineRow]
    ) -> None:
        for checkpoint, writes in checkpoints:
            put_checkpoint(self._database, checkpoint, None)  # in a parent, the stock saver would look for old Sends
            for write in writes:
                self._database.rows(
                    *rows.writes_statement(checkpoint.thread, checkpoint.namespace, checkpoint.id, [write])
                )
        for row in shown:
            self._database.insert("runs_checkpoint", **rows.of_timeline_row(row))

    def _announce(self, run: str, family: str) -> None:
        self._database.rows(
            "select pg_notify(%s, %s)", notify_channels.PAGES, notify_channels.status_groups(run, family)
        )
