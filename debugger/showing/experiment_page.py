"""The form that starts an experiment, and the page that follows it."""

from __future__ import annotations

import json
from typing import Any

from django.http import QueryDict

from debugger.showing import edit_drafts, replay_form
from runs.actions import forks
from runs.experiments import comparison_results, comparisons, new_experiments, results
from runs.models import Experiment, Run
from runs.queries import agents, timeline, values

USUAL_SIZE = 10
WORDS = {
    "passed": "passed",
    "missed": "did not pass",
    "failed": "run failed",
    "stopped": "ended by a rule",
    "unanswered": "not answered",
    "check_error": "check error",
    "cancelled": "cancelled",
    "waiting": "waiting for you",
    "running": "running",
    "not_started": "not started",
}
_TOOL_WORDS = {
    "strict": "its recorded result. A call with other arguments waits for you",
    "reuse": "its recorded result. A call with other arguments runs for real, in any fork",
    "live": "runs for real in every fork",
    "ask": "waits for you in every fork",
    "stub": "your stub",
}


def form(run: Run, number: int, changes: forks.ForkChanges, size: int, posted: QueryDict) -> dict[str, Any]:
    estimate = comparisons.estimate(run, number, changes, size)
    again = replay_form.context(run, timeline.checkpoint(run, number), estimate.preview, posted)
    earlier = results.matching().filter(run__agent=run.agent).values_list("condition", flat=True).first()
    return {
        "run": run,
        "number": number,
        "estimate": estimate,
        "largest": comparisons.LARGEST,
        "check": earlier or "",
        "example": _example(run),
        "changes": [edit_drafts.shown(change) for change in estimate.preview["changes"]],
        "other_edits": _other_edits(run, changes),
        "models": changes.replay["models"],
        "tools": _tools([tool.name for tool in again["tools"]], changes.replay["by_tool"]),
        "writes": again["writes"],
        "sees_world": again["sees_world"],
    }


def context(experiment: Experiment) -> dict[str, Any]:
    found, changes = comparison_results.of(experiment), new_experiments.variants_of(experiment)[1].changes
    arms = {"Edited": found.edited, "Unedited": found.unedited}
    attempts = [*found.edited.attempts, *found.unedited.attempts]
    return {
        "experiment": experiment,
        "run": experiment.run,
        "results": found,
        "arms": [_arm(name, arm) for name, arm in arms.items()],
        "other_edits": _other_edits(experiment.run, changes),
        "models": changes.replay["models"],
        "tools": _tools([], changes.replay["by_tool"]),
        "waiting": sum(arm.counts["waiting"] for arm in arms.values()),
        "check_errors": sum(arm.counts["check_error"] for arm in arms.values()),
        "first_error": next((it.trial.detail for it in attempts if it.standing == "check_error"), ""),
        "is_going": any(arm.counts[it] for arm in arms.values() for it in ("waiting", "running", "not_started")),
        "lacks_worker": experiment.status == "running" and not agents.is_served(experiment.run.agent),
    }


def _arm(name: str, arm: results.Tally) -> dict[str, Any]:
    low, high = arm.score.interval or (0, 0)
    return {
        "name": name,
        "score": arm.score,
        "spent": arm.spent,
        "percent": {"rate": 100 * (arm.score.rate or 0), "low": 100 * low, "high": 100 * high},
        "counts": [(standing, WORDS[standing], count) for standing, count in arm.counts.items() if count],
        "attempts": [(attempt, WORDS[attempt.standing]) for attempt in arm.attempts],
    }


def _tools(called: list[str], chosen: dict[str, Any]) -> list[tuple[str, str, bool]]:
    """Each tool's name, what happens to a call of it, and whether that may be for real."""
    modes = {name: chosen.get(name, "strict") for name in (*called, *chosen)}
    modes = {name: "stub" if isinstance(mode, dict) else mode for name, mode in modes.items()}
    return [(name, _TOOL_WORDS[mode], mode in ("live", "reuse")) for name, mode in modes.items()]


def _other_edits(run: Run, changes: forks.ForkChanges) -> list[str]:
    given = {part: getattr(changes, part) or None for part in ("context", "config")}
    kept = {part: None if changes.inherits else getattr(run, part) or None for part in given}
    changed = [f"another {part}" for part in given if given[part] != kept[part]]
    return [*changed, *(["routed again"] if changes.reroute else [])]


def _example(run: Run) -> str:
    """A check in the shape of this run's output."""
    output = values.read(run.output) if run.output else None
    if output is None or output.kind == "scalar":
        return 'output.contains("text")' if output is None or isinstance(output.scalar, str) else "output == 42"
    if output.get("messages"):
        return 'output.messages[size(output.messages) - 1].content.contains("text")'
    names = [key for key, _ in output.entries(0, 1)] if output.kind != "list" else []
    return f"output[{json.dumps(names[0])}] == 42" if names else "size(output) > 0"
