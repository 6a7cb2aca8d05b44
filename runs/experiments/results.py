"""How the forks of an experiment of any kind stand, and what they have cost."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from django.db.models import QuerySet

from forkpoint.errors import NotFoundError
from runs.costs import spending
from runs.experiments import statistics
from runs.models import Experiment, Run, Status, Trial
from runs.queries import runs

STARTED = "started"
NEVER_STARTED = "It was never started."  # the detail of a trial that was cancelled before it had a fork
JUDGED = ("passed", "missed", "failed", "stopped")  # the last by the rule "stop"
COUNTED = (*JUDGED, "check_error", "unanswered", "cancelled")  # `unanswered` came to what no rule could answer
OUTCOMES = (*COUNTED, "finished")  # the last only where there is no check
GOING = ("waiting", "running", "not_started")


@dataclass(frozen=True)
class TrialResult:
    trial: Trial
    run: Run | None
    spent: spending.Spending  # by the fork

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

    @property
    def spent(self) -> spending.Spending:
        """By the forks, and by a model that judged them."""
        return self.spent_by_forks + self.spent_by_check

    @property
    def spent_by_forks(self) -> spending.Spending:
        return sum((it.spent for it in self.attempts), spending.Spending())

    @cached_property
    def spent_by_check(self) -> spending.Spending:
        asked = (it.trial.judged_by for it in self.attempts if it.trial.judged_by)
        return sum((spending.of_tokens(it["provider"], it["name"], it["tokens"]) for it in asked), spending.Spending())

    @cached_property
    def finished(self) -> list[TrialResult]:
        """Only these went all the way, so only their cost and time are compared."""
        return [it for it in self.attempts if it.run and it.standing in ("passed", "missed", "check_error")]

    @property
    def seconds_each(self) -> float | None:
        return fmean(it.run.seconds for it in self.finished if it.run) if self.finished else None

    @property
    def cost_each(self) -> float | None:
        """None unless each of their calls has a price."""
        spent = sum((it.spent for it in self.finished), spending.Spending())
        return spent.dollars / len(self.finished) if self.finished and not spent.unpriced_calls else None

    @property
    def tokens_each(self) -> int | None:
        return round(fmean(it.spent.tokens for it in self.finished)) if self.finished else None

    @property
    def warnings(self) -> dict[str, int]:
        """With the number of forks that each is about."""
        return Counter(warning for it in self.attempts for warning in it.trial.warnings)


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
    shown = ("trial", "status", "outcome", "error", "pause", "edit", "seconds")
    made = {run.trial_id: run for run in forks(experiment).only(*shown)}
    by_run = spending.of_runs(made.values())
    spent = {key: by_run[run.id] for key, run in made.items()}
    return Tally([TrialResult(it, made.get(it.pk), spent.get(it.pk, spending.Spending())) for it in trials])
