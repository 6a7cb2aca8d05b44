"""Reads a file. It runs none of its code, and says what is wrong with one that is damaged."""

from __future__ import annotations

import dataclasses
import functools
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from forkpoint.errors import InvalidError, TooLargeError, nearest
from forkpoint.store.calls import CallKey
from forkpoint.store.files import FileChange
from forkpoint.store.run_file import consistency, kinds, portable_text
from forkpoint.store.run_file.contents import RunContents, RunFile
from forkpoint.store.run_file.portable_text import Machine
from forkpoint.store.run_file.records import NEWEST_VERSION, AgentPlace, Header, SavedRun, TestPlan
from forkpoint.store.run_file.value_reader import ValueReader
from forkpoint.text import printable
from forkpoint.values import json_cells
from forkpoint.values.cells import compact

LARGEST_FILE = 256 << 20
_FIRST = ("forkpoint", "agent", "test")
_WORD = re.compile(r"\s*(@?[\w-]+)\s+")
_CONFLICT = re.compile(r"^(<{7}|>{7}) ", re.MULTILINE)
_CUT_SHORT = "it is cut short. Export it again, or take it from version control"


class RunFileText:
    """A file's text. Its first records say where the agent is, which the others need."""

    def __init__(self, name: str, data: bytes) -> None:
        self.name = printable(name)
        if len(data) > LARGEST_FILE:
            raise TooLargeError(f"{self.name} has more than {LARGEST_FILE >> 20} MB, the most that a file may have.")
        try:
            self.text = data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            if error.reason == "unexpected end of data":
                raise InvalidError(f"{self.name}: {_CUT_SHORT}.") from error
            raise InvalidError(f"{self.name} is not UTF-8 text. If an editor saved it, save it as UTF-8.") from error
        if not re.match(r"\s*forkpoint\s+\{", self.text):
            self._refuse_other_text()
        self._at = 0
        self.header, self.agent, self.test = self._start()

    @classmethod
    def at(cls, path: Path) -> RunFileText:
        try:
            with path.open("rb") as file:
                return cls(str(path), file.read(LARGEST_FILE + 1))
        except OSError as error:
            raise InvalidError(f"{path} cannot be read: {error.strerror}.") from error

    def contents(self, machine: Machine) -> RunFile:
        file = RunFile(self.header, self.agent, self.test)
        values, text = ValueReader(file.put, file.blobs), portable_text.filled(self.text, machine)
        current: RunContents | None = None
        has_begun = False
        with self._explaining(text):
            for word, data in self._records(text):
                has_begun |= word not in _FIRST
                if word in _FIRST and has_begun:
                    raise ValueError(f"the {word} record belongs at the top of the file, before all others")
                if word in _FIRST:
                    file.test = checked_record(kinds.BY_WORD[word], data) if word == "test" else file.test
                elif word[0] == "@":
                    values.define(word, data)
                elif word == "blob":
                    values.add_blob(data)
                else:
                    current = _add(file, current, word, data, values)
        try:
            consistency.check(file)
        except ValueError as error:
            raise InvalidError(printable(f"{self.name} does not hold together: {error}.")) from error
        return file

    def _refuse_other_text(self) -> None:
        if self.text.startswith("version https://git-lfs"):
            raise InvalidError(f"{self.name} is a Git LFS pointer. Run git lfs pull.")
        if '"forkpoint.export"' in self.text[:200] or self.text.startswith("<!"):
            raise InvalidError(f"{self.name} is an export for reading. Export the run as NAME.forkpoint instead.")
        cause = "it is empty" if not self.text.strip() else "it does not start with the word forkpoint"
        raise InvalidError(f"{self.name} is not a Forkpoint file: {cause}.")

    def _start(self) -> tuple[Header, AgentPlace, TestPlan | None]:
        found: dict[str, Any] = {}
        with self._explaining(self.text):
            for word, data in self._records(self.text):
                if word == "forkpoint" and type(version := data.get("version")) is int and version > NEWEST_VERSION:
                    raise InvalidError(f"{self.name} is from a newer Forkpoint (format {version}). Upgrade Forkpoint.")
                if word not in _FIRST:
                    break
                if word in found:
                    raise ValueError(f"there is a second {word} record")
                found[word] = checked_record(kinds.BY_WORD[word], data)
            if "agent" not in found:
                raise ValueError("the agent's record is missing")
            consistency.check_start(found["forkpoint"], found["agent"], found.get("test"))
        return found["forkpoint"], found["agent"], found.get("test")

    def _records(self, text: str) -> Iterator[tuple[str, Any]]:
        decode, end = json.JSONDecoder().raw_decode, 0
        while found := _WORD.match(text, end):
            self._at = found.start(1)
            data, end = decode(text, found.end())
            if found[1] == "end":
                if text[end:].strip():
                    raise ValueError("something follows the end")
                return
            if found[1][0] != "@" and not isinstance(data, dict):
                raise ValueError(f"a JSON object must follow {found[1][:40]}")
            yield found[1], data
        self._at = len(text) - len(text[end:].lstrip())
        raise ValueError("a record starts with a word, and then has JSON")

    @contextmanager
    def _explaining(self, text: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, RecursionError) as error:
            at, cause = self._at, str(error)
            if conflict := _CONFLICT.search(text):
                at, cause = conflict.start(), "this is a merge conflict. Keep one side whole"
            elif not re.search(r"\send\s+\{\s*\}", text[-10_000:]):
                at, cause = len(text.rstrip()), _CUT_SHORT
            elif isinstance(error, json.JSONDecodeError):
                at, cause = error.pos, f"this is not valid JSON ({error.msg})"
            elif isinstance(error, ValidationError):
                first = error.errors()[0]
                cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
            elif isinstance(error, RecursionError):
                cause = "a value is nested too deep"
            line = text.count("\n", 0, at) + 1
            raise InvalidError(printable(f"{self.name}, line {line}: {cause.removesuffix('.')}.")) from error


