"""Edits the recorded result of one call, for a fork that is answered with it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from forkpoint import pointers
from forkpoint.edits import json_patch
from forkpoint.edits.operations import Operation
from forkpoint.errors import EditError
from forkpoint.store.calls import WIRE, CallRecord
from forkpoint.store.protocols import Reader
from forkpoint.store.run_options import EditedResult

_ROOT = "result"


def edit(reader: Reader, call: CallRecord, operations: list[Operation], step: str, reply: int | None) -> EditedResult:
    """With a `reply`, the operations edit the result of that call."""
    codec = reader.codec
    call = call if reply is None else replace(call, result=reader.call(reply).result or "null")
    old = codec.decode(call.result) if call.result else None
    holder = {_ROOT: old}
    try:
        json_patch.apply(holder, [_rooted(it, _text_in(old)) for it in operations], {}, codec.look)
    except EditError as error:
        raise EditError(
            str(error.path).removeprefix(pointers.join([_ROOT])), str(error).partition(" does not apply: ")[2]
        ) from error
    if _ROOT not in holder or not (call.result or operations):
        raise EditError("", "the call needs a result. Replace it with a value.")
    around = reader.matches_around(call.within)
    result = codec.encoder().exact(holder[_ROOT])
    return EditedResult(call.run, call.id, call.original, call.name, result, not call.result, around, step)


def _text_in(result: Any) -> list[str]:
    is_message = hasattr(result, "content") or (isinstance(result, dict) and result.keys() >= {"content", WIRE})
    return ["content"] if is_message else []


def _rooted(operation: Operation, text_at: list[str]) -> Operation:
    """Text in place of a whole message is its new content."""
    path = operation.path or (text_at if isinstance(operation.value, str) else [])
    source = None if operation.source is None else [_ROOT, *operation.source]
    return replace(operation, path=[_ROOT, *path], source=source)
