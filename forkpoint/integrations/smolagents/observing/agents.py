"""Cuts one run of an agent into the steps and checkpoints that Forkpoint's own driver would have made."""

from __future__ import annotations

import contextvars
import functools
import itertools
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from langgraph.constants import END, START
from smolagents.agents import ActionOutput
from smolagents.memory import ActionStep, FinalAnswerStep, PlanningStep, ToolCall
from smolagents.utils import AgentError, AgentGenerationError

from forkpoint.integrations import printed_output
from forkpoint.integrations.langgraph import snapshots, step_summaries
from forkpoint.integrations.langgraph.internals.imitated_loops import ImitatedLoop
from forkpoint.integrations.langgraph.state_layout import DRIVER
from forkpoint.integrations.smolagents import actions, driver_state, internals
from forkpoint.integrations.smolagents.driver_state import AgentStates, Progress, State
from forkpoint.recording import context
from forkpoint.recording.context import Context, here
from forkpoint.recording.guest_session import GuestSession
from forkpoint.recording.steps import Scope, Task
from forkpoint.recording.timeline import NewCheckpoint
from forkpoint.store.checkpoints import SubgraphCall
from forkpoint.store.runs import RunFacts

FIRST_SLOT_IN_A_NODE = 1000  # LangGraph itself numbers the graphs that the node calls, from 0

# By the id of an agent: the last checkpoint of its last run, and the last step in its memory then.
_LAST: dict[int, tuple[str, weakref.ref[Any]]] = {}


def last_checkpoint(agent: Any) -> str | None:
    """If the agent's memory is as that run left it, with only the new task added."""
    checkpoint, step = _LAST.get(id(agent), (None, lambda: None))
    return checkpoint if any(it is step() for it in agent.memory.steps[-2:-1]) else None


@functools.cache
def _graph() -> Any:
    with context.left_alone():
        return driver_state.graph_of(dict.fromkeys(driver_state.STEPS, lambda state: None)).compile()


