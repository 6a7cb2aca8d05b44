"""What this process was told to hold, and to sandbox, in every run."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from forkpoint.errors import InvalidError
from forkpoint.hosting import sandbox_setting
from forkpoint.text import printable

if TYPE_CHECKING:
    from runs.models import Run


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


def require_sandbox(kind: str) -> None:
    os.environ[sandbox_setting.SETTING] = kind


def sandbox_after(run: Run, checkpoint: int | None) -> tuple[int | None, str]:
    """`sandbox_from` and `sandbox_kind`, for going on from that checkpoint. A sandbox is never left or swapped."""
    if run.sandbox_from is not None:
        return min(run.sandbox_from, checkpoint or 0), run.sandbox_kind
    kind = sandbox_setting.required()
    return (checkpoint or 0, kind) if kind else (None, run.sandbox_kind)