def _add(file: RunFile, current: RunContents | None, word: str, data: Any, values: ValueReader) -> RunContents:
    """Returns the run that the next records belong to."""
    if (kind := kinds.BY_WORD.get(word)) is None:
        raise ValueError(f"{word[:40]!r} is no kind of record. {nearest(word, kinds.BY_WORD)}")
    kinds.change_cells(kind, data, values.cell)
    if kind.type is SavedRun:
        run = checked_record(kind, data)
        file.runs.setdefault(run.id, RunContents(run)).run = run
        return file.runs[run.id]
    if current is None:
        raise ValueError("no run has begun")
    record = checked_record(kind, _completed(word, data, current.run.id, values, file))
    for state in filter(None, (record.before, record.after) if isinstance(record, FileChange) else ()):
        values.digests(state.chunks)
    current.add(record)
    return current


def _completed(word: str, data: dict[str, Any], run: str, values: ValueReader, file: RunFile) -> dict[str, Any]:
    """With the fields that follow from a record's place."""
    if word == "step":
        return {"recorded_by": run, **data, "run": run}
    if word == "file":
        return {**data, "run": run, "blobs": {}, "id": sum(len(it.file_changes) for it in file.runs.values()) + 1}
    if word != "call":
        return data
    if not re.fullmatch(r"(?s).* \w+ \d{1,9}", str(data.get("key"))):
        raise ValueError("a call's key is its name, a digest and a count")
    if data.get("reads") is not None:
        if type(data["reads"]) is not list:
            raise ValueError("a call's reads are a list")
        pairs = [_read(pair, values) for pair in data["reads"]]
        data["reads"] = json_cells.keep(f'["dict",{json_cells.paged(pairs, file.put)}]', file.put)
    return {"original": data.get("id"), **data, "run": run, "key": CallKey.parse(data["key"])}


def _read(pair: Any, values: ValueReader) -> str:
    match pair:
        case [str(name), value] if not name.startswith('["store"'):
            return f"[{compact(name)},{values.cell(value)}]"
        case [{"store": asked}, value]:
            return f"[{compact(json.dumps(['store', values.cell(asked)]))},{values.cell(value)}]"
    raise ValueError("each of a call's reads is a name and a value")


def checked_record(kind: kinds.RecordKind, data: dict[str, Any]) -> Any:
    adapter, names = _validator(kind.type)
    for name in sorted(data.keys() - names):
        raise ValueError(f"the {kind.word} record has no field {name[:40]!r}. {nearest(name, sorted(names))}")
    return adapter.validate_python(data)


@functools.cache
def _validator(kind: type) -> tuple[TypeAdapter[Any], set[str]]:
    return TypeAdapter(kind), {it.name for it in dataclasses.fields(kind)}
