"""The spools that a `serve` loads, and what it leaves in them so that programs and `record` can find it."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from debugger.commands import serve_notices
from forkpoint import settings
from forkpoint.store.spool import folders

NAME = "spool"  # in the data folder
IN_USE = "record.lock"  # in the data folder too, shared by each `record` that is running
_DATA = "data"


def idle_seconds() -> float:
    return settings.number("FORKPOINT_KEEP_SERVING", 1800)


def to_load(data: Path) -> list[Path]:
    given = [folders.for_program()] if os.environ.get(folders.SETTING, "").strip() else []
    return list(dict.fromkeys([data / NAME, folders.default_for(Path.cwd()), *given]))


def leave_address(spools: list[Path], address: str, data: Path) -> None:
    for spool in spools:
        with contextlib.suppress(OSError):  # `serve` needs neither a home folder nor free space
            spool.mkdir(mode=0o700, parents=True, exist_ok=True)
            for name, content in ((_DATA, os.fsencode(data)), (folders.ADDRESS, address.encode())):
                draft = spool / f".{name}.{os.getpid()}"
                draft.write_bytes(content)
                draft.replace(spool / name)


def served_data() -> Path | None:
    """The data folder of a `serve` that is running in the working folder, whatever its --data."""
    with contextlib.suppress(OSError):
        data = Path(os.fsdecode((folders.default_for(Path.cwd()) / _DATA).read_bytes()))
        return data if serve_notices.running(data) else None
    return None
