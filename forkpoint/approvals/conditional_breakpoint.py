"""The expression that a run pauses on, at each checkpoint where it turns true."""

from __future__ import annotations

from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.expressions.expression import AT_A_CHECKPOINT, Expression
from forkpoint.recording.steps import Scope
from forkpoint.store.checkpoints import CheckpointInfo
from forkpoint.store.protocols import Writer
from forkpoint.text import one_line


class ConditionalBreakpoint:
    """Tests the expression at each checkpoint.

    It remembers no earlier verdict, so a new process or a fork stops where the first process would.
    """

    def __init__(self, writer: Writer) -> None:
        self._codec, self._lock = writer.codec, writer.lock
        self._expression: Expression | None = None

    def stop_due(self, text: str, scope: Scope, info: CheckpointInfo) -> str | None:
        """The note for a stop at the scope's next checkpoint, or None."""
        with self._lock:
            try:
                if self._expression and self._expression.text != text:
                    self._expression.close()
                    self._expression = None
                if not text:
                    return None
                self._expression = self._expression or Expression(text, AT_A_CHECKPOINT)
                now, *before = self._expression.test_all([self._case(info.state, info), *self._before(scope)])
            except ForkpointError as error:
                return f"Stopped, since the breakpoint could not be checked. {error}"
        has_turned = now.is_true and not any(verdict.is_true for verdict in before)
        return f"Stopped where {one_line(text, 200)} turned true." if has_turned else None

    def _before(self, scope: Scope) -> list[dict[str, Any]]:
        """The scope's last checkpoint or, for its first, that of the scope around it."""
        if scope.shown and scope.info:
            return [self._case(scope.shown, scope.info)]
        return self._before(scope.task.scope) if scope.task else []

    def _case(self, state: str, info: CheckpointInfo) -> dict[str, Any]:
        return {"state": self._codec.read(state), "ran": info.ran, "next": info.next}
