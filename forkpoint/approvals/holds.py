"""Holds one thing for a person, in the thread that was about to do it."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from forkpoint.approvals import interrupt_payloads
from forkpoint.approvals.approval_queue import ApprovalQueue
from forkpoint.approvals.decisions import REUSE, ApprovalRequest, Decision
from forkpoint.edits.part_access import InapplicableEditError
from forkpoint.edits.value_builder import ValueBuilder
from forkpoint.errors import EditError
from forkpoint.masking import sealed_text
from forkpoint.recording.activity import RunActivity
from forkpoint.recording.steps import Task
from forkpoint.recording.volatile_values import VolatileMatcher
from forkpoint.store.approvals import ApprovalRecord
from forkpoint.store.calls import CallKey
from forkpoint.store.protocols import Reader
from forkpoint.text import storable
from forkpoint.values.blobs import digest
from forkpoint.values.codec import ValueCodec
from forkpoint.values.stored_value import same_json

_CHANGED = "Something else in the run changed this while it waited, so nothing ran. This is what would run now."
_AROUND_THE_FORK = "The fork starts inside this, so it runs again from its top to get back there."


def rebuilt(codec: ValueCodec, old: Any, data: Any) -> Any:
    """An edit as real objects. What was left as it was shown is the very object."""
    return ValueBuilder(old, codec.look).build(data, Any, old)


def place_of_questions(calls: tuple[CallKey, ...]) -> str:
    """How the keys begin of the interrupts that are asked within these calls."""
    return f"interrupt {digest(ascii(tuple(map(str, calls))).encode())} "


class Holds:
    def __init__(self, codec: ValueCodec, reader: Reader, activity: RunActivity, approvals: ApprovalQueue) -> None:
        self._codec, self._reader, self._activity, self._approvals = codec, reader, activity, approvals

    def earlier_key(
        self, task: Task, key: CallKey, value: Any, is_spent: Callable[[CallKey], bool] = lambda key: False
    ) -> CallKey:
        """The key under which an earlier process asked the same, but for a uuid or the clock. Else `key`."""
        now, asked = self._codec.look(value), dict[CallKey, ApprovalRecord]()
        for whole, approvals in self._approvals.stored(task, f"{key.name} ").items():
            if found := re.match(rf"{re.escape(key.name)} \w{{32}} \d+", whole):
                asked.setdefault(CallKey.parse(found[0]), approvals[0])
        unspent = [] if key in asked else [it for it in asked if not is_spent(it)]
        alike = (
            it for it in unspent if VolatileMatcher(asked[it].created_at).is_alike(self._json(asked[it].value), now)
        )
        return next((it for it in itertools.chain(alike, [key]) if self._activity.claim(task, it)), key)

    def ask(
        self, task: Task, ask: ApprovalRequest, key: str = "", apply: Callable[[Any], Any] | None = None
    ) -> Decision:
        """Unless it is a response, the verdict's value is what to go on with. `apply` makes that from an edit.

        The decision is `edit` whenever that is not the very value that was asked about.
        """
        key = key or str(self._activity.next_key(task, ask.tool or "", [ask.kind, self._codec.look(ask.value)]))
        given, earlier = ask.value, self._approvals.before_the_fork(task, f"{key}, {ask.kind} ")
        if earlier:
            value = earlier.value if earlier.decision == "edit" else self._json(earlier.asked)
            ask = replace(
                ask, value=self._rebuilt(given, value), allows=("approve", "reject"), description=_AROUND_THE_FORK
            )
        for attempt in itertools.count():
            (decided,) = self._approvals.decide(task, f"{key}, {ask.kind} {attempt}", [ask])
            if decided.decision in ("reject", "respond", REUSE):
                return decided
            wanted = decided.value if decided.decision == "edit" else self._json(decided.asked)
            now = self._codec.look(ask.value)
            if decided.decision == "approve" and not VolatileMatcher(decided.asked_at).is_alike(wanted, now):
                ask = replace(ask, description=_CHANGED)
            elif decided.decision == "approve" and same_json(wanted, self._codec.look(given)):
                return replace(decided, value=given)
            else:
                try:
                    value = self._rebuilt(given, wanted)
                    return replace(decided, decision="edit", value=apply(value) if apply else value)
                except (InapplicableEditError, EditError) as error:
                    ask = replace(ask, description=f"The last edit could not be used, and nothing ran. {error}")
        raise AssertionError

    def was_let_go(self, task: Task, key: CallKey) -> bool:
        """Whether a person has had this call made, before its step began again."""
        groups = self._approvals.stored(task, f"{key}, ").values()
        return any(row.decision in ("approve", "edit") for rows in groups for row in rows)

    def was_approved(self, run: str, name: str, arguments: Any, match: str) -> bool:
        """Whether a person approved this very call when the graph itself asked, and it has not been made yet."""
        now = self._codec.look(arguments)
        approved = sum(
            same_json(sealed_text.shown(it.answer) if it.decision == "edit" else self._json(it.value), now)
            for it in self._reader.approvals(run, tool=storable(name), status="decided")
            if it.kind == "tool" and it.form in interrupt_payloads.TEXT_ONLY and not it.is_replayed
            if it.decision in ("approve", "edit")
        )
        return approved > 0 and approved > self._reader.times_made(run, match)

    def _rebuilt(self, old: Any, data: Any) -> Any:
        return rebuilt(self._codec, old, data)

    def _json(self, cell: str) -> Any:
        return self._codec.read(cell).json()
