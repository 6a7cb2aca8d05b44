"""One agent process. It loads its target, answers the worker's orders, and records at most one run."""

from __future__ import annotations

import atexit
import contextlib
import dataclasses
import functools
import gc
import io
import os
import threading
from collections.abc import Callable
from typing import Any, NoReturn

import psycopg

from forkpoint.edits import operations
from forkpoint.errors import ForkpointError, NotFoundError, UnavailableError
from forkpoint.forking.fork_request import ForkRequest
from forkpoint.hosting import fork_check, orders, sandbox_setting
from forkpoint.hosting.loading import agent_description, agent_setup, run_resources, source_files, target_lookup
from forkpoint.hosting.loading.agent_setup import FoundTarget
from forkpoint.hosting.loading.recorded_code import RecordedCode
from forkpoint.hosting.loading.run_resources import RunResources
from forkpoint.hosting.loading.target import Target
from forkpoint.hosting.process import loading_rules, restart_request, run_driver
from forkpoint.hosting.process.libraries.early_imports import EarlyImport
from forkpoint.hosting.process.libraries.import_follower import ImportFollower
from forkpoint.hosting.process.outage_policy import ExitOnOutagePolicy
from forkpoint.hosting.process.preloaded_libraries import PreloadedLibraries
from forkpoint.hosting.process.source_keeper import SNAPSHOTS, SourceKeeper
from forkpoint.hosting.process.spare_connection import SpareConnection
from forkpoint.hosting.process.worker_socket import WorkerSocket
from forkpoint.integrations import process_warnings
from forkpoint.integrations.files import process_files, run_files
from forkpoint.integrations.files.process_files import PROCESS
from forkpoint.integrations.langgraph import factory_store
from forkpoint.integrations.langgraph.graph_session import GraphSession
from forkpoint.integrations.langgraph.memory_store import MemoryStore
from forkpoint.integrations.mcp.connections import ServerConnection, ServerError, server_error_in
from forkpoint.integrations.outside.compiled import library_loads
from forkpoint.integrations.outside.compiled.watch import COMPILED
from forkpoint.masking import SECRETS, outlines, sealed_text
from forkpoint.masking.keys import Key
from forkpoint.recording.source.loaded_files import LOADED
from forkpoint.replay.loading_guard import LOADING, Refusal
from forkpoint.store import store_views
from forkpoint.store.checks import Judging
from forkpoint.store.postgres import outages, resource_errors
from forkpoint.store.postgres.connection import Database
from forkpoint.store.postgres.controls import PostgresControls
from forkpoint.store.postgres.files import PostgresFileReader
from forkpoint.store.postgres.reader import PostgresReader
from forkpoint.store.postgres.run_creator import PostgresRunCreator
from forkpoint.store.postgres.writer import PostgresWriter
from forkpoint.text import storable

CLEAN_UP_SECONDS = 5
IDLE_SECONDS = 0.05


