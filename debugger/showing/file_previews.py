"""A stored file as a page shows it, or sends it. Its content is never run, and never taken for HTML."""

from __future__ import annotations

import base64
import csv
import difflib
import io
import itertools
from dataclasses import dataclass, field

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from forkpoint.store import files
from forkpoint.store.files import FileState
from forkpoint.text import printable
from runs.queries import files as stored

LONGEST_TEXT = 50_000  # characters
MOST_ROWS, MOST_COLUMNS, LONGEST_CELL = 100, 40, 200
LARGEST_DRAWING = 2 << 20
MOST_COMPARED, MOST_DIFF_LINES, LONGEST_LINE, CONTEXT = 2000, 300, 1000, 3

_PICTURES = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}
_DELIMITERS = {"csv": ",", "tsv": "\t"}


@dataclass(frozen=True)
class Preview:
    look: str  # text, table, picture, drawing, or nothing if there is only the note
    note: str = ""
    text: str = ""  # for a drawing, its address
    rows: list[list[str]] = field(default_factory=list)


@dataclass(frozen=True)
class Diff:
    lines: list[tuple[str, str]]  # each as old, new, same or gap, and its text
    is_cut: bool


def preview(name: str, state: FileState | None) -> Preview:
    if state is None or state.kind == files.FOLDER:
        return Preview("", "A folder." if state else "No such file.")
    if state.missing:
        return Preview("", f"Its content was not stored, because {state.missing}.")
    data, suffix = stored.content(state), name.rpartition(".")[2].lower()
    if picture_type(data):
        return Preview("picture")
    if (text := _text(data)) is None:
        kind = "An SQLite database" if data.startswith(b"SQLite format 3\0") else "A binary file"
        return Preview("", f"{kind}, which has no preview.")
    if state.kind == files.LINK:
        return Preview("", f"A link to {text}")
    if suffix == "svg" and "<svg" in text and len(data) <= LARGEST_DRAWING:  # no script runs inside an <img>
        return Preview("drawing", text=f"data:image/svg+xml;base64,{base64.b64encode(data).decode()}")
    if suffix in _DELIMITERS and (table := _table(text, _DELIMITERS[suffix])):
        return table
    note = f"The first {LONGEST_TEXT:,} characters." if len(text) > LONGEST_TEXT else "" if text else "An empty file."
    return Preview("text" if text else "", note, text[:LONGEST_TEXT])


def diff(old: FileState | None, new: FileState | None) -> Diff | None:
    """None unless both are text."""
    texts = [_text(stored.content(it)) for it in (old, new) if it and it.kind != files.FOLDER and not it.missing]
    if len(texts) < 2 or texts[0] is None or texts[1] is None or texts[0] == texts[1]:
        return None
    a, b = texts[0].splitlines(keepends=True), texts[1].splitlines(keepends=True)
    same = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], zip(a, b, strict=False)))
    start, lines = max(0, same - CONTEXT), list[tuple[str, str]]()
    is_cut = max(len(a), len(b)) - start > MOST_COMPARED
    a, b = a[start : start + MOST_COMPARED], b[start : start + MOST_COMPARED]
    for group in difflib.SequenceMatcher(None, a, b).get_grouped_opcodes(CONTEXT):
        lines.append(("gap", f"Line {start + group[0][3] + 1:,}"))
        for tag, a1, a2, b1, b2 in group:
            lines += [("same" if tag == "equal" else "old", _line(it)) for it in a[a1:a2]]
            lines += [("new", _line(it)) for it in b[b1:b2] if tag != "equal"]
    return Diff(lines[:MOST_DIFF_LINES], is_cut or len(lines) > MOST_DIFF_LINES)


def download(name: str, data: bytes) -> HttpResponse:
    """Only a picture gets a type of its own, so that an <img> can show it."""
    response = HttpResponse(data, content_type=picture_type(data) or "application/octet-stream")
    filename = "".join(it if it.isprintable() else "_" for it in name.rpartition("/")[2])
    response["Content-Disposition"] = str(content_disposition_header(True, filename))
    response["X-Content-Type-Options"] = "nosniff"
    return response


def picture_type(data: bytes) -> str | None:
    if data[:4] + data[8:12] == b"RIFFWEBP":
        return "image/webp"
    return next((kind for start, kind in _PICTURES.items() if data.startswith(start)), None)


def _text(data: bytes) -> str | None:
    return None if b"\0" in data else data.decode("utf-8", "backslashreplace")


def _line(line: str) -> str:
    line = line.removesuffix("\n").replace("\r", "␍")
    return line if len(line) <= LONGEST_LINE else f"{line[:LONGEST_LINE]}…"


def _table(text: str, delimiter: str) -> Preview | None:
    try:
        reader = csv.reader(io.StringIO(text.removeprefix("\ufeff"), newline=""), delimiter=delimiter)
        rows = list(itertools.islice(reader, MOST_ROWS + 1))
    except csv.Error:
        return None
    is_cut = len(rows) > MOST_ROWS or any(len(row) > MOST_COLUMNS for row in rows)
    cells = [[_cell(it) for it in row[:MOST_COLUMNS]] for row in rows[:MOST_ROWS]]
    return Preview("table", "Its first rows and columns." if is_cut else "", rows=cells) if rows else None


def _cell(text: str) -> str:
    return printable(text if len(text) <= LONGEST_CELL else f"{text[:LONGEST_CELL]}…")
