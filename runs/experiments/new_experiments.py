"""Checks an experiment and stores it. `scheduler` then starts its forks."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

from django.db import transaction
from django.db.models import BigIntegerField
from django.db.models.functions import Coalesce

from forkpoint.errors import InvalidError
from forkpoint.store.calls import PRICED_KINDS
from runs import notify
from runs.actions import forks
from runs.actions.secret_sealer import Sealer
from runs.costs import spending
from runs.experiments import outcome_check
from runs.models import Call, Experiment, Run, Trial
from runs.queries import recorded_programs, runs, timeline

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


def guarded(changes: forks.ForkChanges) -> forks.ForkChanges:
    """No tool runs live in every fork unless it was chosen by name, and no fork stops for an expression."""
    return replace(changes, break_when="", replay={**changes.replay, "tools": "strict"})


def without_edit(changes: forks.ForkChanges) -> forks.ForkChanges:
    """The config and context are a part of the edit. How calls are answered and held is not."""
    return replace(changes, edits=[], reroute=False, config=None, context=None, call=None, inherits=True, break_when="")


def estimate(run: Run, number: int, changes: forks.ForkChanges, size: int) -> Estimate:
    """It checks the edit, and stores nothing."""
    if not 1 <= size <= LARGEST:
        raise InvalidError(f"An experiment has 1 to {LARGEST} forks on each side, not {size}.")
    preview = forks.preview(run, number, guarded(changes))
    if not (preview["next"] or preview["enclosing"] or timeline.checkpoint(run, number).scope):
        raise InvalidError("Nothing runs after this checkpoint, so every fork would end alike. Choose an earlier one.")
    if changes.replay["models"] == "strict":
        return Estimate(spending.Spending(), size, preview)
    later = timeline.all_calls(run).filter(kind__in=PRICED_KINDS, head__gte=number)
    paid = later.order_by().values(
        paid=Coalesce("original", "id", output_field=BigIntegerField())
    )  # a recorded reply cost what its original did
    originals = Call.objects.filter(pk__in=paid)
    cached = originals.filter(source="cached").count()  # an edited prompt would miss the cache
    return Estimate(spending.of_calls(originals) + spending.Spending(cached, cached), size, preview)


def start(
    run: Run, number: int, changes: forks.ForkChanges, size: int, check: object, despite_error: bool = False
) -> Experiment:
    condition = Sealer(run.agent, run).mask(outcome_check.accepted(run, check, despite_error))
    changes = forks.sealed(recorded_programs.as_of(run, number), changes)
    estimate(run, number, changes, size)
    with transaction.atomic():
        runs.get(run.id, runs.visible().select_for_update(no_key=True))  # so that it is not deleted meanwhile
        experiment = Experiment.objects.create(
            run=run, checkpoint=number, size=size, condition=condition, changes=asdict(guarded(changes))
        )
        # The sides take turns, so that a model which drifts or is throttled affects both alike.
        Trial.objects.bulk_create(Trial(experiment=experiment, is_edited=side) for side in (True, False) * size)
        notify.run_changed(run)
    return experiment
