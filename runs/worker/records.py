"""What a worker reads and writes in the database. Each function runs off the event loop."""

from __future__ import annotations

import datetime
import functools
from collections.abc import Callable, Coroutine
from dataclasses import asdict
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from asgiref.sync import sync_to_async
from django.db import close_old_connections, transaction
from django.utils import timezone

from runs import jobs, notify, policy
from runs.actions import forking, steering
from runs.engine.loading.target import Target
from runs.engine.text import printable
from runs.models import Agent, Check, Run, Status
from runs.queries import agents

P = ParamSpec("P")
T = TypeVar("T")

STOPPED = "Forkpoint stopped while this run was going. Resume runs the unfinished step again."


def _transaction(work: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    @functools.wraps(work)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            with transaction.atomic():
                return work(*args, **kwargs)
        finally:
            close_old_connections()

    return sync_to_async(run, thread_sensitive=False)


@_transaction
def offer(targets: list[Target], worker: int) -> None:
    alive = set(agents.live_workers())
    for agent in Agent.objects.select_for_update().order_by("name"):
        agent.offered_by = [key for key in agent.offered_by if key in alive]
        agent.save()
    for position, target in enumerate(targets):
        agent = agents.known(target.name) or Agent(name=target.name, kind=_likely_kind(target))
        if not agent.offered_by:
            agent.is_loading, agent.error = True, None
        agent.target, agent.position, agent.offered_by = asdict(target), position, [*agent.offered_by, worker]
        agent.save()
    notify.agents_changed()


def _likely_kind(target: Target) -> str:
    """It stands only until the agent loads."""
    source = Path(target.source)
    text = source.read_bytes() if target.is_file and source.is_file() else b""
    return "smolagents" if b"smolagents" in text and b"langgraph" not in text else "langgraph"


@_transaction
def agent_loaded(target: Target, described: dict[str, Any], code: str, warning: str) -> None:
    _update_agent(target, **described, error=None, code=code, warning=warning)


@_transaction
def agent_failed(target: Target, error: str) -> None:
    _update_agent(target, error=printable(error))


def _update_agent(target: Target, **values: Any) -> None:
    Agent.objects.filter(name=target.name).update(**values, target=asdict(target), is_loading=False)
    notify.agents_changed()


@_transaction
def queued(key: str) -> Run | None:
    return Run.objects.filter(pk=key, status=Status.QUEUED).first()


@_transaction
def claim(key: str, holder: str, worker: int, code: str) -> bool:
    run = Run.objects.select_for_update(no_key=True).filter(pk=key, status=Status.QUEUED).first()
    if run:
        run.status, run.holder, run.worker, run.code = Status.RUNNING, holder, worker, run.code or code
        run.required = policy.required(run.required)
        run.save()
        notify.run_changed(run)
    return run is not None


@_transaction
def fail(key: str, error: str, **still: Any) -> None:
    for run in Run.objects.select_for_update(no_key=True).filter(pk=key, **still):
        run.error = printable(error)
        _release(run, Status.FAILED)


@_transaction
def fail_to_load(key: str, error: str) -> None:
    """A run that has checkpoints only waits until its code loads again."""
    for run in Run.objects.select_for_update(no_key=True).filter(pk=key, status=Status.QUEUED):
        if run.head is None:
            run.error = printable(error)
            _release(run, Status.FAILED)
        else:
            _release(run, Status.PAUSED, printable(f"The agent does not load. {error}"))


@_transaction
def pause_orphans(leaving: int | None = None) -> None:
    """Pauses the runs whose worker has gone. Nothing is run again unasked."""
    running = dict(Run.objects.filter(status=Status.RUNNING).values_list("id", "worker"))
    gone = set(running.values()) - (set(agents.live_workers()) - {leaving})
    for run in Run.objects.select_for_update(no_key=True).filter(status=Status.RUNNING, worker__in=gone):
        _release(run, Status.PAUSED, STOPPED)


@_transaction
def requeue(names: list[str]) -> None:
    """A job may have gone with its worker. One too many does no harm: a run is claimed once."""
    for run in Run.objects.filter(status=Status.QUEUED, agent__in=names).order_by("created_at"):
        jobs.enqueue_run(run)
    abandoned = timezone.now() - datetime.timedelta(seconds=2 * forking.PATIENCE)
    Check.objects.filter(created_at__lt=abandoned).delete()
    for draft in Run.objects.filter(status=Status.DRAFT, created_at__lt=abandoned):
        forking.discard(draft)


@_transaction
def order_of(check: int) -> dict[str, Any] | None:
    return Check.objects.filter(pk=check).values_list("order", flat=True).first()


@_transaction
def answer(check: int, event: dict[str, Any], seeded: str | None = None) -> None:
    Check.objects.filter(pk=check).update(answer={key: value for key, value in event.items() if key != "stamps"})
    for run in Run.objects.filter(pk=seeded, status=Status.QUEUED) if seeded else ():
        jobs.enqueue_run(run)


def _release(run: Run, status: str, note: str = "") -> None:
    steering.release(run, status, note)
    run.save()
    notify.run_changed(run)
