"""What a worker reads and writes in the database. Each function runs off the event loop."""

from __future__ import annotations

import datetime
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.db import connection
from django.db.models import Q
from django.utils import timezone

from forkpoint.hosting import orders
from forkpoint.hosting.loading.target import Target
from forkpoint.text import printable
from runs import jobs, notify, policy
from runs.actions import forks, run_controls
from runs.actions.row_locks import saving_changes
from runs.models import Agent, Check, Run, Status
from runs.models.runs import NOT_RELOADED
from runs.queries import agents
from runs.worker import restarts, wanted_code
from runs.worker.transactions import retried_transaction


@retried_transaction
def offer(targets: list[Target], worker: int, is_new: bool) -> list[str]:
    """Returns the names of those that are marked as loading."""
    alive = set(agents.live_workers())
    for agent in Agent.objects.select_for_update().order_by("name"):
        agent.offered_by = [key for key in agent.offered_by if key != worker and (key in alive or not is_new)]
        agent.save()
    for position, target in enumerate(targets):
        agent = agents.known(target.name) or Agent(name=target.name, kind=_likely_kind(target))
        if is_new and not agent.offered_by:
            agent.is_loading, agent.error = True, None
        agent.target, agent.position, agent.offered_by = asdict(target), position, [*agent.offered_by, worker]
        agent.save()
    notify.agents_changed()
    return list(Agent.objects.filter(is_loading=True, offered_by__contains=[worker]).values_list("name", flat=True))


def _likely_kind(target: Target) -> str:
    """It stands only until the agent loads."""
    source = Path(target.source)
    text = source.read_bytes() if target.is_file and source.is_file() else b""
    return "smolagents" if b"smolagents" in text and b"langgraph" not in text else "langgraph"


@retried_transaction
def agent_loaded(target: Target, described: dict[str, Any], code: str, warning: str) -> None:
    _update_agent(target, **described, error=None, code=code, warning=warning)


@retried_transaction
def agent_failed(target: Target, error: str) -> None:
    _update_agent(target, error=printable(error))


@retried_transaction
def agent_not_reloaded(target: Target, cause: str) -> None:
    """It keeps its last description, if it has one, but its code is no longer known."""
    if (agent := agents.known(target.name)) and agent.description and not agent.is_loading:
        _update_agent(target, error=None, code="", warning=printable(f"{NOT_RELOADED} {cause}"))
    else:
        _update_agent(target, error=printable(cause))


def _update_agent(target: Target, **values: Any) -> None:
    Agent.objects.filter(name=target.name).update(**values, target=asdict(target), is_loading=False)
    notify.agents_changed()


@retried_transaction
def queued(key: str) -> Run | None:
    return (
        Run.objects.filter(pk=key, status=Status.QUEUED)
        .only("parent", "agent", "holder", "note", "recipe", "recorded_code", "replay")
        .first()
    )


@retried_transaction
def claim(key: str, holder: str, worker: int, code: str, has_run: bool, graphs: Any) -> Run | None:
    """Not for a worker without its lease, nor for a kept process if another has had the run since."""
    run = Run.objects.select_for_update(no_key=True).filter(pk=key).first()
    if run and (run.status, run.holder) == (Status.RUNNING, holder):
        return run
    if not run or run.status != Status.QUEUED or (has_run and run.holder != holder):
        return None
    if worker not in agents.live_workers():
        return None
    if not has_run and restarts.is_due_to_stop(run):
        _let_go(run)
        note, run.stop_due = run.stop_due or "", None
        release(run, Status.PAUSED, note)  # a new process would start past that stop
        return None
    if not has_run:
        _let_go(run)
        restarts.note_new_process(run)
    with saving_changes(run):
        run.status, run.holder, run.worker, run.code = Status.RUNNING, holder, worker, run.code or code
        run.required, run.note = policy.required(run.required), ""
        run.sandbox_from, run.sandbox_kind = policy.sandbox_after(run, run.head)
        run.graphs = graphs or run.graphs
    notify.run_changed(run)
    return run


@retried_transaction
def fail(key: str, error: str, **still: Any) -> None:
    for run in Run.objects.select_for_update(no_key=True).filter(pk=key, **still):
        run.error = printable(error)
        release(run, Status.FAILED)


@retried_transaction
def fail_to_load(key: str, error: str) -> None:
    """A run that has checkpoints only waits until its code loads again."""
    for run in Run.objects.select_for_update(no_key=True).filter(pk=key, status=Status.QUEUED):
        if run.head is None:
            run.error = printable(error)
            release(run, Status.FAILED)
        else:
            _let_go(run)
            release(run, Status.PAUSED, printable(f"The agent does not load. {error}"))


@retried_transaction
def discard_abandoned() -> None:
    with connection.cursor() as cursor:
        cursor.execute("delete from procrastinate_jobs where status = 'doing' and worker_id is null")
    abandoned = timezone.now() - datetime.timedelta(seconds=2 * forks.PATIENCE)
    Check.objects.filter(created_at__lt=abandoned).delete()
    is_over = Q(holder=None) | Q(created_at__lt=abandoned - datetime.timedelta(days=1))  # a test has a holder
    for draft in Run.objects.filter(is_over, status=Status.DRAFT, created_at__lt=abandoned):
        forks.discard(draft)


@retried_transaction
def order_of(check: int) -> tuple[orders.CheckFork | orders.Judge | None, tuple[str | None, str | None]]:
    """With the fork's `recipe` and `recorded_code`."""
    stored = Check.objects.filter(pk=check).values_list("order", flat=True).first()
    if not stored or not isinstance(order := orders.from_json(stored), orders.CheckFork | orders.Judge):
        return None, (None, None)
    if isinstance(order, orders.Judge):
        return order, (order.recipe, None)
    if order.status is None:
        return order, (order.settings.get("recipe"), order.settings.get("recorded_code"))
    return order, Run.objects.filter(pk=order.run).values_list("recipe", "recorded_code").first() or (None, None)


@retried_transaction
def code_of(recipe: str | None, recorded_code: str | None) -> wanted_code.WantedCode:
    return wanted_code.of(recipe, recorded_code)


@retried_transaction
def answer(check: int, event: dict[str, Any], seeded: str | None = None) -> None:
    Check.objects.filter(pk=check).update(answer={key: value for key, value in event.items() if key != "stamps"})
    for run in Run.objects.filter(pk=seeded, status=Status.QUEUED) if seeded else ():
        jobs.enqueue_run(run)


def _let_go(run: Run) -> None:
    """A queued run that still names a holder was at rest in a process which is no longer there for it."""
    if run.holder:
        restarts.note_lost_process(run, restarts.LET_GO)


def release(run: Run, status: str, note: str = "") -> None:
    """Takes a locked run from its process, and saves why."""
    run_controls.release(run, status, note)
    run.save(update_fields=["status", "note", "holder", "error", "stop_due", "crashes", "crashed_at"])
    notify.run_changed(run)
