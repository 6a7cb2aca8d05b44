"""An agent's memory and interpreter, to cells and back."""

from __future__ import annotations

import copy
import importlib
import pickle
import random
import struct
import sys
from collections.abc import ItemsView, Iterator, KeysView, ValuesView
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from smolagents.memory import ActionStep, SystemPromptStep

from forkpoint.integrations.smolagents import internals
from forkpoint.integrations.smolagents.internals import Interpreter
from forkpoint.integrations.smolagents.interpreter_pickling import InterpreterDialect
from forkpoint.integrations.smolagents.sandbox import backends
from forkpoint.values import data_summaries
from forkpoint.values.codec import ValueCodec
from forkpoint.values.encoder import EncodedValue
from forkpoint.values.large_values import Moment


class AgentSnapshots:
    """Saves and restores one agent.

    Holds values that may refer to one interpreter. With no agent, it has a blank one.
    """

    def __init__(self, codec: ValueCodec, agent: Any = None) -> None:
        self._codec, self._agent = codec, agent
        self._live = internals.interpreter_of(agent)
        self.interpreter = self._live or Interpreter({}, {}, [], None)
        self.dialect = InterpreterDialect(self.interpreter)
        self.state: dict[str, Any] = agent.state if agent else {}
        self.has_code = self._live is not None
        self._lean: dict[int, Any] = {}
        self._moment: Moment | None = None
        self._random: tuple[Any, EncodedValue] | None = None

    @contextmanager
    def at_one_moment(self) -> Iterator[None]:
        """A table that is both a variable and a step's output is then read once."""
        self._moment = Moment(self._codec.blobs.large)
        try:
            yield
        finally:
            self._moment = None

    def hold(self, value: Any) -> EncodedValue:
        encoder = self._codec.encoder(self.dialect, self._moment)
        return EncodedValue(encoder.exact(value), tuple(encoder.lost))

    def release(self, held: EncodedValue) -> Any:
        return self._codec.decode(held.text, self.dialect)

    def variables(self) -> dict[str, Any]:
        """What the inspector shows: the interpreter's names, or for a ToolCallingAgent its `state`."""
        if not self.has_code:
            return dict(self.state)
        names = {**self.interpreter.functions, **self.interpreter.variables}
        if kind := backends.kind_of(names):
            del names[internals.SANDBOX]
            names = {**backends.named(kind).shown(self.interpreter.variables), **names}
        return {name: self.dialect.shown(value) for name, value in names.items() if name not in internals.BOOKKEEPING}

    def hold_variables(self) -> EncodedValue:
        """One value, so that two names for one object stay two names for one object."""
        kept = {name: value for name, value in self.interpreter.variables.items() if name not in internals.BOOKKEEPING}
        whole = [self.has_code, kept, dict(self.interpreter.functions), dict(self.state)]
        encoder = self._codec.encoder(self.dialect, self._moment)
        return EncodedValue(encoder.whole(whole, self.variables()), tuple(encoder.lost))

    def restore_variables(self, held: EncodedValue) -> None:
        self.has_code, variables, functions, state = self.release(held)
        variables["__name__"] = "__main__"
        for live, saved in (
            (self.interpreter.variables, variables),
            (self.interpreter.functions, functions),
            (self.state, state),
        ):
            live.clear()
            live.update(saved)

    def views(self) -> list[str]:
        """The variables that share their contents with another value, which a pickle cannot keep."""
        variables = self.interpreter.variables
        arrays = [value for value in variables.values() if data_summaries.is_a(value, "numpy", "ndarray")]

        def is_view(value: Any) -> bool:
            base = value.base if any(value is array for array in arrays) else None
            shares = base is not None and any(it is not value and (it is base or it.base is base) for it in arrays)
            return shares or isinstance(value, (KeysView, ValuesView, ItemsView))

        return [name for name, value in variables.items() if is_view(value)]

    def hold_memory(self) -> EncodedValue:
        """A step's copy is used again while it is the same, so that the encoder knows it."""
        copies = {id(step): lean_step(step) for step in self._agent.memory.steps}
        self._lean = {key: old if _is_copy(old := self._lean.get(key), new) else new for key, new in copies.items()}
        return self.hold([self._lean[id(step)] for step in self._agent.memory.steps])

    def hold_team(self) -> dict[str, Any]:
        """A managed agent keeps its variables from one call to the next."""
        keepers = {name: AgentSnapshots(self._codec, member) for name, member in self._agent.managed_agents.items()}
        return {name: [keeper.hold_variables(), keeper.hold_team()] for name, keeper in keepers.items()}

    def restore_team(self, team: dict[str, Any]) -> None:
        for name, member in self._agent.managed_agents.items():
            if name in team:
                keeper = ready(self._codec, member)
                keeper.restore_variables(team[name][0])
                keeper.restore_team(team[name][1])

    def restore(self, state: dict[str, Any], place: dict[str, Any]) -> None:
        agent = self._agent
        agent.task, agent.step_number = state["task"], place["step"]
        agent.memory.system_prompt = SystemPromptStep(state["system_prompt"])
        self.restore_variables(state["variables"])
        if internals.own_executor(agent):
            agent.python_executor.send_variables(agent.state)
        self.restore_team(place["team"])
        agent.memory.steps = self.release(state["memory"])
        agent.monitor.reset()
        for step in agent.memory.steps:
            if isinstance(step, ActionStep) and step.timing.duration is not None:
                agent.monitor.update_metrics(step)

    def restore_random(self, held: EncodedValue) -> None:
        python, numpy = self.release(held)
        random.setstate(_with_words(python))
        if numpy:
            importlib.import_module("numpy.random").set_state(_with_words(numpy))

    def hold_random(self) -> EncodedValue:
        numpy = sys.modules.get("numpy.random")
        states = [random.getstate(), numpy and numpy.get_state()]
        drawn = pickle.dumps(states)
        if self._random is None or self._random[0] != drawn:
            self._random = drawn, EncodedValue(self._codec.encoder().whole([*map(_packed, states)], None))
        return self._random[1]


