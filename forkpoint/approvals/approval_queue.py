"""Stores approvals, and waits for their decisions. The rows are all that a new process needs to go on."""

from __future__ import annotations

import asyncio
import datetime
import json
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from forkpoint.approvals.decisions import ApprovalRequest, Decision
from forkpoint.masking import SECRETS, sealed_text
from forkpoint.recording.activity import CALLS, BlockedThread, Task, calls_around
from forkpoint.recording.pause_gate import PauseGate
from forkpoint.store.postgres.connection import Database, Row
from forkpoint.store.postgres.saver import in_thread
from forkpoint.store.postgres.writer import Recorder
from forkpoint.text import storable

T = TypeVar("T")

_BEFORE_THE_FORK = """
with recursive line as (
    select id, parent_id from runs_run where id = %s
    union all select run.id, run.parent_id from runs_run as run join line on run.id = line.parent_id
)
select * from runs_approval
where run_id in (select id from line) and task = %s and starts_with(key, %s) and decision in ('approve', 'edit')
  and head < %s and decided_at < (
    select min(first.created_at) from runs_checkpoint as own join runs_checkpoint as first using (number, checkpoint_id)
    where own.run_id = %s and own.number = %s and first.run_id in (select id from line))
order by decided_at desc limit 1
"""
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


def decisions_in(rows: list[Row]) -> list[Decision] | None:
    """None until all of them are decided."""
    if not rows or any(row["status"] != "decided" for row in rows):
        return None
    return [
        Decision(
            str(row["id"]),
            row["decision"],
            sealed_text.opened(json.loads(row["answer"])),
            sealed_text.opened(row["reason"]),
            row["decided_by"],
            row["value"],
            row["created_at"],
            row["is_under_way"],
            row["nearest"],
        )
        for row in rows
    ]


def columns_of(database: Database, ask: ApprovalRequest) -> dict[str, Any]:
    return {
        "kind": ask.kind,
        "tool": ask.tool and storable(ask.tool),
        "form": ask.form,
        "is_replayed": ask.is_replayed,
        "nearest": ask.nearest,
        "value": database.encoder().view(ask.value),
        "schema": json.dumps(SECRETS.mask_json(ask.schema), default=str),
        "allows": list(ask.allows),
        "description": storable(ask.description),
    }


class ApprovalQueue:
    def __init__(self, recorder: Recorder, gate: PauseGate) -> None:
        self._recorder, self._database, self._gate = recorder, recorder.database, gate
        self._under_way: set[str] = set()
        self._posted: set[tuple[str, str]] = set()
        self._left_over: list[Row] | None = None
        self.decided_already: Callable[[Task, ApprovalRequest], Row] = lambda task, ask: {}
        gate.around_parking = self._resting

    def stored(self, task: Task, prefix: str) -> dict[str, list[Row]]:
        """The task's approvals by key, oldest first."""
        return self._grouped(task.place, prefix)

    def _grouped(self, task: str, prefix: str) -> dict[str, list[Row]]:
        rows = self._database.rows(
            "select * from runs_approval where run_id = %s and task = %s and starts_with(key, %s)"
            " and status <> 'withdrawn' order by created_at, position",
            self._recorder.run.id,
            task,
            prefix,
        )
        groups: dict[str, list[Row]] = {}
        for row in rows:
            groups.setdefault(row["key"], []).append(row)
        return groups

    def imported(self, task: Task) -> dict[str, list[Row]]:
        """The questions that came with an import. They know their task only by its id."""
        return self._grouped(task.home.id, "interrupt ")

    def before_the_fork(self, task: Task, key: str) -> Decision | None:
        """What an ancestor had let go by the fork point. The fork is inside it, and must get back there."""
        run = self._recorder.run
        if run.forked_at is None:
            return None
        rows = self._database.rows(_BEFORE_THE_FORK, run.parent, task.place, key, run.forked_at, run.id, run.forked_at)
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
                task, CALLS.get(), lambda: given_up.is_set() or task.is_abandoned or self._is_decided(task, key)
            )
        )
        if found := decisions_in(self._rows(task, key)):
            return found
        self._withdraw([row["id"] for row in self._rows(task, key)])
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
        expires, reasoning = self._recorder.run.policy.expires, task.reasoning()
        if not is_raw and self._rows(task, key):
            return
        decided = [self.decided_already(task, ask) for ask in asks]
        with self._recorder.change_status() as wishes:
            now = self._database.rows("select now()")[0]["now"]
            for position, ask in enumerate(asks):
                self._recorder.add(
                    "runs_approval",
                    id=uuid.uuid4(),
                    checkpoint=task.scope.number,
                    head=wishes.head or 0,
                    step=task.scope.step,
                    task="" if is_raw else task.place,
                    key=key,
                    position=position,
                    blocks=blocks,
                    reasoning=storable(reasoning),
                    expires_at=expires and now + datetime.timedelta(seconds=expires),
                    inside=inside,
                    **columns_of(self._database, ask),
                    **decided[position],
                )

    def withdraw_left_over(self) -> None:
        """What an earlier process asked and this one has not, by the time it rests or ends a step, is moot."""
        if self._left_over is None:
            query = "select id, task, key from runs_approval where run_id = %s and status = 'pending' and blocks"
            self._left_over = self._database.rows(query, self._recorder.run.id)
        moot, self._left_over = [row for row in self._left_over if (row["task"], row["key"]) not in self._posted], []
        self._withdraw([row["id"] for row in moot])

    @contextmanager
    def carrying_out(self, verdict: Decision) -> Iterator[None]:
        """Marks the approval while its node runs. After a step that completed, the mark is never read."""
        self._under_way.add(verdict.id)
        self._mark([verdict.id], True)
        try:
            yield
        except BaseException:
            self._mark([verdict.id], False)
            raise
        finally:
            self._under_way.discard(verdict.id)

    @contextmanager
    def _resting(self) -> Iterator[None]:
        """A process that is dropped while it waits for a person has cut nothing short."""
        self.withdraw_left_over()
        self._mark(list(self._under_way), False)
        yield
        self._mark(list(self._under_way), True)

    def _rows(self, task: Task, key: str) -> list[Row]:
        return self.stored(task, key).get(key, [])

    def _is_decided(self, task: Task, key: str) -> bool:
        with self._recorder.commit(""):  # so that a process which has lost the run, or the database, leaves
            return decisions_in(self._rows(task, key)) is not None

    def _withdraw(self, ids: list[Any]) -> None:
        if ids:
            with self._recorder.change_status():
                query = "update runs_approval set status = 'withdrawn' where id = any(%s) and status = 'pending'"
                self._database.rows(query, ids)

    def _mark(self, ids: list[str], is_under_way: bool) -> None:
        if ids:
            with self._recorder.commit(""):
                self._database.rows("update runs_approval set is_under_way = %s where id = any(%s)", is_under_way, ids)
