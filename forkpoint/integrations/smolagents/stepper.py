"""One agent's run, cut into steps: plan, think, act and finish.

It follows `MultiStepAgent`'s own loop, and calls the agent's own methods for all the work.
"""

from __future__ import annotations

import time
from collections.abc import Generator
from typing import Any

from langgraph.constants import END
from smolagents.agent_types import handle_agent_output_types
from smolagents.agents import ActionOutput
from smolagents.memory import ActionStep, FinalAnswerStep, ToolCall
from smolagents.monitoring import Timing
from smolagents.utils import AgentError, AgentExecutionError, AgentGenerationError

from forkpoint.approvals import interrupt_payloads
from forkpoint.integrations.langgraph import model_text, step_summaries
from forkpoint.integrations.langgraph.graph_session import GraphSession
from forkpoint.integrations.langgraph.state_layout import DRIVER
from forkpoint.integrations.smolagents import actions, held_actions, internals
from forkpoint.integrations.smolagents.driver_state import AgentStates, Progress, State

_NEWEST: dict[int, str] = {}  # the stepper that each agent last began a run with, by the agent's identity


class Stepper:
    """Runs an agent one step at a time.

    The live agent is kept between steps. It is restored only from a state that another stepper saved.
    """

    def __init__(self, session: GraphSession, agent: Any, identity: str, max_steps: int, images: Any) -> None:
        self._session, self._agent, self.progress = session, agent, Progress(max_steps, images)
        self._states = AgentStates(session.codec, agent, identity, self.progress)
        self._id = _NEWEST[id(agent)] = self._states.id
        self._step: Any = None
        self._events: Generator[Any, None, None] | None = None
        self._error: AgentError | None = None
        self._calls: list[ToolCall] = []
        self._awake = False
        self.pending: list[Any] = []  # what `run(stream=True)` yields

    def start(self) -> State:
        self._agent.step_number = 1
        return self._saved(self._states.following(self._agent.step_number), self._agent.task)

    def wake(self, state: State) -> None:
        place, keeper = state[DRIVER], self._states.keeper
        if self._awake or place["stepper"] == self._id:
            return
        self._awake = True
        keeper.restore(state, place)
        keeper.restore_random(place["random"])
        self.progress.max_steps, self.progress.images = place["max_steps"], keeper.release(place["images"])
        self.progress.answered, self.progress.answer = place["answered"], keeper.release(place["answer"])
        if place["next"] == "act":
            with actions.replying(self._agent, keeper.release(place["reply"])):
                self._read_reply()

    def plan(self, state: State) -> State:
        self.wake(state)
        self._check_interrupted()
        agent, started = self._agent, time.time()
        self.pending += internals.plan(agent, agent.task)
        planned = self.pending[-1]
        held_actions.plan(self._session, planned)
        planned.timing = Timing(start_time=started, end_time=time.time())
        internals.finalize(agent, planned)
        agent.memory.steps.append(planned)
        return self._saved("think", planned.model_output_message.content or "", planned=True)

    def think(self, state: State) -> State:
        self.wake(state)
        if not state[DRIVER]["planned"]:
            self._check_interrupted()
        action = self._read_reply()
        reply = self._step.model_output_message
        return self._saved("act", actions.thought(reply, action), action=action, reply=reply)

    def act(self, state: State) -> State:
        self.wake(state)
        interpreter = internals.interpreter_of(self._agent)
        printed = interpreter.variables.get(internals.PRINTED) if interpreter else None
        try:
            self._carry_out()
        except AgentGenerationError:
            raise
        except AgentError as error:
            self._step.error = error
        finally:
            if interpreter and (now := interpreter.variables.get(internals.PRINTED)) is not printed:
                self._session.output.print(str(now))
            step = self._close_step()
        if step.error:
            self._session.report(step.error)
        return self._saved(self._states.following(self._agent.step_number), actions.outcome(step, self.progress.answer))

    def finish(self, state: State) -> State:
        self.wake(state)
        if not self.progress.answered:
            self.progress.answer = internals.answer_at_max_steps(self._agent, self._agent.task)
            self.pending += self._agent.memory.steps[-2:-1]
        step = FinalAnswerStep(handle_agent_output_types(self.progress.answer))
        internals.finalize(self._agent, step)
        self.progress.answer = step.output  # a callback may have replaced it
        return self._saved(END, step_summaries.brief(self.progress.answer))

    def _check_interrupted(self) -> None:
        if self._agent.interrupt_switch:
            raise AgentError("Agent interrupted.", self._agent.logger)

    def _read_reply(self) -> Any:
        """Runs the agent's step until it has announced its calls, and keeps the rest for `act`."""
        agent = self._agent
        timing = Timing(start_time=time.time())
        self._step = ActionStep(step_number=agent.step_number, timing=timing, observations_images=self.progress.images)
        self._events, self._error = internals.step(agent, self._step), None
        calls = self._calls = []
        try:
            for event in self._events:
                self._hear(event)
                calls += [event] if isinstance(event, ToolCall) else []
                if actions.are_all_announced(agent, calls, self._step):
                    break
        except BaseException as error:
            if isinstance(error, AgentGenerationError) or not isinstance(error, AgentError):
                self._close_step()
                raise
            self._error = error  # the reply does not parse: that is the outcome of `act`
        return actions.action_of(agent, calls)

    def _carry_out(self) -> None:
        if self._error:
            raise self._error
        if self._is_cleared():
            for event in self._events or ():
                self._hear(event)

    def _is_cleared(self) -> bool:
        """Whether the action is to run, once a person has had their say."""
        agent, reply = self._agent, self._step.model_output_message
        if task := self._session.activity.task():
            task.said = lambda: model_text.of_reply(reply)
        decided = held_actions.code(self._session, agent, reply, actions.action_of(agent, self._calls))
        if decided is None or decided.decision == "approve":
            return True
        if decided.decision == "edit":
            with actions.replying(agent, decided.value):
                self._read_reply()
            if self._error:
                raise self._error
            return True
        self._step.tool_calls = self._calls
        if decided.decision == "reject":
            raise AgentExecutionError(decided.refusal("this code"), agent.logger)
        self._step.observations = (
            f"The code did not run. A person answered in its place:\n{interrupt_payloads.as_text(decided.value)}"
        )
        return False

    def _hear(self, event: Any) -> None:
        self.pending.append(event)
        if isinstance(event, ActionOutput) and event.is_final_answer:
            internals.check_answer(self._agent, event.output)
            self.progress.answered = self._step.is_final_answer = True
            self.progress.answer = event.output

    def _close_step(self) -> Any:
        agent, step = self._agent, self._step
        internals.finalize(agent, step)
        agent.memory.steps.append(step)
        self.pending.append(step)
        agent.step_number += 1
        return step

    def _saved(self, following: str, gist: Any, action: Any = None, reply: Any = None, planned: bool = False) -> State:
        agent = self._agent
        if _NEWEST[id(agent)] != self._id:
            self._session.warn(
                f"{agent.name or type(agent).__name__} was called again before its earlier call had ended. Both calls"
                " share one memory, as they do without Forkpoint, so their steps and answers may be mixed up."
                " Give each call an agent of its own, or set max_tool_threads=1 on the agent that calls it."
            )
        return self._states.before(following, agent.step_number, gist, action, reply, planned)
