"""What is known of how each graph and agent was built. It lives no longer than they do."""

from __future__ import annotations

import types
import weakref
from dataclasses import dataclass, field
from typing import Any

from forkpoint.rebuilding import agent_parts
from forkpoint.rebuilding.call_sites import CallSite

ARGUMENTS = "_forkpoint_arguments"

_PLAIN = (str, int, float, bool, type(None))
_STATE = ("task", "step_number", "interrupt_switch")
_NOTES: dict[int, Construction] = {}


@dataclass(frozen=True)
class Caller:
    """A frame of the user's own code."""

    module: str
    file: str
    site: CallSite


@dataclass(frozen=True)
class BuilderCall:
    caller: Caller
    code: types.CodeType
    arguments: Any  # a `Saved`
    owner: weakref.ref[Any] | None  # a method's `self`


@dataclass
class Construction:
    constructor: str
    config: dict[str, Any]  # the graph's own, before any `with_config` of the user's
    size: list[int]
    caller: Caller | None = None
    is_direct: bool = True  # the caller called the constructor itself
    builders: list[BuilderCall] = field(default_factory=list)  # the outermost first
    lines: dict[str, int] = field(default_factory=dict)  # by file, the top-level line that was being run
    too_large: set[str] = field(default_factory=set)  # the ways that are not worth trying again


class Arguments:
    """A constructor's, kept on the object that it made. A copy or a pickle of that object does not have them."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any], made: Any) -> None:
        self.args, self.kwargs = tuple(map(_copied, args)), {name: _copied(it) for name, it in kwargs.items()}
        self._attributes = frozenset(vars(made))
        self._settings = _settings_of(made)

    def changes_to(self, agent: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """The attributes that it has gained since, and the settings that have been changed."""
        added = vars(agent).keys() - self._attributes - {ARGUMENTS, *_STATE}
        changed = {name: it for name, it in _settings_of(agent).items() if self._settings.get(name, it) != it}
        return {name: vars(agent)[name] for name in sorted(added)}, changed

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()


def of(subject: Any) -> Construction | None:
    return _NOTES.get(id(agent_parts.anchor_of(subject)))


def arguments_of(subject: Any) -> Arguments | None:
    found: Arguments | None = vars(getattr(subject, "builder", subject)).get(ARGUMENTS)
    return found


def keep(subject: Any, construction: Construction) -> None:
    _NOTES[key := id(anchor := agent_parts.anchor_of(subject))] = construction
    weakref.finalize(anchor, _NOTES.pop, key, None).atexit = False


def _settings_of(agent: Any) -> dict[str, Any]:
    """Of a smolagents agent, whose prompts are often changed once it is made."""
    if not agent_parts.is_smolagent(agent):
        return {}
    plain = {name: it for name, it in vars(agent).items() if name not in _STATE and type(it) in _PLAIN}
    return {**plain, "prompt_templates": {name: _copied(it) for name, it in agent.prompt_templates.items()}}


def _copied(value: Any) -> Any:
    return value.copy() if type(value) in (list, dict) else value
