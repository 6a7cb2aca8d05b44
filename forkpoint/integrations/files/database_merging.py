"""Makes a recorded call's changes to the rows of an SQLite database in a copy that has other changes of its own."""

from __future__ import annotations

import _io
from typing import Any

from forkpoint.integrations.files import database_copies

_SCHEMA = "select type, name, sql from {}.sqlite_master order by name"


def merged(before: bytes, after: bytes, own: bytes) -> bytes | None:
    """None if both changed one row, if their tables differ, or if a trigger would run."""
    import _sqlite3

    opened = database_copies.opened
    with opened(before) as (_, old), opened(after) as (_, new), opened(own) as (connection, path):
        try:
            connection.execute("pragma journal_mode = off")
            connection.execute("attach ? as old", [old])
            connection.execute("attach ? as new", [new])
            ours, *theirs = (connection.execute(_SCHEMA.format(it)).fetchall() for it in ("main", "old", "new"))
            if theirs != [ours, ours] or any(kind == "trigger" for kind, _, _ in ours):
                return None
            tables = [name for kind, name, _ in ours if kind == "table" and not name.startswith("sqlite_")]
            if not all(_has_merged(connection, _quoted(name)) for name in tables):
                return None
        except _sqlite3.Error:
            return None
        with _io.open(path, "rb") as file:
            return file.read()


def _has_merged(connection: Any, table: str) -> bool:
    def rows(schema: str, other: str) -> dict[int, tuple[Any, ...]]:
        query = f"select rowid, * from {schema}.{table} except select rowid, * from {other}.{table}"
        return {row[0]: row for row in connection.execute(query)}

    gone, added = rows("old", "new"), rows("new", "old")
    if not {*gone, *added}.isdisjoint({*rows("old", "main"), *rows("main", "old")}):
        return False
    columns = ["rowid", *(_quoted(it[0]) for it in connection.execute(f"select * from {table} limit 0").description)]
    connection.executemany(f"delete from main.{table} where rowid = ?", [(key,) for key in gone])
    insert = f"insert into main.{table} ({', '.join(columns)}) values ({', '.join('?' * len(columns))})"
    connection.executemany(insert, list(added.values()))
    return True


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))
