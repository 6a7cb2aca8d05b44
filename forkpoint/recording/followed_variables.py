"""What a recorded program's observers tell of its graphs and tasks, so that its variables can be followed."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from forkpoint.recording.steps import Scope, Task
from forkpoint.recording.timeline import Snapshot


class FollowedVariables:
    """This one is for an agent that uses none. `forkpoint/guest/variables` has the other."""

    def entered(self, scope: Scope, resumes: bool) -> None:
        """If it `resumes`, an earlier call of the program's began that graph."""

    def left(self, scope: Scope) -> None:
        pass

    def running(self, task: Task, code: Any) -> AbstractContextManager[None]:
        """`code` is a node's runnable, or a smolagents agent."""
        return nullcontext()

    def added_to(self, snapshot: Snapshot) -> Snapshot:
        return snapshot

    def of_task(self, task: str) -> str | None:
        """The cell with the changes of one that has ended."""
        return None

    def close(self) -> None:
        pass