def main(libraries: PreloadedLibraries, early: list[EarlyImport], worker: WorkerSocket, order: orders.Load) -> NoReturn:
    def import_anew(at: int) -> NoReturn:
        worker.send("import_anew", at=at)
        worker.leave()

    target = Target(**order.target)
    recorded = RecordedCode(**order.recorded_code) if order.recorded_code else None
    target = recorded.aimed(target) if recorded else target
    source_files.ignore_bytecode_of(target.folders)
    files = source_files.SourceFiles(target.folders, [target.source] if target.is_file else [])
    follower = ImportFollower(early, libraries, import_anew)
    child = _AgentProcess(worker, order.database, target.name, files, recorded)
    run_driver.prepare_process()
    LOADING.warn = process_warnings.add
    if order.guard:
        child.guard(orders.Guard(**order.guard))
    SECRETS.keys = [Key(bytes.fromhex(it)) for it in order.keys]
    order.keys.clear()
    worker.with_each_event = lambda: {"secrets": outlines.of(SECRETS)}
    SECRETS.learn_environment()
    PROCESS.enter(target.root, order.is_for_fork)
    if order.may_become_fork:
        library_loads.start_barrier_when_needed()
    LOADED.is_elsewhere = process_files.is_own
    LOADED.listen([os.path.normpath(it) for it in target.folders if it])
    try:
        if recorded and (overlay := process_files.overlay()):
            files.stop()  # no edit makes this process out of date
            files.stamps.clear()
            recorded.lay_over(overlay)
        if sandbox := sandbox_setting.required():  # for an agent that runs on import
            sandbox_setting.switch_on(sandbox)
        with restart_request.if_needed(worker, libraries, order) as check_restart, follower.following():
            if target.setup:  # it may do anything before the project's first import
                follower.stop()
            target_lookup.load(target, functools.partial(child.serve, follower, check_restart))
    except BaseException as error:
        if not child.has_loaded:
            files.stop()
            SECRETS.learn_environment()
            reason, may_pass = storable(target_lookup.explain(error)), bool(server_error_in(error))
            worker.send("failed", error=reason, may_pass=may_pass, **child.facts())
    atexit._run_exitfuncs()
    _flush_files()
    worker.leave()


