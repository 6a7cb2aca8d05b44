"""How a search stands: what its forks say about each checkpoint, and what follows from that."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Count, OuterRef, QuerySet, Subquery

from forkpoint.store.calls import CallKind
from forkpoint.values.lost import LostValueError
from runs.bisecting.budget import Budget
from runs.bisecting.points import Point, Points
from runs.bisecting.search import NO_POINT, Finding, Fork, Search
from runs.experiments import results, statistics
from runs.experiments.results import TrialResult
from runs.models import Approval, Call, Experiment, Run

REFUSED = "It was refused. "  # how the detail begins of a trial whose checkpoint could not be forked
_EXCEPTION = re.compile(r"\w+(?=: |$)")  # an error of Forkpoint's own is a sentence


@dataclass(frozen=True)
class Sample:
    """Some of a search's forks, counted together."""

    forks: list[tuple[TrialResult, bool | None]]  # each with whether it passed, or None if it has no verdict

    @property
    def score(self) -> statistics.Score:
        verdicts = [verdict for _, verdict in self.forks]
        return statistics.Score(verdicts.count(True), len(verdicts) - verdicts.count(None), len(verdicts))


@dataclass(frozen=True)
class Range:
    """Where the last good checkpoint is, with the probability `confidence`."""

    first: Point
    last: Point
    includes_start: bool  # it may also fail even from the start
    includes_end: bool  # it may also not repeat
    confidence: float


class Progress:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment, attempts = experiment, results.of(experiment).attempts
        self.tally = results.Tally([it for it in attempts if it.trial.detail != results.NEVER_STARTED])
        self.budget = Budget(**experiment.details["budget"])
        self.going = [it for it in self.tally.attempts if it.standing in results.GOING]
        self.refused = [it for it in self.tally.attempts if it.trial.detail.startswith(REFUSED)]
        self.used_forks = len(self.tally.attempts) - len(self.refused)

    @cached_property
    def points(self) -> Points:
        return Points.stored_as(self.experiment.details).without({it.trial.checkpoint for it in self.refused})

    @cached_property
    def places(self) -> dict[int, int]:
        """The search's number for each checkpoint."""
        return {point.checkpoint: at for at, point in enumerate(self.points.points)}

    @cached_property
    def forks(self) -> list[tuple[TrialResult, bool | None]]:
        verdicts = {"passed": True, "missed": False, "failed": False}
        mishaps = self._mishaps()
        return [(it, None if it.trial.pk in mishaps else verdicts.get(it.standing)) for it in self.tally.attempts]

    @cached_property
    def left_out(self) -> list[TrialResult]:
        """The forks that ran to an end which says nothing about the run."""
        return [
            it for it, verdict in self.forks if verdict is None and it.standing not in (*results.GOING, "cancelled")
        ]

    @cached_property
    def search(self) -> Search:
        """It chooses the forks."""
        return self._search_doubting(set())

    @cached_property
    def conclusion(self) -> Search:
        """What may be said. A fork that got another call's result may have failed for that alone, so it does not show
        that the run fails from the start."""
        if self.search.finding != Finding.START:
            return self.search
        return self._search_doubting(set(self._substitutions.values_list("run__trial", flat=True)))

    def _search_doubting(self, trials: set[int]) -> Search:
        """Those of these trials that did not pass have no verdict."""
        judged = [(it, verdict) for it, verdict in self.forks if verdict is not None]
        ended = [
            *((it, verdict if verdict or it.trial.pk not in trials else None) for it, verdict in judged),
            *((it, None) for it in self.left_out),
        ]
        placed = ((self.places.get(it.trial.checkpoint), verdict) for it, verdict in ended)
        return Search(self.points.weights, [Fork(at, verdict) for at, verdict in placed if at is not None])

    @property
    def finding(self) -> Finding | None:
        """None until it has ended, since a fork that is under way could overturn it."""
        return None if self.experiment.status == "running" or self.going else self.conclusion.finding

    @property
    def limit(self) -> str | None:
        """The part of the budget that ended it without an answer: forks or dollars."""
        return self.experiment.details.get("limit") if self.finding == Finding.RANGE else None

    @property
    def last_good(self) -> Point | None:
        return self.points.points[self.conclusion.answer] if self.finding == Finding.STEP else None

    @property
    def range(self) -> Range | None:
        """Unless it has ended with a better finding."""
        if self.finding not in (None, Finding.RANGE):
            return None
        (first, last), points = self.conclusion.range, self.points.points
        chance = self.conclusion.chance_between(first, max(last, 0))
        includes_end = last == len(points) - 1 and not points[-1].weight
        return Range(points[max(first, 0)], points[max(last, 0)], first == NO_POINT, includes_end, chance)

    @cached_property
    def samples(self) -> dict[int, Sample]:
        """For each checkpoint that it has forked, in their order."""
        found = defaultdict(list)
        for attempt, verdict in self.forks:
            found[attempt.trial.checkpoint].append((attempt, verdict))
        return {number: Sample(found[number]) for number in sorted(found)}

    def split_at(self, number: int) -> tuple[Sample, Sample]:
        """The forks from up to this checkpoint, and those from later ones."""
        before = [it for it in self.forks if it[0].trial.checkpoint <= number]
        return Sample(before), Sample([it for it in self.forks if it[0].trial.checkpoint > number])

    @property
    def passing_fork(self) -> Run | None:
        """One from the last good checkpoint, which so took the deciding step another way."""
        forks = self.samples[self.last_good.checkpoint].forks if self.last_good else []
        return next((it.run for it, verdict in forks if verdict and it.run), None)

    @cached_property
    def substituted_calls(self) -> list[tuple[str, int]]:
        """How often each tool or request got the recorded result of a call with other arguments."""
        return list(self._substitutions.order_by("tool").values_list("tool").annotate(Count("id")))

    @property
    def _substitutions(self) -> QuerySet[Approval]:
        return Approval.objects.filter(run__trial__experiment=self.experiment, decision="reuse")

    def _mishaps(self) -> set[int]:
        """The trials whose fork failed for a reason that the run did not meet, and that its steps did not cause.

        Those are a provider that refused a call, a value that could not be restored, and a limit or a crash.
        """
        own = _kind_of(self.experiment.run.error or "")
        failed = (it.trial for it in self.tally.attempts if it.standing == "failed")
        if not (other := {it.pk: kind for it in failed if (kind := _kind_of(it.detail)) != own}):
            return set()
        last_call = Call.objects.filter(run=OuterRef("pk"), kind=CallKind.MODEL.value).order_by("-id").values("status")
        forks = Run.objects.filter(trial__in=other).annotate(last_call=Subquery(last_call[:1]))
        not_answered = set(forks.filter(last_call="failed").values_list("trial", flat=True))
        is_ours = {key for key, kind in other.items() if kind == LostValueError.__name__ or not kind.isidentifier()}
        return not_answered | is_ours


def _kind_of(error: str) -> str:
    """The exception's class, or else the whole of a message of Forkpoint's own."""
    return found[0] if (found := _EXCEPTION.match(error)) else error
