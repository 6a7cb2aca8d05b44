"""What a call asks, in terms that fit both agent styles."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from forkpoint.overrides.prompt_parts import MessageTexts
from forkpoint.recording.profile_hook import EffectListener
from forkpoint.recording.tool_reads import ToolSources
from forkpoint.store.calls import CallKind

UNKNOWN_CODE = "unknown "  # the start of a tool's `code` if its definition could not be seen
DIRECT = "direct"  # in a call's `given` if the tool's own function was called, as in `tool.func()`
_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"

Arguments = dict[str, Any]
Guard = Callable[[str], None]  # is called with the name of an effect, before that takes place


@dataclass(frozen=True)
class ToolInfo:
    """What is known of the tool that is called. A model's call has an empty one."""

    code: str = ""  # a digest
    description: str = ""
    schema: Callable[[], Any] = lambda: None  # gives the JSON Schema of its arguments
    listen: Callable[[Guard | None], EffectListener | None] = lambda guard: None
    bodies: Sequence[Any] = ()  # its sync and its async function
    process: str = ""  # what does its work, if that is another process on this machine


class PromptDraft(Protocol):
    """A copy of what a model is asked, which a fork changes before it is sent. A refusal is an InvalidError."""

    options: dict[str, Any]  # with the tools

    def messages(self) -> list[MessageTexts]: ...

    def drop_tool(self, name: str) -> bool: ...

    def set_options(self, options: dict[str, Any]) -> None: ...

    def set_model(self, name: str, provider: str | None) -> bool:
        """False if this model only passes the call on to another, which is then the one to change."""

    def request(self) -> CallRequest:
        """As it stands now."""


@dataclass(frozen=True)
class CallRequest:
    kind: CallKind
    name: str
    content: Arguments
    identity: Any  # what makes two calls the same call; None if that is all of the content
    tool: ToolInfo = ToolInfo()
    is_exact: bool = False  # it was read from the state, so a step that runs again asks the very same
    as_result: Callable[[Any], Any] = lambda value: value  # from a person's JSON to what the caller expects
    as_refusal: Callable[[str], Any] | None = None  # a result that tells the model; without it, a refusal raises
    given: dict[str, Any] = field(default_factory=dict)  # a tool's call id, and the text that it closes over
    sources: ToolSources = field(default_factory=ToolSources)  # what a tool can read and write besides
    touches_only_state: bool = False
    is_reusable: bool = True
    words_in: Callable[[Any], str] = lambda result: ""  # what a model's reply says to a person
    provider: str = ""  # where a model's call goes
    gist: str = ""  # the call on one line, if that is not its signature
    wider_names: tuple[str, ...] | None = None  # by which a user can allow it or choose its mode, narrowest first
    held_by: tuple[str, ...] = ()  # more names that hold it
    unread: str = ""  # a part of it that could not be read beforehand, so that no recorded call is surely the same
    is_plain_code: bool = False  # it goes through no class of LangChain's chat models and tools, or of smolagents
    files_written_by: Callable[[int], list[str]] = lambda call: []  # the names, for a recorded call
    caution: Callable[[bool], str] = lambda ran_commands: ""  # for whoever approves it, given what its like has done
    check_edit: Callable[[Arguments], Arguments] | None = None  # raises EditError if it cannot be made as edited
    draft: Callable[[], PromptDraft] | None = None  # for a model's call
    agent_names: Callable[[], list[str]] = list  # those that its library has for the caller

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,) if self.wider_names is None else self.wider_names

    @property
    def may_write(self) -> bool:
        return self.kind.may_write(self.name)


def code_of(compiled: str, source: str) -> str:
    """A tool's `code`, as `COMPILED+SETTINGS~SOURCE~PYTHON`. Older recordings lack the last two parts, or three."""
    return f"{compiled}~{source}~{_PYTHON}" if compiled else ""


def is_same_code(recorded: str, today: str) -> bool:
    """Only the parts that both have are compared."""
    (old, old_source, _), (new, new_source, _) = _parts_of(recorded), _parts_of(today)
    return old in (new, new.partition("+")[0]) and (old_source == new_source or not (old_source and new_source))


def is_from_another_python(recorded: str) -> bool:
    """Then its code was compiled differently, and cannot be compared."""
    return _parts_of(recorded)[2] not in ("", _PYTHON)


def _parts_of(code: str) -> list[str]:
    return [*code.split("~"), "", ""][:3]


def signature(name: str, arguments: Any) -> str:
    """A tool call on one line, as in `lookup(order=1042)`."""
    if not isinstance(arguments, dict):
        return f"{name}({json.dumps(arguments, ensure_ascii=False, default=str)})"
    shown = (f"{key}={json.dumps(value, ensure_ascii=False, default=str)}" for key, value in arguments.items())
    return f"{name}({', '.join(shown)})"