def _packed(state: Any) -> Any:
    """The state of a Mersenne Twister, with its words as bytes."""
    if type(state) is not tuple:
        return state
    return state[0], struct.pack(f"<{len(state[1])}I", *state[1]), *state[2:]


def _with_words(state: Any) -> Any:
    if type(state) is not tuple or type(state[1]) is not bytes:
        return state
    return state[0], struct.unpack(f"<{len(state[1]) // 4}I", state[1]), *state[2:]


def ready(codec: ValueCodec, agent: Any) -> AgentSnapshots:
    """The keeper of an agent that may not have run yet: restored functions need its tools."""
    if internals.interpreter_of(agent):
        agent.python_executor.send_tools({**agent.tools, **agent.managed_agents})
    return AgentSnapshots(codec, agent)


def lean_step(step: Any) -> Any:
    """Leaves out the prompt, which the call's record has, and which grows with every step."""
    step = copy.copy(step)
    if getattr(step, "model_input_messages", None):
        step.model_input_messages = []
    if getattr(step, "model_output_message", None):
        step.model_output_message = lean_message(step.model_output_message)
    return step


def _is_copy(old: Any, new: Any) -> bool:
    """Whether two lean copies have the very same parts."""
    if type(old) is not type(new) or not hasattr(new, "__dict__") or list(vars(old)) != list(vars(new)):
        return False
    for name, part in vars(new).items():
        if part is not (before := vars(old)[name]):
            is_emptied = name == "model_input_messages" and part == before == []
            if not is_emptied and not (name == "model_output_message" and _is_copy(before, part)):
                return False
    return True


def lean_message(message: Any) -> Any:
    """Leaves out the provider's raw response."""
    message = copy.copy(message)
    message.raw = None
    return message


def quieten(agent: Any) -> None:
    """The timeline shows all that the agent's console would, so its panels stay out of the logs."""
    agent.logger.console = Console(quiet=True)
    for member in agent.managed_agents.values():
        quieten(member)
