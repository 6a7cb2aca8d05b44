"""One run's pauses and approvals in PostgreSQL. `protocols.Controls` says what each method does."""

from __future__ import annotations

import datetime
import json

from forkpoint.store.approvals import ApprovalRecord, GivenDecision, NewApproval
from forkpoint.store.postgres import rows
from forkpoint.store.postgres.connection import Database
from forkpoint.store.runs import RunRecord

_TAKE_ANSWERS = """
update runs_approval set delivered = true
where run_id = %s and status = 'decided' and not delivered and not blocks returning *
"""


class PostgresControls:
    def __init__(self, database: Database, run: RunRecord) -> None:
        self._database, self._run = database, run

    def request_pause(self) -> None:
        self._database.update("runs_run", self._run.id, pause=True)

    def rest(self, status: str, note: str = "", lets_go: bool = False) -> None:
        cleared = {"holder": None} if lets_go else {"stop_due": None} if status == "paused" else {}
        self._database.update("runs_run", self._run.id, status=status, note=note, **cleared)

    def add_approval(self, approval: NewApproval, given: GivenDecision | None) -> None:
        columns = rows.of_approval(self._run.id, approval)
        if expires := self._run.policy.expires:
            now = self._database.rows("select now()")[0]["now"]
            columns["expires_at"] = now + datetime.timedelta(seconds=expires)
        if given:
            columns.update(vars(given), answer=json.dumps(given.answer))
        self._database.insert("runs_approval", **columns)

    def withdraw(self, approvals: list[str]) -> None:
        query = "update runs_approval set status = 'withdrawn' where id = any(%s) and status = 'pending'"
        self._database.rows(query, approvals)

    def mark_under_way(self, approvals: list[str], is_under_way: bool) -> None:
        self._database.rows("update runs_approval set is_under_way = %s where id = any(%s)", is_under_way, approvals)

    def take_answers(self) -> list[ApprovalRecord]:
        return list(map(rows.to_approval, self._database.rows(_TAKE_ANSWERS, self._run.id)))
