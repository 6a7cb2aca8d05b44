"""Starts an experiment's forks a few at a time, and judges those that have ended.

All that it knows is in the rows, so any web process can go on with an experiment, also after a restart. It never waits
for an agent process: a trial has its order as its `request`, and a later round reads the answer.
"""

from __future__ import annotations

import contextlib
import datetime
from collections import Counter
from collections.abc import Callable

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from forkpoint.errors import ForkpointError, NotFoundError, UnavailableError, WrongMomentError
from forkpoint.hosting import orders
from forkpoint.text import printable
from runs import locks, notify
from runs.actions import forks, run_controls, value_store
from runs.actions.row_locks import locked
from runs.bisecting import next_forks
from runs.experiments import cancellation, judging, new_experiments, outcome_check, results
from runs.experiments.results import STARTED
from runs.models import ENDED, Experiment, Run, Status, Trial
from runs.queries import agents, timeline, values

AT_ONCE = 6
MOST_STARTING = 4  # in all experiments, so that a worker has room for the fork panel's previews
MOST_ERRORS = 2
# For a kind that chooses its forks as results come in: the unsaved trials to add now, asked twice a second. An
# experiment is finished once each of its trials has an outcome and this adds none. `cancellation.stop` ends it sooner.
NEXT_TRIALS: dict[str, Callable[[Experiment], list[Trial]]] = {Experiment.BISECT: next_forks.choose}
_PASSING = (UnavailableError, NotFoundError)  # it waits for a worker, or a fork has just been deleted


def advance_experiments() -> None:
    if not Experiment.objects.exists():  # it is asked twice a second
        return
    unsettled = Trial.objects.filter(outcome=STARTED).values("experiment")
    due = Experiment.objects.filter(Q(status="running") | Q(pk__in=unsettled))
    for key in list(due.values_list("pk", flat=True)):
        with locks.turn(f"experiment {key}") as is_ours, contextlib.suppress(*_PASSING):
            if is_ours and (experiment := due.select_related("run").filter(pk=key).first()):
                _read_answers(experiment)
                _judge_ended(experiment)
                _stop_if_unchecked(experiment)
                _add_trials(experiment)
                _start_more(experiment)
                _finish(experiment)


def _read_answers(experiment: Experiment) -> None:
    agent, overdue = experiment.run.agent, timezone.now() - datetime.timedelta(seconds=forks.PATIENCE)
    for trial in experiment.trials.filter(request__isnull=False).select_related("request").defer("request__order"):
        assert trial.request
        reply = trial.request.answer
        if not reply and trial.request.created_at > overdue and _has_worker(agent):
            continue
        is_lost = not reply or (reply.get("status") == UnavailableError.status and not _has_worker(agent))
        if not is_lost and reply["event"] != "answered" and _take_back(trial):
            if experiment.kind == Experiment.BISECT:
                next_forks.pass_over(trial, printable(reply["error"]))
            else:
                _give_up(experiment, reply["error"])
        elif not is_lost and (run := results.forks(experiment).filter(trial=trial).first()):
            if isinstance(orders.from_json(trial.request.order), orders.Judge):
                judging.take_reply(run, reply)
            elif trial.variant and not experiment.edit:
                Experiment.objects.filter(pk=experiment.pk).update(edit=run.edit)
        trial.request.delete()  # one that was lost is sent again
        notify.run_changed(experiment.run)


def _has_worker(agent: str) -> bool:
    with contextlib.suppress(UnavailableError):
        return bool(agents.forkable(agent))
    return False


@transaction.atomic
def _take_back(trial: Trial) -> bool:
    """Discards its fork, if that is still a draft."""
    draft = Run.objects.filter(trial=trial, status=Status.DRAFT).first()
    return bool(draft and forks.discard(draft) and Trial.objects.filter(pk=trial.pk).update(outcome=None))


def _judge_ended(experiment: Experiment) -> None:
    started = experiment.trials.filter(outcome=STARTED, request=None)
    for trial in started.filter(run__status=Status.DRAFT):
        _take_back(trial)
    if started.exclude(run__is_deleted=False).update(outcome="cancelled", detail="The fork was deleted."):
        notify.run_changed(experiment.run)
    ended = results.forks(experiment).filter(trial__in=started, status__in=ENDED).select_related("trial__parent")
    if judging.judge(experiment, [run for run in ended.reverse() if not _goes_on(experiment, run)]):
        notify.run_changed(experiment.run)


