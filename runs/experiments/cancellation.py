"""Cancels or deletes an experiment of any kind, with all its forks."""

from __future__ import annotations

import contextlib

from django.db import transaction
from django.db.models import Q

from forkpoint.errors import NotFoundError, WrongMomentError
from runs import notify
from runs.actions import deletion, forks, row_locks, run_controls
from runs.experiments import results
from runs.models import ENDED, Check, Experiment, Run, Status, Trial


@transaction.atomic
def cancel(experiment: Experiment) -> Experiment:
    """Forks that have ended keep their outcome."""
    was_going = stop(experiment)
    now = results.get(experiment.id, experiment.kind)
    if not was_going:
        raise WrongMomentError(f"This experiment is {now.status}, and no fork of it is going.")
    return now


@transaction.atomic
def delete(experiment: Experiment) -> None:
    stop(experiment)
    for run in results.forks(experiment):
        deletion.delete(run)
    Check.objects.filter(pk__in=experiment.trials.values("request")).delete()
    experiment.delete()


@transaction.atomic
def delete_run(run: Run) -> None:
    """Its comparisons start no more forks. Those that they have started stay, and are judged.

    Its other experiments say nothing without it, so they go too.
    """
    row_locks.seize(run)
    for experiment in run.experiments.exclude(kind=Experiment.COMPARISON):
        delete(experiment)
    forking = Q(run=run) | Q(pk__in=Trial.objects.filter(parent=run, outcome=None).values("experiment"))
    for experiment in Experiment.objects.filter(forking, status="running"):
        if drop_unstarted(experiment):
            Experiment.objects.filter(pk=experiment.pk, status="running").update(status="cancelled")
    deletion.delete(run)


@transaction.atomic
def stop(experiment: Experiment, status: str = "cancelled") -> bool:
    """Gives a running experiment that status, and cancels its forks. Returns whether there was anything to stop."""
    # A fork locks its parent before its experiment, so this takes them in that order too.
    parents = Run.objects.filter(Q(pk=experiment.run_id) | Q(pk__in=experiment.trials.values("parent")))
    list(parents.select_for_update(no_key=True).order_by("pk").values("pk"))
    was_running = Experiment.objects.filter(pk=experiment.pk, status="running").update(status=status)
    for draft in Run.objects.filter(trial__experiment=experiment, status=Status.DRAFT):
        if forks.discard(draft):
            trial = experiment.trials.filter(pk=draft.trial_id or 0)
            Check.objects.filter(pk__in=trial.values("request")).delete()
            trial.update(outcome=None)
    going = list(results.forks(experiment).exclude(status__in=ENDED))
    for run in going:
        with contextlib.suppress(WrongMomentError, NotFoundError):  # it has just ended
            run_controls.cancel(run)
            experiment.trials.filter(outcome=results.STARTED, run=run).update(outcome="cancelled")
    drop_unstarted(experiment)
    notify.run_changed(experiment.run)
    return bool(was_running or going)


def drop_unstarted(experiment: Experiment) -> int:
    return experiment.trials.filter(outcome=None).update(outcome="cancelled", detail=results.NEVER_STARTED)
