"""Finds the blobs that are in use, in the temporary table `marked`.

Every row of every table is searched for digests, so a new column with cells needs no entry here. Text that merely
looks like a digest keeps a blob, and does no harm.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from psycopg import Connection, sql

BATCH = 5000

_DIGEST = re.compile(rb'"([0-9a-f]{32})(?=["\\])')  # a cell may be a string within JSON, once or more
_TABLES = """
select relname from pg_class where relkind = 'r' and relname not in ('runs_blob', 'runs_pin')
and relnamespace = (select relnamespace from pg_class where oid = 'runs_blob'::regclass)
"""
# Only a cell or a page names other blobs. Those are JSON, and start with a quote, a bracket or a brace.
_MARK = r"""
with new as (insert into marked select unnest(%s::text[]) on conflict do nothing returning digest)
select data from new, lateral (select data from runs_blob where digest = new.digest limit 1) as blob
where substring(data for 1) in ('\x22', '\x5b', '\x7b')
"""


def mark_named(connection: Connection[Any]) -> None:
    """Call it in a transaction with one snapshot, since a cell can move between tables."""
    connection.execute('create temporary table marked (digest text collate "C" primary key) on commit drop')
    with connection.cursor() as cursor:
        for (table,) in connection.execute(_TABLES).fetchall():
            with cursor.copy(sql.SQL("copy {} to stdout (format binary)").format(sql.Identifier(table))) as rows:
                found = _digests(rows)
            mark(connection, found)


def mark(connection: Connection[Any], digests: Iterable[str]) -> None:
    """These, and all that they lead to."""
    with connection.cursor(binary=True) as cursor:
        for batch in _batches(digests):
            if inside := _digests(data for (data,) in cursor.stream(_MARK, [batch])):
                mark(connection, inside)


def _digests(texts: Iterable[Any]) -> set[str]:
    return {found.decode() for text in texts for found in _DIGEST.findall(text)}


def _batches(digests: Iterable[str]) -> Iterator[list[str]]:
    left = iter(digests)
    while batch := list(itertools.islice(left, BATCH)):
        yield batch
