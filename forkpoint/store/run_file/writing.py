"""Writes a file. The same contents always give the same bytes."""

from __future__ import annotations

import dataclasses
import datetime
import enum
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from forkpoint.errors import TooLargeError
from forkpoint.masking.sealed_text import each_text
from forkpoint.store.calls import CallKey
from forkpoint.store.run_file import kinds, layout, portable_text, reading
from forkpoint.store.run_file.contents import RunContents, RunFile
from forkpoint.store.run_file.portable_text import Machine
from forkpoint.store.run_file.records import FOR_DIRECT_CALLS, FOR_OS_SANDBOX, FOR_PROGRAMS_AND_PROMPTS, VERSION
from forkpoint.store.run_file.value_writer import LateSecrets, ValueWriter
from forkpoint.store.runs import OS

_NOT_WRITTEN = {"file": ("id", "run", "blobs"), "step": ("run",), "call": ("run",)}
_SUMMARIES = (
    "title",
    "name",
    "outcome",
    "error",
    "edit",
    "gist",
    "text",
    "partial",
    "reason",
    "description",
    "reasoning",
)
_JSON: tuple[str, ...] = (
    "config",
    "context",
    "answer",
    "departure",
    "warnings",
    "schema",
    "checks",
    "unrecorded",
    "place",
)
_JSON += ("recorded", "turn_settings")
_CUT_PATH = re.compile(r"(?<![\w./])(/[^\s…]{1,300})…")
_FRAME = re.compile(r'(?<=File ")/[^"\n]*')


def as_bytes(file: RunFile, machine: Machine, late: LateSecrets | None = None) -> bytes:
    lines: list[str] = []
    late, size = late or LateSecrets(), 0

    def emit(word: str, data: Any) -> None:
        nonlocal size
        lines.append(f"{word} {layout.spelt(data)}\n")
        if (size := size + len(lines[-1])) > reading.LARGEST_FILE:
            raise TooLargeError(f"The file would have more than {reading.LARGEST_FILE >> 20} MB. Export fewer runs.")

    values = ValueWriter(file.fetch, emit, late)
    found = [(kind, _fields(kind, it)) for it in _records(file) for kind in [kinds.BY_TYPE[type(it)]]]
    for kind, fields in found:
        kinds.change_cells(kind, fields, values.count)
        for cell in filter(None, [fields.get("reads"), *(map(kinds.store_read, _reads(file, fields)))]):
            values.count(cell)
    for kind, fields in found:
        lines += ["\n"] if kind.word in ("run", "step", "call") else []
        reads = _reads(file, fields)
        kinds.change_cells(kind, fields, lambda cell: kinds.NULL if cell == "null" else values.write(json.loads(cell)))
        if "reads" in fields:
            fields["reads"] = [[_read_name(name, values), values.write(cell)] for name, cell in reads.items()]
        for state in filter(None, map(fields.get, ("before", "after") if kind.word == "file" else ())):
            state["chunks"] = values.blobs(state.get("chunks", []))
        emit(kind.word, _masked(fields, late, machine) if kind.word != "agent" else fields)
    emit("end", {})
    return portable_text.marked("".join(lines), machine).encode(errors="backslashreplace")


def _records(file: RunFile) -> Iterator[Any]:
    is_recorded = file.agent.is_recorded or any(it.run.recipe or it.run.recorded for it in file.runs.values())
    changes_prompts = any(it.run.overrides or it.run.replay.get("prompt") for it in file.runs.values())
    needs = {
        VERSION: True,
        FOR_PROGRAMS_AND_PROMPTS: is_recorded or changes_prompts,
        FOR_OS_SANDBOX: any(it.run.sandbox_kind == OS for it in file.runs.values()),
        FOR_DIRECT_CALLS: any(it.run.sees_direct_calls for it in file.runs.values()),
    }
    header = dataclasses.replace(file.header, version=max(version for version, is_needed in needs.items() if is_needed))
    yield from filter(None, (header, file.agent, file.test))
    for contents in file.runs.values():
        yield contents.run
        yield from _story(contents)
        yield from contents.cache_events
        yield from (contents.checkpoints[key] for key in sorted(contents.checkpoints, key=lambda key: key[::-1]))
        for key in sorted(contents.writes, key=lambda key: key[::-1]):
            yield from (writes for _, writes in sorted(contents.writes[key].items()))


def _story(contents: RunContents) -> Iterator[Any]:
    """What a reviewer reads: each step after the calls that it made."""
    by_step: dict[str, list[Any]] = defaultdict(list)
    for record in (*contents.calls.values(), *contents.approvals.values(), *contents.logs):
        by_step[record.step].append(record)  # type: ignore[attr-defined]
    for _, row in sorted(contents.rows.items()):
        yield from by_step.pop(row.step, ())
        yield row
    yield from (record for left in by_step.values() for record in left)
    yield from (*contents.notes.values(), *contents.store_writes, *contents.file_changes)


def _fields(kind: kinds.RecordKind, record: Any) -> dict[str, Any]:
    fields = _plain(record)
    if kind.word == "step" and record.recorded_by == record.run:
        del fields["recorded_by"]
    if kind.word == "call" and record.original == record.id:
        del fields["original"]
    names = [*(it for it in kind.first.split() if it in fields), *fields]
    return {name: fields[name] for name in names if name not in _NOT_WRITTEN.get(kind.word, ())}


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        fields = [(it, getattr(value, it.name)) for it in dataclasses.fields(value)]
        return {it.name: _plain(item) for it, item in fields if item != _default(it)}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return str(value) if isinstance(value, CallKey) else list(map(_plain, value))
    if isinstance(value, datetime.datetime):
        return value.astimezone(datetime.timezone.utc).isoformat().replace("+00:00", "Z")
    return value.value if isinstance(value, enum.Enum) else value


def _default(field: dataclasses.Field[Any]) -> Any:
    return field.default if field.default_factory is dataclasses.MISSING else field.default_factory()


def _reads(file: RunFile, fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value.cell for name, value in file.read(fields["reads"]).entries()} if "reads" in fields else {}


def _read_name(name: str, values: ValueWriter) -> Any:
    cell = kinds.store_read(name)
    return name if cell is None else {"store": values.write(json.loads(cell))}


def _masked(fields: dict[str, Any], late: LateSecrets, machine: Machine) -> dict[str, Any]:
    """Of the texts that are no values. A traceback keeps only the end of each path outside the project."""

    def frame(found: re.Match[str]) -> str:
        if machine.project and found[0].startswith(f"{machine.project}/") and "/site-packages/" not in found[0]:
            return found[0]
        return "…/" + (found[0].partition("/site-packages/")[2] or "/".join(found[0].split("/")[-2:]))

    def summary(text: str) -> str:
        """It may have been cut in the middle of the project's path."""
        text = _CUT_PATH.sub(lambda found: "…" if machine.project.startswith(found[1]) else found[0], text)
        return _FRAME.sub(frame, late.summary(text))

    texts = {name: summary(it) for name in _SUMMARIES if type(it := fields.get(name)) is str}
    others = {name: each_text(fields[name], lambda text, key: late.mask(text)) for name in _JSON if name in fields}
    seconds = {"seconds": round(fields["seconds"], 4)} if "seconds" in fields else {}
    return {**fields, **texts, **others, **seconds}
