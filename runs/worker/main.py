"""One worker, from its start to its orderly end."""

from __future__ import annotations

import asyncio
import contextlib
import os
import secrets
import signal
import threading
from collections.abc import Callable

import procrastinate
import psycopg

from runs import jobs
from runs.engine import notices
from runs.engine.errors import UnavailableError
from runs.engine.loading.target import Target
from runs.queries.agents import WORKER_LOCKS
from runs.worker import records
from runs.worker.hosts import Host, Servers
from runs.worker.supervising import Supervisor

CHECKS_AT_ONCE = 8
GRACE_SECONDS = 5
SLOW_AGENT_SECONDS = 15


async def work(targets: list[Target], database: str, runs_at_once: int, ready: Callable[[], None]) -> None:
    """Until SIGINT or SIGTERM. Runs that are going are paused at their last checkpoint."""
    key, servers = secrets.randbits(31), Servers()
    hosts = {target.name: Host(target, servers, database) for target in targets}
    supervisor = Supervisor(hosts, key)
    app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=database, min_size=1, max_size=6))
    app.task(name=jobs.RUN)(supervisor.run)
    app.task(name=jobs.CHECK)(supervisor.check)
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)

    async with await psycopg.AsyncConnection.connect(database, autocommit=True) as connection, app.open_async():
        await connection.execute("select pg_advisory_lock(%s, %s)", [WORKER_LOCKS, key])
        await connection.execute(f"listen {notices.WORKERS}")
        await records.pause_orphans()
        await records.offer(targets, key)
        await records.requeue(list(hosts))
        duties = [
            stopping.wait(),
            _listen(connection, supervisor, hosts),
            _tidy(servers, list(hosts.values()), ready),
            _take_jobs(app, jobs.RUN, hosts, runs_at_once),
            _take_jobs(app, jobs.CHECK, hosts, CHECKS_AT_ONCE),
            *(host.watch() for host in hosts.values()),
        ]
        tasks = [asyncio.create_task(duty) for duty in duties]
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        supervisor.is_stopping = True
        for task in tasks:
            task.cancel()
        for host in hosts.values():
            host.stop()
        await servers.stop()
        _exit_within(GRACE_SECONDS)
        await asyncio.wait(tasks, timeout=GRACE_SECONDS / 2)
        if not stopping.is_set():
            raise UnavailableError(f"The worker stopped: {done.pop().exception()!r}")
        await records.pause_orphans(leaving=key)


def _exit_within(seconds: float) -> None:
    """If the database has gone too, what is left to do would only wait for it."""
    timer = threading.Timer(seconds, os._exit, [1])
    timer.daemon = True
    timer.start()


async def _take_jobs(app: procrastinate.App, job: str, hosts: dict[str, Host], at_once: int) -> None:
    await app.run_worker_async(
        name=job,
        queues=[jobs.queue(job, name) for name in hosts],
        concurrency=at_once,
        delete_jobs="always",
        fetch_job_polling_interval=1,
        shutdown_graceful_timeout=1,
        install_signal_handlers=False,
    )


async def _listen(connection: psycopg.AsyncConnection, supervisor: Supervisor, hosts: dict[str, Host]) -> None:
    async for notice in connection.notifies():
        order, _, run = notice.payload.partition(" ")
        if order == "stop":
            supervisor.stop(run)
        else:
            for host in hosts.values():
                host.reload()


async def _tidy(servers: Servers, hosts: list[Host], ready: Callable[[], None]) -> None:
    """An agent whose import hangs must not keep the others from being used."""
    loads = [asyncio.create_task(host.has_loaded.wait()) for host in hosts]
    await asyncio.wait(loads, timeout=4 * SLOW_AGENT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(asyncio.gather(*loads), SLOW_AGENT_SECONDS)
    ready()
    while True:
        await asyncio.sleep(3)
        await records.pause_orphans()
        await servers.stop_unused()
