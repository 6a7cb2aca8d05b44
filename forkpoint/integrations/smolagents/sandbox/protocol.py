"""What a sandbox does for an interpreter.

All that it needs to go on is one entry among that interpreter's variables, `internals.SANDBOX`, and is stored with
them. Any other entry is a value that has yet to enter.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from smolagents.local_python_executor import CodeOutput

from forkpoint.edits.operations import Operation

MOST_CALLS = 10_000
TOO_MANY_CALLS = f"A block of code in the sandbox may make {MOST_CALLS:,} tool calls."
UNDONE = "The variables are as they were before this code. Tool calls that it made have happened."
KEY_HAS_CHANGED = "This sandbox holds a key that has changed since. Restore that key, or start a new run."
IS_NEWER = "A newer Forkpoint stored this sandbox. Upgrade to go on from it."

Variables = dict[str, Any]


@dataclass(frozen=True)
class Block:
    code: str
    tools: dict[str, Any]
    seconds: float


@dataclass(frozen=True)
class Edit:
    state: dict[str, Any]  # a checkpoint's, with the sandbox's variables under "variables"
    operations: list[Operation]
    apply: Callable[[list[Operation]], None]  # applies some to `state`
    look: Callable[[Any], Any]
    arguments: dict[str, Any]  # the agent's own, which each turn sends to the sandbox again


class Sandbox(Protocol):
    def prepare(self, variables: Variables) -> None:
        """Raises if no code could run on these variables. The model would be told of a later error, and go on."""

    def admit(self, variables: Variables, waiting: dict[str, Any]) -> None:
        """Moves values in. In the place of one that cannot enter goes a value that says it is lost."""

    def run(self, variables: Variables, block: Block, printed: list[str]) -> CodeOutput:
        """Adds to `printed` also if it raises `InterpreterError`. It leaves `logs` empty."""

    def shown(self, variables: Variables) -> dict[str, Any]:
        """Values that look as the variables do."""

    def edit(self, variables: Variables, edit: Edit) -> None:
        """Applies all of the operations, and leaves the state as it then looks."""

    def importable(self, allowed: list[str]) -> list[str]:
        """Those of the agent's imports that it has."""
