"""Formats an exception for a person, without Forkpoint's own frames."""

from __future__ import annotations

import bdb
import os
import sysconfig
import traceback

from forkpoint.errors import ForkpointError

_OWN = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")
_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})

NO_INPUT = (
    "input() has no terminal to read from in a run. To ask a person, call interrupt() from langgraph.types, or hold"
    " the tool for approval and respond to it."
)
NO_DEBUGGER = (
    "breakpoint() and pdb have no terminal in a run. Take that line out and set a breakpoint on the node in Forkpoint,"
    " or print() what you need and read it in the Logs tab."
)


def summary_of(error: BaseException) -> str:
    if isinstance(error, bdb.BdbQuit):
        return f"BdbQuit: {NO_DEBUGGER}"
    return str(error) if isinstance(error, ForkpointError) else f"{type(error).__name__}: {error}".removesuffix(": ")


def users_frames(error: BaseException) -> list[traceback.FrameSummary]:
    """The frames in the user's own code, of the deepest cause that has any."""
    found: list[traceback.FrameSummary] = []
    seen: set[int] = set()
    cause: BaseException | None = error
    while cause and id(cause) not in seen:
        seen.add(id(cause))
        found = users_in(traceback.extract_tb(cause.__traceback__)) or found
        cause = cause.__cause__ or (None if cause.__suppress_context__ else cause.__context__)
    return found


def users_in(frames: list[traceback.FrameSummary]) -> list[traceback.FrameSummary]:
    return [frame for frame in frames if is_users(frame.filename)]


def traceback_of(error: BaseException) -> str:
    whole = "".join(traceback.format_exception(error))
    if frames := users_frames(error):
        return f"In your code:\n{''.join(traceback.format_list(frames))}{summary_of(error)}\n\n{whole}"
    return f"{summary_of(error)}\n\n{whole}"


def is_users(path: str) -> bool:
    return not path.startswith((_OWN, *_LIBRARIES, "<")) and "site-packages" not in path
