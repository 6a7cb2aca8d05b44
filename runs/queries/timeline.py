"""A run's checkpoints and steps, with those that a fork inherits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db.models import Count, Exists, Max, Min, OuterRef, Q, QuerySet
from typing_extensions import TypedDict

from forkpoint.errors import NotFoundError
from forkpoint.store import effect_notes
from forkpoint.store.calls import KINDS_WITH_EFFECTS
from forkpoint.values.stored_value import Value
from runs.models import Approval, Call, Checkpoint, Log, Run
from runs.queries import prepared, values

_ROWS = """
select {columns} from unnest(%s::uuid[], %s::int[], %s::int[]) as span(run, first, last)
join runs_checkpoint as row on run_id = span.run and number between span.first and span.last order by number
"""
_HEADS = """
with span as (select * from unnest(%s::uuid[], %s::int[], %s::int[]) as span(run, first, last)),
top as (
    select max((select max(number) from runs_checkpoint
                where run_id = span.run and number between span.first and span.last and namespace = '')) as number
    from span)
select distinct on (namespace) {columns} from top, span
join lateral (
    select * from runs_checkpoint
    where run_id = span.run and number between greatest(span.first, top.number) and span.last
) as row on true
order by namespace, row.number desc
"""
_CALLS = "select {columns} from runs_call as row where run_id = any(%(runs)s) and step = any(%(steps)s) order by id"
_SIGNS = """
select run_id, step, kind, null from runs_log where run_id = any(%(runs)s) and step = any(%(steps)s)
union select run_id, step, null, decision from runs_approval
where run_id = any(%(runs)s) and step = any(%(steps)s) and status = 'decided'
"""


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
    found = next(iter(between(run, number, number)), None) if 0 <= number < 1 << 31 else None
    if found is None:
        has = "has none yet" if run.head is None else f"has 0 to {run.head}"
        raise NotFoundError(f"There is no checkpoint {number}. This run {has}.")
    return found


def inheritance(run: Run, number: int) -> list[list[Any]]:
    """Which run holds each checkpoint that a fork at `number` inherits."""
    spans: list[list[Any]] = [*run.inherits, [str(run.id), run.forked_at or 0, number]]
    return [[holder, first, min(last, number - 1)] for holder, first, last in spans if first < number]


def between(run: Run, first: int, last: int) -> list[Checkpoint]:
    return prepared.objects(Checkpoint, _ROWS, _spans(run, first, last))


class CheckpointSummary(TypedDict):
    """`ran` has the nodes of the step that led to it, and `scope` the subgraphs that it is in."""

    number: int
    scope: list[str]
    ran: list[str]
    next: list[str]
    inherited: bool


def outline(run: Run, offset: int, limit: int) -> list[CheckpointSummary]:
    """Only what tells checkpoints apart, which is far quicker to read than their rows."""
    rows = (
        checkpoints(run).filter(number__gte=min(offset, 1 << 30)).values_list("number", "scope", "ran", "next", "run")
    )
    return [
        {"number": number, "scope": scope, "ran": ran, "next": following, "inherited": holder != run.id}
        for number, scope, ran, following, holder in rows[:limit]
    ]


def steps(rows: Sequence[Checkpoint]) -> list[Step]:
    return _filled([Step(row, row.recorded_by, row.step) for row in rows])


def steps_at(run: Run, row: Checkpoint) -> list[Step]:
    """The step that led to a checkpoint, after the one that left it, if that is open and has something to show."""
    begun = (it for it in open_steps(run) if it.calls or it.log_kinds or it.decisions)
    return [*(it for it in begun if it.checkpoint.number == row.number), *steps([row])]


def open_steps(run: Run) -> list[Step]:
    """The steps in progress, or that were when the run stopped, outermost first."""
    found = [] if run.head is None else prepared.objects(Checkpoint, _HEADS, _spans(run, 0, run.head))
    heads = {row.namespace: row for row in found}
    if (top := heads.get("")) is None:
        return []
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
    found = all_calls(run).filter(pk=key).first() if 0 <= key < 1 << 63 else None
    if found is None:
        first, last = all_calls(run).aggregate(Min("id"), Max("id")).values()
        raise NotFoundError(
            f"This run has no call {key}." + f" Its first is {first}, and its last {last}." * bool(first)
        )
    return found


def effects_after(run: Run, row: Checkpoint) -> QuerySet[Call]:
    """The tool calls, requests and commands that the run made, or inherited, from this checkpoint on.

    Each is there once. What a tool itself sent or ran is a part of that tool.
    """
    found = all_calls(run).filter(kind__in=KINDS_WITH_EFFECTS, head__gte=row.number)
    found = found.exclude(kind="tool", status="stopped", seconds__isnull=False)
    is_part = ~Q(kind="tool") & Q(Exists(Call.objects.filter(pk=OuterRef("within"), task=OuterRef("task"))))
    return found.exclude(original__in=found.values("id")).exclude(is_part).order_by("id")


def node_writes(run: Run) -> dict[str, list[str]]:
    """For each node, where it wrote outside its recorded calls, in this run or an ancestor."""
    notes = Log.objects.filter(run__in=run.with_ancestors, kind=effect_notes.WRITE)
    found: dict[str, dict[str, None]] = {}
    for node, text in notes.order_by("node", "text").values_list("node", "text").distinct():
        found.setdefault(node, {})[effect_notes.target_in(text)] = None
    return {node: list(targets) for node, targets in found.items()}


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


def inherited_calls(run: Run) -> QuerySet[Call]:
    made = Q(pk__in=[])
    for ancestor, _, last in run.inherits:
        made |= Q(run=ancestor, head__lte=last)
    return Call.objects.filter(made)


def all_calls(run: Run) -> QuerySet[Call]:
    return inherited_calls(run) | Call.objects.filter(run=run)


def turns_from(run: Run, number: int) -> list[Value]:
    """The inputs of the turns that begin after this checkpoint, with those that the run inherits."""
    return [given for after, given in _later_turns(run) if after >= number]


def end_of_turn(run: Run, number: int) -> int | None:
    """The checkpoint after which the next turn begins, if one does."""
    return next((after for after, _ in _later_turns(run) if after >= number), None)


def ends_of_turns(run: Run) -> list[int]:
    """The checkpoints after which another turn begins."""
    return sorted(after for after, _ in _later_turns(run))


def _later_turns(run: Run) -> list[tuple[int, Value]]:
    """An ancestor's turn that began just after the fork point is not the fork's."""
    holders = Run.objects.only("turns").in_bulk([it[0] for it in run.inherits])
    spans = [*((holders[UUID(key)], last) for key, _, last in run.inherits), (run, run.head or 0)]
    return [(after, given) for it, last in spans for after, given in values.turns_of(it) if after <= last]


def _spans(run: Run, first: int, last: int) -> list[list[Any]]:
    spans: list[Any] = [*run.inherits, [str(run.id), 0, last]]
    clipped = [(holder, max(start, first), min(end, last)) for holder, start, end in spans]
    return list(map(list, zip(*clipped, strict=True)))


def _filled(found: list[Step]) -> list[Step]:
    by_place = {(step.run, step.key): step for step in found if step.key}
    if not by_place:
        return found
    where = {"runs": list({run for run, _ in by_place}), "steps": [key for _, key in by_place]}
    for call in prepared.objects(Call, _CALLS, where):
        if step := by_place.get((call.run_id, call.step)):
            step.calls.append(call)
    for run, key, kind, decision in sorted(prepared.rows(_SIGNS, where), key=lambda row: row[3] or ""):
        if step := by_place.get((run, key)):
            step.log_kinds |= {kind} if kind else set()
            step.decisions += [decision] if decision else []
    return found
