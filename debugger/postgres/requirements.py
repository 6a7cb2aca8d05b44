"""Checks at start-up that a database can hold Forkpoint's data, and says what to change if it cannot."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg

from forkpoint.errors import ForkpointError, InvalidError, UnavailableError
from forkpoint.store.postgres import outages, resource_errors
from runs import connections

OLDEST = 14
_NO_SCHEMA, _NOT_ALLOWED = "3F000", "42501"


def connect(address: str) -> psycopg.Connection:
    try:
        return psycopg.connect(address, autocommit=True, connect_timeout=10, prepare_threshold=None)
    except psycopg.OperationalError as error:
        if cause := resource_errors.cause_of(error):
            raise UnavailableError(cause) from error
        raise UnavailableError(
            f"The database at FORKPOINT_DATABASE_URL does not answer: {outages.reason_of(error)}"
        ) from error
    except psycopg.Error:
        # The library's own message would quote the password.
        raise InvalidError(
            "FORKPOINT_DATABASE_URL is not of the form postgresql://user:password@host/database."
        ) from None


def check(session: psycopg.Connection, address: str, needed: int) -> int:
    """`needed` is how many connections the command must be able to open. Returns how many more are free."""
    if (version := session.info.server_version // 10_000) < OLDEST:
        raise InvalidError(f"The database is PostgreSQL {version}, which is too old: use {OLDEST} or later.")
    if (encoding := session.info.parameter_status("server_encoding")) != "UTF8":
        raise InvalidError(
            f"The database's encoding is {encoding}, which cannot hold all text: give FORKPOINT_DATABASE_URL one made"
            " with `createdb --encoding=UTF8 --template=template0`."
        )
    if _shares_sessions(session, address):
        raise InvalidError(
            "FORKPOINT_DATABASE_URL leads to a pooler in transaction mode, which breaks LISTEN and session locks:"
            " connect straight to PostgreSQL, or put the pooler in session mode."
        )
    if _one(session, "show transaction_read_only") == "on":
        raise InvalidError(
            "The database is read-only, as a standby is: give FORKPOINT_DATABASE_URL one that takes writes."
        )
    room = connections.room(session)
    if (free := room.free + 1) < needed:  # this session is about to end
        raise UnavailableError(
            f"The database has {free} free of its {room.limit} connections, and this command needs {needed}:"
            f" raise {room.setting}, or close other clients."
        )
    return free - needed


@contextmanager
def explaining(session: psycopg.Connection) -> Iterator[None]:
    """Turns an error from making or reading the tables into a sentence, if the database's set-up is its cause."""
    try:
        yield
    except ForkpointError:
        raise
    except Exception as error:
        if refusal := _explained(error, session):
            raise refusal from error
        raise


def _explained(error: BaseException, session: psycopg.Connection) -> ForkpointError | None:
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, psycopg.Error):
        cause = cause.__cause__ or cause.__context__  # Django raises one of its own while handling the driver's
    if cause is None:
        return None
    if cause.sqlstate not in (_NO_SCHEMA, _NOT_ALLOWED):
        return UnavailableError(resource_errors.explain(cause)) if outages.is_outage(cause) else None
    query = (
        "select quote_ident(current_user), quote_ident(current_schema), has_schema_privilege(current_schema, 'create')"
    )
    role, schema, may_create = session.execute(query).fetchall()[0]
    if may_create:
        return InvalidError(
            f"The role {role} may not use Forkpoint's tables ({outages.reason_of(cause)}):"
            " connect as the role that owns them."
        )
    return InvalidError(
        f"The role {role} may not create tables in this database: as its owner, run"
        f" `GRANT USAGE, CREATE ON SCHEMA {schema or 'public'} TO {role}`."
    )


def _shares_sessions(session: psycopg.Connection, address: str) -> bool:
    """Whether one client's statements go to several server processes, or two clients' to the same one."""
    query = "select pg_backend_pid()"
    own = _one(session, query)
    if own == session.info.backend_pid:  # a pooler makes that number up
        return False
    with connect(address) as other:
        return any(_one(session, query) != own or _one(other, query) == own for _ in range(5))


def _one(session: psycopg.Connection, query: Any) -> Any:
    return session.execute(query).fetchall()[0][0]
