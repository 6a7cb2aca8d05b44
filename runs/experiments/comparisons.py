"""Checks a comparison of variants with a baseline, says what it may cost, and stores it."""

from __future__ import annotations

import itertools
import json
from dataclasses import dataclass, replace
from typing import Any

from forkpoint.errors import ForkpointError, InvalidError
from forkpoint.store import checks
from forkpoint.text import one_line, printable
from runs.actions import forks
from runs.actions.secret_sealer import Sealer
from runs.costs import spending
from runs.experiments import cases, new_experiments, outcome_check, statistics, tool_rules, variant_words
from runs.experiments.new_experiments import Variant
from runs.models import Experiment, Run, Trial
from runs.queries import timeline

LARGEST = 50
MOST_VARIANTS = 4
MOST_RUNS = 20
MOST_FORKS = 500
LONGEST_NAME = 100


@dataclass(frozen=True)
class Start:
    run: Run
    checkpoint: int = 0
    check: Any = None  # in place of the plan's


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A comparison as it was asked for."""

    starts: list[Start]
    baseline: Variant
    variants: list[Variant]
    size: int  # forks of each variant, and of the baseline, from each start
    check: Any = None
    unrecorded: Any = None
    takes_turns: bool = False

    @property
    def sides(self) -> list[Variant]:
        return [self.baseline, *self.variants]

    @property
    def forks(self) -> int:
        return self.size * len(self.sides) * len(self.starts)


@dataclass(frozen=True)
class Estimate:
    """As if every fork made, live, the model calls that its run made from the checkpoint on."""

    by_forks: spending.Spending
    by_check: spending.Spending

    @property
    def total(self) -> spending.Spending:
        return self.by_forks + self.by_check


def unedited(changes: forks.ForkChanges) -> forks.ForkChanges:
    """Only what every side of a comparison shares: how calls are answered and held, and who asks."""
    return forks.ForkChanges(approve=changes.approve, replay=changes.replay, secrets=changes.secrets, who=changes.who)


def estimate(plan: Plan) -> Estimate:
    """It checks only the plan's numbers. `check_forks` does the rest."""
    _check_sizes(plan)
    by_forks = by_check = spending.Spending()
    for start in plan.starts:
        last = None if plan.takes_turns else timeline.end_of_turn(start.run, start.checkpoint)
        for side in plan.sides if plan.baseline.changes.replay["models"] != "strict" else ():
            by_forks += new_experiments.cost_of_a_fork(start.run, start.checkpoint, last, side.changes.overrides)
        if isinstance(check := start.check or plan.check, dict) and "question" in check:
            by_check += cost_of_a_verdict(start.run, check) * len(plan.sides)
    return Estimate(by_forks * plan.size, by_check * plan.size)


def fewest_forks(plan: Plan) -> int:
    """The smallest `size` with which a variant gets a finding if all its forks pass, and none of the baseline's."""

    def p_value(size: int) -> float:
        pair = statistics.Score(size, size, size), statistics.Score(0, size, size)
        return (statistics.p_value([pair] * len(plan.starts)) or 0) * len(plan.variants)

    return next(size for size in itertools.count(1) if p_value(size) < statistics.LEVEL)


def check_forks(plan: Plan) -> dict[str, Any]:
    """Has each side's fork of each run checked, and stores nothing. Returns the rules for tools."""
    _check_sizes(plan)
    rules = tool_rules.checked(plan.unrecorded, [it.run for it in plan.starts])
    for at, side in enumerate(plan.sides):
        for start in plan.starts:
            try:
                preview = forks.preview(start.run, start.checkpoint, tool_rules.applied(side.changes, rules))
            except ForkpointError as error:
                error.args = (_place(plan, at, start) + str(error),)
                raise
            goes_on = preview["next"] or preview["enclosing"] or timeline.checkpoint(start.run, start.checkpoint).scope
            if at and not (goes_on or (plan.takes_turns and timeline.turns_from(start.run, start.checkpoint))):
                raise InvalidError(
                    "Nothing runs after this checkpoint, so every fork would end alike. Choose an earlier one."
                )
    return rules


