"""One agent process. It loads its target, answers the worker's orders, and records at most one run."""

from __future__ import annotations

import atexit
import contextlib
import dataclasses
import functools
import gc
import io
import os
import sys
import threading
from collections.abc import Callable
from typing import Any, NoReturn

import psycopg

from forkpoint.edits import operations
from forkpoint.errors import ForkpointError, MissingSecretError, NotFoundError, UnavailableError
from forkpoint.forking.fork_request import ForkRequest
from forkpoint.hosting import fork_check, orders, sandbox_setting
from forkpoint.hosting.loading import agent_description, agent_setup, run_resources, source_files, target_lookup
from forkpoint.hosting.loading.agent_setup import FoundTarget
from forkpoint.hosting.loading.target import Target
from forkpoint.hosting.process import restart_request, terminal_hints
from forkpoint.hosting.process.outage_policy import ExitOnOutagePolicy
from forkpoint.hosting.process.output_capture import OUTPUT
from forkpoint.hosting.process.preloaded_libraries import PreloadedLibraries
from forkpoint.hosting.process.spare_connection import SpareConnection
from forkpoint.hosting.process.worker_socket import WorkerSocket
from forkpoint.integrations import network_guard, process_warnings, versions
from forkpoint.integrations.files import run_files
from forkpoint.integrations.files.process_files import PROCESS
from forkpoint.integrations.langgraph import driver as graph_driver
from forkpoint.integrations.langgraph.graph_session import GraphSession
from forkpoint.integrations.loaded_agent import LoadedAgent
from forkpoint.integrations.mcp.connections import ServerConnection, ServerError, server_error_in
from forkpoint.masking import RESTORER, SECRETS, sealed_text
from forkpoint.masking.keys import Key
from forkpoint.store.postgres import outages, resource_errors
from forkpoint.store.postgres.connection import Database
from forkpoint.store.postgres.controls import PostgresControls
from forkpoint.store.postgres.files import PostgresFileReader
from forkpoint.store.postgres.reader import PostgresReader
from forkpoint.store.postgres.run_creator import PostgresRunCreator
from forkpoint.store.postgres.writer import PostgresWriter
from forkpoint.store.protocols import Reader
from forkpoint.store.runs import RunFacts, RunRecord
from forkpoint.text import storable

CLEAN_UP_SECONDS = 5
IDLE_SECONDS = 0.05
_AGENT_DRIVER = "forkpoint.integrations.smolagents.driver"


def main(libraries: PreloadedLibraries, worker: WorkerSocket) -> NoReturn:
    worker.send("started", pid=os.getpid())
    order = worker.receive()
    assert isinstance(order, orders.Load)
    target = Target(**order.target)
    folders = [target.root, *target.paths, *([os.path.dirname(target.source)] if target.is_file else [])]
    source_files.ignore_bytecode_of(folders)
    files = source_files.SourceFiles(folders, [target.source] if target.is_file else [])
    child = _AgentProcess(worker, order.database, files)
    os.register_at_fork(after_in_child=_let_go)
    terminal_hints.explain_reads(_warn_of_read)
    SECRETS.keys = [Key(bytes.fromhex(it)) for it in order.keys]
    order.keys.clear()
    SECRETS.learn_environment()
    PROCESS.enter(target.root, order.is_for_fork)
    try:
        if sandbox_setting.is_required():  # for an agent that runs on import
            sandbox_setting.switch_on()
        with restart_request.if_needed(worker, libraries, order) as check_restart:
            target_lookup.load(target, functools.partial(child.serve, check_restart))
    except BaseException as error:
        if not child.has_loaded:
            files.stop()
            SECRETS.learn_environment()
            reason, may_pass = storable(target_lookup.explain(error)), bool(server_error_in(error))
            worker.send("failed", error=reason, stamps=files.stamps, may_pass=may_pass)
    atexit._run_exitfuncs()
    _flush_files()
    worker.leave()


