"""Makes a path be as a record says."""

from __future__ import annotations

import _io
import os
import posix
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from forkpoint.errors import MissingSecretError
from forkpoint.integrations.files import database_copies
from forkpoint.integrations.files.folder import Folder, is_folder, status_of
from forkpoint.integrations.files.open_files import OpenFile
from forkpoint.integrations.files.overlay import Overlay
from forkpoint.masking import RESTORER
from forkpoint.store import files
from forkpoint.store.files import FileChange, FileState
from forkpoint.values.blobs import Fetch


def path_of(folder: Folder, change: FileChange) -> str:
    try:
        return folder.path_of(change.name(RESTORER.join))
    except MissingSecretError:
        return folder.path_of(change.name())


def loaded(state: FileState | None, fetch: Fetch) -> tuple[FileState | None, bytes]:
    """The state and its exact bytes. If a secret in them is gone, a state that says so."""
    try:
        return state, state.content(fetch, RESTORER.join) if state else b""
    except MissingSecretError:
        assert state
        return replace(state, chunks=(), missing=files.SECRET_IS_GONE), b""


def put(folder: Folder, path: str, state: FileState | None, data: bytes, opened: Sequence[OpenFile] = ()) -> None:
    """A file is changed in place, so whatever has it open goes on with the new content."""
    if state and state.missing and folder.is_in_sandbox(path):  # the sandbox would read a stand-in as the file
        state = None
    if state and state.missing and (not isinstance(folder, Overlay) or _is_as_recorded(folder, path, state)):
        return
    if isinstance(folder, Overlay):
        folder.announce_restoring(path)
    if folder.is_behind_link(path) and (state is None or folder.is_real):
        if isinstance(folder, Overlay):
            folder.cover(path)
        return
    parent = os.path.dirname(path)
    if state and (folder.is_behind_link(path) or not is_folder(folder.status(parent))):
        put(folder, parent, FileState(files.FOLDER, mode=0o755), b"")
    status = folder.status(path)
    stays = state and (
        is_folder(status) if state.kind == files.FOLDER else is_file(folder, path) and state.kind == files.FILE
    )
    if not stays:
        _remove(folder, path)
    if state is None or (stays and state.kind == files.FOLDER):
        return
    is_connected = path in database_copies.CONNECTED and (folder.is_real or folder.locate(path) != path)
    located = folder.writable(path, keeps_content=False)
    if state.kind == files.FOLDER:
        posix.mkdir(located, state.mode | 0o700)
    elif state.kind == files.LINK:
        posix.symlink(data or b"missing", os.fsencode(located))
    else:
        with _keeping_at_end(opened):
            _write(located, state, data, is_connected)
    if isinstance(folder, Overlay):
        folder.cover(path)
        if state.kind == files.FOLDER:
            folder.made_folder(path)
        elif state.missing:
            folder.mark_missing(path, state)


def append(folder: Folder, path: str, data: bytes, opened: Sequence[OpenFile]) -> None:
    with _keeping_at_end(opened), _io.open(folder.writable(path), "ab") as file:
        file.write(data)


def is_file(folder: Folder, path: str) -> bool:
    status = folder.status(path)
    return status is not None and stat.S_ISREG(status.st_mode) and not folder.is_behind_link(path)


@contextmanager
def _keeping_at_end(opened: Sequence[OpenFile]) -> Iterator[None]:
    """An open file that is at its end will write at the new end."""
    for file in opened:
        file.flush()
    at_end = [it for it in opened if it.is_at_end()]
    yield
    for file in at_end:
        file.go_to_end()


def _is_as_recorded(folder: Folder, path: str, state: FileState) -> bool:
    status, log = folder.status(path), folder.status(f"{path}-wal")  # SQLite's commits go there first
    if log and log.st_size:
        return False
    return status is not None and (status.st_size, status.st_mtime_ns) == (state.size, state.modified)


def _write(located: str, state: FileState, data: bytes, is_connected: bool) -> None:
    if is_connected and (not data or data.startswith(database_copies.HEADER)) and status_of(located):
        database_copies.write(located, data)
    else:
        with suppress(FileNotFoundError):
            posix.chmod(located, 0o600)
        with _io.open(located, "wb") as file:
            file.write(data)
            file.truncate(state.size if state.missing else len(data))
    posix.chmod(located, state.mode)
    posix.utime(located, ns=(state.modified, state.modified))


def _remove(folder: Folder, path: str) -> None:
    """In the real folder it never removes what a folder holds."""
    if isinstance(folder, Overlay):
        folder.cover(path)
    inside = [] if folder.is_real and not folder.is_in_sandbox(path) else list(folder.below(path))
    for located in map(folder.locate, [*reversed(inside), path]):
        if status := status_of(located):
            (posix.rmdir if is_folder(status) else posix.unlink)(located)
