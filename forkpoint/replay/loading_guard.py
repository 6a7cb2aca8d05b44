"""Keeps what an agent does to the world while it loads, on import or in its factory, from being repeated unasked.

There is no run yet that could wait for a person. So what the recording cannot answer, and nobody has allowed, ends the
process, and whoever asked for it is told which permission it needs.

The threads that outlast the loading are guarded too.
"""

from __future__ import annotations

import asyncio
import collections
import functools
import threading
import traceback
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, NoReturn

from forkpoint.recording import tracebacks
from forkpoint.recording.context import left_alone
from forkpoint.recording.kept_answers import KEPT, key_of
from forkpoint.recording.outside_effects import OutsideEffect
from forkpoint.store import call_names, effect_notes
from forkpoint.store.call_rules import ANY_CALL
from forkpoint.text import one_line, storable

_REUSED = "While the agent loaded, {} got its recorded result, and was not made again."
_IN_THREAD = (
    "A thread that belongs to no step was about to {0}, and got a PermissionError. To let it, fork with live tools,"
    ' or always allow "{0}".'
)


@dataclass(frozen=True)
class LoadingRules:
    """The names are as `call_names.on_loading` gives them. ANY_CALL stands for all."""

    answers: dict[str, Any] = field(default_factory=dict)  # by `key_of`
    allowed: Collection[str] = ()  # are made if there is no answer
    live: Collection[str] = ()  # are made in any case


@dataclass(frozen=True)
class Refusal:
    sentence: str
    permission: str


class LoadingGuard:
    def __init__(self) -> None:
        self.has_reached_out = False  # loading made such an effect, or was answered in its place
        self.is_on = False
        self.warn: Callable[[str], None] = lambda sentence: None
        self._rules: Callable[[], LoadingRules] = LoadingRules
        self._refuse: Callable[[Refusal], NoReturn]
        self._seen = collections.Counter[str]()
        self._lock = threading.Lock()

    def guard(self, read_rules: Callable[[], LoadingRules], refuse: Callable[[Refusal], NoReturn]) -> None:
        """The rules are read only if needed. `refuse` ends the process, since the agent could catch an error."""
        self.is_on, self._rules, self._refuse = True, functools.cache(read_rules), refuse
        self._seen.clear()

    def release(self) -> None:
        """For an original run, which loads as the user's own program would."""
        self.is_on = False
        self._seen.clear()

    def before(self, effect: OutsideEffect) -> None:
        """For an effect that cannot be replayed."""
        if effect.may_write and not effect.is_idempotent:
            name = effect_notes.permission_for(effect.target)
            self.answer(name, f"{name} ({one_line(effect.detail, 200)})", [])

    def before_in_thread(self, effect: OutsideEffect) -> None:
        """For a thread that belongs to no step. Nothing waits for it, so it gets an error and the fork goes on."""
        if not effect.may_write:
            return
        name, rules = storable(effect_notes.permission_for(effect.target)), self._read_rules()
        if not _covers([*rules.live, *rules.allowed], name):
            self.warn(sentence := _IN_THREAD.format(name))
            raise PermissionError(sentence)

    def numbered(self, asked: Any) -> list[Any]:
        """What to keep an answer under, and then what else may have it. The same request can get two answers."""
        with self._lock:
            self._seen[key := key_of(asked)] += 1
            return [[asked, self._seen[key]], asked] if self._seen[key] > 1 else [asked]

    def answer(self, name: str, about: str, asked: list[Any], is_call: bool = False) -> Any:
        """The recorded answer to the first of `asked` that has one, or None if it is to be made."""
        if _is_libraries_background():
            return None
        self.has_reached_out, permission = True, call_names.on_loading(storable(name))
        if not self.is_on or _covers((rules := self._read_rules()).live, permission):
            return None
        for answer in filter(None, (rules.answers.get(key_of(it)) for it in asked)):
            KEPT.keep(name, asked[0], answer)
            self.warn(_REUSED.format(storable(about)))
            return answer
        if not _covers(rules.allowed, permission):
            self._refuse(Refusal(_sentence(storable(about), is_call), permission))
        return None

    def _read_rules(self) -> LoadingRules:
        with self._lock, left_alone():
            return self._rules()


def _covers(names: Collection[str], name: str) -> bool:
    return name in names or ANY_CALL in names


def _sentence(about: str, is_call: bool) -> str:
    frames = tracebacks.users_in(traceback.extract_stack())
    where = f", at {frames[-1].filename}, line {frames[-1].lineno}" if frames else ""
    lacks = "The recording has no result for that" if is_call else "That cannot be replayed"
    return f"While it loads, the agent is about to {'make ' * is_call}{about}{where}. {lacks}, so it was stopped first."


def _is_libraries_background() -> bool:
    """Such as a driver's heartbeat, which only happens to come while the agent loads."""
    is_apart = threading.current_thread().daemon and not asyncio._get_running_loop()
    return is_apart and not tracebacks.users_in(traceback.extract_stack())


LOADING = LoadingGuard()
