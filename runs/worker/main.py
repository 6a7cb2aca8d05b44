"""One worker, from its start to its orderly end."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import os
import secrets
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator
from typing import Any

import procrastinate

from forkpoint.errors import UnavailableError
from forkpoint.hosting.loading.target import Target
from forkpoint.store.postgres import notify_channels, outages
from runs import availability, connections, jobs
from runs.worker import awake_time, lease, notices, recorded_agents, records, recovery
from runs.worker.agent_hosts import AgentHost, PreloadServers
from runs.worker.secret_publisher import SecretPublisher
from runs.worker.supervisor import Supervisor

CHECKS_AT_ONCE = 8
GRACE_SECONDS = 5
SLOW_AGENT_SECONDS = 15
SWEEP_SECONDS = 0.5


async def work(targets: list[Target], database: str, runs_at_once: int, ready: Callable[[], None], python: str) -> None:
    """Until SIGINT or SIGTERM. Runs that are going are paused at their last checkpoint.

    `python` is for the agents that other machines have recorded.
    """
    key, servers, stopping = secrets.randbits(31), PreloadServers(), asyncio.Event()
    database = lease.sign_connections(database, key)
    availability.watch(database, "worker")
    publisher = SecretPublisher()
    publisher.publish_environment()
    new_host = functools.partial(AgentHost, servers=servers, database=database, secrets=publisher)
    hosts = {target.name: new_host(target) for target in targets}
    supervisor = Supervisor(hosts, key, runs_at_once)
    post = _Post(database, key, hosts, supervisor, runs_at_once, new_host, python)
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)

    duties = [
        stopping.wait(),
        post.keep(),
        _tidy(servers, list(hosts.values()), post.has_offered, ready),
        *(_watch(host, post.has_offered) for host in hosts.values()),
    ]
    tasks = [asyncio.create_task(duty) for duty in duties]
    done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    # If the database has gone too, what is left to do would only wait for it.
    giving_up = _exit_within(GRACE_SECONDS, 1)
    tasks += supervisor.close()
    for task in tasks:
        task.cancel()
    for host in hosts.values():
        host.stop()
    await servers.stop()
    await asyncio.wait(tasks, timeout=GRACE_SECONDS / 2)
    if not stopping.is_set():
        raise UnavailableError(f"The worker stopped: {done.pop().exception()!r}")
    await recovery.pause_all_of(key)
    giving_up.cancel()
    _exit_within(1, 0)  # All is done, and `asyncio.run` would wait for a task that has missed its cancellation.


class _Post:
    """All that a worker does through lasting connections. It starts over whenever one of them is lost."""

    def __init__(
        self,
        database: str,
        key: int,
        hosts: dict[str, AgentHost],
        supervisor: Supervisor,
        at_once: int,
        new_host: Callable[[Target], AgentHost],
        python: str,
    ) -> None:
        self._database, self._key, self._hosts = database, key, hosts
        self._supervisor, self._at_once = supervisor, at_once
        self._served, self._new_host, self._python = list(hosts.values()), new_host, python
        self.has_offered, self._has_new_agent = asyncio.Event(), asyncio.Event()
        self._has_had_lease = False

    async def keep(self) -> None:
        while True:
            with _despite_outage():
                async with lease.taken(self._database, self._key) as session:
                    await _until_one_ends(
                        lease.renew(session), self._listen(), self._sweep(), self._relieve_others(), self._take_jobs()
                    )
            await asyncio.sleep(availability.RETRY_SECONDS)

    async def _listen(self) -> None:
        async with notices.on([notify_channels.WORKERS]) as take:
            await self._supervisor.catch_up()
            while notice := await take():
                order, run, holder = [*notice.payload.split(), "", ""][:3]
                if order == "stop":
                    self._supervisor.stop(run, holder)
                else:
                    for host in self._hosts.values():
                        host.reload(is_asked=True)

    async def _sweep(self) -> None:
        targets = [host.target for host in self._served]
        for name in await records.offer(targets, self._key, not self.has_offered.is_set()):
            if self._hosts[name].has_loaded.is_set():  # the worker that marked it may never finish
                self._hosts[name].reload()
        self.has_offered.set()
        await records.discard_abandoned()
        runs = lease.GracePeriod[str]()
        while True:
            await self._take_up_recorded()
            jobless = await recovery.without_a_job(list(self._hosts))
            if forgotten := runs.overdue(run for run in jobless if not self._supervisor.has(run)):
                await recovery.enqueue(forgotten)
            await asyncio.sleep(connections.until_turn(SWEEP_SECONDS, 0, 2))

    async def _take_up_recorded(self) -> None:
        for target in await recorded_agents.offer(self._key, [it.target for it in self._served], self._python):
            if target.name not in self._hosts:
                self._hosts[target.name] = self._new_host(target)
                self._has_new_agent.set()
            self._hosts[target.name].target = target
        for host in self._hosts.values():
            host.rest()

    async def _relieve_others(self) -> None:
        """Takes the runs and the locks of processes that have fallen silent."""
        has_had_lease, self._has_had_lease = self._has_had_lease, True
        if has_had_lease:  # what cost this worker its lease, such as a closed laptop, may have held up the others too
            await awake_time.sleep(lease.SECONDS - lease.GRACE)
        workers = lease.GracePeriod[int]()
        while True:
            if gone := workers.overdue(await recovery.missing_workers() - {self._key}):
                await recovery.take_over(gone)
            await recovery.end_unread_sessions()
            await asyncio.sleep(connections.until_turn(SWEEP_SECONDS, 1, 2))

    async def _take_jobs(self) -> None:
        """procrastinate stops at its first error, as on a full disk. That must not cost the lease."""
        while True:
            connector = notices.JobConnector(conninfo=self._database, min_size=1, max_size=1)
            app = procrastinate.App(connector=connector)
            app.task(name=jobs.RUN)(self._supervisor.run)
            app.task(name=jobs.CHECK)(self._supervisor.check)
            with _despite_outage():
                async with app.open_async():
                    await self._take_until_failure(app)
            await asyncio.sleep(1)

    async def _take_until_failure(self, app: procrastinate.App) -> None:
        """It starts again for each new agent, since procrastinate's queues are fixed."""
        while True:
            self._has_new_agent.clear()
            kinds = ((jobs.RUN, self._at_once), (jobs.CHECK, CHECKS_AT_ONCE))
            taking = asyncio.create_task(_until_one_ends(*(self._take(app, *kind) for kind in kinds)))
            waiting = asyncio.create_task(self._has_new_agent.wait())
            try:
                done, _ = await asyncio.wait([taking, waiting], return_when=asyncio.FIRST_COMPLETED)
            finally:
                waiting.cancel()
                taking.cancel()
                await asyncio.wait([taking])
            if taking in done:
                return taking.result()

    async def _take(self, app: procrastinate.App, job: str, at_once: int) -> None:
        # It ends only when it fails, and its own clean-up can fail in other ways after that.
        with contextlib.suppress(procrastinate.exceptions.ProcrastinateException):
            await app.run_worker_async(
                name=job,
                queues=[jobs.queue(job, name) for name in ("", *self._hosts)],  # none would mean all
                concurrency=at_once,
                delete_jobs="always",
                fetch_job_polling_interval=1,
                shutdown_graceful_timeout=1,
                install_signal_handlers=False,
            )


