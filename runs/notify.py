"""Wakes pages and workers. Inside a transaction, the notice goes out when that commits."""

from django.db import connection

from forkpoint.store.postgres import notify_channels
from runs.models import Run


def run_changed(run: Run) -> None:
    _send(notify_channels.PAGES, notify_channels.status_groups(run.id, run.family))


def run_advanced(run: Run, has_new_steps: bool) -> None:
    """Its status is as it was."""
    groups = [notify_channels.run_group(run.id), *[notify_channels.RUNS] * has_new_steps]
    _send(notify_channels.PAGES, " ".join(groups))


def agents_changed() -> None:
    _send(notify_channels.PAGES, notify_channels.AGENTS)


def access_changed() -> None:
    _send(notify_channels.PAGES, notify_channels.ACCESS)


def stop_process(run: Run) -> None:
    _send(notify_channels.WORKERS, f"stop {run.id} {run.holder or ''}")


def reload_agents() -> None:
    _send(notify_channels.WORKERS, "reload")


def _send(channel: str, payload: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute("select pg_notify(%s, %s)", [channel, payload])