def start(plan: Plan, despite_error: bool = False) -> Experiment:
    rules, first = check_forks(plan), plan.starts[0]
    shared, own = _accepted_checks(plan, despite_error)
    sealer = Sealer(first.run.agent, first.run)
    sides = [Variant(tool_rules.applied(it.changes, rules), sealer.mask(it.name.strip())) for it in plan.sides]
    # The sides take turns, so that a model which drifts or is throttled affects all alike.
    trials = [
        Trial(parent=it.run, checkpoint=it.checkpoint, variant=at % len(sides), condition=own.get(it.run.id))
        for _ in range(plan.size)
        for it in plan.starts
        for at in range(1, len(sides) + 1)
    ]
    return new_experiments.store(
        Experiment.COMPARISON,
        first.run,
        first.checkpoint,
        sides,
        trials,
        size=plan.size,
        condition=shared,
        takes_turns=plan.takes_turns,
        edit=sealer.mask(_label(first.run, sides)),
    )


def _check_sizes(plan: Plan) -> None:
    if not 1 <= plan.size <= LARGEST:
        raise InvalidError(f"An experiment has 1 to {LARGEST} forks on each side, not {plan.size}.")
    if not 1 <= len(plan.variants) <= MOST_VARIANTS:
        raise InvalidError(f"An experiment has 1 to {MOST_VARIANTS} variants, not {len(plan.variants)}.")
    if not 1 <= len(plan.starts) <= MOST_RUNS:
        raise InvalidError(f"An experiment forks 1 to {MOST_RUNS} runs, not {len(plan.starts)}.")
    if len({it.run.id for it in plan.starts}) < len(plan.starts):
        raise InvalidError("A run is named twice.")
    if len(agents := sorted({it.run.agent for it in plan.starts})) > 1:
        raise InvalidError(f"The runs of an experiment are of one agent, and these are of {' and '.join(agents)}.")
    if plan.forks > MOST_FORKS:
        raise InvalidError(f"That makes {plan.forks:,} forks, and an experiment has at most {MOST_FORKS}.")
    if any(len(it.name) > LONGEST_NAME or not it.name.isprintable() for it in plan.sides):
        raise InvalidError(f"A variant's name is one line of up to {LONGEST_NAME} characters.")


def _place(plan: Plan, side: int, start: Start) -> str:
    """The start of an error's message, which says which fork it is about if there is a doubt."""
    parts = [f"Variant {side}"] if side and len(plan.variants) > 1 else [] if side else ["The baseline"]
    parts += [f"run {start.run.id} ({one_line(start.run.name or start.run.title, 40)})"] if plan.starts[1:] else []
    return f"{(text := ', '.join(parts))[0].upper()}{text[1:]}: " if parts else ""


def _accepted_checks(plan: Plan, despite_error: bool) -> tuple[Any, dict[Any, Any]]:
    """The shared one, and by their ids those of the runs that have their own."""
    shared, own = None, {}
    for start in plan.starts:
        if start.check is None and plan.check is None:
            raise InvalidError(f"{_place(replace(plan, variants=[]), 1, start)}The experiment needs a check.")
        try:
            if start.check is not None:
                own[start.run.id] = outcome_check.accepted(start.run, start.check, despite_error)
            else:
                shared = outcome_check.accepted(start.run, shared or plan.check, despite_error)
        except ForkpointError as error:
            error.args = (_place(replace(plan, variants=[]), 1, start) + str(error),)
            raise
    return shared, own


def _label(run: Run, sides: list[Variant]) -> str:
    """Empty for a single edit, which its first fork puts in better words."""
    baseline, *variants = (variant_words.name(run, it) for it in sides)
    if len(variants) == 1 and sides[1].changes.edits and not sides[1].name:
        return ""
    against = "" if baseline == variant_words.UNEDITED else f" against {baseline}"
    return one_line(printable(", ".join(variants) + against), 200)


def cost_of_a_verdict(run: Run, check: Any) -> spending.Spending:
    """Roughly: the model reads the run's outcome, at four characters to a token, and answers in two sentences."""
    case = cases.whole(run, run)
    calls = [it for it in case["calls"] if it["kind"] not in ("model", "embedding")]
    size = sum(min(len(json.dumps(it)), checks.LONGEST_PART) for it in (case["inputs"], calls, case["output"]))
    tokens = {"input_tokens": 150 + size * (1 + bool(check.get("original"))) // 4, "output_tokens": 60}
    name, provider = next(iter(outcome_check.models_of(run)), ("", ""))
    return spending.of_tokens(str(check.get("provider") or provider), str(check.get("model") or name), tokens)