async def _until_one_ends(*duties: Coroutine[Any, Any, None]) -> None:
    """The rest are cancelled. They are waited for only in an orderly end: in an outage they could take long."""
    tasks = [asyncio.create_task(duty) for duty in duties]
    done: set[asyncio.Task[None]] = set()
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        if not done:
            await asyncio.wait(tasks, timeout=GRACE_SECONDS / 3)
    done.pop().result()


@contextlib.contextmanager
def _despite_outage() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not outages.is_outage(error):
            raise


def _exit_within(seconds: float, status: int) -> threading.Timer:
    timer = threading.Timer(seconds, os._exit, [status])
    timer.daemon = True
    timer.start()
    return timer


async def _watch(host: AgentHost, has_offered: asyncio.Event) -> None:
    await has_offered.wait()
    await host.watch()


async def _tidy(
    servers: PreloadServers, hosts: list[AgentHost], has_offered: asyncio.Event, ready: Callable[[], None]
) -> None:
    """An agent whose import hangs must not keep the others from being used."""
    loads = [asyncio.create_task(host.has_loaded.wait()) for host in hosts] or [asyncio.create_task(has_offered.wait())]
    if loads:
        await asyncio.wait(loads, timeout=4 * SLOW_AGENT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(asyncio.gather(*loads), SLOW_AGENT_SECONDS)
    ready()
    while True:
        await asyncio.sleep(3)
        await servers.stop_unused()
