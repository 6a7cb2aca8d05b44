"""From the records of a file or of a spool to rows."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from django.db import connection, models

from forkpoint.store.checkpoints import KEY
from forkpoint.store.run_file.records import SavedCall, SavedCheckpoint, SavedWrites
from runs.models import Call, Run

M = TypeVar("M", bound=models.Model)

_CHECKPOINTS = """
insert into checkpoints (thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, checkpoint, metadata)
select %s, * from unnest(%s::text[], %s::text[], %s::text[], %s::jsonb[], %s::jsonb[])
on conflict (thread_id, checkpoint_ns, checkpoint_id)
do update set checkpoint = excluded.checkpoint, metadata = excluded.metadata
"""
_WRITES = """
insert into checkpoint_writes (thread_id, checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type, blob)
select * from unnest(
    %s::text[], %s::text[], %s::text[], %s::text[], %s::text[], %s::int[], %s::text[], %s::text[], %s::bytea[])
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
        with connection.cursor() as cursor:
            cursor.execute(query, [*first, *map(list, zip(*rows, strict=True))])


@functools.cache
def _plain_columns(model: type[models.Model]) -> set[str]:
    return {it.name for it in model._meta.concrete_fields if not it.is_relation}
