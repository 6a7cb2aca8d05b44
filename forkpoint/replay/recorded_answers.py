"""The outcome of a call that is not made: a recorded one, a stub, or a person's refusal."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from typing import Any

from forkpoint.masking import sealed_text
from forkpoint.recording import call_effects
from forkpoint.replay.call_resolver import Attempt
from forkpoint.replay.journal import CallRecord
from forkpoint.store.postgres.connection import Database
from forkpoint.text import storable

_COPIED = (
    "status",
    "result",
    "raised",
    "changed",
    "error",
    "original",
    "code",
    "stored",
    "is_whole",
    "reads",
    "writes",
    "ran_graph",
    "only_delegated",
)


@dataclass(frozen=True)
class Answer:
    columns: dict[str, Any]  # of the call's row
    result: Any = None
    raised: BaseException | None = None
    stored: list[list[Any]] = field(default_factory=list)  # to write to the Store
    writes: dict[str, Any] | None = None  # to the state and the channels: see `reads`
    note: str = ""


def of(database: Database, attempt: Attempt) -> Answer:
    plan, verdict, request = attempt.plan, attempt.verdict, attempt.request
    if attempt.journalled:
        return _from_the_journal(database, attempt, attempt.journalled)
    if plan.stub or (verdict and verdict.decision == "respond"):
        result = request.as_result(verdict.value if verdict else sealed_text.opened(plan.stub[0]))
        return _stub(database, result, status="finished", original=plan.recorded and plan.recorded.original)
    if plan.recorded:
        return _from_an_ancestor(database, attempt, plan.recorded)
    assert verdict
    words = verdict.refusal(f"the call of {request.name}")
    failed = {"status": "failed", "error": storable(words)}
    if request.as_refusal:
        return _stub(database, request.as_refusal(words), **failed)
    error = PermissionError(words)
    return Answer({"source": "stub", "raised": database.encoder().exact(error), **failed}, raised=error)


def _stub(database: Database, result: Any, **columns: Any) -> Answer:
    return Answer({"source": "stub", "result": database.encoder().exact(result), **columns}, result)


def _from_the_journal(database: Database, attempt: Attempt, recorded: CallRecord) -> Answer:
    """Its writes to the Store are there already."""
    answer = _recorded(database, attempt, recorded, recorded.result and database.decode(recorded.result))
    answer = replace(answer, writes=database.decode(recorded.writes) if recorded.writes else None)
    columns = {**answer.columns, "key": recorded.key, "match": recorded.match}
    if recorded.key == attempt.key:
        return replace(answer, columns={**columns, "request": recorded.request})  # a person may have edited it
    note = f"{recorded.gist or attempt.request.name} had been called before this point. The code asked for it"
    return replace(
        answer, columns=columns, note=f"{note} again with other arguments, and was given the recorded result."
    )


def _from_an_ancestor(database: Database, attempt: Attempt, recorded: CallRecord) -> Answer:
    answer = _recorded(database, attempt, recorded, attempt.plan.result)
    plan, columns, note, encoder = attempt.plan, dict(answer.columns), attempt.plan.note, database.encoder()
    if recorded.result:
        columns["result"] = encoder.exact(answer.result)  # these three with this call's ids
    if recorded.writes:
        columns["writes"] = encoder.exact(plan.writes)
    if recorded.reads:
        paths = [name for name, _ in database.read(recorded.reads).entries()]
        sources = attempt.request.sources
        columns["reads"] = encoder.exact({it: sources.kept(database, tuple(json.loads(it))) for it in paths})
    if recorded.match != attempt.match and not note:
        if recorded.key.split()[:-1] == attempt.key.split()[:-1]:
            columns.update(request=recorded.request, match=recorded.match)  # as a person had edited it
        else:
            name = attempt.request.name
            note = f"{name} was given the recorded result of a call that differs only by a uuid or the time."
    stored = database.decode(recorded.stored) if recorded.stored else []
    return replace(answer, columns=columns, note=note, stored=stored, writes=plan.writes)


def _recorded(database: Database, attempt: Attempt, recorded: CallRecord, result: Any) -> Answer:
    if recorded.changed:
        call_effects.change_again(database, attempt.content, recorded.changed)
    columns = {name: getattr(recorded, name) for name in _COPIED}
    raised = None if recorded.result else database.decode(str(recorded.raised))
    return Answer({**columns, "source": "stub" if recorded.source == "stub" else "recorded"}, result, raised)
