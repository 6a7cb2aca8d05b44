"""The names of the database sessions of workers and agent processes, by which a stuck one is found and ended."""

from __future__ import annotations

from django.db import connection
from psycopg.conninfo import conninfo_to_dict, make_conninfo

WORKER = "forkpoint worker "  # then its key and, for an agent process, a space and its holder

_OURS = "datname = current_database() and usename = current_user"
_HOLDER = "right(application_name, 32)"


def address_for(holder: str, address: str) -> str:
    """The address with which an agent process connects. PostgreSQL keeps 63 bytes of a name."""
    name = str(conninfo_to_dict(address).get("application_name") or "forkpoint")
    return make_conninfo(address, application_name=f"{name.encode('ascii', 'ignore').decode()[:30]} {holder}")


def connected(holders: list[str]) -> set[str]:
    """Those of these agent processes that have a session."""
    with connection.cursor() as cursor:
        cursor.execute(f"select {_HOLDER} from pg_stat_activity where {_HOLDER} = any(%s) and {_OURS}", [holders])
        return {holder for (holder,) in cursor.fetchall()}


def end(holder: str) -> None:
    """Ends an agent process's sessions, which frees their locks."""
    with connection.cursor() as cursor:
        cursor.execute("select pg_stat_clear_snapshot()")
        query = f"select pg_terminate_backend(pid) from pg_stat_activity where {_HOLDER} = %s and {_OURS}"
        cursor.execute(query, [holder])
