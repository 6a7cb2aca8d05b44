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
from forkpoint.store.run_file.records import SavedCall, SavedCheckpoint, SavedWrites
from runs.fields import JSONText
from runs.models import Call, Run

M = TypeVar("M", bound=models.Model)

_CHECKPOINTS = """
insert into checkpoints (thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, checkpoint, metadata)
select %s, namespace, id, parent, checkpoint::jsonb, metadata::jsonb
from unnest(%b::text[], %b::text[], %b::text[], %b::text[], %b::text[])
as it(namespace, id, parent, checkpoint, metadata)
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


def insert(added: Sequence[M], replacing: Sequence[str] = ()) -> None:
    """As `bulk_create`, in a fraction of its time. `replacing` has the columns that change in a row that is there."""
    by_columns: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for row in added:
        texts = _json_texts(type(row))
        columns = {
            name: json.dumps(it) if name in texts else it
            for name, it in vars(row).items()
            if name != "_state" and type(it) is not DatabaseDefault and (it is not None or name != "id")
        }
        by_columns.setdefault(tuple(columns), []).append(columns)
    for names, alike in by_columns.items():
        table, listed = added[0]._meta.db_table, ", ".join(f'"{name}"' for name in names)
        changes = ", ".join(f'"{name}" = excluded."{name}"' for name in replacing)
        query = f"insert into {table} ({listed}) select {listed} from json_populate_recordset(null::{table}, %s)"
        _execute(query + (changes and f" on conflict (id) do update set {changes}"), json.dumps(alike, default=str))


def new_ids(table: str, old: list[int]) -> dict[int, int]:
    """An unused id of that table for each of the old ones, in their order."""
    if not old:
        return {}
    with connection.cursor() as cursor:
        cursor.execute(
            "select nextval(pg_get_serial_sequence(%s, 'id')) from generate_series(1, %s)", [table, len(old)]
        )
        return dict(zip(old, sorted(it for (it,) in cursor.fetchall()), strict=True))


def add_checkpoints(run: str, checkpoints: Iterable[SavedCheckpoint]) -> None:
    """LangGraph's own. A later one takes the place of an earlier one with its id."""
    found = {}
    for it in checkpoints:
        metadata = {name: value for name, value in it.metadata.items() if name != KEY}
        metadata |= {KEY: it.info.stored()} if it.info else {}
        texts = json.dumps({**it.checkpoint, "id": it.id, "channel_values": it.values}), json.dumps(metadata)
        found[it.namespace, it.id] = (it.namespace, it.id, it.parent, *texts)
    _insert(_CHECKPOINTS, list(found.values()), run)


def add_writes(run: str, tasks: Iterable[SavedWrites], others: Sequence[tuple[Any, ...]] = ()) -> None:
    """`others` are whole rows."""
    found = {}
    for task in tasks:
        place = run, task.namespace, task.checkpoint, task.task
        found |= {(place, at): (*place, task.path, at, name, "cell", cell.encode()) for at, name, cell in task.values}
    _insert(_WRITES, [*found.values(), *others])


def _insert(query: str, rows: list[tuple[Any, ...]], *first: Any) -> None:
    if rows:
        _execute(query, *first, *map(list, zip(*rows, strict=True)))


def _execute(query: Any, *params: Any) -> None:
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        cursor.execute(query, params)


@functools.cache
def _json_texts(model: type[models.Model]) -> set[str]:
    return {it.name for it in model._meta.concrete_fields if isinstance(it, JSONText)}


@functools.cache
def _plain_columns(model: type[models.Model]) -> set[str]:
    return {it.name for it in model._meta.concrete_fields if not it.is_relation}
