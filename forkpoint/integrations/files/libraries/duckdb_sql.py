"""The paths inside DuckDB's SQL, as in `COPY t TO 'a.csv'` or `FROM read_parquet(?)`."""

from __future__ import annotations

import functools
import sys
from contextlib import ExitStack
from typing import Any

from forkpoint.integrations.files import process_files
from forkpoint.integrations.files.libraries import path_uses, sql_paths
from forkpoint.integrations.files.libraries.path_uses import Use
from forkpoint.integrations.patches import Patches

_FUNCTIONS = ("execute", "sql", "query", "from_query")
_CALL = "_forkpoint_call"
_CALLING = compile(f"{_CALL}()", __file__, "eval")


def patch(patches: Patches) -> None:
    def hook(module: Any) -> None:
        for position, owner in enumerate((module, module.DuckDBPyConnection)):
            for name in filter(functools.partial(hasattr, owner), _FUNCTIONS):
                hooked = patches.unshielded(getattr(owner, name), functools.partial(_redirected, position))
                patches.replace(owner, name, hooked)  # a shield would come between it and its caller's variables

    patches.after_import("duckdb", hook)


def attaching(is_read: bool) -> Use:
    return functools.partial(path_uses.read_only if is_read else path_uses.kept_open, suffixes=(".wal",))


_USES: dict[sql_paths.Verb, Use] = {
    "read": path_uses.reading,
    "write": path_uses.writing,
    "attach": attaching(is_read=False),
    "attach to read": attaching(is_read=True),
}


def _redirected(position: int, plain: Any) -> Any:
    def redirected(*args: Any, **kwargs: Any) -> Any:
        given: dict[int | str, Any] = {**dict(enumerate(args)), **kwargs}  # type: ignore[dict-item]
        sql = next((it for it in (position, "query") if it in given), None)
        values = next((it for it in (position + 1, "parameters", "params") if it in given), None)
        with ExitStack() as stack:
            with process_files.PROCESS.guard():
                if sql is not None and isinstance(given[sql], str) and process_files.folder():
                    given[sql], new = _with_own_paths(stack, given[sql], None if values is None else given[values])
                    given |= {} if values is None else {values: new}
            call = functools.partial(plain, *map(given.get, range(len(args))), **{it: given[it] for it in kwargs})
            # DuckDB looks among its caller's variables for a table that it does not have, as in `FROM frame`.
            caller = sys._getframe(1)
            return eval(_CALLING, caller.f_globals, {**caller.f_locals, _CALL: call})

    return redirected


def _with_own_paths(stack: ExitStack, sql: str, values: Any) -> tuple[str, Any]:
    parts, done = list[str](), 0
    for found in sql_paths.paths_in(sql):
        if found.parameter is not None:
            values = _with_own_value(stack, values, found.parameter, _USES[found.verb])
        elif (own := path_uses.replaced(stack, found.text, _USES[found.verb])) is not found.text:
            parts += [sql[done : found.start], "'{}'".format(own.replace("'", "''"))]
            done = found.end
    return "".join([*parts, sql[done:]]), values


def _with_own_value(stack: ExitStack, values: Any, key: int | str, use: Use) -> Any:
    if isinstance(values, dict) and (name := key if isinstance(key, str) else str(key + 1)) in values:
        return {**values, name: path_uses.replaced(stack, values[name], use)}
    if isinstance(values, (list, tuple)) and isinstance(key, int) and 0 <= key < len(values):
        return [*values[:key], path_uses.replaced(stack, values[key], use), *values[key + 1 :]]
    return values
