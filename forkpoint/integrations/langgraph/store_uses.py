"""Notes a task's uses of its Store, for the tool calls around them and for a fork inside the task."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

from langgraph.store.base import Item, Op, PutOp

from forkpoint.integrations.langgraph.memory_store import place_of
from forkpoint.recording.context import here
from forkpoint.recording.session import Session
from forkpoint.recording.steps import Task
from forkpoint.store.store_views import StoreWrite
from forkpoint.values.blobs import digest
from forkpoint.values.codec import ValueCodec


def next_key(session: Session, task: Task, ops: list[Op]) -> str:
    """Names one batch of operations among the task's."""
    asked = [op.namespace if isinstance(op, PutOp) else op for op in ops]  # a put's key may be a new uuid
    name = digest(ascii([tuple(map(str, here().calls)), asked]).encode())
    with session.activity.lock:
        key = next(key for count in itertools.count() if (key := f"{name} {count}") not in task.store_uses)
        task.store_uses[key] = ""
    return key


def note_reads(codec: ValueCodec, ops: list[Op], results: list[Any]) -> None:
    """For the tool calls around them. What one reads after its own write says nothing about what it was given."""
    for call in here().live_calls:
        for op, result in zip(ops, results, strict=True):
            if call.reads and not call.stored and not isinstance(op, PutOp):
                call.reads.note_found(("store", codec.encoder().exact(op)), found_in(result))


def noted_writes(codec: ValueCodec, puts: list[PutOp], origin: str) -> list[StoreWrite]:
    """The calls around them keep a copy of each value, which the program may go on to change."""
    values = [None if op.value is None else _stored(op.value) for op in puts]
    cells = [None if it is None else codec.encoder().exact(it) for it in values]
    for call in here().live_calls:
        call.stored += [
            [place_of(op.namespace, op.key), _copy(it), op.index] for op, it in zip(puts, values, strict=True)
        ]
    return [
        StoreWrite(place_of(op.namespace, op.key), it, op.index, origin) for op, it in zip(puts, cells, strict=True)
    ]


def found_in(result: Any) -> Any:
    """Without the times and the scores of its items."""
    if isinstance(result, list):
        return [found_in(it) for it in result]
    return [result.namespace, result.key, result.value] if isinstance(result, Item) else result


def _copy(value: Any) -> Any:
    codec = ValueCodec(lambda digests, new: {})
    return codec.decode(codec.encoder().exact(value))


def _stored(value: Any) -> Any:
    """LangGraph asks for a mapping, and the Store of its older releases takes anything."""
    return dict(value) if isinstance(value, Mapping) else value