class AgentObserver:
    """Only `begin` can raise."""

    def __init__(self, session: GuestSession, agent: Any, task: Task | None) -> None:
        self._session, self.agent, self._around = session, agent, task
        self._outside = here() if task else Context(session)
        self._inside, self._task, self._own = self._outside, ExitStack(), contextvars.copy_context()
        self._scope: Scope | None = None
        self._doing, self._has_failed = "", False
        self._step: Any = None  # the ActionStep that is being filled
        self._plan: Any = None
        self._printed: Any = None
        self._calls: list[ToolCall] = []

    def begin(self, identity: str, progress: Progress) -> None:
        session, agent, task = self._session, self.agent, self._around
        self._states = AgentStates(session.codec, agent, identity, progress)
        state = self._states.before(self._states.following(1), 1, agent.task)
        namespace, slot = "", SubgraphCall(name := state[DRIVER]["agent"])
        if task:
            for call in self._outside.live_calls:
                call.ran_graph = True
            with session.activity.lock:
                free = itertools.count(0 if task.scope.kind == "smolagents" else FIRST_SLOT_IN_A_NODE)
                task.claimed[index := next(it for it in free if it not in task.claimed)] = name, ""
            namespace = f"{task.namespace}|{index}" if index else task.namespace
            slot = snapshots.subgraph_call(session, task, name, state, index, state[DRIVER])
        links = snapshots.links_of(session, task, session.emptied)
        self._loop = ImitatedLoop(_graph(), namespace, {it.namespace: it.checkpoint for it in links})
        scope = self._scope = Scope(namespace, "smolagents", task, self._outside.calls, slot, links, budget_from=-1)
        scope.started = session.clock()
        session.activity.enter(scope)
        session.variables.entered(scope, resumes=False)
        with session.writer.commit():
            graphs = None if task else {"": driver_state.drawing_of(agent)}
            session.writer.add_facts(RunFacts(graphs=graphs, executor=internals.own_executor(agent)))
        self._add_checkpoint(state, START)
        self._go_on(state)

    @contextmanager
    def entered(self, current: contextvars.ContextVar[Any]) -> Iterator[None]:
        token = current.set(self)
        try:
            with context.entered(self._inside):
                yield
        finally:
            current.reset(token)

    def begin_step(self, step: Any) -> bool:
        """False if it has begun."""
        if step is self._step:
            return False
        self._step, self._calls = step, []
        if self._doing == "plan" and self._session.is_open:
            with self._session.guard():
                gist = self._plan.model_output_message.content or ""
                self._go_on(self._states.before("think", self.agent.step_number, gist, planned=True))
        return True

    def step_failed(self, error: Exception) -> None:
        """Most errors only go to the model. Any other ends the run."""
        self._has_failed = isinstance(error, AgentGenerationError) or not isinstance(error, AgentError)
        if self._session.is_open:
            with self._session.guard():
                if self._doing == "think" and not self._has_failed:  # the reply does not parse
                    self._begin_acting()

    def hear(self, event: Any) -> None:
        if self._session.is_open:
            with self._session.guard():
                self._hear(event)

    def _hear(self, event: Any) -> None:
        progress = self._states.progress
        if isinstance(event, PlanningStep):
            self._plan = event
        elif isinstance(event, ToolCall) and self._doing == "think":
            self._calls.append(event)
            if actions.are_all_announced(self.agent, self._calls, self._step):
                self._begin_acting()
        elif isinstance(event, ActionOutput):
            if self._doing == "think":
                self._begin_acting()
            progress.answer = event.output if event.is_final_answer else progress.answer
        elif isinstance(event, ActionStep) and self._doing == "act":
            self._end_acting(event)
        elif isinstance(event, FinalAnswerStep):
            progress.answer = event.output
            self._go_on(self._states.before(END, self.agent.step_number, step_summaries.brief(event.output)))

    def _begin_acting(self) -> None:
        reply, action = self._step.model_output_message, actions.action_of(self.agent, self._calls)
        self._printed = self._printed_by_code()
        self._go_on(self._states.before("act", self.agent.step_number, actions.thought(reply, action), action, reply))

    def _end_acting(self, step: Any) -> None:
        progress, number = self._states.progress, self.agent.step_number + 1
        with context.entered(self._inside):
            if (printed := self._printed_by_code()) is not self._printed:
                self._session.output.print(str(printed))
            if step.error:
                self._session.report(step.error)
        if not self._has_failed:
            progress.answered = bool(step.is_final_answer)
            progress.answer = progress.answer if progress.answered else None
            gist = actions.outcome(step, progress.answer)
            self._go_on(self._states.before(self._states.following(number), number, gist))

    def _printed_by_code(self) -> Any:
        interpreter = internals.interpreter_of(self.agent)
        return interpreter and interpreter.variables.get(internals.PRINTED)

    def _go_on(self, state: State) -> None:
        """Ends the step that is running with this state, and begins the next."""
        self._end_task()
        self._doing = state[DRIVER]["next"]
        self._add_checkpoint(state, self._doing)
        if self._doing != END:
            self._own.run(self._begin_task)

    def _begin_task(self) -> None:
        """In a context of its own, since the task lasts while the program reads the agent's events."""
        self._task.enter_context(context.entered(self._outside))
        task = snapshots.task_of(self._loop.task(), self._scope, None)
        self._task.enter_context(self._session.variables.running(task, self.agent))
        self._task.enter_context(self._session.activity.running(task))
        self._inside = here()
        self._session.output.began()
        printed_output.listen()

    def _end_task(self) -> None:
        self._own.run(self._task.close)
        self._inside = self._outside

    def _add_checkpoint(self, state: State, following: str) -> None:
        session, loop, scope = self._session, self._loop, self._scope
        assert scope
        loop.advance(state, following)
        snapshot = session.variables.added_to(snapshots.take(session, loop, scope, following == START))
        session.timeline.add(NewCheckpoint(snapshot, loop.bookkeeping(), loop.metadata, scope.step or None))
        scope.started = session.clock()

    def end(self, error: BaseException | None, returned: list[Any]) -> None:
        """`returned` has what the agent's `run` gave the program, if that is known."""
        session, scope = self._session, self._scope
        with session.guard():
            if isinstance(error, Exception) and session.is_open:
                with context.entered(self._inside):
                    session.report(error)
            self._end_task()
            if scope:
                session.activity.leave(scope)
                session.variables.left(scope)
            if scope and self._around is None and session.is_open:
                self._end_run(scope, error, [*returned, self._states.progress.answer][0])
        if self._around is None:
            session.close()

    def _end_run(self, scope: Scope, error: BaseException | None, answer: Any) -> None:
        session, agent = self._session, self.agent
        if isinstance(error, Exception):
            session.fail(error)
        elif self._doing == END:
            session.finish(answer, step_summaries.brief(answer))
        else:
            session.stop("cancelled")
        if self._doing == END and agent.memory.steps:
            key = id(agent)
            _LAST[key] = scope.step, weakref.ref(agent.memory.steps[-1], lambda step: _forget(key, step))


def _forget(agent: int, step: weakref.ref[Any]) -> None:
    if _LAST.get(agent, ("", None))[1] is step:
        del _LAST[agent]
