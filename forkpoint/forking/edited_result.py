"""Edits the recorded result of one call, for a fork that is answered with it."""

from __future__ import annotations

from dataclasses import replace

from forkpoint import pointers
from forkpoint.edits import json_patch
from forkpoint.edits.operations import Operation
from forkpoint.errors import EditError
from forkpoint.store.calls import CallRecord
from forkpoint.store.protocols import Reader
from forkpoint.store.run_options import EditedResult

_ROOT = "result"


def edit(reader: Reader, call: CallRecord, operations: list[Operation], step: str) -> EditedResult:
    codec = reader.codec
    old = codec.decode(call.result) if call.result else None
    holder = {_ROOT: old}
    try:
        json_patch.apply(holder, [_rooted(it, hasattr(old, "content")) for it in operations], {}, codec.look)
    except EditError as error:
        raise EditError(
            str(error.path).removeprefix(pointers.join([_ROOT])), str(error).partition(" does not apply: ")[2]
        ) from error
    if _ROOT not in holder or not (call.result or operations):
        raise EditError("", "the call needs a result. Replace it with a value.")
    around = reader.matches_around(call.within)
    result = codec.encoder().exact(holder[_ROOT])
    return EditedResult(call.run, call.id, call.original, call.name, result, not call.result, around, step)


def _rooted(operation: Operation, is_message: bool) -> Operation:
    """Text in place of a whole message is its new content."""
    path = operation.path or (["content"] if is_message and isinstance(operation.value, str) else [])
    source = None if operation.source is None else [_ROOT, *operation.source]
    return replace(operation, path=[_ROOT, *path], source=source)