def _goes_on(experiment: Experiment, run: Run) -> bool:
    """Sends a finished fork its parent's next turn, if it is to take one."""
    trial = run.trial
    if not (experiment.takes_turns and run.status == Status.FINISHED and trial and trial.parent):
        return False
    left = timeline.turns_from(trial.parent, trial.checkpoint)[len(values.turns_of(run)) :]
    if not left:
        return False
    with transaction.atomic(), contextlib.suppress(WrongMomentError):
        if not _is_cancelled(experiment):
            with locked(run, "take another turn", Status.FINISHED) as run:
                value_store.add_turn(run, left[0])
                run.outcome = ""
                run_controls.go_on(run)
        else:
            Trial.objects.filter(pk=trial.pk).update(outcome="cancelled", detail="It had turns left.")
    return True


def _is_cancelled(experiment: Experiment) -> bool:
    """Whoever cancels takes the same lock, and so either finds the fork going or prevents that."""
    status = Experiment.objects.select_for_update(no_key=True).filter(pk=experiment.pk).values_list("status", flat=True)
    return status.first() not in ("running", "failed")


def _stop_if_unchecked(experiment: Experiment) -> None:
    """A check that has given only errors, for every variant, would spend the other forks for nothing."""
    counted = Counter(experiment.trials.values_list("outcome", "variant"))
    has_answered = any(outcome in ("passed", "missed") for outcome, _ in counted)
    errors = [counted[outcome_check.ERROR, at] for at in range(len(experiment.variants))]
    has_more = experiment.kind in NEXT_TRIALS or any(outcome is None for outcome, _ in counted)
    if not has_answered and min(errors) >= MOST_ERRORS and has_more:
        _give_up(experiment, "The check gave an error on every fork that had finished.")


def _add_trials(experiment: Experiment) -> None:
    if experiment.status != "running":
        cancellation.drop_unstarted(experiment)
    elif experiment.kind in NEXT_TRIALS and (trials := NEXT_TRIALS[experiment.kind](experiment)):
        new_experiments.add(experiment, trials)


def _start_more(experiment: Experiment) -> None:
    """A fork that waits for a person gives up its place."""
    going = experiment.trials.filter(outcome=STARTED).exclude(run__status__in=(Status.WAITING, Status.PAUSED)).count()
    room = min(AT_ONCE - going, MOST_STARTING - Run.objects.filter(status=Status.DRAFT, trial__isnull=False).count())
    for trial in experiment.trials.filter(outcome=None).select_related("parent").order_by("id")[: max(0, room)]:
        agents.forkable(experiment.run.agent)
        try:
            _fork(experiment, trial)
        except ForkpointError as error:
            if _has_worker(experiment.run.agent):
                _give_up(experiment, str(error))
            return


@transaction.atomic
def _fork(experiment: Experiment, trial: Trial) -> None:
    if trial.parent is None:
        raise NotFoundError("One of its runs has been deleted.")
    changes = new_experiments.variants_of(experiment)[trial.variant].changes
    draft, order = forks.begin(trial.parent, trial.checkpoint, changes)
    # Whoever cancels takes the same lock, and so either finds the draft or prevents it.
    if not Experiment.objects.select_for_update(no_key=True).filter(pk=experiment.pk, status="running").first():
        raise WrongMomentError("The experiment has been cancelled.")
    Run.objects.filter(pk=draft.pk).update(trial=trial, breakpoints=[])
    Trial.objects.filter(pk=trial.pk).update(outcome=STARTED, request=forks.send(order))


@transaction.atomic
def _give_up(experiment: Experiment, reason: str) -> None:
    """The next fork would be refused too. Those that have started go on, and are judged."""
    if Experiment.objects.filter(pk=experiment.pk, status="running").update(status="failed", error=printable(reason)):
        experiment.status = "failed"
    cancellation.drop_unstarted(experiment)
    notify.run_changed(experiment.run)


def _finish(experiment: Experiment) -> None:
    is_done = not experiment.trials.exclude(outcome__in=results.OUTCOMES).exists()
    if is_done and Experiment.objects.filter(pk=experiment.pk, status="running").update(status="finished"):
        notify.run_changed(experiment.run)
