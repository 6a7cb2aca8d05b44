"""Answers `interrupt()` from the stored decisions.

LangGraph keeps one list of answers for a task, and hands them out by position. Tools that run side by side,
or that the journal answers, would so get each other's, and a crash would lose an answer not yet used.
"""

from __future__ import annotations

import json
import uuid
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any

from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt

from forkpoint.approvals import interrupt_payloads
from forkpoint.approvals.approval_queue import ApprovalQueue, decisions_in
from forkpoint.approvals.decisions import ApprovalRequest, Decision
from forkpoint.approvals.holds import place_of_questions, rebuilt
from forkpoint.edits.part_access import InapplicableEditError
from forkpoint.integrations import agent_tools
from forkpoint.integrations.langgraph.internals.compatibility import interrupt_with_id
from forkpoint.integrations.langgraph.internals.interrupts import Interruption
from forkpoint.masking import sealed_text
from forkpoint.masking.edited_masks import Masks, UnknownMaskError
from forkpoint.recording import volatile_values
from forkpoint.recording.context import calls_around, here
from forkpoint.recording.steps import Task
from forkpoint.replay.call_plan import RecordedQuestion
from forkpoint.store.approvals import ApprovalRecord
from forkpoint.store.calls import CallKey
from forkpoint.store.protocols import Controls, PagesToWake, Writer
from forkpoint.values.blobs import digest
from forkpoint.values.stored_value import same_json

_CHANGED = "When its node ran again it asked this in place of an earlier question, whose answer does not carry over."
_RAW = "Its node raised this, and will raise it again until its state changes. To clear it, fork with an edit."


@dataclass(frozen=True)
class _Open:
    task: Task
    key: str
    asks: list[ApprovalRequest]
    inside: list[str]


