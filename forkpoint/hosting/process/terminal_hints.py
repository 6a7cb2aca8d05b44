"""Says what to do instead when an agent reads from the terminal, which its process does not have."""

from __future__ import annotations

import builtins
import functools
import sys
from collections.abc import Callable
from typing import Any

from forkpoint.recording.tracebacks import NO_DEBUGGER, NO_INPUT


def explain_reads(warn: Callable[[str], bool]) -> None:
    """Wraps `input`, which pdb reads its commands with too. `warn` says whether a run is there to be told.

    The warning is needed because an agent often catches a tool's error and goes on.
    """
    read = builtins.input

    @functools.wraps(read)
    def input(*prompt: Any) -> str:
        try:
            return read(*prompt)
        except EOFError:
            bdb = sys.modules.get("bdb")
            is_debugger = bdb and isinstance(sys._getframe(1).f_locals.get("self"), bdb.Bdb)
            if sys.stdin is sys.__stdin__ and warn(NO_DEBUGGER if is_debugger else NO_INPUT):
                raise EOFError(NO_INPUT) from None
            raise

    builtins.input = input
