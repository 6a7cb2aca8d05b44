from __future__ import annotations

import uuid
from collections import defaultdict
from dataclasses import dataclass, replace

from django.db.models import Count, Max, Prefetch, Q, QuerySet
from django.db.models.expressions import RawSQL

from forkpoint.errors import InvalidError, NotFoundError, nearest
from forkpoint.text import printable
from runs.models import Experiment, Run, Status
from runs.queries import case_folding, prepared

STATUSES = [status.value for status in Status if status != Status.DRAFT]
_ONE = "select {columns} from runs_run as row where id = %s and not is_deleted and status <> 'draft'"
BULKY = ("graphs", "context", "config", "journal", "store_view", "holdable")
LARGEST_LISTED = 100_000  # bytes of one value in a list of runs
_IF_SMALL = f"case when octet_length(runs_run.{{0}}) > {LARGEST_LISTED} then null else runs_run.{{0}} end"
_LISTED = Q(trial=None) | Q(parent__is_deleted=True)


@dataclass(frozen=True)
class FamilyTreeRow:
    """A run in its family's tree. `rails` has, for each level above it, whether more runs follow there."""

    run: Run
    rails: tuple[bool, ...] = ()
    is_match: bool = True
    has_forks: bool = False


def visible() -> QuerySet[Run]:
    return Run.objects.filter(is_deleted=False).exclude(status=Status.DRAFT).order_by("-created_at", "id")


def get(key: object, among: QuerySet[Run] | None = None) -> Run:
    run = next(iter(prepared.objects(Run, _ONE, [as_id(key)]) if among is None else among.filter(pk=as_id(key))), None)
    if run is None:
        raise NotFoundError(f"There is no run {key}. It may have been deleted.")
    return run


def as_id(key: object) -> uuid.UUID:
    try:
        return uuid.UUID(str(key))
    except ValueError:
        return uuid.UUID(int=0)


def matching(agent: str = "", status: str = "", text: str = "", experiment: str = "") -> QuerySet[Run]:
    """An experiment's forks are left out, unless it is named or its run was deleted."""
    if status and status not in STATUSES:
        raise InvalidError(f"{status!r} is not a status. {nearest(status, STATUSES)}")
    found = visible().filter(
        **{name: printable(value) for name, value in (("agent", agent), ("status", status)) if value}
    )
    found = found.filter(trial__experiment=as_id(experiment)) if experiment else found.filter(_LISTED)
    for word in printable(text).split():
        fields = ("name", "title", "outcome", "error", "edit", "agent", "id")
        found = found.filter(Q(*(case_folding.contains(field, word) for field in fields), _connector=Q.OR))
    return found


def with_small_settings(found: QuerySet[Run]) -> QuerySet[Run]:
    """Adds `small_config` and `small_context`, which are JSON text, or None if that is too large to list."""
    small = {f"small_{name}": RawSQL(_IF_SMALL.format(name), []) for name in ("config", "context")}
    return found.defer("config", "context", "journal", "store_view").annotate(**small)


def among(found: QuerySet[Run], keys: list[uuid.UUID]) -> QuerySet[Run]:
    """As `pk__in`, which is slow for thousands of keys."""
    return found.filter(pk__in=RawSQL("select unnest(%s::uuid[])", [f"{{{','.join(map(str, keys))}}}"]))


def has_recorded() -> bool:
    return visible().filter(recorded__isnull=False).exists()


def latest_recorded(agent: str) -> Run | None:
    return visible().filter(agent=agent, recorded__isnull=False).first()


def families(matches: QuerySet[Run], offset: int, limit: int) -> tuple[list[FamilyTreeRow], bool]:
    """A page of families, the one with the newest run first, and whether more follow.

    A run that does not match is there only to lead to a fork that does.
    """
    newest = matches.order_by().values("family").annotate(latest=Max("created_at")).order_by("-latest")
    keys = [row["family"] for row in newest[offset : offset + limit + 1]]
    members = defaultdict(list)
    for run in _members(keys[:limit]):
        members[run.family].append(run)
    wanted = set(matches.filter(family__in=keys).values_list("id", flat=True))
    return [branch for key in keys[:limit] for branch in _tree(members[key], wanted)], len(keys) > limit


def has_relatives(run: Run) -> bool:
    return run.parent_id is not None or run.forks.exists() or has_linked_experiments(run)


def has_linked_experiments(run: Run) -> bool:
    return run.experiments.filter(kind__in=Experiment.LINKED_KINDS).exists()


def family(run: Run) -> list[FamilyTreeRow]:
    members = list(_members([run.family]))
    deleted = {it.id for it in members if it.is_deleted}
    listed = {it.id for it in members if it.trial_id is None or it.parent_id in deleted}
    return _tree(members, {run.id, *(listed - deleted)})


def last_started(agent: str) -> Run | None:
    started = visible().filter(parent=None, imported__isnull=True, recorded__isnull=True, loaded_at=None)
    return started.filter(agent=printable(agent)).first()


def agent_names() -> list[str]:
    return list(visible().order_by("agent").values_list("agent", flat=True).distinct())


def _members(keys: list[uuid.UUID]) -> QuerySet[Run]:
    found = Run.objects.filter(family__in=keys).exclude(status=Status.DRAFT).defer(*BULKY).order_by("created_at")
    linked = Experiment.objects.filter(kind__in=Experiment.LINKED_KINDS).defer("variants", "details")
    return found.prefetch_related(Prefetch("experiments", linked.annotate(forks=Count("trials"))))


def _tree(members: list[Run], wanted: set[uuid.UUID]) -> list[FamilyTreeRow]:
    needed = set(wanted)
    for run in reversed(members):
        if run.id in needed and run.parent_id:
            needed.add(run.parent_id)
    forks = defaultdict(list)
    for run in members:
        if run.id in needed:
            forks[run.parent_id].append(run)
    tree, stack = [], [FamilyTreeRow(run, (), run.id in wanted) for run in forks[None]]
    while stack:
        branch = stack.pop()
        children = forks[branch.run.id]
        tree.append(replace(branch, has_forks=bool(children)))
        stack += [
            FamilyTreeRow(run, (*branch.rails, run is not children[-1]), run.id in wanted) for run in reversed(children)
        ]
    return tree
