"""Hears the statements that a step gives to the common database drivers. Their values are not kept."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from forkpoint.integrations import library_traffic
from forkpoint.integrations.outside import statements
from forkpoint.integrations.patches import Patches
from forkpoint.recording.context import left_alone
from forkpoint.recording.outside_effects import OutsideEffect

Describe = Callable[..., OutsideEffect | None]  # takes the method's own arguments
_EXECUTE = ("execute", "executemany")
_FETCH = ("fetch", "fetchrow", "fetchval", "fetchmany")


def patch(patches: Patches) -> None:
    def hook(module: str, kinds: tuple[str, ...], methods: tuple[str, ...], describe: Describe) -> None:
        def adjust(found: Any) -> None:
            for kind in (getattr(found, name) for name in kinds):
                for method in filter(functools.partial(hasattr, kind), methods):
                    patches.wrap(kind, method, functools.partial(heard, describe))

        patches.after_import(module, adjust)

    hook("psycopg", ("Cursor", "AsyncCursor"), (*_EXECUTE, "copy", "stream"), _of_psycopg)
    hook("asyncpg", ("Connection",), (*_EXECUTE, *_FETCH), _of_asyncpg)
    hook("asyncpg", ("Connection",), ("copy_to_table", "copy_records_to_table"), _of_asyncpg_copy)
    hook("asyncpg.prepared_stmt", ("PreparedStatement",), ("executemany", *_FETCH), _of_prepared)
    hook("pymysql.cursors", ("Cursor",), (*_EXECUTE, "callproc"), _of_mysql)
    hook("sqlalchemy.engine", ("Connection",), ("_execute_context",), _of_sqlalchemy)
    for module in ("redis.client", "redis.asyncio.client"):
        hook(module, ("Redis",), ("execute_command",), _of_redis)
        hook(module, ("Pipeline",), ("execute",), _of_pipeline)
    patches.after_import(
        "psycopg2", lambda module: patches.wrap(module, "_connect", functools.partial(_connecting, module))
    )


def heard(describe: Describe, original: Any) -> Any:
    def is_noted(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        if not (before := library_traffic.before_effect()):
            return False
        try:
            effect = describe(*args, **kwargs)
        except Exception:  # the driver says what is wrong with the arguments, or knows them better
            effect = OutsideEffect(type(args[0]).__module__.partition(".")[0], "A statement that could not be read.")
        if effect:
            before(effect)
        return effect is not None

    def execute(*args: Any, **kwargs: Any) -> Any:
        if not is_noted(args, kwargs):
            return original(*args, **kwargs)
        with left_alone():
            return original(*args, **kwargs)

    async def execute_later(*args: Any, **kwargs: Any) -> Any:
        if not is_noted(args, kwargs):
            return await original(*args, **kwargs)
        with left_alone():
            return await original(*args, **kwargs)

    return execute_later if inspect.iscoroutinefunction(original) else execute


def _sql(product: str, host: Any, port: Any, database: Any, text: Any) -> OutsideEffect:
    text = text.decode(errors="replace") if isinstance(text, bytes) else str(text)
    place = f"{host or 'localhost'}{f':{port}' if port else ''}{f'/{database}' if database else ''}"
    may_write = statements.sql_may_write(text)
    return OutsideEffect(
        f"{product} at {place}", text[:5000], may_write, may_write and statements.sql_only_sets_up(text)
    )


def _of_psycopg(cursor: Any, query: Any = "", *args: Any, statement: Any = "", **kwargs: Any) -> OutsideEffect:
    info, query = cursor.connection.info, query or statement
    text = query.as_string(cursor) if hasattr(query, "as_string") else query
    return _sql("PostgreSQL", info.host, info.port, info.dbname, text)


def _of_asyncpg(connection: Any, query: str = "", *args: Any, command: str = "", **kwargs: Any) -> OutsideEffect:
    host, port = connection._addr if isinstance(connection._addr, tuple) else (connection._addr, None)
    return _sql("PostgreSQL", host, port, connection._params.database, query or command)


def _of_asyncpg_copy(connection: Any, table_name: str, **kwargs: Any) -> OutsideEffect:
    return _of_asyncpg(connection, f"copy {table_name}")


def _of_prepared(statement: Any, *args: Any, **kwargs: Any) -> OutsideEffect:
    return _of_asyncpg(statement._connection, statement.get_query())


def _of_mysql(cursor: Any, query: Any, *args: Any, **kwargs: Any) -> OutsideEffect:
    connection = cursor.connection
    database = connection.db.decode() if isinstance(connection.db, bytes) else connection.db
    return _sql("MySQL", connection.host, connection.port, database, query)


def _of_sqlalchemy(connection: Any, dialect: Any, constructor: Any, text: Any, *args: Any, **kwargs: Any) -> Any:
    """For the drivers that have no hook here. SQLite's databases are files."""
    url = connection.engine.url
    is_heard = dialect.name == "sqlite" or dialect.driver in ("psycopg", "psycopg2", "asyncpg", "pymysql")
    return None if is_heard else _sql(dialect.name, url.host, url.port, url.database, text)


def _of_redis(client: Any, *words: Any, **options: Any) -> OutsideEffect:
    settings = client.connection_pool.connection_kwargs
    place = settings.get("path") or f"{settings.get('host', 'localhost')}:{settings.get('port', 6379)}"
    command, *key = (it.decode(errors="replace") if isinstance(it, bytes) else str(it) for it in words[:2])
    detail = command if command.upper() == "AUTH" else " ".join([command, *key])
    return OutsideEffect(f"Redis at {place}", detail, statements.redis_may_write(command))


def _of_pipeline(pipeline: Any, *args: Any, **kwargs: Any) -> OutsideEffect | None:
    effects = [_of_redis(pipeline, *words) for words, _ in pipeline.command_stack]
    return max(effects, key=lambda it: it.may_write, default=None)


def _connecting(psycopg2: Any, original: Any) -> Any:
    """Its classes are written in C, so a connection gets subclasses of them."""

    @functools.cache
    def cursor_class(base: type) -> type:
        names = (*_EXECUTE, "callproc", "copy_expert", "copy_from")
        return type(base.__name__, (base,), {name: heard(_of_psycopg, getattr(base, name)) for name in names})

    @functools.cache
    def connection_class(base: Any) -> type:
        class Hooked(psycopg2.extensions.connection):  # type: ignore[misc]
            def cursor(self, name: Any = None, cursor_factory: Any = None, *args: Any, **kwargs: Any) -> Any:
                kind = cursor_factory or self.cursor_factory or psycopg2.extensions.cursor
                return super().cursor(name, cursor_class(kind) if isinstance(kind, type) else kind, *args, **kwargs)

        return type(base.__name__, (Hooked,) if issubclass(Hooked, base) else (base, Hooked), {})

    def connect(dsn: Any, connection_factory: Any = None, **kwargs: Any) -> Any:
        base = connection_factory or psycopg2.extensions.connection
        return original(dsn, connection_factory=connection_class(base) if isinstance(base, type) else base, **kwargs)

    return connect
