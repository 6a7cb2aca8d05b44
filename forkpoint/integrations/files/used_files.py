"""The run's own files that a tool or a command may read, so that a fork can tell when they differ."""

from __future__ import annotations

import json
import os
import posix
import stat
from dataclasses import replace
from typing import Any

from forkpoint.integrations.files import locked_files, store_layouts
from forkpoint.integrations.files.folder import status_of
from forkpoint.integrations.files.recorder import FileRecorder
from forkpoint.recording.requests import CallRequest
from forkpoint.store.calls import CallKind
from forkpoint.text import storable
from forkpoint.values.blobs import digest
from forkpoint.values.codec import ValueCodec

LARGEST = 1 << 20  # bytes that are compared
# A command such as `pytest` reads these without naming them.
_SOURCE = (
    *(".py", ".js", ".jsx", ".ts", ".tsx", ".sh", ".sql", ".c", ".h", ".cpp", ".go", ".rs", ".java", ".rb", ".R"),
    *(".toml", ".yaml", ".yml", ".tex", "Makefile", "package.json"),
)


def added_to(request: CallRequest, recorder: FileRecorder | None, codec: ValueCodec) -> CallRequest:
    found = recorder and digests(recorder, codec, request)
    return replace(request, given={**request.given, "files": found}) if found else request


def digests(recorder: FileRecorder, codec: ValueCodec, request: CallRequest) -> dict[str, Any]:
    """By name, of those that the call names and of source code. It is empty if there are none."""
    if request.kind is CallKind.RETRIEVER:
        return {"named": stores} if (stores := store_versions(recorder)) else {}
    paths = recorder.written()
    asked = json.dumps(codec.look(request.content), ensure_ascii=False) if paths else ""
    found: dict[str, dict[str, str]] = {}
    for path in paths:
        group = "named" if os.path.basename(path) in asked else "source" if path.endswith(_SOURCE) else ""
        if group and (content := _digest(recorder.folder.locate(path))):
            found.setdefault(group, {})[storable(str(recorder.folder.name_of(path)))] = content
    return found


def store_versions(recorder: FileRecorder) -> dict[str, str]:
    """Of the vector stores that the run has written to. Their bytes would not do: even a search changes those.

    The calls of one step may write in any order, so they count only once a fork has written there for itself.
    """
    if recorder.stores:
        recorder.settle()
    changes, step = [*recorder.past, *recorder.made], recorder.author().step
    if recorder.folder.is_real or not recorder.stores:
        changes = [it for it in changes if not (it.calls and it.step == step)]
    return {storable(name): it for name, it in store_layouts.versions(changes).items()}


def own_paths(recorder: FileRecorder) -> list[str]:
    """Where a fork does not see the real file: it has one of its own, or none, as when its parent made that later."""
    folder = recorder.folder
    paths = () if folder.is_real else sorted({*recorder.written(), *recorder.on_record})
    return [it for it in paths if folder.locate(it) != it and not folder.is_in_sandbox(it)]


def unlike_the_real(recorder: FileRecorder) -> list[str]:
    """The names of the files that a fork and the real folder have in different versions, or that only one has."""
    folder = recorder.folder
    return [str(folder.name_of(it)) for it in own_paths(recorder) if _digest(folder.locate(it)) != _digest(it)]


def _digest(located: str) -> str:
    """It is empty for anything but a file that can be read."""
    if not (status := status_of(located)) or not stat.S_ISREG(status.st_mode) or not posix.access(located, os.R_OK):
        return ""
    return digest(b"%d %b" % (status.st_size, locked_files.read(located, LARGEST)))[:12]
