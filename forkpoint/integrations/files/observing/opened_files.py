"""The files of the working folder that the program has opened for writing, and may still have open.

Nothing tells of a write through one, so any request may have made it.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from forkpoint.integrations.files import open_files
from forkpoint.integrations.files.folder import path_of_descriptor
from forkpoint.integrations.files.open_files import OpenFile

PATHS: set[str] = set()
LOGGERS = ("logging", "loguru")  # the packages


def by_path(paths: set[str]) -> dict[str, list[OpenFile]]:
    """Those of them that are open now."""
    found: dict[str, list[OpenFile]] = {}
    for descriptor, path in open_files.for_writing() if paths else ():
        if path in paths:
            with suppress(OSError):  # it has just been closed
                found.setdefault(path, []).append(OpenFile(descriptor))
    return found


def at(path: str) -> list[OpenFile]:
    return by_path({path} & PATHS).get(path, [])


def is_log(path: str) -> bool:
    """Of a file that is open. Nearly every step of every request adds to a log, so it is no run's file."""
    handlers = (it() for it in list(getattr(sys.modules.get("logging"), "_handlerList", ())))
    names = filter(None, (getattr(it, "baseFilename", None) for it in handlers))
    return path.endswith(".log") or path in _outputs() or path in map(os.path.realpath, names)


def _outputs() -> list[str]:
    """Where the program's standard output and error go."""
    found = []
    for stream in (1, 2, sys.stdout, sys.stderr):
        with suppress(Exception):  # it may be anything that has `write`
            found.append(path_of_descriptor(stream if isinstance(stream, int) else stream.fileno()))
    return found
