"""Records what a graph asks with `interrupt()`, and what the program answers."""

from __future__ import annotations

import dataclasses
import uuid
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langgraph.errors import GraphInterrupt
from pydantic import BaseModel

from forkpoint.approvals import interrupt_payloads
from forkpoint.approvals.approval_queue import new_approval
from forkpoint.approvals.decisions import BY_THE_PROGRAM, ApprovalRequest
from forkpoint.approvals.holds import place_of_questions
from forkpoint.recording.context import calls_around, here
from forkpoint.recording.guest_session import GuestSession
from forkpoint.recording.steps import Task
from forkpoint.store.run_file.records import SavedApproval
from forkpoint.store.spool.writer import now
from forkpoint.text import storable


def observed_interrupt(original: Any) -> Any:
    def interrupt(*args: Any, **kwargs: Any) -> Any:
        if not (step := GuestSession.in_step()):
            return original(*args, **kwargs)
        (session, task), calls = step, here().calls
        place, position = place_of_questions(calls), task.next_question(calls)
        key = f"{place}{uuid.uuid5(uuid.NAMESPACE_OID, task.place + place).hex} {position}"
        try:
            answer = original(*args, **kwargs)
        except GraphInterrupt as error:
            (raised,) = error.args[0]
            asks = interrupt_payloads.asks_in(raised.value, getattr(raised, "response_schema", None))
            session.questions.setdefault(raised.id, []).extend(_pending(session, task, task.place, key, asks))
            raise
        _add_answer(session, task, key, args[0] if args else kwargs["value"], answer)
        return answer

    return interrupt


def passed(session: GuestSession, task: Task, error: GraphInterrupt) -> None:
    """An interrupt that was raised by hand is known only by its id."""
    for raised in error.args[0] if error.args else ():
        if raised.id not in session.questions:
            ask = ApprovalRequest("question", raised.value, allows=("respond",), form="plain")
            session.questions[raised.id] = _pending(session, task, "", raised.id, [ask])


def ask(session: GuestSession, interrupts: Sequence[Any]) -> None:
    """The graph has stopped for these."""
    asked_at = now()
    for approval in (it for raised in interrupts for it in session.questions.get(raised.id, ())):
        session.writer.add(replace(approval, created_at=asked_at))


def _pending(
    session: GuestSession, task: Task, place: str, key: str, asks: list[ApprovalRequest]
) -> list[SavedApproval]:
    """Each has the same id when its task runs again, in any process."""
    where = {"checkpoint": task.scope.number, "head": session.timeline.head or 0, "step": task.scope.step}
    where |= {"task": place, "key": key, "inside": calls_around(), "reasoning": storable(task.reasoning())}
    undecided: dict[str, Any] = {"status": "pending", "decision": None, "decided_by": "", "decided_at": None}
    return [
        SavedApproval(
            **vars(new_approval(session.codec, it, position=at, **where)),
            **undecided,
            id=str(uuid.uuid5(uuid.NAMESPACE_OID, f"{task.scope.step} {key} {at}")),
            created_at=now(),
        )
        for at, it in enumerate(asks)
    ]


def _add_answer(session: GuestSession, task: Task, key: str, question: Any, answer: Any) -> None:
    asks, data, decided_at = interrupt_payloads.asks_in(question, None), session.as_json(_plain(answer)), now()
    decisions = interrupt_payloads.decisions_in(asks, data)
    for approval, (decision, value, reason) in zip(
        _pending(session, task, task.place, key, asks), decisions, strict=False
    ):
        decided = replace(approval, status="decided", decision=decision, answer=value, reason=reason)
        session.writer.add(replace(decided, decided_by=BY_THE_PROGRAM, decided_at=decided_at, delivered=True))


def _plain(answer: Any) -> Any:
    """A response schema makes an object of what the program sent."""
    if isinstance(answer, BaseModel):
        return answer.model_dump(exclude_unset=True, warnings=False)
    return vars(answer) if dataclasses.is_dataclass(answer) and hasattr(answer, "__dict__") else answer
