"""Edits the recorded result of one call, for a fork that is answered with it."""

from __future__ import annotations

from dataclasses import replace

from forkpoint import pointers
from forkpoint.edits import json_patch
from forkpoint.edits.operations import Operation
from forkpoint.errors import EditError
from forkpoint.replay.replay_options import EditedResult
from forkpoint.store.postgres.connection import Database, Row

_ROOT = "result"
_AROUND = """
with recursive around as (
    select within, match from runs_call where id = %s
    union all select call.within, call.match from runs_call as call join around on call.id = around.within
) select match from around
"""


def edit(database: Database, call: Row, operations: list[Operation], step: str) -> EditedResult:
    old = database.decode(call["result"]) if call["result"] else None
    holder = {_ROOT: old}
    try:
        json_patch.apply(holder, [_rooted(it, hasattr(old, "content")) for it in operations], {}, database.look)
    except EditError as error:
        raise EditError(
            str(error.path).removeprefix(pointers.join([_ROOT])), str(error).partition(" does not apply: ")[2]
        ) from error
    if _ROOT not in holder or not (call["result"] or operations):
        raise EditError("", "the call needs a result. Replace it with a value.")
    around = [row["match"] for row in database.rows(_AROUND, call["within"])]
    result = database.encoder().exact(holder[_ROOT])
    original = call["original"] or call["id"]
    return EditedResult(
        str(call["run_id"]), call["id"], original, call["name"], result, not call["result"], around, step
    )


def _rooted(operation: Operation, is_message: bool) -> Operation:
    """Text in place of a whole message is its new content."""
    path = operation.path or (["content"] if is_message and isinstance(operation.value, str) else [])
    source = None if operation.source is None else [_ROOT, *operation.source]
    return replace(operation, path=[_ROOT, *path], source=source)
