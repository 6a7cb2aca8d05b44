"""A run's family, as its page and the list of runs draw it."""

from __future__ import annotations

from dataclasses import dataclass

from runs.families import summaries
from runs.families.summaries import ForkSummary
from runs.models import Run
from runs.queries import runs
from runs.queries.runs import FamilyTreeRow


@dataclass(frozen=True)
class Branch(FamilyTreeRow):
    fork: ForkSummary | None = None


def branches(run: Run) -> list[Branch]:
    family = runs.family(run)
    return described(family) if len(family) > 1 or runs.has_linked_experiments(run) else []


def described(rows: list[FamilyTreeRow]) -> list[Branch]:
    forks = summaries.of(row.run for row in rows)
    return [Branch(**vars(row), fork=forks.get(row.run.id)) for row in rows]
