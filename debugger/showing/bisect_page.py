"""The form that starts a search for the deciding step, its page, and what a run's timeline shows of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from debugger.showing import check_form, experiment_page, rules_form
from forkpoint.store.call_rules import NEAREST, STOP
from runs.bisecting import new_bisects
from runs.bisecting.budget import MOST_FORKS
from runs.bisecting.progress import Progress, Sample
from runs.experiments import results
from runs.models import Checkpoint, Experiment, Run
from runs.queries import agents, timeline


@dataclass(frozen=True)
class Mark:
    """A checkpoint's pass rate in the chart, in percent from the left and from the top."""

    number: int
    sample: Sample
    x: float
    y: float
    top: float
    bottom: float


def form(run: Run, last_started: str | None) -> dict[str, Any]:
    estimate = new_bisects.estimate(plan := new_bisects.Plan(run))
    first = estimate.points.points[0].checkpoint
    return {
        "run": run,
        "estimate": estimate,
        "budget": plan.budget,
        "first": first,
        "most_forks": MOST_FORKS,
        "check_form": check_form.context(run),
        "rules_form": rules_form.context(run, first, last_started),
    }


def on_timeline(run: Run) -> dict[str, Any] | None:
    """Of the run's newest search."""
    newest = results.matching(kind=Experiment.BISECT).filter(run=run).first()
    if newest is None:
        return None
    progress = Progress(newest)
    rates = {number: [it.score.passed, it.score.judged] for number, it in progress.samples.items() if it.score.judged}
    return {**_summary(progress), "rates": rates}


def context(experiment: Experiment) -> dict[str, Any]:
    progress, run = Progress(experiment), experiment.run
    good, changes = progress.last_good, experiment.variants[0]["changes"]
    before, after = progress.split_at(progress.points.points[0].checkpoint - 1 if good is None else good.checkpoint)
    rows = list(timeline.checkpoints(run).filter(number__in=[*progress.samples, *([good.end] if good else [])]))
    calls = timeline.all_calls(run).filter(kind="model", head__range=(good.checkpoint, good.end - 1)) if good else None
    return {
        "bisect": _summary(progress),
        "experiment": experiment,
        "run": run,
        "progress": progress,
        "has_new_results": any(it not in (NEAREST, STOP) for it in changes["replay"]["unrecorded"].values()),
        "code": changes["code"],
        "rules": rules_form.in_words(changes["replay"]["unrecorded"], stop="ends the try, with no verdict"),
        "before": before.score,
        "after": after.score,
        "rows": [_row(row, progress.samples.get(row.number)) for row in rows],
        "deciding": next((row for row in rows if good and row.number == good.end), None),
        "started_from": next((row for row in rows if good and row.number == good.checkpoint), None),
        "models": [] if calls is None else timeline.count_by_name(calls),
        "first_error": next(
            (it.trial.detail for it, passed in progress.forks if passed is False and it.standing == "failed"), ""
        ),
        "lacks_worker": experiment.status == "running" and not agents.is_served(run.agent),
    }


def _summary(progress: Progress) -> dict[str, Any]:
    head, good, span = max(progress.experiment.details["head"], 1), progress.last_good, progress.range
    ends = (good.checkpoint, good.end) if good else (span.first.checkpoint, span.last.end) if span else None
    left, right = (100 * min(number, head) / head for number in ends or (0, 0))
    return {
        "experiment": progress.experiment,
        "finding": progress.finding,
        "good": good,
        "range": span,
        "first": progress.points.points[0].checkpoint,
        "head": head,
        "sure": min(99, int(100 * (span.confidence if span else progress.conclusion.confidence))),
        "has_passing_fork": progress.passing_fork is not None,
        "band": ends and {"x": left, "width": right - left},
        "marks": [mark for number, it in progress.samples.items() if (mark := _mark(number, it, head))],
    }


def _mark(number: int, sample: Sample, head: int) -> Mark | None:
    rate, interval = sample.score.rate, sample.score.interval
    if rate is None or interval is None:
        return None
    return Mark(number, sample, 100 * number / head, *(100 * (1 - it) for it in (rate, interval[1], interval[0])))


def _row(row: Checkpoint, sample: Sample | None) -> dict[str, Any]:
    forks = [
        (
            it,
            "left_out" if passed is None and it.standing == "failed" else it.standing,
            experiment_page.WORDS[it.standing],
        )
        for it, passed in (sample.forks if sample else [])
    ]
    return {"checkpoint": row, "score": sample and sample.score, "forks": forks}
