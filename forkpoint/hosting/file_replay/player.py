"""Carries out one job in this process, and sends back its run."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, NoReturn

from forkpoint.edits import operations
from forkpoint.forking.fork_request import ForkRequest
from forkpoint.hosting import fork_check, sandbox_setting
from forkpoint.hosting.file_replay import jobs, source_lines
from forkpoint.hosting.file_replay.jobs import Job, Played
from forkpoint.hosting.loading import agent_setup, run_resources
from forkpoint.hosting.loading.agent_setup import FoundTarget
from forkpoint.hosting.process import run_driver
from forkpoint.integrations import agent_tools
from forkpoint.integrations.files import run_files
from forkpoint.integrations.langgraph.graph_session import GraphSession
from forkpoint.integrations.loaded_agent import LoadedAgent
from forkpoint.replay.ruled_decisions import RuledDecisions
from forkpoint.store.calls import CallKey
from forkpoint.store.memory import writer as memory_writer
from forkpoint.store.memory.reader import MemoryReader
from forkpoint.store.memory.writer import MemoryWriter


class Player:
    """It is its writer's `FailurePolicy` too. Memory has no outage, so only the end of the run matters there."""

    def __init__(self, job: Job, found: FoundTarget, finish: Callable[[str], NoReturn]) -> None:
        """`finish` gets the packed result, and ends the process."""
        self._job, self._found, self._finish = job, found, finish
        self._reader, self._contents = MemoryReader(job.file, job.beside), job.file.runs[job.run]
        self._given_blobs = set(job.file.blobs)
        self._graph: Any = None

    def play(self) -> NoReturn:
        job, reader = self._job, self._reader
        run = run_driver.read_run(reader, job.run)
        if job.judging:
            from forkpoint.hosting.checks import judge  # few jobs need it

            verdict = judge.verdict(self._found, reader, run, job.judging)
            self._finish(jobs.packed(Played(replace(job.file, runs={}, blobs={}), "", [], verdict)))
        if job.edits is not None:
            self._seed(job.edits)
        self._contents.run.status = "running"
        writer = MemoryWriter(reader, job.run, self)
        session = GraphSession(writer, reader, writer, self._park)
        if job.rules:
            recorded = [it for other in job.rules.recorded for it in reader.approvals(other, status="decided")]
            ruled = RuledDecisions(reader, session.run, job.rules.by_name, lambda: recorded)
            session.approvals.decided_already = ruled.of
        follow_files = functools.partial(run_files.follow, session, writer, reader)
        run_driver.carry_out(session, self._found, follow_files, job.rules is None, when_open=self._note_graph)
        self.leave()

    def _seed(self, edits: list[Any]) -> None:
        run = self._reader.run(self._job.run)
        row = self._job.file.timeline(str(run.parent))[run.forked_at or 0]
        if run.sandbox:
            sandbox_setting.switch_on(run.sandbox)
        supplies = run_resources.for_check(self._reader, run, row)
        with agent_setup.open_agent(self._found, run.config, run.context, supplies) as loaded:
            run_driver.prepare_check()
            fork, _ = fork_check.check(
                self._reader, loaded, row, ForkRequest(operations.parse(edits), False, False, None, [])
            )
        memory_writer.add_fork(self._reader, replace(fork, answer=run.replay.answer).records(run, "running"))

    def _note_graph(self, loaded: LoadedAgent) -> None:
        self._graph = loaded.subject

    def _park(self) -> None:
        if self._reader.approvals(self._job.run, status="pending"):
            self.leave()
        self._contents.run.status = "running"

    def leave(self, error: str = "") -> NoReturn:
        with self._reader.lock:  # it is never let go, so no other thread adds a record
            memory_writer.store_blobs(self._reader)
            has_left = self._contents.run.departure is not None
            source = source_lines.of_departure(self._contents, self._found, self._graph) if has_left else ""
            blobs = {key: it for key, it in self._job.file.blobs.items() if key not in self._given_blobs}
            added = replace(self._job.file, runs={self._job.run: self._contents}, blobs=blobs)
            self._finish(jobs.packed(Played(added, source, agent_tools.names() if self._job.rules else [])))

    def stop(self) -> NoReturn:
        self.leave()

    def protecting(self, call: CallKey | None = None) -> AbstractContextManager[None]:
        return contextlib.nullcontext()

    def give_up_enclosing(self) -> None:
        pass

    def on_outage(self, error: BaseException) -> None:
        pass
