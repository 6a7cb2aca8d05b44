from __future__ import annotations

from django.db import connection
from django.db.models import Exists, OuterRef, Q, QuerySet

from forkpoint.errors import InvalidError, NotFoundError, UnavailableError, nearest
from forkpoint.store.postgres import resource_errors
from forkpoint.text import printable
from runs import availability
from runs.models import Agent, Run, Status

STARTING_SECONDS = 30
WORKER_LOCKS = 0x464B50  # a worker holds the advisory lock (WORKER_LOCKS, its key) for as long as it lives


def live_workers() -> list[int]:
    with connection.cursor() as cursor:
        cursor.execute(
            "select objid::int from pg_locks where locktype = 'advisory' and classid = %s and objsubid = 2"
            " and database = (select oid from pg_database where datname = current_database())",
            [WORKER_LOCKS],
        )
        return [row[0] for row in cursor.fetchall()]


def offered() -> QuerySet[Agent]:
    """A worker that has gone may be about to come back, so its agents stay until the next worker starts."""
    return Agent.objects.order_by("position", "name").exclude(offered_by=[])


def listed() -> list[Agent]:
    """Those that are offered, and each recorded one for as long as it has a run."""
    rows = Agent.objects.order_by("position", "name")
    has_runs = Exists(Run.objects.filter(agent=OuterRef("name"), is_deleted=False))
    recorded = [it.name for it in rows.only("target") if it.is_recorded]
    return list(rows.filter((Q(name__in=recorded) & Q(has_runs)) | (~Q(name__in=recorded) & ~Q(offered_by=[]))))


def known(name: str) -> Agent | None:
    return Agent.objects.filter(name=printable(name)).first()


def get(name: str) -> Agent:
    if (agent := known(name)) and (agent.offered_by or agent.is_recorded):
        return agent
    raise NotFoundError(f"There is no agent {name!r}. {nearest(name, [it.name for it in listed()])}")


def runnable(name: str) -> Agent:
    agent = get(name)
    if agent.error:
        raise InvalidError(f"{name} does not load. {agent.error}")
    if agent.is_loading and not is_served(name):
        raise UnavailableError(f"The worker that was loading {name} has gone. Try again once a worker has it.")
    if agent.is_loading:
        raise UnavailableError(f"{name} is still loading. Try again in a moment.")
    return agent


def is_served(name: str) -> bool:
    return Agent.objects.filter(name=name, offered_by__overlap=live_workers()).exists()


def forkable(name: str) -> Agent:
    """Whether it loads today is for the agent process to say."""
    if not availability.OWN_WORKER_IS_UP.is_set() and not is_served(name):
        availability.OWN_WORKER_IS_UP.wait(STARTING_SECONDS)  # a fork may come right after `record` has started `serve`
    agent = known(name)
    is_about_to_be = agent is not None and agent.is_recorded and bool(live_workers())  # every worker takes those up
    if agent is None or not (is_about_to_be or is_served(name)):
        raise UnavailableError(
            f"No worker has the agent {name!r}, and a fork needs its code. Serve that agent, then try again."
        )
    return agent


def lack_of_worker(run: Run) -> str:
    """Why the run cannot go on, if that is the want of a worker, or of the space to store a note."""
    if run.status in (Status.RUNNING, Status.QUEUED) and resource_errors.is_private_disk_full(least=1 << 16):
        return resource_errors.for_a_run(resource_errors.FULL_DISK)
    if run.status == Status.RUNNING and not run.is_from_elsewhere and run.worker not in live_workers():
        return f"Its worker does not answer. The run goes on once a worker that has {run.agent} takes it."
    if run.status == Status.QUEUED and not is_served(run.agent):
        return f"No worker has {run.agent}. The run {'starts' if run.head is None else 'goes on'} when one does."
    return ""
