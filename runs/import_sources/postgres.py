"""Reads what `PostgresSaver` wrote, in one read-only transaction."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import dict_row

from forkpoint.errors import InvalidError, UnavailableError
from runs.import_sources.rows import THREADS, Rows, check_size

_UNREADABLE = (
    "SOURCE is not a PostgreSQL address that can be read. Write postgresql://USER@HOST:PORT/DATABASE, and give the"
    " password in PGPASSWORD, or with its special characters percent-encoded."
)


def is_address(source: str) -> bool:
    return "://" in source or bool(re.search(r"(^|\s)(host|hostaddr|dbname|user|password|service)\s*=", source))


class Postgres:
    def __init__(self, connection: psycopg.Connection[dict[str, Any]]) -> None:
        self._connection = connection
        self.name = f"{connection.info.dbname} on {connection.info.host}"

    def threads(self) -> list[dict[str, Any]]:
        return self._connection.execute(THREADS).fetchall()

    def read(self, thread: str) -> Rows:
        rows = Rows()
        check_size(self._of(thread, "checkpoint_blobs", "sum(length(blob)) as size")[0]["size"])
        blobs = {
            (row["checkpoint_ns"], row["channel"], row["version"]): rows.blob(row["type"], row["blob"])
            for row in self._of(thread, "checkpoint_blobs")
            if row["type"] != "empty"
        }
        for row in self._of(thread, "checkpoints"):
            versions = row["checkpoint"].get("channel_versions", {})
            places = [(row["checkpoint_ns"], channel, str(version)) for channel, version in versions.items()]
            values = {place[1]: blobs[place] for place in places if place in blobs}
            rows.add_checkpoint(row, row["checkpoint"], row["metadata"], values)
        for row in self._of(thread, "checkpoint_writes"):
            rows.add_write(row, row["blob"])
        return rows

    def _of(self, thread: str, table: str, columns: str = "*") -> list[dict[str, Any]]:
        query = f"select {columns} from {table} where thread_id = %s"
        return self._connection.execute(query, [thread], binary=True).fetchall()


@contextmanager
def opened(source: str) -> Iterator[Postgres]:
    settings = _settings(source)
    try:
        with psycopg.connect(**{"connect_timeout": 10, **settings}, row_factory=dict_row) as connection:
            _forget(connection.info.password)
            connection.read_only, connection.isolation_level = True, psycopg.IsolationLevel.REPEATABLE_READ
            yield Postgres(connection)
    except (psycopg.errors.UndefinedTable, psycopg.errors.UndefinedColumn):
        raise InvalidError(
            "That database does not have the tables of LangGraph's PostgresSaver."
            " If they are in a schema of their own, add ?options=-csearch_path%3DSCHEMA to the address."
        ) from None
    except psycopg.Error as error:
        reason = str(error).splitlines()[0]
        reason = reason.replace(password, "…") if (password := settings.get("password")) else reason
        raise UnavailableError(f"The source cannot be read: {reason}") from None


def _settings(source: str) -> dict[str, Any]:
    """An error quotes nothing: in an address that is written wrongly, any part may be the password."""
    try:
        settings = conninfo_to_dict(re.sub(r"^(postgres(?:ql)?)\+\w+://", r"\1://", source.strip()))
    except psycopg.Error:
        raise InvalidError(_UNREADABLE) from None
    is_cut = "://" in source and any("@" in str(settings.get(part, "")) for part in ("host", "port", "dbname"))
    if is_cut or not re.fullmatch(r"[\d,]*", str(settings.get("port", ""))):
        raise InvalidError(_UNREADABLE)
    return settings


def _forget(password: str) -> None:
    """Agents inherit this process's environment."""
    signs = (f":{password}@", f"password={password}", f"password='{password}'")
    for name, value in list(os.environ.items()) if password else ():
        has_it = value == password or any(sign in text for sign in signs for text in (value, unquote(value)))
        if has_it and not name.startswith("FORKPOINT_"):
            del os.environ[name]
