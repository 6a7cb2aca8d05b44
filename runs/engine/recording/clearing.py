"""Decides how a call is answered: from the journal, by a person, or live."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from ..approvals import tools
from ..approvals.asks import Ask, Verdict
from ..approvals.holds import Holds
from .activity import Task
from .journal import Journal, Recorded
from .recorder import Recorder
from .requests import Request


@dataclass(frozen=True)
class Attempt:
    """A call that has not begun."""

    task: Task
    request: Request
    key: str
    recorded: Recorded | None = None
    is_held: bool = False
    doubts: list[Recorded] = field(default_factory=list)
    edited: dict[str, Any] | None = None
    verdict: Verdict | None = None  # a rejection or a response, which stands in for the call

    @property
    def needs_a_person(self) -> bool:
        return self.is_held or bool(self.doubts)

    @property
    def content(self) -> dict[str, Any]:
        return self.request.content if self.edited is None else self.edited


class Clearing:
    def __init__(self, recorder: Recorder, journal: Journal, holds: Holds) -> None:
        self._database, self._policy = recorder.database, recorder.run.policy
        self._journal, self._holds = journal, holds

    def attempt(self, task: Task, request: Request) -> Attempt:
        """It never waits, so calls that start together are numbered in their order."""
        key = self._holds.key(task, request.name, [request.kind, self._database.look(request.identity)])
        recorded = self._journal.take(task, key, request.content, request.is_exact)
        if recorded or request.kind != "tool":
            return Attempt(task, request, key, recorded)
        doubts = self._journal.doubts(task, key, request.is_exact)
        is_held = request.name in self._policy.tools
        if is_held and not request.is_exact:
            key = self._holds.earlier_key(task, key, request.content, lambda it: self._journal.knows(task, it))
        return Attempt(task, request, key, is_held=is_held, doubts=doubts)

    def cleared(self, attempt: Attempt) -> Attempt:
        """Blocks until each question about it is decided."""
        if not attempt.needs_a_person:
            return attempt
        request = attempt.request
        about = str(getattr(request.tool, "description", "") or "")
        questions = [("tool", attempt.key, about)] if attempt.is_held else []
        questions += [("in_doubt", f"{attempt.key} after {it.id}", _doubt(it, attempt.key)) for it in attempt.doubts]
        for kind, key, description in questions:
            ask = Ask(
                kind, attempt.content, request.name, schema=tools.schema_of(request.tool), description=description
            )
            verdict = self._holds.ask(attempt.task, ask, key)
            if verdict.decision in ("reject", "respond"):
                return replace(attempt, verdict=replace(verdict, was_begun=kind == "in_doubt"))
            if verdict.decision == "edit":
                attempt = replace(attempt, edited=verdict.value)
        return attempt


def _doubt(earlier: Recorded, key: str) -> str:
    if earlier.key == key:
        return "A crash cut this call short. It may or may not have taken effect."
    how = "A crash cut that call short" if earlier.status == "stopped" else "That call ended"
    return f"Before a restart this step called {earlier.gist}. {how}, and the step now asks for this one in its place."
