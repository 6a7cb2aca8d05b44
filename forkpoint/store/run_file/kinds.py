"""The kinds of record: the word that starts each, its class, and which of its fields are values."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from forkpoint.store.files import FileChange
from forkpoint.store.run_file import records
from forkpoint.store.runs import LogEntry


@dataclass(frozen=True)
class RecordKind:
    word: str
    type: type
    cells: str = ""  # the paths of its cells, with spaces between. `*` is every item
    first: str = ""  # the fields that a reader looks for, which are written first


KINDS = (
    RecordKind("forkpoint", records.Header),
    RecordKind("agent", records.AgentPlace),
    RecordKind("test", records.TestPlan),
    RecordKind(
        "run",
        records.SavedRun,
        "input turns output store_seed kept_answers recipe turn_settings.*.recipe replay.answer.result",
    ),
    RecordKind("step", records.SavedRow, "state before unedited sends", "number scope ran gist state next"),
    RecordKind(
        "call",
        records.SavedCall,
        "request given result raised changed stored writes",
        "id within kind name request result error tokens source status",
    ),
    RecordKind("approval", records.SavedApproval, "value", "kind tool value decision answer reason decided_by"),
    RecordKind("log", LogEntry, first="node kind text"),
    RecordKind("note", records.SavedNote),
    RecordKind("store", records.SavedStoreWrite, "value", "place value"),
    RecordKind("file", FileChange),
    RecordKind("cache", records.SavedCacheEvent, "cell"),
    RecordKind("checkpoint", records.SavedCheckpoint, "values.* info.state info.links.*.answers info.links.*.store.*"),
    RecordKind("writes", records.SavedWrites, "values.*.2"),
)
BY_WORD = {it.word: it for it in KINDS}
BY_TYPE = {it.type: it for it in KINDS}
NULL = {"$null": True}  # a cell that is null, where the field could also have no cell


def change_cells(kind: RecordKind, fields: Any, change: Callable[[Any], Any]) -> None:
    """In place. A field that is null has no cell."""
    for path in _paths(kind):
        _change(fields, path, change)


@functools.cache
def _paths(kind: RecordKind) -> list[list[str]]:
    return [path.split(".") for path in kind.cells.split()]


def _change(holder: Any, path: list[str], change: Callable[[Any], Any]) -> None:
    if isinstance(holder, dict):
        keys: list[Any] = [key for key in holder if path[0] in ("*", key)]
    else:
        keys = [at for at in range(len(holder)) if path[0] in ("*", str(at))] if isinstance(holder, list) else []
    for key in keys:
        if path[1:]:
            _change(holder[key], path[1:], change)
        elif holder[key] is not None:
            holder[key] = change(holder[key])


def store_read(name: str) -> str | None:
    """The cell within the name of something that a tool read, if that was the Store."""
    return str(json.loads(name)[1]) if name.startswith('["store", ') else None
