"""A command that an agent runs while it loads. It is no call, but a run keeps its result for forks and tests."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from forkpoint.recording.kept_answers import KEPT
from forkpoint.recording.requests import CallRequest
from forkpoint.replay.loading_guard import LOADING
from forkpoint.store.calls import WIRE


class KeptCommand:
    """Takes the place of an `OpenCall`, and of its `Call`."""

    edited = None

    def __init__(self, request: CallRequest, finish: Callable[[KeptCommand], None]) -> None:
        self.call, self._name, self._finish = self, request.name, finish
        self._asked = [] if request.unread else LOADING.numbered([request.name, request.content])
        self.result = LOADING.answer(request.name, request.gist, self._asked, is_call=True)
        self.answered, self.is_whole = self.result is not None, True

    def hand_over(self) -> None:
        """Nothing waits for it."""

    def end(self, error: BaseException | None = None) -> None:
        if error is None and not self.answered:
            self._finish(self)

    def finish(self, result: Any) -> None:
        """One that was stopped, as a server is, did more than its output tells."""
        if self._asked and self.is_whole and not result[WIRE]["was_stopped"]:
            KEPT.keep(self._name, self._asked[0], result, len(result["stdout"]) + len(result["stderr"]))
