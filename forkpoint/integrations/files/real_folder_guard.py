"""Stops a fork's write that has gone past the hooks, as through `io.FileIO`, before it reaches the real folder.

One that goes elsewhere asks first, as it would through the hooks.
"""

from __future__ import annotations

import errno
import os
import sys
from contextlib import suppress
from typing import Any

from forkpoint.integrations.files import outside_writes
from forkpoint.integrations.files.folder import Folder, path_of_descriptor
from forkpoint.integrations.files.overlay import Overlay
from forkpoint.recording.session import Session

WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

# Python's audit events, and which of their arguments are paths that change.
_EVENTS = {
    **dict.fromkeys(("open", "sqlite3.connect", "os.mkdir", "os.remove", "os.rmdir", "os.truncate"), (0,)),
    **dict.fromkeys(("os.chmod", "os.chown", "os.utime", "os.setxattr", "os.removexattr"), (0,)),
    "os.rename": (0, 1),
    "os.link": (1,),
    "os.symlink": (1,),
}
_REFUSED = (
    "A fork may not change the real working folder, and Forkpoint cannot redirect this way of writing."
    " Use open(), os.open() or sqlite3.connect()"
)
_READ_REAL = (
    "This fork read the real {0}, and not its own version of it. Forkpoint cannot redirect an import or io.FileIO."
)


def guard(overlay: Overlay) -> None:
    real, own_code = Folder(overlay.root), os.path.dirname(__file__)

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or (event == "open" and isinstance(arguments[0], int)):
            return
        caller = sys._getframe().f_back
        if caller and caller.f_code.co_filename.startswith(own_code):
            return
        is_write = event != "open" or arguments[2] & WRITE_FLAGS
        for path in filter(None, (_real_path(real, event, arguments[at]) for at in _EVENTS[event])):
            if not real.name_of(path):
                if is_write and not (event == "sqlite3.connect" and "mode=ro" in str(arguments[0])):
                    outside_writes.before(overlay, path, "write")
            elif is_write:
                raise PermissionError(errno.EACCES, _REFUSED, path)
            elif overlay.locate(path) != path and (session := Session.current()):
                session.warn(_READ_REAL.format(real.name_of(path)))

    sys.addaudithook(hear)


def _real_path(real: Folder, event: str, given: Any) -> str | None:
    """None if it names no file, or one of a library's."""
    with suppress(OSError, TypeError, ValueError):
        text = path_of_descriptor(given) if isinstance(given, int) else os.fsdecode(given)
        if event == "sqlite3.connect":
            text = "" if ":memory:" in text or "mode=memory" in text else text.removeprefix("file:")
        if text and "/site-packages/" not in text:
            return real.resolve(text)
    return None
