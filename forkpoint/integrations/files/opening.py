"""`open` and `os.open`."""

from __future__ import annotations

import os
import posix
import stat
import threading
from typing import Any

from forkpoint.integrations.files import outside_writes, process_files, reading
from forkpoint.integrations.files.open_files import OpenFile
from forkpoint.integrations.files.paths import GivenPath, naming
from forkpoint.integrations.files.real_folder_guard import WRITE_FLAGS

_NAMELESS = getattr(os, "O_TMPFILE", -1)
_ONLY_ADDS = os.O_WRONLY | os.O_APPEND
_LAST = threading.local()  # its `opened` is the file that this thread last opened for writing


def open_file(plain: Any, /, file: Any, mode: Any = "r", *args: Any, **kwargs: Any) -> Any:
    """It passes an opener, so the file object is Python's own and has the name that was given."""
    is_read = not isinstance(mode, str) or set(mode).isdisjoint("wax+")
    if (reading.overlay_in_use() if is_read else process_files.folder()) is None:
        return plain(file, mode, *args, **kwargs)
    if len(args) < 6 and kwargs.get("opener") is None:
        kwargs["opener"] = lambda path, flags: open_descriptor(posix.open, path, flags, 0o666)
    made = plain(file, mode, *args, **kwargs)
    opened: OpenFile | None = getattr(_LAST, "opened", None)
    if not is_read and opened and opened.descriptor == made.fileno() and opened.is_open():
        opened.wrap_in(made)
    return made


def open_descriptor(plain: Any, /, path: Any, flags: Any, mode: int = 0o777, *, dir_fd: int | None = None) -> Any:
    is_write = isinstance(flags, int) and flags & WRITE_FLAGS and flags & _NAMELESS != _NAMELESS
    folder = process_files.folder() if is_write else reading.overlay_in_use()
    is_new = bool(is_write and flags & os.O_CREAT and flags & os.O_EXCL)
    found = folder and GivenPath.of(folder, path, not (is_new or flags & os.O_NOFOLLOW), dir_fd)
    if not folder or not found:
        return plain(path, flags, mode, dir_fd=dir_fd)

    def open_at(located: str) -> int:
        return int(plain(path if folder.is_real else found.spelt(located), flags, mode, dir_fd=dir_fd))

    with naming(found.given):
        status = folder.status(found.path)
        if not flags & os.O_TRUNC and not is_new and flags & _ONLY_ADDS != _ONLY_ADDS:
            found.check_content()
        can_write = stat.S_ISREG(status.st_mode) and not is_new if status else flags & os.O_CREAT
        if not is_write or not can_write:
            return open_at(folder.locate(found.path))
        outside_writes.before(folder, found.path, "write")
        if not folder.has(found.path):
            return open_at(found.path)
        empties = bool(flags & os.O_TRUNC)
        with process_files.changing(folder, [found.path], appends=bool(flags & os.O_APPEND) and not empties):
            is_emptied = empties and posix.access(folder.locate(found.path), os.W_OK)
            descriptor = open_at(folder.writable(found.path, keeps_content=not is_emptied))
            _LAST.opened = OpenFile(descriptor)
            process_files.watch(found.path, _LAST.opened)
        return descriptor
