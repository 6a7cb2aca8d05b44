"""A batch, format 4: the records that one recording has made since its last batch.

A recording is one top-level call of a graph or an agent. It is written as if it were a run of its own, with checkpoints
numbered from 0, and calls and writes to the Store from 1. The server may add it to an earlier run.

Each line is a word and its JSON, as in a `.forkpoint` file, and a later record takes the place of an earlier one of the
same thing. Values stay cells, and their blobs come first, because that is the least work for the program.
Every field is written, so a new field in one of these records needs a new version here.
"""

from __future__ import annotations

import base64
import datetime
import json
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from forkpoint.errors import InvalidError
from forkpoint.store.calls import CallKey
from forkpoint.store.run_file import kinds
from forkpoint.store.run_file.kinds import RecordKind
from forkpoint.store.run_file.records import SavedCall
from forkpoint.values.blobs import digest

VERSION = 4  # format 1 has no `source` record, format 2 no `sees_direct_calls`, and format 3 no `file` record
END = b"\nend {}\n"


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Where a recording comes from. It is the first record of its first batch."""

    follows: str | None = None  # the id of the top-level checkpoint that the call started from
    is_resumed: bool = False  # it had no new input, so its checkpoint 0 is the one that it started from
    python: str
    folder: str  # the program's working folder
    paths: list[str] = field(default_factory=list)  # the program's own folders on `sys.path`
    file: str | None = None  # with `attribute`, where the agent or the function that builds it is
    attribute: str | None = None


@dataclass(frozen=True)
class StreamedText:
    """All that a running call has said so far."""

    call: int
    text: str


@dataclass(frozen=True)
class SourceCells:
    """The program's source: see `forkpoint.store.source`. The blobs of `files` may have come with another recording."""

    files: str
    places: str


@dataclass(frozen=True)
class Gap:
    """The recording stops here, though the program went on. It is the last record."""

    reason: str  # a sentence


@dataclass
class Batch:
    recording: str  # a uuid, which is also the id in its `run` record
    sequence: int  # from 0
    records: list[Any] = field(default_factory=list)
    blobs: dict[str, bytes] = field(default_factory=dict)


_OWN = (
    RecordKind("origin", Origin),
    RecordKind("streamed", StreamedText),
    RecordKind("source", SourceCells),
    RecordKind("gap", Gap),
)
_FROM_FILES = ("run", "step", "call", "approval", "log", "store", "file", "checkpoint", "writes")
BY_WORD = {it.word: it for it in _OWN} | {word: kinds.BY_WORD[word] for word in _FROM_FILES}
_WORDS = {it.type: it.word for it in BY_WORD.values()}


def _plain(value: Any) -> Any:
    return value.isoformat() if isinstance(value, datetime.datetime) else vars(value)


_spell = json.JSONEncoder(separators=(",", ":"), default=_plain, check_circular=False).encode


def as_bytes(batch: Batch) -> bytes:
    lines = [f"batch {_spell({'version': VERSION, 'recording': batch.recording, 'sequence': batch.sequence})}"]
    for data in batch.blobs.values():
        content = {"text": data.decode()} if data.isascii() else {"base64": base64.b64encode(data).decode()}
        lines.append(f"blob {_spell(content)}")
    for record in batch.records:
        fields = {**vars(record), "key": str(record.key)} if type(record) is SavedCall else vars(record)
        lines.append(f"{_WORDS[type(record)]} {_spell(fields)}")
    return "\n".join(lines).encode() + END


def whole_ones(data: bytes) -> Iterator[bytes]:
    """The bytes of each batch, up to the last that is whole."""
    start = 0
    while (end := data.find(END, start)) >= 0:
        yield data[start : (start := end + len(END))]


def parse(data: bytes) -> Batch:
    """Of one whole batch. It checks the form of each record, and not whether they fit together."""
    from forkpoint.store.run_file.reading import checked_record  # a recorded program never reads

    try:
        (word, head), *lines = map(_line, data.removesuffix(END).split(b"\n"))
        if word != "batch" or type(head["sequence"]) is not int:
            raise ValueError("it does not start with a batch record")
        if head["version"] not in (1, 2, 3, VERSION):
            raise InvalidError(
                f"This batch has format {head['version']!r:.20}, from a newer Forkpoint. Upgrade this one."
            )
        batch = Batch(str(uuid.UUID(head["recording"])), head["sequence"])
        for word, fields in lines:
            if word == "blob":
                blob = fields["text"].encode() if "text" in fields else base64.b64decode(fields["base64"])
                batch.blobs[digest(blob)] = blob
            else:
                named = {"key": CallKey.parse(fields["key"])} if word == "call" else {}
                batch.records.append(checked_record(BY_WORD[word], fields | named))
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise InvalidError(f"This batch is damaged: {type(error).__name__}: {str(error)[:300]}") from error
    return batch


def _line(line: bytes) -> tuple[str, Any]:
    word, _, data = line.partition(b" ")
    return word.decode(), json.loads(data)
