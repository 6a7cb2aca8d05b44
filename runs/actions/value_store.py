"""Stores a run's inputs as cells."""

from __future__ import annotations

from typing import Any

import psycopg
from django.db import connection

from forkpoint.values import blobs, json_cells
from runs.models import Pin, Run
from runs.queries import values

_NO_SESSION = 0  # a pooled session lasts for days, and would keep the blobs from the sweeper for as long
_INSERT = f"""
insert into runs_blob (digest, data, session) select unnest(%s::text[]), unnest(%b::bytea[]), {_NO_SESSION}
on conflict do nothing
"""


def store(sealed: Any) -> str:
    """The cell for some JSON. Call it in the transaction that writes the cell to a row."""
    new: dict[str, bytes] = {}
    cell = json_cells.encode(sealed, blobs.putting_in(new))
    store_blobs(new)
    return cell


def store_blobs(new: dict[str, bytes]) -> None:
    if digests := sorted(new):  # in the order that agent processes use, or the two could deadlock
        Pin.objects.create(digests=digests, session=_NO_SESSION)  # first: a sweep may be about to remove one of them
        with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
            cursor.execute(_INSERT, [digests, [new[digest] for digest in digests]])


def add_turn(run: Run, sealed: Any) -> None:
    """Makes an input the run's next turn, without reading the earlier ones. The caller saves the run."""
    earlier = [turn for _, turn in values.read(run.turns).entries()]
    run.turns, run.output = store([*earlier, [run.head, sealed]]), None
    run.pending = values.turns_of(run)[-1][1].text
