"""Checks a comparison, says what it may cost, and stores it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from forkpoint.errors import InvalidError
from runs.actions import forks
from runs.costs import spending
from runs.experiments import new_experiments, outcome_check, tool_rules
from runs.experiments.new_experiments import Variant
from runs.models import Experiment, Run, Trial
from runs.queries import timeline

LARGEST = 50


@dataclass(frozen=True)
class Estimate:
    """What an experiment may cost.

    As if every fork made, live, the model calls that the run made from the checkpoint on.
    """

    each: spending.Spending
    size: int
    preview: dict[str, Any]

    @property
    def total(self) -> spending.Spending:
        return self.each * (2 * self.size)


def without_edit(changes: forks.ForkChanges) -> forks.ForkChanges:
    """The config and context are a part of the edit. How calls are answered and held is not."""
    return replace(changes, edits=[], reroute=False, config=None, context=None, call=None, inherits=True, break_when="")


def estimate(run: Run, number: int, changes: forks.ForkChanges, size: int) -> Estimate:
    """It checks the edit, and stores nothing."""
    if not 1 <= size <= LARGEST:
        raise InvalidError(f"An experiment has 1 to {LARGEST} forks on each side, not {size}.")
    preview = forks.preview(run, number, tool_rules.applied(changes, {}))
    if not (preview["next"] or preview["enclosing"] or timeline.checkpoint(run, number).scope):
        raise InvalidError("Nothing runs after this checkpoint, so every fork would end alike. Choose an earlier one.")
    if changes.replay["models"] == "strict":
        return Estimate(spending.Spending(), size, preview)
    return Estimate(new_experiments.cost_of_a_fork(run, number), size, preview)


def start(
    run: Run,
    number: int,
    changes: forks.ForkChanges,
    size: int,
    check: object,
    despite_error: bool = False,
    unrecorded: Any = None,
) -> Experiment:
    condition = outcome_check.accepted(run, check, despite_error)
    changes = tool_rules.applied(changes, tool_rules.checked(unrecorded, [run]))
    estimate(run, number, changes, size)
    variants = [Variant(without_edit(changes)), Variant(changes)]
    # The sides take turns, so that a model which drifts or is throttled affects both alike.
    trials = [Trial(parent=run, checkpoint=number, variant=side) for side in (1, 0) * size]
    return new_experiments.store(Experiment.COMPARISON, run, number, variants, trials, size=size, condition=condition)
