"""Stores approvals, and waits for their decisions. The rows are all that a new process needs to go on."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from forkpoint.approvals.decisions import ApprovalRequest, Decision
from forkpoint.approvals.pause_gate import PauseGate
from forkpoint.masking import SECRETS, sealed_text
from forkpoint.recording.activity import BlockedThread
from forkpoint.recording.context import calls_around, here
from forkpoint.recording.steps import Task
from forkpoint.store.approvals import ApprovalRecord, GivenDecision, NewApproval, is_agents_own
from forkpoint.store.protocols import Controls, PagesToWake, Reader, Writer
from forkpoint.text import storable
from forkpoint.threads import in_thread
from forkpoint.values.codec import ValueCodec

T = TypeVar("T")
# Decides in a person's place, if it can. It is told whether the agent itself asks.
Decider = Callable[[Task, ApprovalRequest, bool], GivenDecision | None]

_GIVEN_UP: ContextVar[threading.Event | None] = ContextVar("given_up", default=None)


async def without_blocking(work: Callable[[], T]) -> T:
    """Waits in a thread, so that the event loop's other tasks go on. Cancelling withdraws the approval."""
    given_up = threading.Event()
    token = _GIVEN_UP.set(given_up)
    try:
        return await in_thread(work)
    finally:
        given_up.set()
        _GIVEN_UP.reset(token)


def decisions_in(approvals: list[ApprovalRecord]) -> list[Decision] | None:
    """None until all of them are decided."""
    if not approvals or any(it.status != "decided" for it in approvals):
        return None
    return [
        Decision(
            it.id,
            str(it.decision),
            sealed_text.unsealed(it.answer),
            sealed_text.unsealed(it.reason),
            it.decided_by,
            it.value,
            it.created_at,
            it.is_under_way,
            it.nearest,
        )
        for it in approvals
    ]


def new_approval(codec: ValueCodec, ask: ApprovalRequest, **place: Any) -> NewApproval:
    """`place` has the fields that say where it was asked."""
    return NewApproval(
        kind=ask.kind,
        tool=ask.tool and storable(ask.tool),
        form=ask.form,
        is_replayed=ask.is_replayed,
        nearest=ask.nearest,
        value=codec.encoder().view(ask.value),
        schema=SECRETS.mask_json(ask.schema),
        allows=list(ask.allows),
        description=storable(ask.description),
        **place,
    )


class ApprovalQueue:
    def __init__(self, reader: Reader, writer: Writer, controls: Controls, gate: PauseGate) -> None:
        self._reader, self._writer, self._controls, self._gate = reader, writer, controls, gate
        self._under_way: set[str] = set()
        self._posted: set[tuple[str, str]] = set()
        self._left_over: list[ApprovalRecord] | None = None
        self.decided_already: Decider = lambda task, ask, is_agents_own: None
        gate.around_parking = self._resting

    def stored(self, task: Task, prefix: str) -> dict[str, list[ApprovalRecord]]:
        """The task's approvals by key, oldest first."""
        return self._grouped(task.place, prefix)

    def _grouped(self, task: str, prefix: str) -> dict[str, list[ApprovalRecord]]:
        groups: dict[str, list[ApprovalRecord]] = {}
        for approval in self._reader.approvals(self._writer.run.id, task, prefix):
            if approval.status != "withdrawn":
                groups.setdefault(approval.key, []).append(approval)
        return groups

    def imported(self, task: Task) -> dict[str, list[ApprovalRecord]]:
        """The questions that came with an import. They know their task only by its id."""
        return self._grouped(task.home.id, "interrupt ")

    def before_the_fork(self, task: Task, key: str) -> Decision | None:
        """What an ancestor had let go by the fork point. The fork is inside it, and must get back there."""
        run = self._writer.run
        if run.forked_at is None:
            return None
        rows = self._reader.approved_before_fork(run, task.place, key)
        return next(iter(decisions_in(rows) or ()), None)

    def decide(
        self, task: Task, key: str, asks: list[ApprovalRequest], inside: list[str] | None = None
    ) -> list[Decision]:
        """Blocks until a person has decided, unless one already has."""
        if found := decisions_in(self._rows(task, key)):
            return found
        self.post(task, key, asks, inside or calls_around(), blocks=True)
        given_up = _GIVEN_UP.get() or threading.Event()
        self._gate.hold(
            BlockedThread(
                task, here().calls, lambda: given_up.is_set() or task.is_abandoned or self._is_decided(task, key)
            )
        )
        if found := decisions_in(self._rows(task, key)):
            return found
        self._withdraw([it.id for it in self._rows(task, key)])
        raise asyncio.CancelledError

    def post(
        self,
        task: Task,
        key: str,
        asks: list[ApprovalRequest],
        inside: list[str],
        blocks: bool = False,
        is_raw: bool = False,
    ) -> None:
        """One that is already pending stays as it is. A raw interrupt is known only by its id."""
        self._posted.add((task.place, key))
        reasoning = task.reasoning()
        if not is_raw and self._rows(task, key):
            return
        is_own = is_agents_own("" if is_raw else task.place, key)
        decided = [self.decided_already(task, ask, is_own) for ask in asks]
        with self._writer.commit(PagesToWake.EVERYONE) as controls:
            for position, ask in enumerate(asks):
                approval = new_approval(
                    self._writer.codec,
                    ask,
                    checkpoint=task.scope.number,
                    head=controls.head or 0,
                    step=task.scope.step,
                    task="" if is_raw else task.place,
                    key=key,
                    position=position,
                    blocks=blocks,
                    reasoning=storable(reasoning),
                    inside=inside,
                )
                self._controls.add_approval(approval, decided[position])

    def withdraw_left_over(self) -> None:
        """What an earlier process asked and this one has not, by the time it rests or ends a step, is moot."""
        if self._left_over is None:
            pending = self._reader.approvals(self._writer.run.id, status="pending")
            self._left_over = [it for it in pending if it.blocks]
        moot, self._left_over = [it for it in self._left_over if (it.task, it.key) not in self._posted], []
        self._withdraw([it.id for it in moot])

    @contextmanager
    def carrying_out(self, decided: Decision) -> Iterator[None]:
        """Marks the approval while its node runs. After a step that completed, the mark is never read."""
        self._under_way.add(decided.id)
        self._mark([decided.id], True)
        try:
            yield
        except BaseException:
            self._mark([decided.id], False)
            raise
        finally:
            self._under_way.discard(decided.id)

    @contextmanager
    def _resting(self) -> Iterator[None]:
        """A process that is dropped while it waits for a person has cut nothing short."""
        self.withdraw_left_over()
        self._mark(list(self._under_way), False)
        yield
        self._mark(list(self._under_way), True)

    def _rows(self, task: Task, key: str) -> list[ApprovalRecord]:
        return self.stored(task, key).get(key, [])

    def _is_decided(self, task: Task, key: str) -> bool:
        with self._writer.commit(
            PagesToWake.NOBODY
        ):  # so that a process which has lost the run, or the database, leaves
            return decisions_in(self._rows(task, key)) is not None

    def _withdraw(self, ids: list[Any]) -> None:
        if ids:
            with self._writer.commit(PagesToWake.EVERYONE):
                self._controls.withdraw(ids)

    def _mark(self, ids: list[str], is_under_way: bool) -> None:
        if ids:
            with self._writer.commit(PagesToWake.NOBODY):
                self._controls.mark_under_way(ids, is_under_way)
