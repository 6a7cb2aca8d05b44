"""From the records of a file or of a spool to rows."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import psycopg
from django.db import connection, models
from django.db.models.expressions import DatabaseDefault

from forkpoint.store.checkpoints import KEY
from forkpoint.store.files import FileChange as SavedFileChange
from forkpoint.store.run_file.records import SavedCall, SavedCheckpoint, SavedWrites
from runs.fields import JSONText
from runs.models import Call, FileChange, Run

M = TypeVar("M", bound=models.Model)

_CHECKPOINTS = """
insert into checkpoints (thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, checkpoint, metadata)
select run, namespace, id, parent, checkpoint::jsonb, metadata::jsonb
from unnest(%b::text[], %b::text[], %b::text[], %b::text[], %b::text[], %b::text[])
as it(run, namespace, id, parent, checkpoint, metadata)
on conflict (thread_id, checkpoint_ns, checkpoint_id)
do update set checkpoint = excluded.checkpoint, metadata = excluded.metadata
"""
_WRITES = """
insert into checkpoint_writes (thread_id, checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type, blob)
select * from unnest(
    %b::text[], %b::text[], %b::text[], %b::text[], %b::text[], %s::int[], %b::text[], %b::text[], %b::bytea[])
on conflict (thread_id, checkpoint_ns, checkpoint_id, task_id, idx)
do update set channel = excluded.channel, blob = excluded.blob
"""


def of(model: type[M], record: Any, /, **given: Any) -> M:
    """With each of the record's fields that is a plain column."""
    columns = _plain_columns(model)
    return model(**{**{name: it for name, it in vars(record).items() if name in columns}, **given})


def of_call(call: SavedCall, run: Run) -> Call:
    """A call that was still running counts as stopped."""
    tokens = {**vars(call.tokens), "token_details": call.tokens.token_details or None} if call.tokens else {}
    return of(
        Call,
        call,
        run=run,
        kind=call.kind.value,
        key=str(call.key),
        original=None if call.original == call.id else call.original,
        status="stopped" if call.status == "running" else call.status,
        **tokens,
    )


def of_file(change: SavedFileChange, run: Run) -> FileChange:
    before, after = (it and vars(it) for it in (change.before, change.after))
    return of(FileChange, change, id=None, run=run, before=before, after=after)


def insert(added: Sequence[models.Model], replacing: Sequence[str] = ()) -> None:
    """As `bulk_create`, in a fraction of its time. `replacing` has the columns that change in a row that is there."""
    if not added:
        return
    model, changes = type(added[0]), ", ".join(f'"{name}" = excluded."{name}"' for name in replacing)
    table, conflict = model._meta.db_table, changes and f" on conflict (id) do update set {changes}"
    for names, data in _as_json(model, map(vars, added)):
        query = f"insert into {table} ({names}) select {names} from json_populate_recordset(null::{table}, %s)"
        _execute(query + conflict, data)


def update(model: type[models.Model], changes: list[dict[str, Any]]) -> None:
    """Each has a row's id, and the columns to set."""
    table = model._meta.db_table
    for names, data in _as_json(model, changes):
        columns = ", ".join(f"{name} = it.{name}" for name in names.split(", ") if name != '"id"')
        source = f"json_populate_recordset(null::{table}, %s) as it"
        query = f"update {table} set {columns} from {source} where {table}.id = it.id and {table}.id = any(%s)"
        _execute(query, data, [it["id"] for it in changes])


def _as_json(model: type[models.Model], rows: Iterable[dict[str, Any]]) -> list[tuple[str, str]]:
    """For each set of columns that have a value: their names, and those rows."""
    texts, by_columns = _json_texts(model), dict[tuple[str, ...], list[dict[str, Any]]]()
    for row in rows:
        columns = {
            name: json.dumps(it) if name in texts else it
            for name, it in row.items()
            if name != "_state" and type(it) is not DatabaseDefault and (it is not None or name != "id")
        }
        by_columns.setdefault(tuple(columns), []).append(columns)
    return [
        (", ".join(f'"{it}"' for it in names), json.dumps(alike, default=str)) for names, alike in by_columns.items()
    ]


def new_ids(table: str, old: list[int]) -> dict[int, int]:
    """An unused id of that table for each of the old ones, in their order."""
    if not old:
        return {}
    with connection.cursor() as cursor:
        cursor.execute(
            "select nextval(pg_get_serial_sequence(%s, 'id')) from generate_series(1, %s)", [table, len(old)]
        )
        return dict(zip(old, sorted(it for (it,) in cursor.fetchall()), strict=True))


def of_checkpoints(run: str, checkpoints: Iterable[SavedCheckpoint]) -> list[tuple[Any, ...]]:
    """LangGraph's own rows, for `add_checkpoints`."""
    found = []
    for it in checkpoints:
        metadata = {name: value for name, value in it.metadata.items() if name != KEY}
        metadata |= {KEY: it.info.stored()} if it.info else {}
        texts = json.dumps({**it.checkpoint, "id": it.id, "channel_values": it.values}), json.dumps(metadata)
        found.append((run, it.namespace, it.id, it.parent, *texts))
    return found


def of_writes(run: str, tasks: Iterable[SavedWrites]) -> list[tuple[Any, ...]]:
    """For `add_writes`. Of two with the same index, it has the later."""
    found: dict[object, tuple[Any, ...]] = {}
    for task in tasks:
        place = run, task.namespace, task.checkpoint, task.task
        found |= {(place, at): (*place, task.path, at, name, "cell", cell.encode()) for at, name, cell in task.values}
    return list(found.values())


def add_checkpoints(rows: list[tuple[Any, ...]]) -> None:
    _insert(_CHECKPOINTS, rows)


def add_writes(rows: list[tuple[Any, ...]]) -> None:
    _insert(_WRITES, rows)


def _insert(query: str, rows: list[tuple[Any, ...]]) -> None:
    if rows:
        _execute(query, *map(list, zip(*rows, strict=True)))


def _execute(query: Any, *params: Any) -> None:
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        cursor.execute(query, params, prepare=False)


@functools.cache
def _json_texts(model: type[models.Model]) -> set[str]:
    return {it.name for it in model._meta.concrete_fields if isinstance(it, JSONText)}


@functools.cache
def _plain_columns(model: type[models.Model]) -> set[str]:
    return {it.name for it in model._meta.concrete_fields if not it.is_relation}
