"""What this process was told to hold, and to sandbox, in every run."""

from __future__ import annotations

import os

from forkpoint.errors import InvalidError
from forkpoint.hosting import sandbox_setting
from forkpoint.text import printable


def require(names: list[str]) -> None:
    """Through the environment, so that the worker which `serve` starts has them too."""
    for name in names:
        if not name.strip(", ") or printable(name) != name:
            raise InvalidError(f"--approve {name!r} is not the name of a tool or a node.")
    if names:
        os.environ["FORKPOINT_APPROVE"] = ",".join([*required(), *names])


def required(also: list[str] | None = None) -> list[str]:
    names = [name.strip() for name in os.environ.get("FORKPOINT_APPROVE", "").split(",")]
    return list(dict.fromkeys(filter(None, [*(also or []), *names])))


def require_sandbox() -> None:
    os.environ[sandbox_setting.SETTING] = "1"


def sandbox_from(since: int | None, checkpoint: int | None) -> int | None:
    """For a run that goes on from this checkpoint, and was sandboxed after `since`. The sandbox is never left."""
    if since is not None:
        return min(since, checkpoint or 0)
    return (checkpoint or 0) if sandbox_setting.is_required() else None
