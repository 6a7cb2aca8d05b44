"""A run's checkpoints and steps, with those that a fork inherits."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Count, Min, Q, QuerySet

from runs.engine.errors import NotFoundError
from runs.models import Approval, Call, Checkpoint, Log, Run


@dataclass
class Step:
    """The step that led to `checkpoint` or, if `is_open`, the one that left it and has not ended."""

    checkpoint: Checkpoint
    run: Any
    key: str
    is_open: bool = False
    calls: list[Call] = field(default_factory=list)
    log_kinds: set[str] = field(default_factory=set)
    decisions: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return list(self.checkpoint.next if self.is_open else self.checkpoint.ran)

    @property
    def tokens(self) -> int:
        return sum((call.input_tokens or 0) + (call.output_tokens or 0) for call in self.calls)

    @property
    def sources(self) -> list[str]:
        return sorted({call.source for call in self.calls})

    @property
    def has_error(self) -> bool:
        return "traceback" in self.log_kinds or any(call.status == "failed" for call in self.calls)

    def approvals(self) -> QuerySet[Approval]:
        found = Approval.objects.filter(run=self.run, step=self.key, status="decided")
        return found.select_related("run").order_by("created_at", "position")

    def logs(self) -> QuerySet[Log]:
        return Log.objects.filter(run=self.run, step=self.key).order_by("id")


def checkpoints(run: Run) -> QuerySet[Checkpoint]:
    held = Q(run=run)
    for ancestor, first, last in run.inherits:
        held |= Q(run=ancestor, number__range=(first, last))
    return Checkpoint.objects.filter(held).order_by("number")


def checkpoint(run: Run, number: int) -> Checkpoint:
    found = checkpoints(run).filter(number=number).first() if 0 <= number < 1 << 31 else None
    if found is None:
        has = "has none yet" if run.head is None else f"has 0 to {run.head}"
        raise NotFoundError(f"There is no checkpoint {number}. This run {has}.")
    return found


def inheritance(run: Run, number: int) -> list[list[Any]]:
    """Which run holds each checkpoint that a fork at `number` inherits."""
    spans: list[list[Any]] = [*run.inherits, [str(run.id), run.forked_at or 0, number]]
    return [[holder, first, min(last, number - 1)] for holder, first, last in spans if first < number]


def steps(rows: Sequence[Checkpoint]) -> list[Step]:
    return _filled([Step(row, row.recorded_by, row.step) for row in rows])


def open_steps(run: Run) -> list[Step]:
    """The steps in progress, or that were when the run stopped, outermost first."""
    rows = checkpoints(run)
    top = rows.filter(namespace="").last()
    if top is None:
        return []
    inner = rows.filter(number__gt=top.number).order_by("namespace", "-number").distinct("namespace")
    heads = {row.namespace: row for row in (top, *inner)}
    still_open = [
        row
        for row in heads.values()
        if row.next and not any(heads[name].number > row.number for name in row.enclosing if name in heads)
    ]
    # A fork drops the branches that its parent had open beside it, or keeps only their results.
    fork_point = next((row for row in heads.values() if row.number == run.forked_at), None)
    around = (
        fork_point.enclosing
        if fork_point
        else [name for row in still_open if row.run_id == run.id for name in row.enclosing]
    )
    own = [row for row in still_open if row.run_id == run.id or row is top or row.namespace in around]
    return _filled([Step(row, run.id, row.checkpoint_id, True) for row in sorted(own, key=lambda row: row.number)])


def calls(run: Run) -> QuerySet[Call]:
    return Call.objects.filter(run=run).order_by("id")


def call(run: Run, key: int) -> Call:
    found = _on_timeline(run).filter(pk=key).first() if 0 <= key < 1 << 63 else None
    if found is None:
        raise NotFoundError(f"This run has no call {key}.")
    return found


def tool_calls_after(run: Run, row: Checkpoint) -> QuerySet[Call]:
    """The tool calls that the run made, or inherited, from this checkpoint on. Each is there once."""
    found = _on_timeline(run).filter(kind="tool", head__gte=row.number).exclude(status="stopped", seconds__isnull=False)
    return found.exclude(original__in=found.values("id")).order_by("id")


def nodes_after(run: Run, number: int) -> list[str]:
    """Those of graphs that ran from this checkpoint on, or were to."""
    rows = checkpoints(run).filter(number__gte=number).order_by().values("kind", "next").annotate(first=Min("number"))
    return list(
        dict.fromkeys(
            name
            for it in rows.order_by("first")
            if it["kind"] == "langgraph"
            for name in it["next"]
            if name != "__start__"
        )
    )


def runs_code_after(run: Run, row: Checkpoint) -> bool:
    """Whether a smolagents agent takes a step from this checkpoint on."""
    return checkpoints(run).filter(number__gte=row.number, kind="smolagents").exclude(next=[]).exists()


def count_by_name(found: QuerySet[Call]) -> list[tuple[str, int]]:
    counted = found.order_by().values("name").annotate(count=Count("id"), first=Min("id")).order_by("first")
    return [(row["name"], row["count"]) for row in counted]


def _on_timeline(run: Run) -> QuerySet[Call]:
    made = Q(run=run)
    for ancestor, _, last in run.inherits:
        made |= Q(run=ancestor, head__lte=last)
    return Call.objects.filter(made)


def _filled(found: list[Step]) -> list[Step]:
    where = {"run__in": {step.run for step in found}, "step__in": [step.key for step in found if step.key]}
    made, logged = defaultdict(list), defaultdict(set)
    for call in Call.objects.filter(**where).order_by("id"):
        made[call.run_id, call.step].append(call)
    for run, step, kind in Log.objects.filter(**where).values_list("run", "step", "kind").distinct():
        logged[run, step].add(kind)
    decided = defaultdict(list)
    for run, step, decision in Approval.objects.filter(**where, status="decided").values_list(
        "run", "step", "decision"
    ):
        decided[run, step].append(str(decision))
    for item in found:
        item.decisions = sorted(set(decided[item.run, item.key]))
        item.calls, item.log_kinds = made[item.run, item.key], logged[item.run, item.key]
    return found
