"""A command, an MCP server or a spawned process in a fork. No hook reaches it, so it works on the real folder.

It is not given a copy of the fork's folder. A full path, an editable install or a link would still lead to the real
one, and what it keeps about the world, such as a commit or Terraform's state, would be lost with the copy.
"""

from __future__ import annotations

import _io
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from forkpoint.integrations.files import process_files, restoring, used_files
from forkpoint.integrations.files.folder import status_of
from forkpoint.integrations.files.recorder import FileRecorder
from forkpoint.integrations.patches import Patches
from forkpoint.recording.session import Session
from forkpoint.store import files
from forkpoint.store.files import FileState

COMMAND, MCP_SERVER, SPAWNED = "A command", "An MCP server", "A spawned process"
CHILD_PROCESS = "whatever a child process reaches"  # as the target of a write
SHELL = "langchain.agents.middleware.shell_tool"  # it keeps one shell, and writes each command to that
MOST_NAMED = 5
_WILL_SEE = "{} sees the real folder, and not a fork's own files. What it writes there is not undone."
_DIFFER = "These are different there: {}."
_SAW = "{} ran in this fork. It saw the real folder, and not the fork's own {}."


def patch(patches: Patches) -> None:
    patches.after_import(SHELL, lambda it: patches.wrap(it.ShellSession, "execute", at_work(COMMAND)))


def caution(who: str) -> str:
    """For the person who approves it. It is empty in an original run."""
    if not process_files.overlay():
        return ""
    names = _differing()
    return _WILL_SEE.format(who) + (f" {_DIFFER.format(names)}" if names else "")


def caution_about(targets: list[str]) -> str:
    """For a node, from where it wrote when it was recorded. A stdio server's name is its command, in backquotes."""
    if CHILD_PROCESS in targets:
        return caution(SPAWNED)
    return caution(MCP_SERVER) if any(it.startswith("the MCP server `") for it in targets) else ""


def warn(who: str) -> None:
    """Call it as that process is given work."""
    if (names := _differing()) and (session := Session.current()):
        session.warn(_SAW.format(who, names))


class RealWrites:
    """Gives the fork what that process writes to a real file which the fork's own version would hide."""

    def __init__(self, who: str) -> None:
        warn(who)
        self._recorder = recorder = process_files.recorder()
        self._author = recorder.author() if recorder else None
        self._stamps = {it: _stamp(it) for it in used_files.own_paths(recorder)} if recorder else {}

    def take(self) -> None:
        """Call it when its work is done."""
        for path in (it for it, stamp in self._stamps.items() if _stamp(it) != stamp):
            assert self._recorder
            with self._recorder.changing([path], author=self._author), suppress(OSError):
                _copy_in(self._recorder, path)


@contextmanager
def at_work(who: str) -> Iterator[None]:
    writes = RealWrites(who)
    try:
        yield
    finally:
        writes.take()


def _differing() -> str:
    recorder = process_files.recorder()
    names = used_files.unlike_the_real(recorder) if recorder else []
    return ", ".join(names[:MOST_NAMED]) + (f" and {len(names) - MOST_NAMED} more" if names[MOST_NAMED:] else "")


def _stamp(path: str) -> tuple[int, ...] | None:
    status = status_of(path)
    return (status.st_ctime_ns, status.st_size, status.st_ino) if status and stat.S_ISREG(status.st_mode) else None


def _copy_in(recorder: FileRecorder, path: str) -> None:
    state, data = None, b""
    if status := status_of(path):
        with _io.open(path, "rb") as file:
            data = file.read()
        state = FileState(files.FILE, len(data), stat.S_IMODE(status.st_mode), status.st_mtime_ns)
    restoring.put(recorder.folder, path, state, data, recorder.open_at(path))
