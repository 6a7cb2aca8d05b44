"""What this process was told to hold in every run."""

from __future__ import annotations

import os

from runs.engine.errors import InvalidError
from runs.engine.text import printable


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
