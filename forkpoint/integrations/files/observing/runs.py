"""What each of a program's runs needs for its files. It gets a recorder only once it uses one."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import Any, cast

from forkpoint.integrations.files import process_files, used_files
from forkpoint.integrations.files.observing import opened_files
from forkpoint.recording.guest_session import GuestSession
from forkpoint.recording.requests import CallRequest
from forkpoint.store.files import FileLimits

_RECORDER = f"{__package__}.recorder"


def begin(session: GuestSession, limits: FileLimits) -> None:
    """The run may write through any file that is open."""
    session.file_limits, session.calls.with_files = limits, _with_files
    if opened_files.PATHS:
        with session.guard():
            if (found := _recorder().still_open()) and (recorder := process_files.recorder()):
                cast(Any, recorder).share(found)


def _with_files(request: CallRequest) -> CallRequest:
    """With the run's own files that it may read."""
    session = GuestSession.current() if _RECORDER in sys.modules else None
    if session and (session in process_files.RECORDERS or _recorder().had_files(session)):
        return used_files.added_to(request, process_files.recorder(), session.codec)
    return request


def _recorder() -> Any:
    return import_module(_RECORDER)
