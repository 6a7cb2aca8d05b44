"""Runs a LangGraph graph until it ends, through its interrupts and static breakpoints."""

from __future__ import annotations

import asyncio
from typing import Any

from langgraph.types import Command

from forkpoint.approvals.pause_gate import COMPILED_BREAKPOINT, SETTLE_SECONDS
from forkpoint.integrations.langgraph import async_detection, step_summaries, store_log
from forkpoint.integrations.langgraph.graph_session import GraphSession
from forkpoint.integrations.langgraph.internals import compatibility
from forkpoint.integrations.loaded_agent import LoadedAgent
from forkpoint.store import langgraph_names


def run(session: GraphSession, loaded: LoadedAgent) -> tuple[Any, str]:
    """Returns the graph's output, and a line that sums it up."""
    graph = loaded.subject.copy(
        {"checkpointer": session.saver, "store": store_log.attach(session, loaded.subject.store)}
    )
    is_async = loaded.is_async or async_detection.needs_async(graph)
    while True:
        entry = _entry(session, loaded)
        session.start_over()
        output = _invoke(graph, entry, loaded, is_async)
        root = session.activity.root
        assert root and root.info
        if root.info.next:
            session.graph_variables.interrupted(root)
        if interrupts := isinstance(output, dict) and output.get(langgraph_names.INTERRUPT):
            session.count_open_step()
            if is_async:
                loaded.runner.run(_let_calls_end(session))
            session.effects.note_interruption()
            session.questions.ask(interrupts)
            if session.run.replay.is_test:
                session.follower.finish_asking(session.timeline.head or 0)
            elif not session.run.replay.answers_itself:
                session.gate.park()
        elif not root.info.next:
            return output, step_summaries.of_output(output)
        elif session.gate.paused_at != session.timeline.head and not session.run.replay.answers_itself:
            session.effects.note_interruption()
            session.gate.pause(COMPILED_BREAKPOINT)
        session.gate.paused_at, session.was_interrupted = None, True


def _entry(session: GraphSession, loaded: LoadedAgent) -> Any:
    if pending := session.reader.pending_input(session.run.id):
        return loaded.input(pending[0])
    answers = session.questions.take_news()
    session.was_interrupted |= answers is not None
    return Command(resume=answers) if answers else None


async def _let_calls_end(session: GraphSession) -> None:
    """`gather` raises the first interrupt while the other tools still run. Left behind, they would run twice."""
    moves = None
    while session.activity.is_calling() or moves != session.activity.moves:
        moves = session.activity.moves
        await asyncio.sleep(SETTLE_SECONDS)


def _invoke(graph: Any, entry: Any, loaded: LoadedAgent, is_async: bool) -> Any:
    # `invoke`, unlike `stream(subgraphs=True)`, leaves sync nodes on the thread that imported them.
    options = {
        **compatibility.context_option(graph, compatibility.context_or_defaults(loaded.subject, loaded.context)),
        **loaded.options,
    }
    if is_async:
        return loaded.runner.run(graph.ainvoke(entry, loaded.config, **options))
    return graph.invoke(entry, loaded.config, **options)
