"""The LangGraph Store, as of a checkpoint."""

from __future__ import annotations

import json
from dataclasses import dataclass

from django.db import connection

from forkpoint.masking import masked
from forkpoint.store import store_views
from forkpoint.store.postgres import store_items
from forkpoint.values.stored_value import Value
from runs.models import Checkpoint
from runs.queries import values


@dataclass(frozen=True)
class Item:
    namespace: list[str]
    key: str
    value: Value


def view_at(row: Checkpoint) -> store_views.View:
    holder = row.run
    return [*(holder.store_view or []), [holder.store_owner, row.store_mark or 0]]


def contents(row: Checkpoint) -> list[Item]:
    cells, seed = values.reader(), row.run.store_seed
    found: dict[str, Value | None] = dict(values.read(seed, cells).entries()) if seed else {}
    with connection.cursor() as cursor:
        cursor.execute(store_items.LATEST, store_items.arguments(view_at(row)))
        found.update({place: None if cell is None else values.read(cell, cells) for _, place, cell, *_ in cursor})
    return [_item(place, value) for place, value in sorted(found.items()) if value]


def _item(place: str, value: Value) -> Item:
    *namespace, key = (part if isinstance(part, str) else masked(part) for part in json.loads(place))
    return Item(namespace, key, value)
