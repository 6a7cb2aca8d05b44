"""How the forks of an experiment of any kind stand, and what they have cost."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from django.db.models import QuerySet

from forkpoint.errors import NotFoundError
from runs.costs import spending
from runs.experiments import statistics
from runs.models import Experiment, Run, Status, Trial
from runs.queries import runs

STARTED = "started"
JUDGED = ("passed", "missed", "failed", "stopped")  # the last by the rule "stop"
COUNTED = (*JUDGED, "check_error", "unanswered", "cancelled")  # `unanswered` came to what no rule could answer
OUTCOMES = (*COUNTED, "finished")  # the last only where there is no check
GOING = ("waiting", "running", "not_started")


@dataclass(frozen=True)
class TrialResult:
    trial: Trial
    run: Run | None

    @property
    def standing(self) -> str:
        if self.trial.outcome != STARTED:
            return self.trial.outcome or "not_started"
        return "waiting" if self.run and self.run.status in (Status.WAITING, Status.PAUSED) else "running"


@dataclass(frozen=True)
class Tally:
    """Some of an experiment's trials, counted together."""

    attempts: list[TrialResult]

    @cached_property
    def counts(self) -> dict[str, int]:
        counted = Counter(attempt.standing for attempt in self.attempts)
        return {name: counted[name] for name in (*COUNTED, *GOING)}

    @property
    def score(self) -> statistics.Score:
        return statistics.Score(self.counts["passed"], sum(self.counts[name] for name in JUDGED), len(self.attempts))

    @property
    def is_going(self) -> bool:
        return any(self.counts[name] for name in GOING)

    @cached_property
    def spent(self) -> spending.Spending:
        return sum(spending.of_runs(it.run for it in self.attempts if it.run).values(), spending.Spending())


def matching(run: str = "", kind: str = Experiment.COMPARISON) -> QuerySet[Experiment]:
    found = Experiment.objects.filter(kind=kind).select_related("run").order_by("-created_at")
    forking = Trial.objects.filter(parent=runs.as_id(run)).values("experiment")
    return found.filter(run=runs.as_id(run)) | found.filter(pk__in=forking) if run else found


def get(key: object, kind: str = Experiment.COMPARISON) -> Experiment:
    found = matching(kind=kind).filter(pk=runs.as_id(key)).first()
    if found is None:
        what = "experiment" if kind == Experiment.COMPARISON else kind
        raise NotFoundError(f"There is no {what} {key}. It may have been deleted.")
    return found


def forks(experiment: Experiment) -> QuerySet[Run]:
    return runs.visible().filter(trial__experiment=experiment)


def of(experiment: Experiment) -> Tally:
    """All its trials, in the order that they start."""
    trials = list(experiment.trials.order_by("id"))
    shown = ("trial", "status", "outcome", "error", "pause", "edit", "seconds", "warnings")
    made = {run.trial_id: run for run in forks(experiment).only(*shown)}
    return Tally([TrialResult(trial, made.get(trial.pk)) for trial in trials])
