"""Holds one thing for a person, in the thread that was about to do it."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from forkpoint.approvals.approval_queue import ApprovalQueue
from forkpoint.approvals.decisions import REUSE, ApprovalRequest, Decision
from forkpoint.edits.parts import MisfitError
from forkpoint.edits.value_builder import ValueBuilder
from forkpoint.errors import EditError
from forkpoint.masking import sealed_text
from forkpoint.recording import volatile_values
from forkpoint.recording.activity import Activity, Task
from forkpoint.replay.journal import name_in
from forkpoint.store.postgres.connection import Database
from forkpoint.text import storable
from forkpoint.values.blobs import digest
from forkpoint.values.stored_value import same_json

_CHANGED = "Something else in the run changed this while it waited, so nothing ran. This is what would run now."
_AROUND_THE_FORK = "The fork starts inside this, so it runs again from its top to get back there."
_APPROVED = """
select decision, value, answer from runs_approval
where run_id = %s and tool = %s and kind = 'tool' and form in ('batch', 'call', 'inbox') and not is_replayed
  and decision in ('approve', 'edit')
"""
_MADE = "select 1 from runs_call where run_id = %s and match = %s and (status <> 'stopped' or seconds is null)"


def rebuilt(database: Database, old: Any, data: Any) -> Any:
    """An edit as real objects. What was left as it was shown is the very object."""
    return ValueBuilder(old, database.look).build(data, Any, old)


def place_of_questions(calls: tuple[str, ...]) -> str:
    """How the keys begin of the interrupts that are asked within these calls."""
    return f"interrupt {digest(ascii(calls).encode())} "


class Holds:
    def __init__(self, database: Database, activity: Activity, desk: ApprovalQueue) -> None:
        self._database, self._activity, self._desk = database, activity, desk

    def key(self, task: Task, name: str, identity: Any) -> str:
        """Names something within its task: exactly what it asks, and how often that was asked before."""
        asked = json.dumps(identity, sort_keys=True)
        return self._activity.numbered(task, f"{storable(name)} {digest(asked.encode())}")

    def earlier_key(self, task: Task, key: str, value: Any, is_spent: Callable[[str], bool] = lambda key: False) -> str:
        """The key under which an earlier process asked the same, but for a uuid or the clock. Else `key`."""
        name, now = name_in(key), self._database.look(value)
        asked: dict[str, Any] = {}
        for whole, rows in self._desk.stored(task, f"{name} ").items():
            if found := re.match(rf"{re.escape(name)} \w{{32}} \d+", whole):
                asked.setdefault(found[0], rows[0])
        unspent = [] if key in asked else [it for it in asked if not is_spent(it)]
        alike = (
            it
            for it in unspent
            if volatile_values.VolatileMatcher(asked[it]["created_at"]).is_alike(self._json(asked[it]["value"]), now)
        )
        return next((it for it in itertools.chain(alike, [key]) if self._activity.claim(task, it)), key)

    def ask(
        self, task: Task, ask: ApprovalRequest, key: str = "", apply: Callable[[Any], Any] | None = None
    ) -> Decision:
        """Unless it is a response, the verdict's value is what to go on with. `apply` makes that from an edit.

        The decision is `edit` whenever that is not the very value that was asked about.
        """
        key = key or self.key(task, ask.tool or "", [ask.kind, self._database.look(ask.value)])
        given, earlier = ask.value, self._desk.before_the_fork(task, f"{key}, {ask.kind} ")
        if earlier:
            value = earlier.value if earlier.decision == "edit" else self._json(earlier.asked)
            ask = replace(
                ask, value=self._rebuilt(given, value), allows=("approve", "reject"), description=_AROUND_THE_FORK
            )
        for attempt in itertools.count():
            (verdict,) = self._desk.decide(task, f"{key}, {ask.kind} {attempt}", [ask])
            if verdict.decision in ("reject", "respond", REUSE):
                return verdict
            wanted = verdict.value if verdict.decision == "edit" else self._json(verdict.asked)
            now = self._database.look(ask.value)
            if verdict.decision == "approve" and not volatile_values.VolatileMatcher(verdict.asked_at).is_alike(
                wanted, now
            ):
                ask = replace(ask, description=_CHANGED)
            elif verdict.decision == "approve" and same_json(wanted, self._database.look(given)):
                return replace(verdict, value=given)
            else:
                try:
                    value = self._rebuilt(given, wanted)
                    return replace(verdict, decision="edit", value=apply(value) if apply else value)
                except (MisfitError, EditError) as error:
                    ask = replace(ask, description=f"The last edit could not be used, and nothing ran. {error}")
        raise AssertionError

    def was_let_go(self, task: Task, key: str) -> bool:
        """Whether a person has had this call made, before its step began again."""
        groups = self._desk.stored(task, f"{key}, ").values()
        return any(row["decision"] in ("approve", "edit") for rows in groups for row in rows)

    def was_approved(self, run: str, name: str, arguments: Any, match: str) -> bool:
        """Whether a person approved this very call when the graph itself asked, and it has not been made yet."""
        now = self._database.look(arguments)
        approved = sum(
            same_json(
                sealed_text.shown(json.loads(row["answer"])) if row["decision"] == "edit" else self._json(row["value"]),
                now,
            )
            for row in self._database.rows(_APPROVED, run, storable(name))
        )
        return approved > 0 and approved > len(self._database.rows(_MADE, run, match))

    def _rebuilt(self, old: Any, data: Any) -> Any:
        return rebuilt(self._database, old, data)

    def _json(self, cell: str) -> Any:
        return self._database.read(cell).json()
