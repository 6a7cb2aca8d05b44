"""Chooses old runs and deletes them, and has PostgreSQL tidy up."""

from __future__ import annotations

from datetime import timedelta

from django.db import connection, transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from forkpoint.errors import InvalidError, WrongMomentError, nearest
from runs.experiments import cancellation, results
from runs.models import ENDED, Agent, Call, Checkpoint, Experiment, Note, Recording, Run, Status, Trial
from runs.queries import runs

_TABLES = "runs_blob, runs_pin, runs_run, runs_checkpoint, runs_call, runs_log, runs_approval, runs_storewrite"
_TABLES += ", runs_filechange, runs_recording, checkpoints, checkpoint_writes"


def old_runs(age: timedelta, agent: str | None) -> QuerySet[Run]:
    """Those that ended and have been idle for so long, less any that a person has named or written a note in.

    A recorded or loaded run that stopped at a question or a breakpoint counts as ended.
    """
    since, run = timezone.now() - age, OuterRef("pk")
    is_left = Q(status__in=(Status.WAITING, Status.PAUSED)) & ~Q(recorded__isnull=True, loaded_at=None)
    return (
        (runs.visible().filter(agent=_known(agent)) if agent is not None else runs.visible())
        .filter(Q(status__in=ENDED) | is_left, created_at__lt=since)
        .filter(Q(name="") | Q(Exists(Recording.objects.filter(run=run, position=0, name=OuterRef("name")))))
        .exclude(loaded_at__gte=since)
        .exclude(trial__outcome=results.STARTED)
        .exclude(Exists(Checkpoint.objects.filter(run=run, created_at__gte=since)))
        .exclude(Exists(Call.objects.filter(run=run, created_at__gte=since)))
        .exclude(Exists(Note.objects.filter(run=run).exclude(text="")))
        .exclude(Exists(Experiment.objects.filter(run=run, status="running")))
        .exclude(Exists(Trial.objects.filter(parent=run, experiment__status="running")))
    )


@transaction.atomic
def delete_if_among(run: Run, chosen: QuerySet[Run]) -> bool:
    """It may have taken another turn since it was chosen."""
    list(Run.objects.select_for_update(no_key=True).filter(pk=run.pk).values("pk"))
    if is_among := chosen.filter(pk=run.pk).exists():
        cancellation.delete_run(run)
    return is_among


def check_quiet() -> None:
    if Run.objects.filter(status=Status.RUNNING, recorded__isnull=True).exists():
        raise WrongMomentError("A run is going, and --shrink would hold it up. Wait for it, or leave --shrink out.")


def vacuum(shrink: bool) -> None:
    """Lets PostgreSQL use the space again. To shrink, it copies each table, and nothing can use that meanwhile."""
    with connection.cursor() as cursor:
        cursor.execute(f"vacuum {'full' if shrink else '(skip_locked)'} {_TABLES}")


def size_on_disk() -> int:
    with connection.cursor() as cursor:
        cursor.execute("select pg_database_size(current_database())")
        return int(cursor.fetchone()[0])


def _known(agent: str) -> str:
    names = {*Run.objects.values_list("agent", flat=True).distinct(), *Agent.objects.values_list("name", flat=True)}
    if agent not in names:
        raise InvalidError(f"There is no agent {agent!r}. {nearest(agent, sorted(names))}")
    return agent
