"""Chooses a search's next forks within its budget. The experiments' scheduler starts and judges them."""

from __future__ import annotations

from django.db import transaction

from runs.bisecting.progress import REFUSED, Progress
from runs.bisecting.search import AT_ONCE, Finding
from runs.experiments import cancellation, new_experiments, results
from runs.models import Experiment, Trial

MOST_REFUSED = 6
MOST_LEFT_OUT = 10  # beyond half as many as have a verdict


def choose(experiment: Experiment) -> list[Trial]:
    progress = Progress(experiment)
    if reason := _why_pointless(progress):
        _give_up(experiment, reason)
        return []
    if progress.going and progress.tally.spent.dollars >= progress.budget.dollars:
        _note_limit(experiment, "dollars")
        cancellation.stop(experiment, "finished")
        return []
    if len(progress.going) >= AT_ONCE:
        return []
    going = [progress.places[it.trial.checkpoint] for it in progress.going if it.trial.checkpoint in progress.places]
    wanted = [progress.points.points[at].checkpoint for at in progress.search.next_points(going)]
    allowed = wanted[: max(0, progress.budget.forks - progress.used_forks)]
    affordable = _affordable(progress, allowed) if allowed else []
    if wanted and not (affordable or progress.going):
        _note_limit(experiment, "dollars" if allowed else "forks")
    return [Trial(parent=experiment.run, checkpoint=number) for number in affordable]


def pass_over(trial: Trial, reason: str) -> None:
    """Its checkpoint cannot be forked, but others may."""
    Trial.objects.filter(pk=trial.pk).update(outcome="cancelled", detail=REFUSED + reason)


def _why_pointless(progress: Progress) -> str:
    if progress.experiment.run.head != progress.experiment.details["head"]:
        return "The run has taken another turn, so its forks no longer end where it did. Start a new search."
    if len(progress.refused) >= MOST_REFUSED:
        return f"{len(progress.refused)} forks were refused. {progress.refused[-1].trial.detail.removeprefix(REFUSED)}"
    judged = sum(verdict is not None for _, verdict in progress.forks)
    if len(progress.left_out) >= MOST_LEFT_OUT + judged / 2 and progress.search.finding == Finding.RANGE:
        return f"{len(progress.left_out)} forks ended with no verdict. {progress.left_out[-1].trial.detail}"
    return ""


def _affordable(progress: Progress, wanted: list[int]) -> list[int]:
    """As many as the dollars cover, if each of them and each fork under way costs what is expected of it."""
    attempts, verdict = progress.tally.attempts, float(progress.experiment.details["verdict_dollars"])

    def expected(number: int) -> float:
        """A fork that does better than the run may take longer, so the dearest one from there or later counts too."""
        as_the_run = new_experiments.cost_of_a_fork(progress.experiment.run, number).dollars
        return verdict + max([as_the_run, *(it.spent.dollars for it in attempts if it.trial.checkpoint >= number)])

    left = progress.budget.dollars - progress.tally.spent.dollars
    for attempt in attempts:
        was_deleted = attempt.run is None and attempt not in progress.refused  # and its calls with it
        if attempt.standing in results.GOING or was_deleted:
            left -= expected(attempt.trial.checkpoint) - attempt.spent.dollars
    affordable = []
    for number in wanted:
        if (left := left - expected(number)) < 0:
            break
        affordable.append(number)
    return affordable


def _note_limit(experiment: Experiment, limit: str) -> None:
    Experiment.objects.filter(pk=experiment.pk).update(details={**experiment.details, "limit": limit})


@transaction.atomic
def _give_up(experiment: Experiment, reason: str) -> None:
    cancellation.stop(experiment, "failed")
    Experiment.objects.filter(pk=experiment.pk, status="failed").update(error=reason)
