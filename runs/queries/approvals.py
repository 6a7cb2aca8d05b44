from __future__ import annotations

from typing import Any, cast

from django.db.models import Q, QuerySet
from django.db.models.functions import Length, Now
from django.db.models.lookups import GreaterThan

from forkpoint.approvals import policy
from forkpoint.errors import InvalidError, NotFoundError, nearest
from forkpoint.store import call_names
from runs import policy as server_policy
from runs.models import Approval, Call, Decision, Run
from runs.queries import agents, prepared, values
from runs.queries.runs import as_id

LONGEST_LISTED = 20_000
_GROUNDS = ("request", "description", "reasoning", "asked", "value")
STATUSES = ("pending", "decided", "withdrawn")
_ASKED_HERE = Q(run__recorded__isnull=True, run__loaded_at=None)
_RUN_BULK = [f"run__{name}" for name in ("graphs", "context", "config", "journal", "store_view")]


def visible() -> QuerySet[Approval]:
    found = Approval.objects.filter(run__is_deleted=False).select_related("run").defer(*_RUN_BULK)
    return found.order_by("created_at", "position", "id")


def get(key: object) -> Approval:
    found = visible().filter(pk=as_id(key)).first()
    if found is None:
        raise NotFoundError(f"There is no approval {key}. Its run may have been deleted.")
    return found


def matching(run: str = "", status: str = "") -> QuerySet[Approval]:
    if status and status not in STATUSES:
        raise InvalidError(f"{status!r} is not a status. {nearest(status, STATUSES)}")
    return visible().filter(Q(run=as_id(run)) if run else _ASKED_HERE, Q(status=status) if status else Q())


def pending() -> QuerySet[Approval]:
    """Those that a run here waits for. A program's own questions, and a file's, are only on their run's page."""
    return visible().filter(_ASKED_HERE, status="pending")


def is_any_pending() -> bool:
    """A quick look, for what every open page asks whenever any run changes."""
    return bool(prepared.rows("select 1 from runs_approval where status = 'pending' limit 1"))


def overdue() -> QuerySet[Approval]:
    return pending().filter(expires_at__lte=Now())


def is_prompt(approval: Approval) -> bool:
    """Whether it holds a model call, which a strict fork found no recording of."""
    is_fixed = approval.kind == "unrecorded" and "edit" not in approval.allows
    return is_fixed and values.read(approval.value).get("messages") is not None


def asked_with(approval: Approval) -> QuerySet[Approval]:
    """It and those that must all be decided before any takes effect: the interrupts that were open at one time."""
    group = Approval.objects.filter(run=approval.run_id, head=approval.head, blocks=approval.blocks)
    if approval.blocks:
        group = group.filter(task=approval.task, key=approval.key)
    group = group.exclude(decided_at__lt=approval.created_at)
    if approval.decided_at:
        group = group.exclude(created_at__gt=approval.decided_at)
    return group.order_by("created_at", "position", "id")


def nearest_call(approval: Approval) -> Call | None:
    """The recorded call whose result the decision `reuse` takes."""
    return Call.objects.filter(pk=approval.nearest).first() if approval.nearest else None


def of_originals(found: QuerySet[Approval]) -> QuerySet[Approval]:
    return found.filter(run__parent=None, run__imported__isnull=True)


def in_the_original(approval: Approval) -> Approval | None:
    """For an approval in a fork: the same one in its family's first run, or else the one in its position."""
    run = approval.run
    if run.parent_id is None:
        return None
    last_shared = next((last + 1 for holder, _, last in run.inherits if holder == str(run.family)), 0)
    alike = Approval.objects.filter(kind=approval.kind, tool=approval.tool).order_by("created_at", "position")
    theirs = list(alike.filter(run=run.family, head__gte=last_shared).exclude(status="withdrawn")[:200])
    earlier = list(alike.filter(run=run).values_list("id", "value"))
    earlier = earlier[: [key for key, _ in earlier].index(approval.id)]
    same = [other for other in theirs if other.value == approval.value]
    repeats = sum(value == approval.value for _, value in earlier)
    return next(iter([*same[repeats:], *theirs[len(earlier) :]]), None)


def trail(run: str = "") -> QuerySet[Decision]:
    return Decision.objects.filter(Q(run=as_id(run)) if run else Q()).order_by("id")


def warnings(run: Run) -> list[str]:
    """The names that the run was to hold, and that match nothing so far."""
    if not (run.approve or run.required):
        return []
    agent = agents.known(run.agent)
    known = run.holdable or (agent.description.get("holdable") if agent else None) or {"tools": [], "nodes": []}
    if policy.unmatched(run.approve, run.required, known):  # a step may have made its own tools, or its own graph
        held = Approval.objects.filter(run__family=run.family, blocks=True).values_list("kind", "tool").distinct()
        called = Call.objects.filter(run=run, kind="tool").values_list("kind", "name").distinct()
        met = [*held, *called, *(("tool", name) for _, it in held for name in call_names.short_names(it or ""))]
        known = {f"{kind}s": [*known[f"{kind}s"], *(it for of, it in met if of == kind)] for kind in ("tool", "node")}
    required = [name for name in run.required if name not in (*known["tools"], *known["nodes"])]
    return [*policy.unmatched(run.approve, [], known), *unmatched_anywhere(required)]


def unmatched_anywhere(names: list[str] | None = None) -> list[str]:
    """A name from --approve is for all the agents, so one of them having it is enough."""
    names = server_policy.required() if names is None else names
    offered = list(agents.offered()) if names else []
    if not offered or any(agent.is_loading for agent in offered):
        return []
    described = [agent.description.get("holdable", {}) for agent in offered]
    known = {part: [name for found in described for name in found.get(part, ())] for part in ("tools", "nodes")}
    if policy.unmatched({}, names, known):
        known["tools"] += Approval.objects.filter(tool__in=names, blocks=True).values_list("tool", flat=True).distinct()
    return [f"--approve: {sentence}" for sentence in policy.unmatched({}, names, known)]


def listed(decisions: QuerySet[Decision]) -> list[Decision]:
    """For a list. One that `is_long` comes without its values, since the start of a value can mislead."""
    size = sum((Length(name) for name in _GROUNDS[1:]), start=cast(Any, Length(_GROUNDS[0])))
    rows = list(decisions.defer(*_GROUNDS).annotate(is_long=GreaterThan(size, LONGEST_LISTED)))
    short = Decision.objects.in_bulk([row.pk for row in rows if not row.is_long])
    return [short.get(row.pk, row) for row in rows]


def past(key: object) -> Decision:
    found = Decision.objects.filter(approval=as_id(key)).first()
    if found is None:
        raise NotFoundError(f"There is no decision on the approval {key}.")
    return found
