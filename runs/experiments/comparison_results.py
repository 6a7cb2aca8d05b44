"""How the variants of a comparison stand against its baseline, from each run and from all together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from runs.experiments import new_experiments, results, statistics, variant_words
from runs.experiments.results import Tally
from runs.experiments.statistics import Finding
from runs.models import Experiment, Run


@dataclass(frozen=True)
class Side:
    name: str
    changes: list[str]
    tally: Tally
    finding: Finding | None = None  # against the baseline, which has none


@dataclass(frozen=True)
class FromOneRun:
    run: Run | None  # None once it has been deleted
    checkpoint: int
    check: Any
    baseline: Side
    variants: list[Side]


@dataclass(frozen=True)
class Results:
    all: Tally
    baseline: Side
    variants: list[Side]
    by_run: list[FromOneRun]


def of(experiment: Experiment) -> Results:
    """The findings from single runs are corrected for each other, and so are those from all runs together."""
    whole, count = results.of(experiment), len(experiment.variants)
    keys = dict.fromkeys(it.trial.parent_id for it in whole.attempts)
    groups = [[it for it in whole.attempts if it.trial.parent_id == key] for key in keys]
    grid = [[Tally([it for it in group if it.trial.variant == at]) for at in range(count)] for group in groups]
    totals = [Tally([it for it in whole.attempts if it.trial.variant == at]) for at in range(count)]
    labels = [
        _label(experiment, it, tally) for it, tally in zip(new_experiments.variants_of(experiment), totals, strict=True)
    ]

    def sides(tallies: list[Tally], found: Sequence[Finding]) -> tuple[Side, list[Side]]:
        baseline, *variants = map(Side, *zip(*labels, strict=True), tallies, [None, *found])
        return baseline, variants

    together = _findings([[(row[at], row[0]) for row in grid] for at in range(1, count)])
    apart = _findings([[(row[at], row[0])] for row in grid for at in range(1, count)])
    parents = Run.objects.filter(is_deleted=False).in_bulk([key for key in keys if key])
    by_run = [
        FromOneRun(
            parents.get(trial.parent_id),
            trial.checkpoint,
            trial.condition or experiment.condition,
            *sides(grid[at], apart[at * (count - 1) : (at + 1) * (count - 1)]),
        )
        for at, trial in enumerate(group[0].trial for group in groups)
    ]
    return Results(whole, *sides(totals, together), by_run)


def _label(experiment: Experiment, variant: new_experiments.Variant, tally: Tally) -> tuple[str, list[str]]:
    """A fork's own label has the value that an edit replaced too."""
    edit = next((it.run.edit for it in tally.attempts if it.run), "") if variant.changes.edits else ""
    name = variant.name or edit or variant_words.name(experiment.run, variant)
    return name, variant_words.changes(experiment.run, variant.changes)


def _findings(comparisons: list[list[tuple[Tally, Tally]]]) -> list[Finding]:
    """Those of `statistics`, or `unchecked` where one lacks a verdict because the check could not be tried."""
    found = statistics.findings([[(one.score, other.score) for one, other in pairs] for pairs in comparisons])
    return [
        Finding("unchecked", None, None) if _is_unchecked(it, [side for pair in pairs for side in pair]) else it
        for it, pairs in zip(found, comparisons, strict=True)
    ]


def _is_unchecked(finding: Finding, sides: list[Tally]) -> bool:
    was_tried, has_errors = (
        any(it.counts[name] for it in sides for name in names) for names in (("passed", "missed"), ("check_error",))
    )
    return (finding.verdict == "chance" and not was_tried) or (finding.verdict == "open" and has_errors)
