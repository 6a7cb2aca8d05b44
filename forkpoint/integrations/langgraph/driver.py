"""Runs a LangGraph graph until it ends, through its interrupts and static breakpoints."""

from __future__ import annotations

import asyncio
from typing import Any

from langgraph.types import Command

from forkpoint.hosting.loading.agent_setup import LoadedAgent
from forkpoint.integrations.langgraph import async_detection, internals, step_summaries, store_log
from forkpoint.integrations.langgraph.internals import compatibility
from forkpoint.recording.pause_gate import COMPILED_BREAKPOINT, SETTLE_SECONDS
from forkpoint.recording.session import Session


def run(session: Session, opened: LoadedAgent) -> tuple[Any, str]:
    """Returns the graph's output, and a line that sums it up."""
    graph = opened.subject.copy(
        {"checkpointer": session.saver, "store": store_log.attach(session, opened.subject.store)}
    )
    is_async = opened.is_async or async_detection.needs_async(graph)
    while True:
        entry = _entry(session, opened)
        session.start_over()
        output = _invoke(graph, entry, opened, is_async)
        root = session.activity.root
        assert root and root.mark
        if interrupts := isinstance(output, dict) and output.get(internals.INTERRUPT):
            session.count_open_step()
            if is_async:
                opened.runner.run(_let_calls_end(session))
            session.questions.ask(interrupts)
            if not session.run.replay.is_test:
                session.gate.park()
        elif not root.mark.next:
            return output, step_summaries.of_output(output)
        elif session.gate.paused_at != session.saver.head and not session.run.replay.is_test:
            session.gate.pause(COMPILED_BREAKPOINT)
        session.gate.paused_at, session.was_interrupted = None, True


def _entry(session: Session, opened: LoadedAgent) -> Any:
    if pending := session.pending_input():
        return opened.input(pending["input"])
    answers = session.questions.take_news()
    session.was_interrupted |= answers is not None
    return Command(resume=answers) if answers else None


async def _let_calls_end(session: Session) -> None:
    """`gather` raises the first interrupt while the other tools still run. Left behind, they would run twice."""
    moves = None
    while session.activity.is_calling() or moves != session.activity.moves:
        moves = session.activity.moves
        await asyncio.sleep(SETTLE_SECONDS)


def _invoke(graph: Any, entry: Any, opened: LoadedAgent, is_async: bool) -> Any:
    # `invoke`, unlike `stream(subgraphs=True)`, leaves sync nodes on the thread that imported them.
    options = {**compatibility.context_option(graph, opened.graph_context()), **opened.options}
    if is_async:
        return opened.runner.run(graph.ainvoke(entry, opened.config, **options))
    return graph.invoke(entry, opened.config, **options)
