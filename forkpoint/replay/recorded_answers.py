"""The outcome of a call that is not made: a recorded one, a stub, or a person's refusal."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from forkpoint.masking import sealed_text
from forkpoint.recording import call_effects
from forkpoint.recording.calls import NewCall
from forkpoint.replay.call_resolver import PlannedCall
from forkpoint.store.calls import CallOutcome, CallRecord
from forkpoint.store.plain_records import replace
from forkpoint.text import storable
from forkpoint.values.codec import ValueCodec


@dataclass(frozen=True)
class Answer:
    """What the caller gets, and what is recorded of that."""

    call: NewCall  # as it is stored
    outcome: CallOutcome
    result: Any = None
    raised: BaseException | None = None
    stored: list[list[Any]] = field(default_factory=list)  # to write to the Store
    writes: dict[str, Any] | None = None  # to the state and the channels: see `reads`
    note: str = ""


def of(codec: ValueCodec, attempt: PlannedCall) -> Answer:
    plan, decided, request = attempt.plan, attempt.decided, attempt.request
    if attempt.journalled:
        return _from_the_journal(codec, attempt, attempt.journalled)
    if plan.stub or (decided and decided.decision == "respond"):
        result = request.as_result(decided.value if decided else sealed_text.unsealed(plan.stub[0]))
        original = plan.recorded.original if plan.recorded else None
        return _stub(codec, attempt, result, CallOutcome(status="finished", source="stub", original=original))
    if plan.recorded:
        return _from_an_ancestor(codec, attempt, plan.recorded)
    assert decided
    words = decided.refusal(f"the call of {request.name}")
    failed = CallOutcome(status="failed", source="stub", error=storable(words))
    if request.as_refusal:
        return _stub(codec, attempt, request.as_refusal(words), failed)
    error = PermissionError(words)
    return Answer(attempt, replace(failed, raised=codec.encoder().exact(error)), raised=error)


def _stub(codec: ValueCodec, attempt: PlannedCall, result: Any, outcome: CallOutcome) -> Answer:
    return Answer(attempt, replace(outcome, result=codec.encoder().exact(result)), result)


def _from_the_journal(codec: ValueCodec, attempt: PlannedCall, recorded: CallRecord) -> Answer:
    """Its writes to the Store are there already."""
    answer = _recorded(codec, attempt, recorded, recorded.result and codec.decode(recorded.result))
    answer = replace(answer, writes=codec.decode(recorded.writes) if recorded.writes else None)
    call = replace(attempt, key=recorded.key, match=recorded.match)
    if recorded.key == attempt.key:
        return replace(answer, call=_as_recorded(call, recorded))
    if recorded.overridden != attempt.overridden:
        call = _as_recorded(call, recorded)
    note = f"{recorded.gist or attempt.request.name} had been called before this point. The code asked for it"
    return replace(answer, call=call, note=f"{note} again with other arguments, and was given the recorded result.")


def _from_an_ancestor(codec: ValueCodec, attempt: PlannedCall, recorded: CallRecord) -> Answer:
    answer = _recorded(codec, attempt, recorded, attempt.plan.result)
    plan, outcome, note, encoder = attempt.plan, answer.outcome, attempt.plan.note, codec.encoder()
    if recorded.result:
        outcome = replace(outcome, result=encoder.result(answer.result))  # these three with this call's ids
    if recorded.writes:
        outcome = replace(outcome, writes=encoder.exact(plan.writes))
    if recorded.reads:
        paths, sources = [name for name, _ in codec.read(recorded.reads).entries()], attempt.request.sources
        outcome = replace(
            outcome, reads=encoder.exact({it: sources.kept(codec, tuple(json.loads(it))) for it in paths})
        )
    if recorded.match != attempt.match and not note:
        if recorded.key.asks_as(attempt.key):
            attempt = _as_recorded(attempt, recorded)
        else:
            name = attempt.request.name
            note = f"{name} was given the recorded result of a call that differs only by a uuid or the time."
    stored = codec.decode(recorded.stored) if recorded.stored else []
    return replace(answer, call=attempt, outcome=outcome, note=note, stored=stored, writes=plan.writes)


def _as_recorded(attempt: PlannedCall, recorded: CallRecord) -> PlannedCall:
    """With what was really sent: a person or a fork may have changed that."""
    request = replace(attempt.request, name=recorded.name, provider=recorded.provider)
    return replace(
        attempt, request=request, cell=recorded.request, match=recorded.match, overridden=recorded.overridden
    )


def _recorded(codec: ValueCodec, attempt: PlannedCall, recorded: CallRecord, result: Any) -> Answer:
    if recorded.changed:
        call_effects.change_again(codec, attempt.content, recorded.changed)
    outcome = replace(recorded.outcome(), source="stub" if recorded.source == "stub" else "recorded")
    return Answer(attempt, outcome, result, None if recorded.result else codec.decode(str(recorded.raised)))
