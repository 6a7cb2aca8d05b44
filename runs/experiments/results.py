"""How an experiment stands."""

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
JUDGED = ("passed", "missed", "failed")
OUTCOMES = (*JUDGED, "check_error", "cancelled")
STANDINGS = (*OUTCOMES, "waiting", "running", "not_started")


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
class SideResults:
    attempts: list[TrialResult]

    @cached_property
    def counts(self) -> dict[str, int]:
        counted = Counter(attempt.standing for attempt in self.attempts)
        return {name: counted[name] for name in STANDINGS}

    @property
    def score(self) -> statistics.Score:
        return statistics.Score(self.counts["passed"], sum(self.counts[name] for name in JUDGED), len(self.attempts))

    @cached_property
    def spent(self) -> spending.Spending:
        return sum(spending.of_runs(it.run for it in self.attempts if it.run).values(), spending.Spending())


@dataclass(frozen=True)
class Results:
    edited: SideResults
    unedited: SideResults

    @property
    def p_value(self) -> float | None:
        return None if self.verdict == "unchecked" else statistics.p_value(self.edited.score, self.unedited.score)

    @property
    def verdict(self) -> str:
        """That of `odds`, or `unchecked` if what keeps it from one is that the check could not be evaluated."""
        found, counts = statistics.verdict(self.edited.score, self.unedited.score), Counter(self.edited.counts)
        counts.update(self.unedited.counts)
        has_only_failures = found == "chance" and not (counts["passed"] or counts["missed"])
        return "unchecked" if has_only_failures or (found == "open" and counts["check_error"]) else found


def matching(run: str = "") -> QuerySet[Experiment]:
    found = Experiment.objects.select_related("run").order_by("-created_at")
    return found.filter(run=runs.as_id(run)) if run else found


def get(key: object) -> Experiment:
    found = matching().filter(pk=runs.as_id(key)).first()
    if found is None:
        raise NotFoundError(f"There is no experiment {key}. It may have been deleted.")
    return found


def forks(experiment: Experiment) -> QuerySet[Run]:
    return runs.visible().filter(trial__experiment=experiment)


def of(experiment: Experiment) -> Results:
    trials = list(experiment.trials.order_by("id"))
    made = {run.trial_id: run for run in forks(experiment).only("trial", "status", "outcome", "error", "pause")}
    attempts = [TrialResult(trial, made.get(trial.pk)) for trial in trials]
    return Results(*(SideResults([it for it in attempts if it.trial.is_edited == side]) for side in (True, False)))
