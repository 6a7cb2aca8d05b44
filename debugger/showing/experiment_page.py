"""The page that follows an experiment."""

from __future__ import annotations

from typing import Any

from debugger.showing import rules_form
from forkpoint.masking import sealed_text
from runs.experiments import comparison_results
from runs.experiments.comparison_results import Side
from runs.models import Experiment
from runs.queries import agents
from runs.source import override_edits
from runs.source.edits.suggestions import Suggestions

WORDS = {
    "passed": "passed",
    "missed": "did not pass",
    "failed": "run failed",
    "stopped": "ended by a rule",
    "check_error": "check error",
    "unanswered": "no rule answered",
    "cancelled": "cancelled",
    "waiting": "waiting for you",
    "running": "running",
    "not_started": "not started",
}


def context(experiment: Experiment) -> dict[str, Any]:
    found, replay = comparison_results.of(experiment), sealed_text.shown(experiment.variants[0]["changes"]["replay"])
    numbers = {it.run.id: at for at, it in enumerate(found.by_run, 1) if it.run} if found.by_run[1:] else {}
    arms = [_arm(at, side, found.baseline, numbers) for at, side in enumerate((found.baseline, *found.variants))]
    verdicts = {name: [it for it in found.variants if _verdict(it) == name] for name in ("better", "worse")}
    rules = replay.get("unrecorded")
    return {
        "experiment": experiment,
        "run": experiment.run,
        "results": found,
        "arms": arms,
        "only": None if found.variants[1:] else found.variants[0],
        **verdicts,
        "verdict": _overall(found.variants),
        "setbacks": _setbacks(found),
        "source_edits": [] if found.all.is_going else _source_edits(experiment, found.variants),
        "models": replay["models"],
        "rules": None if rules is None else rules_form.in_words(rules, replay["by_tool"]),
        "counts": found.all.counts,
        "first_error": next((it.trial.detail for it in found.all.attempts if it.standing == "check_error"), ""),
        "first_unanswered": next((it.trial.detail for it in found.all.attempts if it.standing == "unanswered"), ""),
        "has_own_checks": any(it.check != experiment.condition for it in found.by_run),
        "is_going": found.all.is_going,
        "lacks_worker": experiment.status == "running" and not agents.is_served(experiment.run.agent),
    }


def _source_edits(experiment: Experiment, variants: list[Side]) -> list[Suggestions]:
    """For each variant that helped, its overrides as changes to the source."""
    helped = (at for at, side in enumerate(variants, 1) if _verdict(side) == "better")
    given = (experiment.variants[at]["changes"].get("overrides", []) for at in helped)
    return [override_edits.for_overrides(experiment.run, it) for it in given if override_edits.among(it)]


def _verdict(side: Side) -> str:
    return side.finding.verdict if side.finding else ""


def _overall(variants: list[Side]) -> str:
    found = set(map(_verdict, variants))
    return next(it for it in ("better", "worse", "unchecked", "open", "chance") if it in found)


def _setbacks(found: comparison_results.Results) -> list[tuple[Side, comparison_results.FromOneRun]]:
    """The runs from which a variant passed less often, whether or not that could be chance. A total can hide them."""
    return [
        (side, start)
        for start in (found.by_run if found.by_run[1:] else ())
        for side in start.variants
        if (rate := side.tally.score.rate) is not None and rate < (start.baseline.tally.score.rate or 0)
    ]


def _arm(position: int, side: Side, baseline: Side, numbers: dict[Any, int]) -> dict[str, Any]:
    tally, (low, high) = side.tally, side.tally.score.interval or (0, 0)
    changes = {
        name: _change(getattr(tally, name), getattr(baseline.tally, name)) if position else ""
        for name in ("cost_each", "tokens_each", "seconds_each")
    }
    return {
        **vars(side),
        "id": f"variant-{position}" if position else "baseline",
        "score": tally.score,
        "percent": {"rate": 100 * (tally.score.rate or 0), "low": 100 * low, "high": 100 * high},
        "against": changes,
        "warnings": list(tally.warnings.items()),
        "counts": [(standing, WORDS[standing], count) for standing, count in tally.counts.items() if count],
        "attempts": [(it, WORDS[it.standing], numbers.get(it.trial.parent_id)) for it in tally.attempts],
    }


def _change(value: float | None, baseline: float | None) -> str:
    """As in +12% or 3.5×."""
    if value is None or not baseline:
        return ""
    ratio = value / baseline
    return (
        f"{ratio:.1f}×" if ratio >= 2 else f"{ratio - 1:+.0%}".replace("-", "−") if abs(ratio - 1) >= 0.005 else "same"
    )
