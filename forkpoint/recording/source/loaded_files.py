"""Keeps the project's files as this process loads them, so that a later edit is never taken for what ran."""

from __future__ import annotations

import _io
import os
import posix
import stat
import sys
import time
from collections.abc import Callable
from types import CodeType, FrameType, ModuleType
from typing import Any

from forkpoint import audit_events
from forkpoint.recording.source import project_files

_OWN_READERS = (__name__, "forkpoint.integrations.files.locked_files")  # what these read, the agent has not
LARGEST_MODULE, LARGEST_TEXT, MOST_BYTES, MOST_FILES, MOST_NAMED = 512 << 10, 128 << 10, 8 << 20, 2000, 100
_TOO_MANY = f"a run keeps at most {MOST_FILES:,} files and {MOST_BYTES >> 20} MB"


class LoadedFiles:
    """It listens to Python's audit events, which change nothing: `exec` for a module, and `open` for any other file."""

    def __init__(self) -> None:
        self.folders: list[str] = []  # the working folder first
        self.contents: dict[str, bytes] = {}  # by path, as are the next two
        self.left_out: dict[str, str] = {}  # a clause that says why
        self.modules: set[str] = set()
        self.version = self.replacements = 0  # each grows: with any change, and when a file is loaded anew
        self.is_loading = True  # afterwards, a text file counts only if an import reads it or it is named like a prompt
        self.is_elsewhere: Callable[[str], bool] = lambda path: False  # the process does not see the file on the disk
        self._stamps: dict[str, tuple[int, int]] = {}
        self._text_folders: list[str] = []  # also those of the modules outside
        self._written: set[str] = set()

    def listen(self, folders: list[str]) -> None:
        if self.folders:
            return
        self.folders = self._text_folders = list(folders)
        audit_events.listen("exec", self._hear_exec)
        audit_events.listen("open", self._hear_open)

    def add_earlier_modules(self) -> None:
        """Those that were imported before it listened. One that was saved since the process began is not trusted."""
        began = _process_start()
        for module in list(sys.modules.values()):
            is_plain = issubclass(type(module), ModuleType)
            path = object.__getattribute__(module, "__dict__").get("__file__") if is_plain else None
            if type(path) is str and path.endswith(".py") and (path := os.path.abspath(path)) not in self.modules:
                if not project_files.is_module(path, self.folders) or not (status := _status(path)):
                    continue
                self._add_module(path)
                if status.st_mtime > began:
                    self._leave_out(path, "it was saved after the program began, and before the recording did")
                else:
                    self._keep(path, LARGEST_MODULE)

    def is_as_on_disk(self) -> bool:
        return all(_stamp(_status(path)) == known for path, known in list(self._stamps.items()))

    def _hear_exec(self, code: Any) -> None:
        if type(code) is CodeType and code.co_name == "<module>" and not code.co_filename.startswith("<"):
            path = os.path.abspath(code.co_filename)
            if os.path.splitext(path)[1] in (".py", "") and project_files.is_module(path, self.folders):
                self._add_module(path)
                self._keep(path, LARGEST_MODULE)

    def _hear_open(self, file: Any, mode: Any, flags: int) -> None:
        if isinstance(file, int) or not (path := os.fsdecode(file)).endswith(project_files.TEXTS):
            return
        if sys._getframe(2).f_globals.get("__name__") in _OWN_READERS:
            return
        folders = self._text_folders
        if not project_files.is_text(path := os.path.abspath(path), folders):
            return
        name = os.path.relpath(path, project_files.folder_of(path, folders))
        if flags & (os.O_WRONLY | os.O_RDWR):
            self._forget(path, name)
        elif path not in self._written and (self.is_loading or project_files.is_prompt(name) or _is_importing()):
            if not project_files.may_hold_secrets(name):
                self._keep(path, LARGEST_TEXT)
            elif _status(path):
                self._leave_out(path, "its name says that it may hold secrets")

    def _add_module(self, path: str) -> None:
        self.modules.add(path)
        if not project_files.folder_of(path, self._text_folders):
            self._text_folders = [*self._text_folders, os.path.dirname(path)]

    def _forget(self, path: str, name: str) -> None:
        """What the process writes is its data."""
        if self.is_loading or path in self._stamps or project_files.is_prompt(name):
            self._written.add(path)
        self._stamps.pop(path, None)
        if path in self.contents or path in self.left_out:
            self.contents.pop(path, None)
            self.left_out.pop(path, None)
            self.version += 1

    def _keep(self, path: str, largest: int) -> None:
        if self.is_elsewhere(path) or not (status := _status(path)) or self._stamps.get(path) == _stamp(status):
            return
        is_full = len(self.contents) >= MOST_FILES or self._size() + status.st_size > MOST_BYTES
        if status.st_size > largest:
            self._leave_out(path, f"it is larger than {largest >> 10} KB")
        elif is_full and path not in self.contents:
            self._leave_out(path, _TOO_MANY)
        else:
            self._stamps[path] = _stamp(status)
            with _io.open(path, "rb") as file:
                self._take(path, file.read())

    def _take(self, path: str, data: bytes) -> None:
        if b"\0" in data:
            self._leave_out(path, "it is not text")
        elif data != (known := self.contents.get(path)):
            self.contents[path] = data
            self.left_out.pop(path, None)
            self.version, self.replacements = self.version + 1, self.replacements + (known is not None)

    def _size(self) -> int:
        return sum(map(len, list(self.contents.values())))

    def _leave_out(self, path: str, reason: str) -> None:
        had_it = self.contents.pop(path, None) is not None
        if had_it or (path not in self.left_out and len(self.left_out) < MOST_NAMED):
            self.left_out[path] = reason
            self.version += 1


def _status(path: str) -> os.stat_result | None:
    """Of a plain file: reading a pipe would take what the program was to get."""
    try:
        status = posix.stat(path)
    except OSError:
        return None
    return status if stat.S_ISREG(status.st_mode) else None


def _stamp(status: os.stat_result | None) -> tuple[int, int]:
    return (status.st_mtime_ns, status.st_size) if status else (0, -1)


def _is_importing() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name != "_find_and_load":
        frame = frame.f_back
    return frame is not None


def _process_start() -> float:
    """Where the system does not tell, it is as late as it can be."""
    try:
        with _io.open("/proc/self/stat", "rb") as file:
            ticks = int(file.read().rpartition(b")")[2].split()[19]) + 2  # it is rounded down
        return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + ticks / os.sysconf("SC_CLK_TCK")
    except (AttributeError, OSError):
        return time.time() - time.process_time()


LOADED = LoadedFiles()
