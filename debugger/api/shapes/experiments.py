"""Experiments, searches for the deciding step, and tries."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from runs.exporting.shapes import Parent, Usage
from runs.field_types import (
    BudgetPart,
    Code,
    ExperimentStatus,
    Finding,
    Id,
    Outcome,
    ReplyStatus,
    TryStatus,
    Verdict,
)


class Estimate(TypedDict):
    forks: int
    model_calls: int
    usage: Usage


class Rate(TypedDict):
    """The share of forks that passed, with its 95% interval. A baseline has no verdict and no p-values."""

    name: str
    counts: dict[Outcome, int]
    rate: float | None
    interval: tuple[float, float] | None
    verdict: NotRequired[Verdict]
    p_value: NotRequired[float | None]
    uncorrected_p_value: NotRequired[float | None]


class Averages(TypedDict):
    """Of the forks that went all the way."""

    cost: float | None
    tokens: int | None
    seconds: float | None


class ForkWarning(TypedDict):
    text: str
    forks: int


class ExperimentFork(TypedDict):
    run: Id | None
    parent: Id | None
    outcome: Outcome
    detail: str | None
    judged_by: str | None


class Variant(Rate):
    changes: list[str]
    usage: Usage
    each: Averages
    warnings: list[ForkWarning]
    forks: list[ExperimentFork]


class RatesOfRun(TypedDict):
    """`run` is null once it has been deleted."""

    run: Id | None
    check: Any
    baseline: Rate
    variants: list[Rate]


class Experiment(TypedDict):
    """`edited`, `p_value` and `verdict` are the first variant's, and `unedited` is the baseline."""

    id: Id
    parent: Parent
    n: int
    check: Any
    unrecorded: dict[str, Any] | None
    later_turns: bool
    status: ExperimentStatus
    error: str | None
    baseline: Variant
    variants: list[Variant]
    runs: list[RatesOfRun]
    usage: Usage
    check_usage: Usage
    edited: Variant
    unedited: Variant
    p_value: float | None
    verdict: Verdict


class Budget(TypedDict):
    forks: int
    dollars: float


class BisectEstimate(Estimate):
    budget: Budget
    code: Code
    first: int


class BisectRange(TypedDict):
    """Where the last good checkpoint is."""

    first: int
    last: int
    includes_start: bool
    includes_end: bool
    confidence: float


class BisectFork(TypedDict):
    run: Id | None
    outcome: Outcome
    passed: bool | None
    detail: str | None
    judged_by: str | None


class BisectPoint(TypedDict):
    checkpoint: int
    passed: int
    judged: int
    rate: float | None
    interval: tuple[float, float] | None
    forks: list[BisectFork]


class Bisect(TypedDict):
    """`checkpoint` is the last good one, and `step` the one that the deciding step led to."""

    id: Id
    run: Id
    check: Any
    code: Code
    status: ExperimentStatus
    error: str | None
    finding: Finding | None
    checkpoint: int | None
    step: int | None
    confidence: float
    passing_fork: Id | None
    range: BisectRange | None
    first: int
    substituted_calls: dict[str, int]
    budget: Budget
    limit: BudgetPart | None
    usage: Usage
    points: list[BisectPoint]


class ModelAnswer(TypedDict):
    run: Id | None
    call: int | None
    name: str | None
    result: Any
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    seconds: float | None


class Reply(ModelAnswer):
    """What is about its call is null until that is sent."""

    number: int
    status: ReplyStatus
    error: str | None


class Try(TypedDict):
    id: Id
    run: Id
    call: int
    status: TryStatus
    overrides: list[dict[str, Any]] | None
    recorded: ModelAnswer
    replies: list[Reply]
    usage: Usage
    warnings: list[str]
