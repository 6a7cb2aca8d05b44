"""Changes to files, in PostgreSQL. `forkpoint.store.files` says what each method does."""

from __future__ import annotations

import json
from dataclasses import replace

from forkpoint.store.files import FileChange
from forkpoint.store.postgres.connection import Database

_ADD = """
insert into runs_filechange (run_id, number, path, before, after, is_append, is_begun, step, tasks, calls, new_bytes)
select run.id, coalesce(run.head + 1, 0), path, before, after, is_append, is_begun, step, tasks, calls, new_bytes
from runs_run as run, jsonb_array_elements(%s::jsonb) with ordinality as sent(change, position),
     jsonb_populate_record(null::runs_filechange, change)
where run.id = %s order by position
"""
_CHANGES = """
select change.* from unnest(%s::uuid[], %s::bigint[]) as known(run, id)
join runs_filechange as change on run_id = known.run and change.id > known.id order by change.id
"""


def add_changes(database: Database, run: str, changes: list[FileChange]) -> None:
    """Call it inside a transaction. They belong to the run's next checkpoint."""
    for change in changes:
        for data in change.blobs.values():
            database.codec.blobs.put(data)
    if changes:
        database.rows(_ADD, json.dumps([replace(it, blobs={}) for it in changes], default=vars), run)


class PostgresFileReader:
    def __init__(self, database: Database) -> None:
        self._database = database

    def changes(self, after: dict[str, int]) -> list[FileChange]:
        return list(map(FileChange.of, self._database.rows(_CHANGES, list(after), list(after.values()))))
