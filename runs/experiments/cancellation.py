"""Cancels or deletes an experiment, with all its forks."""

from __future__ import annotations

import contextlib

from django.db import transaction

from forkpoint.errors import NotFoundError, WrongMomentError
from runs import notify
from runs.actions import deletion, forks, row_locks, run_controls
from runs.experiments import results
from runs.models import ENDED, Experiment, Run, Status


@transaction.atomic
def cancel(experiment: Experiment) -> Experiment:
    """Forks that have ended keep their outcome."""
    if not _stop(experiment):
        raise WrongMomentError(f"This experiment is {results.get(experiment.id).status}, and no fork of it is going.")
    return results.get(experiment.id)


@transaction.atomic
def delete(experiment: Experiment) -> None:
    _stop(experiment)
    for run in results.forks(experiment):
        deletion.delete(run)
    experiment.delete()


@transaction.atomic
def delete_run(run: Run) -> None:
    """Its experiments start no more forks. Those that they have started stay, and are judged."""
    row_locks.seize(run)
    for experiment in run.experiments.filter(status="running"):
        if _drop_unstarted(experiment):
            Experiment.objects.filter(pk=experiment.pk, status="running").update(status="cancelled")
    deletion.delete(run)


def _lock(run: Run) -> Run:
    """A fork locks its parent before its experiment, so this takes them in that order too."""
    list(Run.objects.select_for_update(no_key=True).filter(pk=run.pk).values("pk"))
    return run


def _stop(experiment: Experiment) -> bool:
    """Whether there was anything to stop."""
    _lock(experiment.run)
    was_running = Experiment.objects.filter(pk=experiment.pk, status="running").update(status="cancelled")
    for draft in Run.objects.filter(trial__experiment=experiment, status=Status.DRAFT):
        if forks.discard(draft):
            experiment.trials.filter(pk=draft.trial_id or 0).update(outcome=None)
    going = list(results.forks(experiment).exclude(status__in=ENDED))
    for run in going:
        with contextlib.suppress(WrongMomentError, NotFoundError):  # it has just ended
            run_controls.cancel(run)
    experiment.trials.filter(outcome=results.STARTED, run__status=Status.CANCELLED).update(outcome="cancelled")
    _drop_unstarted(experiment)
    notify.run_changed(experiment.run)
    return bool(was_running or going)


def _drop_unstarted(experiment: Experiment) -> int:
    return experiment.trials.filter(outcome=None).update(outcome="cancelled", detail="It was never started.")
