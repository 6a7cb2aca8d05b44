"""Drives every `agent.run()` with a small graph, so an agent inside a step is simply a subgraph."""

from __future__ import annotations

import base64
import io
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from langgraph.config import get_config
from langgraph.graph import START
from PIL import Image
from smolagents import RunResult
from smolagents.memory import FinalAnswerStep

from forkpoint.integrations.langgraph import step_summaries
from forkpoint.integrations.langgraph.graph_session import GraphSession
from forkpoint.integrations.langgraph.internals import checkpointer_of
from forkpoint.integrations.langgraph.state_layout import DRIVER
from forkpoint.integrations.loaded_agent import LoadedAgent
from forkpoint.integrations.patches import Patches
from forkpoint.integrations.smolagents import (
    class_wrappers,
    driver_state,
    held_actions,
    internals,
    long_lived_agents,
    snapshots,
)
from forkpoint.integrations.smolagents.stepper import Stepper
from forkpoint.store.runs import RunFacts


@dataclass
class _Root:
    """The agent that the run is of, until its `run` reaches the loop."""

    agent: Any
    config: Any
    resumes: bool


_ROOTS: weakref.WeakKeyDictionary[GraphSession, _Root] = weakref.WeakKeyDictionary()


def patch(patches: Patches) -> None:
    internals.replace_loop(_steps)
    internals.keep_code_on_its_thread(
        lambda: session.gate.thread_clock if (session := GraphSession.current()) else None
    )


def prepare_check() -> None:
    """So that a routing function cannot call a model while a fork is checked."""
    class_wrappers.wrap_classes()


def prepare(session: GraphSession) -> None:
    """Call it once the user's code is imported, for a run of either style."""
    class_wrappers.wrap_classes()
    long_lived_agents.restore(session)


def run(session: GraphSession, loaded: LoadedAgent) -> tuple[Any, str]:
    """Returns the final answer, and a line that sums it up."""
    agent, pending = loaded.subject, session.reader.pending_input(session.run.id)
    config: Any = {"configurable": {"thread_id": loaded.config["configurable"]["thread_id"]}}
    _ROOTS[session] = _Root(agent, config, not pending)
    snapshots.quieten(agent)
    session.start_over()
    earlier = session.saver.get_tuple(config)
    values = earlier.checkpoint["channel_values"] if earlier else {}
    if not pending:
        answer = agent.run(values.get(START, values)["task"])
    elif earlier:
        keeper = snapshots.ready(session.codec, agent)
        keeper.restore(values, values[DRIVER])
        keeper.restore_random(values[DRIVER]["random"])
        answer = agent.run(**{**_arguments(loaded, pending[0]), "reset": False})
    else:
        answer = agent.run(**_arguments(loaded, pending[0]))
    answer = answer.output if isinstance(answer, RunResult) else answer
    return answer, step_summaries.brief(answer)


def _arguments(loaded: LoadedAgent, stored: Any) -> dict[str, Any]:
    """Those of `run`. An input is JSON, so it has its images in base64."""
    given = {**loaded.options, **loaded.input(stored)}
    if images := given.get("images"):
        given["images"] = [Image.open(io.BytesIO(base64.b64decode(it))) if isinstance(it, str) else it for it in images]
    return given


def _steps(agent: Any, task: str, max_steps: int, images: Any = None) -> Iterator[Any]:
    session = GraphSession.current()
    root = _ROOTS.pop(session) if session and session in _ROOTS and _ROOTS[session].agent is agent else None
    if session and (executor := internals.own_executor(agent)):
        with session.writer.commit():
            session.writer.add_facts(RunFacts(executor=executor))
    if session is None or not (root or _is_in_recorded_step(session)):
        held_actions.refuse_unrecorded(session, agent)
        yield from internals.plain_steps(agent, task=task, max_steps=max_steps, images=images)
        return
    snapshots.quieten(agent)
    class_wrappers.wrap_classes(agent.model)
    stepper = Stepper(session, agent, long_lived_agents.identity_of(agent), max_steps, images)
    nodes = {name: getattr(stepper, name) for name in driver_state.STEPS}
    graph = driver_state.graph_of(nodes).compile(checkpointer=session.saver if root else None)
    entry = None if root and root.resumes else stepper.start()
    state: Any = None
    for state in graph.stream(entry, root.config if root else None, stream_mode="values"):  # noqa: B007
        events, stepper.pending = stepper.pending, []
        yield from events
    stepper.wake(state)  # no step ran if the agent had finished before a fork or a restart
    yield FinalAnswerStep(stepper.progress.answer)


def _is_in_recorded_step(session: GraphSession) -> bool:
    try:
        return checkpointer_of(get_config()) is session.saver
    except RuntimeError:
        return False