class _AgentProcess:
    def __init__(
        self,
        worker: WorkerSocket,
        database: str,
        agent: str,
        files: source_files.SourceFiles,
        recorded: RecordedCode | None,
    ) -> None:
        self._agent, self._is_warm = agent, False
        self._worker, self._address, self._files, self._recorded = worker, database, files, recorded
        self._standby, self.has_loaded = SpareConnection(database), False

    def guard(self, guard: orders.Guard) -> None:
        LOADING.guard(functools.partial(loading_rules.read, self._address, self._agent, guard), self._refuse)
        COMPILED.trust(guard.has_live_tools)

    def facts(self) -> dict[str, Any]:
        """What the worker must know in order to use this process again, or to load a spare one."""
        return {
            "was_stopped": COMPILED.has_refused_unasked(),
            "stamps": dict(self._files.stamps),
            "uses_mcp": ServerConnection.has_been_made,
            "writes_files": PROCESS.writes_files(),
            "reaches_out": LOADING.has_reached_out,
        }

    def _refuse(self, refusal: Refusal) -> NoReturn:
        said = {"error": SECRETS.mask(refusal.sentence), "permission": refusal.permission}
        self._worker.send("stopped", **said, **self.facts())
        self._worker.leave()

    def serve(self, follower: ImportFollower, check_restart: Callable[[], None], found: FoundTarget) -> None:
        follower.stop()
        check_restart()
        self.has_loaded = True
        SECRETS.learn_environment()
        self._worker.send(
            "loaded",
            **self.facts(),
            code="" if self._recorded else self._files.digest(),
            is_script=found.call is not None,
            is_factory=agent_setup.kind_of(found.subject) is None,
            imports=list(map(dataclasses.asdict, follower.slow_imports())),
        )
        while not isinstance(order := self._next_order(found), orders.Run):
            try:
                answer = self._answer(found, order)
            except ForkpointError as error:
                details = {"status": error.status, "path": error.path, "may_pass": isinstance(error, ServerError)}
                self._worker.send("refused", error=storable(str(error)), **self.facts(), **details)
            except BaseException as error:
                shortage = resource_errors.cause_of(error)
                reason, may_pass = (
                    shortage or storable(target_lookup.explain(error)),
                    bool(shortage or server_error_in(error)),
                )
                self._worker.send(
                    "refused", error=reason, status=503 if shortage else 422, may_pass=may_pass, **self.facts()
                )
            else:
                self._worker.send("answered", answer=answer, **self.facts())
        self._files.stop()
        self._run(found, order)

    def _next_order(self, found: FoundTarget) -> orders.Order:
        COMPILED.rest()
        if self._worker.stays_quiet(IDLE_SECONDS):
            self._standby.prepare()
            SNAPSHOTS.prepare(SECRETS)
            if not self._is_warm:
                self._is_warm = True
                run_driver.warm_up(found)
        return self._worker.receive()

    def _answer(self, found: FoundTarget, order: orders.Order) -> Any:
        if isinstance(order, (orders.CheckFork, orders.Judge)):
            self.guard(order.guard)
        COMPILED.wake()
        if isinstance(order, orders.Import):
            return self._import(found, order)
        if isinstance(order, orders.Judge):
            return self._judge(found, order)
        return self._fork(found, order) if isinstance(order, orders.CheckFork) else self._describe(found)

    def _import(self, found: FoundTarget, order: orders.Import) -> Any:
        from forkpoint.hosting.thread_import.importer import Importer  # few processes need it

        database = Database(self._address)
        given = self._without_run(found)
        with database.connection, agent_setup.open_agent(found, order.config, order.context, given) as loaded:
            return Importer(database.codec, loaded, order).run(PostgresRunCreator(database))

    def _judge(self, found: FoundTarget, order: orders.Judge) -> Any:
        from forkpoint.hosting.checks import judge  # few processes need it

        PROCESS.become_fork()
        reader = PostgresReader(self._standby.take())
        run = dataclasses.replace(run_driver.read_run(reader, order.run), recipe=order.recipe)
        return vars(judge.verdict(found, reader, run, Judging(**order.judging)))

    def _describe(self, found: FoundTarget) -> dict[str, Any]:
        with agent_setup.open_agent(found, {}, None, self._without_run(found)) as loaded:
            return dict(SECRETS.mask_json(agent_description.describe(loaded, found)))  # a default may be a key

    def _without_run(self, found: FoundTarget) -> RunResources:
        """For describing an agent or importing its threads. A factory sees the Store that a new run would."""

        def load(memory: MemoryStore) -> None:
            database, owner = Database(self._address), store_views.owner_of(found.target.name, None, False)
            with database.connection:
                factory_store.load_view(memory, PostgresReader(database), [[owner, store_views.EVERYTHING]])

        return RunResources("", "", lambda given: factory_store.show(given, load))

    def _fork(self, found: FoundTarget, order: orders.CheckFork) -> Any:
        PROCESS.become_fork()
        database = self._standby.take()
        with contextlib.ExitStack() as stack:
            stack.callback(database.connection.close)
            reader = PostgresReader(database)
            run, row = (
                dataclasses.replace(run_driver.read_run(reader, order.run), **order.settings or {}),
                reader.row(order.checkpoint),
            )
            if run.sandbox:
                sandbox_setting.switch_on(run.sandbox)
            with agent_setup.open_agent(
                found, run.config, run.context, run_resources.for_check(reader, run, row)
            ) as loaded:
                run_driver.prepare_check()
                edits = operations.parse(sealed_text.unsealed(order.edits))
                asked = ForkRequest(edits, order.reroute, order.status is None, order.call, order.tools, order.reply)
                fork_check.check_providers(loaded, order.models)
                fork, missing = fork_check.check(reader, loaded, row, asked)
                if order.status is None:
                    fork.edited.notes.extend(self._recorded.doubts() if self._recorded else ())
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
            run = run_driver.read_run(reader := PostgresReader(database), order.run)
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
        library_loads.stop()
        if session.run.parent:
            self.guard(orders.Guard(order.run, is_its_own=True))
        else:
            LOADING.release()
        source = SourceKeeper(session, found.target, self._recorded)

        def before_end() -> None:
            _flush_files()
            source.finish()

        run_driver.carry_out(session, found, follow_files, order.is_drawn, before_end, lambda loaded: source.begin())
        patience = threading.Timer(CLEAN_UP_SECONDS, self._worker.leave)  # for the script's `with` blocks and atexit
        patience.daemon = True
        patience.start()


def _flush_files() -> None:
    """The process is killed, not ended, so files that the agent left open would lose their last lines."""
    for item in gc.get_objects():
        if type(item) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with contextlib.suppress(Exception):
                item.flush()
