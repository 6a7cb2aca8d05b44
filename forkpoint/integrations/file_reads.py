"""Notes the files in the working folder that a tool opens, so that a fork can tell when the run's own differ."""

from __future__ import annotations

import contextlib
import functools
import os
import posix
import stat
import sys
from typing import Any

from forkpoint import audit_events
from forkpoint.integrations.files import locked_files, opening, process_files, used_files
from forkpoint.recording.context import here
from forkpoint.recording.tool_reads import FILE, READERS
from forkpoint.text import storable
from forkpoint.values.blobs import digest

LARGEST = 32 << 20  # bytes that are compared


def _version_of(name: str) -> list[str]:
    """A digest of the file, if the run has written it. Any other is a part of the world, and has the same version."""
    recorder = process_files.recorder()
    if recorder and name.endswith("/"):
        return [used_files.store_versions(recorder).get(name, "")]
    if recorder and (path := recorder.folder.path_of(name)) in recorder.written():
        with contextlib.suppress(OSError):
            if stat.S_ISREG(posix.stat(located := recorder.folder.locate(path)).st_mode):
                return [digest(locked_files.read(located, LARGEST))]
    return [""]


@functools.cache
def listen() -> None:
    """It listens to Python's audit events, which change nothing."""
    READERS[FILE] = _version_of
    audit_events.listen("open", _note)


def _note(file: Any, mode: Any, flags: int) -> None:
    if not here().live_calls:
        return
    caller = str(sys._getframe(2).f_globals.get("__name__"))
    is_ours = caller.startswith(("forkpoint.", "importlib.", "linecache", "tokenize")) and caller != opening.__name__
    if is_ours or isinstance(file, int) or flags & (os.O_WRONLY | os.O_TRUNC):
        return
    if not (recorder := process_files.recorder()):
        return
    name = recorder.folder.name_of(recorder.folder.seen_as(recorder.folder.resolve(os.fsdecode(file))))
    if name and name == storable(name):
        for reads in (it.reads for it in here().live_calls if it.reads):
            reads.note((FILE, name))
