"""Wakes pages and workers. Inside a transaction, the notice goes out when that commits."""

from django.db import connection

from forkpoint.store.postgres import notify_channels
from runs.models import Run


def run_changed(run: Run) -> None:
    _send(notify_channels.PAGES, notify_channels.status_groups(run.id, run.family))


def pages_changed(groups: list[str]) -> None:
    for at in range(0, len(groups), 100):  # a notice holds 8,000 bytes
        _send(notify_channels.PAGES, " ".join(groups[at : at + 100]))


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
