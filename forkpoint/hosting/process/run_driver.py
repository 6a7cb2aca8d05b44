"""Carries out one run in a process of its own, whichever store that run is in."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable
from typing import Any

from forkpoint.errors import MissingSecretError
from forkpoint.hosting import sandbox_setting
from forkpoint.hosting.loading import agent_description, agent_setup, run_resources
from forkpoint.hosting.loading.agent_setup import FoundTarget
from forkpoint.hosting.process import terminal_hints
from forkpoint.hosting.process.output_capture import OUTPUT
from forkpoint.integrations import network_guard, process_warnings, versions
from forkpoint.integrations.langgraph import driver as graph_driver
from forkpoint.integrations.langgraph.graph_session import GraphSession
from forkpoint.integrations.loaded_agent import LoadedAgent
from forkpoint.integrations.outside.compiled.watch import COMPILED
from forkpoint.masking import RESTORER, SECRETS, sealed_text
from forkpoint.recording.kept_answers import KEPT
from forkpoint.recording.variables import discovery
from forkpoint.store.protocols import PagesToWake, Reader
from forkpoint.store.runs import RunFacts, RunRecord

_AGENT_DRIVER = "forkpoint.integrations.smolagents.driver"


def prepare_process() -> None:
    """Call it before the agent is imported."""
    os.register_at_fork(after_in_child=_let_go)
    terminal_hints.explain_reads(_warn_of_read)
    KEPT.is_on = KEPT.is_loading = True
    COMPILED.prepare()


def prepare_check() -> None:
    """Call it before a fork is checked."""
    if agent_driver := sys.modules.get(_AGENT_DRIVER):
        agent_driver.prepare_check()


def warm_up(found: FoundTarget) -> None:
    """Does beforehand some of what each run of that agent would."""
    versions.untested()
    discovery.warm_up(found.subject, _folders(found))


def _folders(found: FoundTarget) -> list[str]:
    return [os.path.normpath(it) for it in found.target.folders if it]


def carry_out(
    session: GraphSession,
    found: FoundTarget,
    follow_files: Callable[[], None],
    is_drawn: bool,
    before_end: Callable[[], None] = lambda: None,
    when_open: Callable[[LoadedAgent], None] = lambda loaded: None,
) -> None:
    run = session.run
    OUTPUT.pull()
    OUTPUT.listener, session.output.pull = _print, OUTPUT.pull
    if run.replay.is_strict and not run.replay.allow_network:
        network_guard.guard(session.activity, session.refuse)
    with session.recording(owns_process=True):
        try:
            follow_files()
            COMPILED.follow(session)
            if run.sandbox:
                sandbox_setting.switch_on(run.sandbox)
            with agent_setup.open_agent(found, run.config, run.context, run_resources.for_run(session)) as loaded:
                KEPT.is_loading = False
                when_open(loaded)
                session.graph_variables.begin(loaded.subject, _folders(found))
                output, gist = _drive(session, loaded, is_drawn)
        except BaseException as error:
            before_end()
            _store_news(session)
            session.fail(error)
        else:
            before_end()
            _store_news(session)
            session.finish(output, gist)


def _store_news(session: GraphSession) -> None:
    if KEPT.has_news:
        with session.writer.commit(PagesToWake.NOBODY, durable=False):
            _store_kept_answers(session)


def _store_kept_answers(session: GraphSession) -> None:
    session.writer.add_facts(RunFacts(kept_answers=KEPT.cell(session.codec, session.run.kept_answers)))


def read_run(reader: Reader, key: str) -> RunRecord:
    """Also learns the secrets in its settings, and in its ancestors': an inherited state may hold a replaced key."""
    run = reader.run(key)
    if run.parent:
        read_run(reader, run.parent)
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
        _store_kept_answers(session)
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
