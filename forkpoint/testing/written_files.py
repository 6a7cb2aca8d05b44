"""Compares the files that a replay left with those that its recording left."""

from __future__ import annotations

import datetime
import fnmatch
import re
from typing import Any

from forkpoint.masking import masks
from forkpoint.recording import volatile_values
from forkpoint.store.files import FILE, FileChange
from forkpoint.store.run_file.contents import RunContents, RunFile

POINTER = "/files/"
LONGEST_SHOWN = 20_000
_LOG = re.compile(r"(^|/)logs?(/|$)|\.log(\.\w+)?$")  # reused calls log nothing
_PATH = re.compile(r"(?<![\w./])/[\w.-]+/[^\n\"',]*")  # a file's content keeps the folder that it was recorded in


def difference(file: RunFile, recorded: RunContents, replay: RunContents, ignore: list[str]) -> dict[str, Any] | None:
    """A departure, for the first file that only one of them wrote, or whose text differs."""
    then, now = (_last_changes(it) for it in (recorded, replay))
    zone = datetime.timezone(datetime.timedelta(minutes=file.header.utc_offset))
    days = {it.created_at.astimezone(zone).date() for run in (recorded, replay) for it in run.rows.values()}
    for name in {**then, **now}:
        if _LOG.search(name) or any(_covers(it, name) for it in ignore):
            continue
        sides = {
            side: _content(file, found[name]) for side, found in (("recorded", then), ("now", now)) if name in found
        }
        if len(sides) == 2 and (None in sides.values() or len({_steady(str(it), days) for it in sides.values()}) == 1):
            continue
        return {
            "checkpoint": min((now.get(name) or then[name]).number, replay.run.head or 0),
            "is_within": False,
            "reason": f"The file {name} differs.",
            "path": POINTER + name,
            **{side: "(a file)" if text is None else text[:LONGEST_SHOWN] for side, text in sides.items()},
        }
    return None


def _last_changes(contents: RunContents) -> dict[str, FileChange]:
    """Less what it made and removed again, and folders."""
    first = {it.path: it for it in reversed(contents.file_changes)}
    last = {it.path: it for it in contents.file_changes}.values()
    kept = (it for it in last if (state := it.after or first[it.path].before) and state.kind == FILE)
    return {volatile_values.BY_NATURE.sub("*", it.name()): it for it in kept}


def _content(file: RunFile, change: FileChange) -> str | None:
    """None if it is no text. Databases, pictures and archives differ in their bytes from one run to the next."""
    if change.after is None:
        return "(deleted)"
    try:
        text = change.after.content(file.fetch).decode()
    except UnicodeDecodeError:
        return None
    return None if change.after.missing or "\0" in text else text


def _steady(text: str, days: set[datetime.date]) -> str:
    text = _PATH.sub("/", volatile_values.BY_NATURE.sub("*", masks.without_tags(text)))
    for spelling in (it for day in days for it in volatile_values.spellings(day)):
        text = text.replace(spelling, "*")
    return text


def _covers(pointer: str, name: str) -> bool:
    pattern = f"{pointer}/".removeprefix(POINTER).rstrip("/") or "*"
    return f"{pointer}/".startswith(POINTER) and any(fnmatch.fnmatchcase(name, it) for it in (pattern, f"{pattern}/*"))
