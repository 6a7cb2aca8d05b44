"""Stores an experiment of any kind, from parts that have been checked. `scheduler` then starts its forks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from django.db import transaction
from django.db.models import BigIntegerField
from django.db.models.functions import Coalesce

from forkpoint.overrides import override
from forkpoint.store.calls import PRICED_KINDS
from runs import notify
from runs.actions import forks
from runs.costs import spending
from runs.models import Call, Experiment, Run, Trial
from runs.queries import recorded_programs, runs, timeline


@dataclass(frozen=True)
class Variant:
    changes: forks.ForkChanges
    name: str = ""


def variants_of(experiment: Experiment) -> list[Variant]:
    return [Variant(forks.ForkChanges(**it["changes"]), it["name"]) for it in experiment.variants]


def cost_of_a_fork(run: Run, number: int, last: int | None = None, overrides: Any = None) -> spending.Spending:
    """As if it made, live, the model calls that the run made from that checkpoint on, and before `last`.

    With an override of the model for all calls, the same tokens are at that model's price.
    """
    later = timeline.all_calls(run).filter(kind__in=PRICED_KINDS, head__gte=number)
    later = later if last is None else later.filter(head__lt=last)
    # A recorded reply cost what its original did.
    paid = later.order_by().values(paid=Coalesce("original", "id", output_field=BigIntegerField()))
    originals = Call.objects.filter(pk__in=paid)
    cached = originals.filter(source="cached").count()  # an edited prompt would miss the cache
    total = spending.Spending(cached, cached)
    if chosen := [it for it in override.checked(overrides) if "model" in it and "node" not in it]:
        prompts, originals = originals.filter(kind="model", source="live"), originals.exclude(kind="model")
        for call in prompts.values("provider", "input_tokens", "output_tokens"):
            total += spending.of_tokens(chosen[-1].get("provider", call["provider"]), chosen[-1]["model"], {**call})
    return total + spending.of_calls(originals)


def store(
    kind: str, run: Run, number: int, variants: Sequence[Variant], trials: Sequence[Trial], **fields: Any
) -> Experiment:
    """`trials` are unsaved, each with its `parent`, `checkpoint` and `variant`. They start in that order.

    `fields` are more of the experiment's: a `condition` from `outcome_check.accepted`, `details`, `takes_turns`.
    """
    parent = recorded_programs.as_of(run, number)
    stored = [{"name": it.name, "changes": asdict(forks.sealed(parent, it.changes))} for it in variants]
    with transaction.atomic():
        for key in sorted({run.id, *(it.parent_id for it in trials if it.parent_id)}):
            runs.get(key, runs.visible().select_for_update(no_key=True))  # so that it is not deleted meanwhile
        experiment = Experiment.objects.create(
            kind=kind, run=run, checkpoint=number, variants=stored, **{"size": len(trials), **fields}
        )
        add(experiment, trials)
    return experiment


def add(experiment: Experiment, trials: Sequence[Trial]) -> None:
    for trial in trials:
        trial.experiment = experiment
    Trial.objects.bulk_create(trials)
    notify.run_changed(experiment.run)
