"""What tells the forks of a family apart."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from uuid import UUID

from forkpoint.errors import NotFoundError
from runs.families import changes, outcomes
from runs.families.changes import Changes
from runs.families.outcomes import Outcome
from runs.families.small_values import SmallValues
from runs.memo import Memo
from runs.models import Run
from runs.queries import prepared, runs

_CHANGES, _OUTCOMES = Memo[Changes](20_000), Memo[Outcome](20_000)
_NUMBERS = """
select id, row_number() over (partition by family order by created_at, id) from runs_run
where family = any(%s) and parent_id is not null and trial_id is null and status <> 'draft' and not is_deleted
"""


@dataclass(frozen=True)
class ForkSummary:
    number: int | None  # among its family's forks, oldest first. An experiment's forks have none
    changes: tuple[str, ...]
    outcome: Outcome

    @property
    def label(self) -> str:
        return ", ".join(self.changes) or "no change"


def of(shown: Iterable[Run]) -> dict[UUID, ForkSummary]:
    """For the forks among these runs."""
    known = {it.id: it for it in shown}
    forks = [it for it in known.values() if it.parent_id and not it.is_deleted]
    if not forks:
        return {}
    if missing := {it.parent_id for it in forks} - known.keys():
        known |= Run.objects.defer(*runs.BULKY).in_bulk(missing)
    numbers, cells = dict(prepared.rows(_NUMBERS, [list({it.family for it in forks})])), SmallValues()
    return {
        it.id: _summary(it, known[it.parent_id], numbers.get(it.id), cells) for it in forks if it.parent_id in known
    }


def _summary(fork: Run, parent: Run, number: int | None, cells: SmallValues) -> ForkSummary:
    """A fork that is deleted meanwhile, or came in an odd file, must not keep a whole list from showing."""
    expected = (NotFoundError, LookupError, TypeError, ValueError) if fork.loaded_at else (NotFoundError,)
    try:
        return _worked_out(fork, parent, number, cells)
    except expected:
        return ForkSummary(number, (fork.edit or "changes not known",), Outcome())


def _worked_out(fork: Run, parent: Run, number: int | None, cells: SmallValues) -> ForkSummary:
    standing = fork.id, *((it.code, len(it.sources), it.turns) for it in (fork, parent))
    changed = _CHANGES.of(standing, lambda: changes.of(fork, parent, cells))
    if not fork.has_ended:
        return ForkSummary(number, changed.words, Outcome())
    ends = standing, *((it.status, it.head, it.output, it.error, it.is_deleted) for it in (fork, parent))
    return ForkSummary(number, changed.words, _OUTCOMES.of(ends, lambda: outcomes.of(fork, parent, changed, cells)))