class _AgentProcess:
    def __init__(self, worker: WorkerSocket, database: str, files: source_files.SourceFiles) -> None:
        self._worker, self._address, self._files = worker, database, files
        self._standby, self.has_loaded = SpareConnection(database), False

    def serve(self, check_restart: Callable[[], None], found: FoundTarget) -> None:
        check_restart()
        self.has_loaded = True
        SECRETS.learn_environment()
        self._worker.send(
            "loaded",
            stamps=dict(self._files.stamps),
            code=self._files.digest(),
            is_script=found.call is not None,
            is_factory=agent_setup.kind_of(found.subject) is None,
            uses_mcp=ServerConnection.has_been_made,
            writes_files=PROCESS.has_written,
        )
        while not isinstance(order := self._next_order(), orders.Run):
            try:
                answer = self._answer(found, order)
            except ForkpointError as error:
                details = {"status": error.status, "path": error.path, "may_pass": isinstance(error, ServerError)}
                self._worker.send("refused", error=storable(str(error)), stamps=dict(self._files.stamps), **details)
            except BaseException as error:
                shortage = resource_errors.cause_of(error)
                reason, may_pass = (
                    shortage or storable(target_lookup.explain(error)),
                    bool(shortage or server_error_in(error)),
                )
                self._worker.send("refused", error=reason, status=503 if shortage else 422, may_pass=may_pass)
            else:
                done = {"uses_mcp": ServerConnection.has_been_made, "writes_files": PROCESS.has_written}
                self._worker.send("answered", answer=answer, stamps=dict(self._files.stamps), **done)
        self._files.stop()
        self._run(found, order)

    def _next_order(self) -> orders.Order:
        if self._worker.stays_quiet(IDLE_SECONDS):
            self._standby.prepare()
        return self._worker.receive()

    def _answer(self, found: FoundTarget, order: orders.Order) -> Any:
        if isinstance(order, orders.Import):
            return self._import(found, order)
        return self._fork(found, order) if isinstance(order, orders.CheckFork) else self._describe(found)

    def _import(self, found: FoundTarget, order: orders.Import) -> Any:
        from forkpoint.hosting.thread_import.importer import Importer  # few processes need it

        database = Database(self._address)
        given = run_resources.without_run(self._address, found.target.name)
        with database.connection, agent_setup.open_agent(found, order.config, order.context, given) as loaded:
            return Importer(database.codec, loaded, order).run(PostgresRunCreator(database))

    def _describe(self, found: FoundTarget) -> dict[str, Any]:
        with agent_setup.open_agent(
            found, {}, None, run_resources.without_run(self._address, found.target.name)
        ) as loaded:
            return dict(SECRETS.mask_json(agent_description.describe(loaded, found)))  # a default may be a key

    def _fork(self, found: FoundTarget, order: orders.CheckFork) -> Any:
        PROCESS.become_fork()
        database = self._standby.take()
        with contextlib.ExitStack() as stack:
            stack.callback(database.connection.close)
            reader = PostgresReader(database)
            run, row = (
                dataclasses.replace(_read_run(reader, order.run), **order.settings or {}),
                reader.row(order.checkpoint),
            )
            if run.is_sandboxed:
                sandbox_setting.switch_on()
            with agent_setup.open_agent(
                found, run.config, run.context, run_resources.for_check(reader, run, row)
            ) as loaded:
                if agent_driver := sys.modules.get(_AGENT_DRIVER):
                    agent_driver.prepare_check()
                edits = operations.parse(sealed_text.unsealed(order.edits))
                asked = ForkRequest(edits, order.reroute, order.status is None, order.call, order.tools)
                fork, missing = fork_check.check(reader, loaded, row, asked)
                if order.status is None:
                    return {**fork.preview(), "missing_secrets": missing}
                if not PostgresRunCreator(database).add_fork(fork.records(run, order.status)):
                    raise UnavailableError("The request for this fork was given up.")
                database.codec.decoded = fork.edited.untouched
                self._standby.give_back(database)
                stack.pop_all()
                return {}

    def _session(self, order: orders.Run) -> tuple[GraphSession, Callable[[], None]]:
        """The session, and what makes it follow the run's files."""
        policy = ExitOnOutagePolicy(self._worker)
        try:
            database = self._standby.take()
            run = _read_run(reader := PostgresReader(database), order.run)
            writer = PostgresWriter(database, run, order.holder, policy)
            session = GraphSession(writer, reader, PostgresControls(database, run), self._worker.park)
            return session, functools.partial(run_files.follow, session, writer, PostgresFileReader(database))
        except NotFoundError:
            policy.leave()
        except psycopg.Error as error:
            if not outages.is_outage(error):
                policy.leave(f"The run could not be read: {error}")
            policy.on_outage(error)
            policy.stop()

    def _run(self, found: FoundTarget, order: orders.Run) -> None:
        session, follow_files = self._session(order)
        run = session.run
        OUTPUT.pull()
        OUTPUT.listener, session.output.pull = _print, OUTPUT.pull
        if run.replay.is_strict and not run.replay.allow_network:
            network_guard.guard(session.activity, session.refuse)
        with session.recording(owns_process=True):
            try:
                follow_files()
                if run.is_sandboxed:
                    sandbox_setting.switch_on()
                with agent_setup.open_agent(found, run.config, run.context, run_resources.for_run(session)) as loaded:
                    output, gist = _drive(session, loaded, order.is_drawn)
            except BaseException as error:
                _flush_files()
                session.fail(error)
            else:
                _flush_files()
                session.finish(output, gist)
        patience = threading.Timer(CLEAN_UP_SECONDS, self._worker.leave)  # for the script's `with` blocks and atexit
        patience.daemon = True
        patience.start()


