"""Hears of changes to the working folder from Python's audit events, each of which comes just before its change."""

from __future__ import annotations

import fcntl
import functools
import os
import posix
import stat
import sys
import threading
from contextlib import suppress
from importlib import import_module
from types import FrameType
from typing import Any

from forkpoint import audit_events
from forkpoint.integrations import library_traffic
from forkpoint.integrations.files import (
    database_copies,
    databases,
    open_files,
    process_files,
    store_layouts,
)
from forkpoint.integrations.files.folder import BESIDE_A_DATABASE, Folder, is_folder, path_of_descriptor
from forkpoint.integrations.files.libraries import table
from forkpoint.integrations.files.observing import opened_files
from forkpoint.integrations.files.process_files import PROCESS
from forkpoint.integrations.files.real_folder_guard import WRITE_FLAGS
from forkpoint.integrations.patches import Patches
from forkpoint.recording.context import carrying, here
from forkpoint.recording.guest_session import GuestSession

_CONNECTING = threading.local()  # its `path` is the database that this thread is opening


def listen(patches: Patches, folder: Folder) -> None:
    PROCESS.folder = folder
    PROCESS.new_recorder = lambda session: _part("recorder").ObservedRecorder(session, folder)
    PROCESS.changing = lambda paths: _part("recorder").changing(list(filter(folder.name_of, paths)))
    PROCESS.guard = lambda: session.guard() if (session := GuestSession.current()) else suppress(Exception)
    for event, handler in _HANDLERS.items():
        audit_events.listen(event, handler)
    table.patch(patches)
    patches.after_import("aiosqlite.core", lambda it: patches.wrap(it.Connection, "_execute", _carrying_step))
    with suppress(OSError):
        for descriptor, path in list(open_files.for_writing()):
            if folder.name_of(path):
                with suppress(OSError):  # it has been closed, or deleted
                    _note_earlier(descriptor, path)


def _note_earlier(descriptor: int, path: str) -> None:
    """Of a file that was opened before the hooks were there."""
    if path.endswith(BESIDE_A_DATABASE) or store_layouts.is_part(str(_folder().name_of(path))):
        return
    if not stat.S_ISREG(posix.stat(path).st_mode):
        return
    may_be_database = "_sqlite3" in sys.modules and fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_RDWR
    if may_be_database and posix.pread(descriptor, len(database_copies.HEADER), 0) in (database_copies.HEADER, b""):
        database_copies.CONNECTED.add(path)
        if _part("connections").listen():
            return
    if not opened_files.is_log(path):
        opened_files.PATHS.add(path)


@functools.cache
def _part(name: str) -> Any:
    """Few programs need them."""
    return import_module(f"{__package__}.{name}")


def _open(file: Any, mode: Any, flags: int) -> None:
    if flags & WRITE_FLAGS and not isinstance(file, int) and (path := _path(file)):
        status = _folder().status(path)
        if stat.S_ISREG(status.st_mode) if status else flags & os.O_CREAT:
            caller = sys._getframe(2)
            if str(caller.f_globals.get("__name__")).partition(".")[0] not in opened_files.LOGGERS:
                _begin(caller, [path], appends=bool(flags & os.O_APPEND and not flags & os.O_TRUNC), opens=True)


def _create(given: Any, dir_fd: int) -> None:
    if (path := _path(given, False, dir_fd)) and not _folder().status(path):
        _begin(sys._getframe(3), [path])


def _alter(given: Any, follows: bool, dir_fd: int = -1) -> None:
    if (path := _path(given, follows, dir_fd)) and _folder().status(path):
        _begin(sys._getframe(3), [path])


def _rename(source: Any, target: Any, source_fd: int, target_fd: int) -> None:
    folder, old, new = _folder(), _resolved(source, False, source_fd), _resolved(target, False, target_fd)
    if old != new and (folder.name_of(old) or folder.name_of(new)) and folder.status(old):
        moves = {it: new + it[len(old) :] for it in (old, *folder.below(old))}
        _begin(sys._getframe(2), list(filter(folder.name_of, [*moves, *moves.values()])), sources=moves)


def _copy(source: Any, target: Any, source_fd: int = -1, target_fd: int = -1) -> None:
    if (path := _path(target, True, target_fd)) and not is_folder(_folder().status(path)):
        _begin(sys._getframe(2), [path], sources={_resolved(source, True, source_fd): path})


def _connect(database: Any) -> None:
    _CONNECTING.path = None
    if (name := databases.parsed(database)[0]) and (path := _path(name)):
        _CONNECTING.path = path
        database_copies.CONNECTED.add(path)
        is_heard = _part("connections").listen()
        if not is_heard or not _folder().status(path):
            _begin(sys._getframe(2), [path], opens=not is_heard)


def _connected(connection: Any) -> None:
    if connections := sys.modules.get(f"{__package__}.connections"):
        connections.opened(connection, getattr(_CONNECTING, "path", None))


_HANDLERS: dict[str, Any] = {
    "open": _open,
    "os.mkdir": lambda path, mode, dir_fd: _create(path, dir_fd),
    "os.symlink": lambda source, path, dir_fd: _create(path, dir_fd),
    **dict.fromkeys(("os.remove", "os.rmdir"), lambda path, dir_fd: _alter(path, False, dir_fd)),
    **dict.fromkeys(("os.chmod", "os.utime"), lambda path, *rest: _alter(path, True, rest[-1])),
    "os.truncate": lambda path, length: _alter(path, True),
    "os.rename": _rename,
    **dict.fromkeys(("os.link", "shutil.copyfile"), _copy),
    "sqlite3.connect": _connect,
    "sqlite3.connect/handle": _connected,
}


def _begin(caller: FrameType, paths: list[str], **options: Any) -> None:
    _part("recorder").begin_in(caller, paths, **options)


def _folder() -> Folder:
    found = process_files.PROCESS.folder
    assert found
    return found


def _path(given: Any, follows: bool = True, dir_fd: int = -1) -> str | None:
    """If it is one of a run's files."""
    return path if _folder().name_of(path := _resolved(given, follows, dir_fd)) else None


def _resolved(given: Any, follows: bool, dir_fd: int) -> str:
    if isinstance(given, int):
        return path_of_descriptor(given)
    return _folder().resolve(os.fsdecode(given), follows, None if dir_fd < 0 else dir_fd)


def _carrying_step(plain: Any) -> Any:
    """aiosqlite has a thread for each connection, which does the work of every request."""

    async def execute(connection: Any, work: Any, /, *args: Any, **kwargs: Any) -> Any:
        is_a_steps = here().task and not library_traffic.is_libraries_own()
        return await plain(connection, carrying(work) if is_a_steps else work, *args, **kwargs)

    return execute
