"""Agent processes for a command, which has no worker."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from forkpoint.errors import ForkpointError, LoadError, NotFoundError, nearest
from forkpoint.hosting import orders
from forkpoint.hosting.loading.target import Target
from forkpoint.hosting.process.exits import describe_exit
from runs import interpreter
from runs.models import Agent
from runs.queries import agents
from runs.worker import recorded_agents, wanted_code
from runs.worker.agent_hosts import AgentHost, PreloadServers
from runs.worker.processes import AgentProcess


class CommandProcesses:
    def __init__(self, runner: asyncio.Runner, servers: PreloadServers, database: str) -> None:
        self._runner, self._servers, self._database = runner, servers, database

    @contextmanager
    def process(self, name: str, guard: orders.Guard, recipe: str | None = None) -> Iterator[AgentProcess]:
        """Of the agent, from where `serve` or `worker` last found it. It changes no file of the working folder."""
        agent = agents.known(name)
        if agent is None:
            known = Agent.objects.values_list("name", flat=True)
            raise NotFoundError(f"No agent {name!r} has been served with this data. {nearest(name, known)}")
        target = recorded_agents.here(Target(**agent.target), [], interpreter.choose(None))
        host = AgentHost(target, self._servers, self._database)
        try:
            process = self._runner.run(host.take(guard, wanted_code.of(recipe, None)))
        except LoadError as error:
            raise LoadError(f"{name} does not load. {error}") from error
        try:
            yield process
        finally:
            host.stop()

    def ask(self, process: AgentProcess, order: orders.Order) -> Any:
        event = self._runner.run(process.ask(order))
        if event.get("error") or event["event"] not in ("answered", "done"):
            raise ForkpointError(event.get("error") or describe_exit(event))
        return event.get("answer")


@contextmanager
def started(database: str) -> Iterator[CommandProcesses]:
    with asyncio.Runner() as runner:
        servers = PreloadServers()
        try:
            yield CommandProcesses(runner, servers, database)
        finally:
            runner.run(servers.stop())
