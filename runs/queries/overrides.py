"""A run's overrides, and the calls that each of them changed."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from forkpoint.masking import sealed_text
from forkpoint.overrides import override
from forkpoint.overrides.override import EDITED_MESSAGE, Override
from runs.models import Call, Run, Status
from runs.queries import timeline

_EDITED = "a message was edited"
_UNMATCHED = "This override matched no model call, so it changed nothing: {}."


@dataclass(frozen=True)
class OverrideUse:
    override: Override  # with masks for its secrets
    words: str
    calls: int
    is_inherited: bool


def of(run: Run) -> list[OverrideUse]:
    """With how many calls on the run's timeline each has changed."""
    if not run.overrides:
        return []
    changed = timeline.all_calls(run).exclude(overridden=[]).values_list("overridden", flat=True)
    counts, inherited = (
        Counter(at for places in changed for at in places),
        len(run.parent.overrides if run.parent else ()),
    )
    return [
        OverrideUse(sealed_text.shown(it), override.words(it), counts[at], at < inherited)
        for at, it in enumerate(run.overrides)
    ]


def warnings(run: Run, uses: list[OverrideUse] | None = None) -> list[str]:
    """Only once the run is through: until then a later call may match."""
    is_through = run.status in (Status.FINISHED, Status.FAILED)
    return [_UNMATCHED.format(it.words) for it in uses or of(run) if not it.calls] if is_through else []


def words_for(call: Call) -> list[str]:
    return [_EDITED if at == EDITED_MESSAGE else override.words(call.run.overrides[at]) for at in call.overridden]
