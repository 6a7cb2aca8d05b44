"""Starts an experiment's forks a few at a time, and judges those that have ended.

All that it knows is in the rows, so any web process can go on with an experiment, also after a restart.
"""

from __future__ import annotations

import contextlib
from collections import Counter

from django.db import transaction
from django.db.models import Q

from forkpoint.errors import ForkpointError, NotFoundError, UnavailableError, WrongMomentError
from forkpoint.expressions.expression import Expression
from forkpoint.text import printable
from runs import locks, notify
from runs.actions import forks
from runs.experiments import new_experiments, outcome_check, results
from runs.experiments.results import STARTED
from runs.models import ENDED, Experiment, Run, Status, Trial
from runs.queries import agents

AT_ONCE = 6
MOST_ERRORS = 2
_PASSING = (UnavailableError, NotFoundError)  # it waits for a worker, or a fork has just been deleted


def advance_experiments() -> None:
    if not Experiment.objects.exists():  # it is asked twice a second
        return
    unsettled = Trial.objects.filter(outcome=STARTED).values("experiment")
    for experiment in results.matching().filter(Q(status="running") | Q(pk__in=unsettled)).reverse():
        with locks.turn(f"experiment {experiment.id}") as is_ours, contextlib.suppress(*_PASSING):
            if is_ours:
                _judge_ended(experiment)
                _stop_if_unchecked(experiment)
                _start_more(experiment)
                _finish(experiment)


def _judge_ended(experiment: Experiment) -> None:
    started = experiment.trials.filter(outcome=STARTED)
    for draft in Run.objects.filter(trial__in=started, status=Status.DRAFT):  # its web process has died
        if forks.discard(draft):
            started.filter(pk=draft.trial_id or 0).update(outcome=None)
    if started.exclude(run__is_deleted=False).update(outcome="cancelled", detail="The fork was deleted."):
        notify.run_changed(experiment.run)
    if ended := list(results.forks(experiment).filter(trial__outcome=STARTED, status__in=ENDED)):
        with Expression(experiment.condition, outcome_check.VARIABLES) as check:
            for run in ended:
                is_finished = run.status == Status.FINISHED
                outcome, detail = outcome_check.outcome(run, check) if is_finished else (run.status, run.error or "")
                started.filter(run=run).update(outcome=outcome, detail=printable(detail))
        notify.run_changed(experiment.run)


def _stop_if_unchecked(experiment: Experiment) -> None:
    """A check that has given only errors, on both sides, would spend the other forks for nothing."""
    counted = Counter(experiment.trials.values_list("outcome", "is_edited"))
    has_answered = any(outcome in ("passed", "missed") for outcome, _ in counted)
    is_hopeless = not has_answered and all(counted[outcome_check.ERROR, side] >= MOST_ERRORS for side in (True, False))
    if is_hopeless and (trial := experiment.trials.filter(outcome=None).first()):
        _give_up(experiment, trial, "The check gave an error on every fork that had finished.")


def _start_more(experiment: Experiment) -> None:
    """A fork that waits for a person gives up its place."""
    going = results.forks(experiment).filter(status__in=(Status.QUEUED, Status.RUNNING)).count()
    for trial in experiment.trials.filter(outcome=None).order_by("id")[: max(0, AT_ONCE - going)]:
        agents.forkable(experiment.run.agent)
        try:
            _fork(experiment, trial)
        except ForkpointError as error:
            if error.status == UnavailableError.status and not agents.is_served(experiment.run.agent):
                Trial.objects.filter(pk=trial.pk, outcome=STARTED).update(outcome=None)
            else:
                _give_up(experiment, trial, str(error))
            return


def _fork(experiment: Experiment, trial: Trial) -> None:
    def adopt(draft: Run) -> None:
        """Whoever cancels takes the same lock, and so either finds the draft or prevents it."""
        if not Experiment.objects.select_for_update(no_key=True).filter(pk=experiment.pk, status="running").first():
            raise WrongMomentError("The experiment has been cancelled.")
        Run.objects.filter(pk=draft.pk).update(trial=trial, breakpoints=[])
        Trial.objects.filter(pk=trial.pk).update(outcome=STARTED)

    changes = forks.ForkChanges(**experiment.changes)
    changes = changes if trial.is_edited else new_experiments.without_edit(changes)
    run = forks.fork(experiment.run, experiment.checkpoint, changes, adopt=adopt)
    if trial.is_edited:
        Experiment.objects.filter(pk=experiment.pk).update(edit=run.edit)


@transaction.atomic
def _give_up(experiment: Experiment, trial: Trial, reason: str) -> None:
    """The next fork would be refused too. Those that have started go on, and are judged."""
    if Experiment.objects.filter(pk=experiment.pk, status="running").update(status="failed", error=printable(reason)):
        Trial.objects.filter(pk=trial.pk).update(outcome=None)
        experiment.trials.filter(outcome=None).update(outcome="cancelled", detail="It was never started.")
        notify.run_changed(experiment.run)


def _finish(experiment: Experiment) -> None:
    is_done = not experiment.trials.exclude(outcome__in=results.OUTCOMES).exists()
    if is_done and Experiment.objects.filter(pk=experiment.pk, status="running").update(status="finished"):
        notify.run_changed(experiment.run)