def _read_run(reader: Reader, key: str) -> RunRecord:
    """Also learns the secrets in its settings, and in its ancestors': an inherited state may hold a replaced key."""
    run = reader.run(key)
    if run.parent:
        _read_run(reader, run.parent)
    for part, settings in (("config", run.config), ("context", run.context)):
        with contextlib.suppress(MissingSecretError):  # if the run needs it, opening its agent says so
            SECRETS.learn_settings(part, sealed_text.unsealed(settings))
    RESTORER.choices = run.secret_choices
    return run


def _drive(session: GraphSession, loaded: LoadedAgent, is_drawn: bool) -> tuple[Any, str]:
    with session.writer.commit(durable=False):
        if not is_drawn:  # a factory's graph, or today's, may not be the one on the Agents page
            session.writer.add_facts(RunFacts(graphs=agent_description.graphs_of(loaded)))
        session.seal_typed_secrets()
    if session.run.policy.tools or session.run.policy.nodes:
        with session.writer.commit(durable=False):
            session.writer.add_facts(RunFacts(holdable=agent_description.holdable(loaded)))
    for sentence in (*versions.untested(), *loaded.warnings):
        session.warn(sentence)
    process_warnings.pass_to(_warn)
    agent_driver: Any = sys.modules.get(_AGENT_DRIVER)
    if agent_driver:
        agent_driver.prepare(session)
    driver = agent_driver if loaded.kind == "smolagents" else graph_driver
    return driver.run(session, loaded)  # type: ignore[no-any-return]


def _print(text: str) -> None:
    if session := GraphSession.current():
        session.output.print(text)


def _warn(sentence: str) -> None:
    if session := GraphSession.current():
        session.warn(sentence)


def _warn_of_read(sentence: str) -> bool:
    """Only within a step: a script may well read until its input ends."""
    session = GraphSession.current()
    if session is None or session.activity.task() is None:
        return False
    session.warn(sentence)
    return True


def _let_go() -> None:
    """A process that the agent forks must not use this one's connection. What it prints is still caught."""
    OUTPUT.passes_on = True
    if session := GraphSession.current():
        session.is_open = False


def _flush_files() -> None:
    """The process is killed, not ended, so files that the agent left open would lose their last lines."""
    for item in gc.get_objects():
        if type(item) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with contextlib.suppress(Exception):
                item.flush()