class InterruptAnswers:
    def __init__(self, writer: Writer, controls: Controls, approvals: ApprovalQueue) -> None:
        self._writer, self._codec, self._controls, self._approvals = writer, writer.codec, controls, approvals
        self._open: dict[str, _Open] = {}
        self._raised_in: dict[str, Task] = {}
        self._passed: set[tuple[str, str]] = set()  # the recorded interrupts that a test has raised again

    def answer(self, task: Task, interruption: Interruption) -> Any:
        """What `interrupt()` returns. With no answer yet it raises, as LangGraph's does."""
        calls = here().calls
        place = place_of_questions(calls)
        position = task.next_question(calls) if calls else interruption.next_position()
        unanswered = interruption.unanswered()
        asks = interrupt_payloads.asks_in(unanswered.value, getattr(unanswered, "response_schema", None))
        groups = {**self._approvals.imported(task), **self._approvals.stored(task, place)}
        key = self._earlier(task, groups, asks, position)
        if task.draws and task.has_claimed(self._approvals.stored(task, "interrupt ")):
            task.draws.is_listening = False
        answered = [_position(it) for it, rows in groups.items() if decisions_in(rows)]
        if not (key or calls or any(it <= position for it in answered)) and (
            inherited := interruption.stored(position)
        ):
            return interruption.answered(inherited[0], position)
        key = key or task.claim_question([f"{place}{uuid.uuid4().hex} {position}"])
        verdicts = decisions_in(groups.get(key, []))
        # If the node ran again for this answer too, it might again ask something else.
        has_changed = position in answered and not task.is_unrecorded
        if verdicts is None and (has_changed or task.is_in_agent):  # smolagents would show the model an exception
            asks = [replace(ask, description=ask.description or _CHANGED) for ask in asks] if has_changed else asks
            verdicts = self._approvals.decide(task, key, agent_tools.with_schemas(asks))
        if verdicts is None:
            raised = interruption.named(unanswered, key)
            self._open[raised.id] = _Open(task, key, asks, calls_around())
            raise GraphInterrupt([raised])
        answer = interrupt_payloads.answer(asks, [self._typed(*pair) for pair in zip(asks, verdicts, strict=True)])
        return interruption.answered(answer, None if calls else position)

    def are_decided_as_before(self, task: Task, call: CallKey, recorded: list[RecordedQuestion]) -> bool:
        """Asks again what was decided inside a recorded call, without making it, up to the first other decision.

        If the call is then made, its own `interrupt()`s find these answers. A question that interrupted the graph does
        so again, also in a test, since that starts LangGraph's untracked channels and its count of steps anew.
        """
        groups: dict[tuple[str, str], list[ApprovalRecord]] = {}
        for row in (it.approval for it in recorded):
            groups.setdefault((row.task, row.key), []).append(row)
        own = {it.approval.id for it in recorded if it.is_own}
        place, inside = place_of_questions((*here().calls, call)), [*calls_around(), f"{task.place} {call}"]
        for at, ((_, key), rows) in enumerate(groups.items()):
            rows.sort(key=lambda row: row.position)
            is_own = rows[0].id in own and key.startswith("interrupt ")
            key = f"{place}again{at} {key.rpartition(' ')[2]}" if is_own else f"again {at} in {call}"
            asks = [] if self._writer.run.replay.is_test else [self._asked_again(row) for row in rows]
            if not (rows[0].blocks or task.is_in_agent):
                self._interrupt_once(_Open(task, key, asks, inside))
            before = [[row.decision, sealed_text.unsealed(row.answer)] for row in rows]
            verdicts = self._approvals.decide(task, key, asks, inside) if asks else None
            if verdicts and not same_json([[it.decision, it.value] for it in verdicts], before):
                return False
        return True

    def _interrupt_once(self, question: _Open) -> None:
        task, key = question.task, question.key
        if question.asks:
            is_due = not decisions_in(self._approvals.stored(task, key).get(key, []))
        else:
            is_due = (task.place, key) not in self._passed
            self._passed.add((task.place, key))
        if is_due:
            raised = interrupt_with_id([it.value for it in question.asks], digest(ascii([task.place, key]).encode()))
            self._open[raised.id] = question
            raise GraphInterrupt([raised])

    def _asked_again(self, row: ApprovalRecord) -> ApprovalRequest:
        value, schema = self._codec.read(row.value).json(), row.schema
        return ApprovalRequest(row.kind, value, row.tool, tuple(row.allows), schema, row.description, row.form, True)

    def passed(self, task: Task, error: GraphInterrupt) -> None:
        for interrupt in error.args[0] if error.args else ():
            self._raised_in.setdefault(interrupt.id, task)

    def ask(self, interrupts: Sequence[Interrupt]) -> None:
        """Of several tools in one task, the graph reports only the first that asked."""
        tasks = {self._open[it.id].task for it in interrupts if it.id in self._open}
        known = [replace(it, asks=agent_tools.with_schemas(it.asks)) for it in self._open.values() if it.task in tasks]
        answers_itself = self._writer.run.replay.answers_itself
        with nullcontext() if answers_itself else self._writer.commit(PagesToWake.EVERYONE):
            for question in known:
                self._approvals.post(question.task, question.key, question.asks, question.inside)
            for raw in {it.id: it for it in interrupts if it.id not in self._open}.values():
                schema = getattr(raw, "response_schema", None)
                ask = ApprovalRequest(
                    "question", raw.value, allows=("respond",), schema=schema, description=_RAW, form="plain"
                )
                self._approvals.post(self._raised_in[raw.id], raw.id, [ask], [], is_raw=True)
            if not answers_itself:
                self._controls.rest("waiting")
        self._open, self._raised_in = {}, {}

    def take_news(self) -> dict[str, Any] | None:
        """None if nothing was answered since the graph last ran, else the answers to its raw interrupts."""
        with self._writer.commit(PagesToWake.NOBODY):
            rows = self._controls.take_answers()
            raw = {row.key: sealed_text.unsealed(row.answer) for row in rows if not row.task}
        return raw if rows else None

    def _earlier(
        self, task: Task, groups: dict[str, list[ApprovalRecord]], asks: list[ApprovalRequest], position: int
    ) -> str:
        """The key of the same question. LangGraph would go by position, and so answer another."""
        now = [[ask.tool, self._codec.look(ask.value)] for ask in asks]
        then = {key: [[row.tool, self._codec.read(row.value).json()] for row in rows] for key, rows in groups.items()}
        same = [key for key in groups if json.dumps(then[key]) == json.dumps(now)]
        times = {key: volatile_values.VolatileMatcher(rows[0].created_at) for key, rows in groups.items()}
        alike = [key for key in groups if times[key].is_alike(then[key], now)]
        in_its_place = [key for key in groups if _position(key) == position and key not in alike]
        drawn = [key for key in in_its_place if task.draws and task.draws.explain(then[key], now, times[key])]
        return task.claim_question([*same, *alike, *(in_its_place if self._writer.run.replays_a_program else drawn)])

    def _typed(self, ask: ApprovalRequest, decided: Decision) -> Decision:
        """With the objects and the secrets that were shown. What does not fit goes as JSON, as from any client."""
        with suppress(InapplicableEditError):
            if decided.decision == "edit":
                return replace(decided, value=rebuilt(self._codec, ask.value, decided.value))
        with suppress(UnknownMaskError):
            return replace(decided, value=Masks(ask.value, self._codec.look).unmasked(decided.value))
        return decided


def _position(key: str) -> int:
    return int(key.rpartition(" ")[2])
