"""`interrupt()`, with the answer chosen by Forkpoint."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Callable
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import GraphInterrupt

from forkpoint.integrations.langgraph.internals.compatibility import names, renamed
from forkpoint.store.langgraph_names import RESUME


class Interruption:
    """One call of `interrupt()`. LangGraph's own function still builds the question and checks the answer."""

    def __init__(self, plain: Callable[[], Any], config: Any) -> None:
        self._plain, self._config, self._conf = plain, config, config[names.CONF]
        self._scratchpad = self._conf[names.CONFIG_KEY_SCRATCHPAD]

    def next_position(self) -> int:
        return int(self._scratchpad.interrupt_counter())

    def stored(self, position: int) -> list[Any]:
        """The answer that the task's own list has there, if any."""
        return list(self._scratchpad.resume[position : position + 1])

    def unanswered(self) -> Any:
        try:
            self._call([])
        except GraphInterrupt as error:
            return error.args[0][0]

    def named(self, interrupt: Any, key: str) -> Any:
        place = ascii([self._conf[names.CONFIG_KEY_CHECKPOINT_NS], key])
        return renamed(interrupt, hashlib.sha256(place.encode()).hexdigest()[:32])

    def answered(self, answer: Any, position: int | None) -> Any:
        """With a position it also goes on the task's list, from which a fork inside the task gets it."""
        checked, given = self._call([answer]), self._scratchpad.resume
        if position is not None and position <= len(given):
            given[position : position + 1] = [answer]
            self._conf[names.CONFIG_KEY_SEND]([(RESUME, given[: position + 1])])
        return checked

    def _call(self, answers: list[Any]) -> Any:
        own = {"resume": answers, "interrupt_counter": lambda: 0, "get_null_resume": lambda consume=False: None}
        scratchpad = dataclasses.replace(self._scratchpad, **own)
        conf = {**self._conf, names.CONFIG_KEY_SCRATCHPAD: scratchpad, names.CONFIG_KEY_SEND: lambda writes: None}
        config: Any = {**self._config, names.CONF: conf}
        token = var_child_runnable_config.set(config)
        try:
            return self._plain()
        finally:
            var_child_runnable_config.reset(token)
