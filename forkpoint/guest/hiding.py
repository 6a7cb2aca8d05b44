"""Takes the fields that a program hides out of a recording, before any of it is written.

It works on the whole call, because a value may be in a prompt or a response some steps before it reaches its field.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from forkpoint.guest.hidden_cells import CellRewriter
from forkpoint.guest.hidden_values import HiddenValues
from forkpoint.guest.variables import hidden_names
from forkpoint.store import files, variable_changes
from forkpoint.store.calls import CallKind
from forkpoint.store.checkpoints import CheckpointInfo
from forkpoint.store.files import FileChange, FileState
from forkpoint.store.run_file.records import (
    SavedApproval,
    SavedCall,
    SavedCheckpoint,
    SavedRow,
    SavedRun,
    SavedStoreWrite,
    SavedWrites,
)
from forkpoint.store.runs import LogEntry
from forkpoint.store.spool.batches import Batch, Gap, StreamedText
from forkpoint.values import json_cells
from forkpoint.values.cells import Cells
from forkpoint.values.lost import HIDDEN_TYPE
from forkpoint.values.stored_value import Value

# Of each kind of record: its cells, its texts that may have been cut, and its JSON.
_PARTS: dict[type, tuple[str, str, str]] = {
    SavedRun: ("input output recipe", "name outcome error", "config context recorded warnings"),
    SavedRow: ("state before sends", "gist", ""),
    SavedCall: ("request given result raised changed stored reads writes", "gist error partial", ""),
    SavedApproval: ("value", "description reasoning reason", "answer"),
    SavedStoreWrite: ("value", "place", ""),
    LogEntry: ("", "text", ""),
    Gap: ("", "reason", ""),
}
_DIGEST = re.compile(rb"[0-9a-f]{32}")


def without(hidden: HiddenValues, held: list[Batch]) -> Batch:
    """One batch in place of all of a recording's. `hidden` learns its values."""
    blobs = {key: data for batch in held for key, data in batch.blobs.items()}
    records = [it for batch in held for it in batch.records if not isinstance(it, StreamedText)]
    rewriter = CellRewriter(blobs, hidden)
    cells = Cells(rewriter.fetch)
    for record in records:
        for cell in _roots(record, rewriter):
            hidden.learn(Value.parse(cell, cells))
    changed = [_Record(rewriter, hidden, cells).without(it) for it in records]
    return Batch(held[0].recording, 0, changed, _reachable(changed, blobs))


def _roots(record: Any, rewriter: CellRewriter) -> Iterator[str]:
    """The values from whose top a path starts."""
    names = _PARTS.get(type(record), ("", "", ""))[0].split()
    yield from (cell for name in names if name != "recipe" and (cell := getattr(record, name)))
    if isinstance(record, SavedRun):
        settings = [record.context, record.config, record.config.get("configurable"), record.config.get("metadata")]
        yield from (json_cells.encode(it, rewriter.put) for it in settings)
    if isinstance(record, SavedApproval):
        yield json_cells.encode(record.answer, rewriter.put)
    if isinstance(record, SavedCheckpoint) and variable_changes.CHANNEL in record.values:
        yield record.values[variable_changes.CHANNEL]
    if isinstance(record, SavedWrites):  # a step that fails has no checkpoint
        yield from (f'["dict",[[{json.dumps(channel)},{cell}]]]' for _, channel, cell in record.values)


class _Record:
    def __init__(self, rewriter: CellRewriter, hidden: HiddenValues, cells: Cells) -> None:
        self._rewriter, self._cell, self._hidden, self._cells = rewriter, rewriter.text, hidden, cells

    def without(self, record: Any) -> Any:
        cells, texts, data = (it.split() for it in _PARTS.get(type(record), ("", "", "")))
        changes: dict[str, Any] = {name: self._cell(it) for name in cells if (it := getattr(record, name))}
        changes |= {name: self._hidden.out_of_summary(it) for name in texts if (it := getattr(record, name))}
        changes |= {name: self._hidden.out_of_json(getattr(record, name)) for name in data}
        return replace(record, **changes | self._rest(record, changes))

    def _rest(self, record: Any, changes: dict[str, Any]) -> dict[str, Any]:
        match record:
            case SavedRow():
                return {"lost": self._lost(record.lost, record.state)}
            case SavedCheckpoint():
                values = {name: self._cell(cell, name) for name, cell in record.values.items()}
                values |= hidden_names.among(record.values, values, self._rewriter)
                return {"values": values, "info": record.info and self._info(record.info)}
            case FileChange():
                name = json.loads(record.path)
                path = json.dumps(self._hidden.out_of(name) if isinstance(name, str) else self._parts(name))
                return {"path": path, "before": self._file(record.before), "after": self._file(record.after)}
            case SavedWrites():
                return {"values": [(at, name, self._cell(cell, name)) for at, name, cell in record.values]}
            case SavedCall() if record.kind in (CallKind.HTTP, CallKind.COMMAND):
                name = self._hidden.out_of_summary(record.name)
                return {"name": name, "key": record.key._replace(name=name)}
            case SavedCall() if record.kind is CallKind.MODEL and record.result != changes.get("result"):
                return {"result": self._cell(str(record.result), drops_pieces=True)}
        return {}

    def _file(self, state: FileState | None) -> FileState | None:
        """A value would not be recognised in a compressed file, and a mask would damage a database."""
        if state is None or not state.chunks:
            return state
        try:
            text = b"".join(map(self._rewriter.fetch(state.chunks).__getitem__, state.chunks)).decode()
        except UnicodeDecodeError:
            text = "\0"
        if "\0" in text or (state.encoding and (state.encoding != "utf-8" or "\\u0000" in text)):
            return replace(state, chunks=(), encoding="", missing=files.HIDDEN)
        data = (json.dumps(self._parts(json.loads(text))) if state.encoding else self._hidden.out_of(text)).encode()
        chunks = tuple(self._rewriter.put(chunk) for _, chunk in files.chunks_of(data))
        return replace(state, chunks=chunks, size=state.size if state.encoding else len(data))

    def _parts(self, parts: list[Any]) -> list[Any]:
        """Of a text that held secrets."""
        return [it if at % 2 else self._hidden.out_of(it) for at, it in enumerate(parts)]

    def _info(self, info: CheckpointInfo) -> CheckpointInfo:
        links = [
            replace(
                it,
                answers=it.answers and self._cell(it.answers),
                store={key: cell and self._cell(cell) for key, cell in it.store.items()},
            )
            for it in info.links
        ]
        return replace(info, state=self._cell(info.state), lost=self._lost(info.lost, info.state), links=links)

    def _lost(self, lost: list[list[str]], state: str) -> list[list[str]]:
        places = self._hidden.places_in(Value.parse(state, self._cells))
        return [[self._hidden.out_of(path), name] for path, name in (*lost, *([it, HIDDEN_TYPE] for it in places))]


def _reachable(records: list[Any], blobs: dict[str, bytes]) -> dict[str, bytes]:
    """The others hold what was hidden."""
    kept: dict[str, bytes] = {}
    waiting = [ascii(records).encode()]
    for data in waiting:
        for key in map(bytes.decode, _DIGEST.findall(data)):
            if key in blobs and key not in kept:
                waiting.append(kept.setdefault(key, blobs[key]))
    return kept
