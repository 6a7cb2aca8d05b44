"""The form that edits a model call's prompt, and what a filled one asks for."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from django.http import QueryDict

from forkpoint.errors import InvalidError
from forkpoint.overrides import override, prompt_parts, replacements
from forkpoint.overrides.override import Override
from forkpoint.store.calls import CallKind
from runs.actions.inputs import parse_json
from runs.experiments.tries import Texts
from runs.models import Call, Run
from runs.queries import timeline, values

LAST_MESSAGES = 30  # shown at first, with the system's
LONGEST_TEXT = 300_000


@dataclass(frozen=True)
class TextField:
    name: str
    value: str
    label: str = ""

    @property
    def is_editable(self) -> bool:
        return len(self.value) <= LONGEST_TEXT


@dataclass(frozen=True)
class MessageFields:
    number: int
    role: str
    is_system: bool
    fields: list[TextField]
    calls: list[str]  # the tool calls in it


@dataclass(frozen=True)
class PromptEdit:
    overrides: list[Override]
    texts: Texts  # of messages, for this call alone


class PromptForm:
    def __init__(self, run: Run, call: Call) -> None:
        self._run, self._call, request = run, call, values.json_of(call.request)
        listed = zip(prompt_parts.messages_in(request["messages"]), request["messages"], strict=True)
        self.messages = [
            MessageFields(
                at,
                found.role,
                found.is_system,
                [TextField(f"message:{at}:{part}", it.value) for part, it in enumerate(found.texts)],
                _tool_calls(message),
            )
            for at, (found, message) in enumerate(listed)
        ]
        self.tools = [
            (
                tool.name,
                [TextField(f"tool:{at}:{part}", it.value, it.label) for part, it in enumerate(tool.descriptions())],
            )
            for at, tool in enumerate(prompt_parts.tools_in(request.get("options", {})))
        ]

    def shown_messages(self, is_all: bool) -> list[MessageFields]:
        first = 0 if is_all else len(self.messages) - LAST_MESSAGES
        return [it for it in self.messages if it.is_system or it.number >= first]

    @property
    def node(self) -> str:
        """The `node` for just this call's place. It is empty if the run asks models nowhere else."""
        asked = timeline.all_calls(self._run).filter(kind=CallKind.MODEL.value)
        rows = timeline.checkpoints(self._run).filter(number__in=asked.values("checkpoint"))
        scopes = {number: (scope, kind) for number, scope, kind in rows.values_list("number", "scope", "kind")}

        def place(checkpoint: int, task: str, node: str) -> str:
            scope, kind = scopes.get(checkpoint, ([], "langgraph"))
            if kind == "smolagents":
                return override.place(scope)
            is_own_node = task.rpartition("|")[2].startswith(f"{node}:") and task.count(":") <= len(scope) + 1
            return override.place([*scope, node]) if is_own_node else node

        places = {place(*it) for it in asked.values_list("checkpoint", "task", "node")}
        return place(self._call.checkpoint, self._call.task, self._call.node) if len(places) > 1 else ""

    def read(self, posted: QueryDict) -> PromptEdit:
        """The page sends only the texts that were changed."""
        dropped = [*posted.getlist("without"), *filter(None, [posted.get("without-named", "").strip()])]
        shared = [field for it in self.messages if it.is_system for field in it.fields if field.value]
        shared += [field for name, fields in self.tools for field in fields if field.value and name not in dropped]
        pairs = [
            pair
            for field in shared
            if (text := _typed(posted, field)) is not None
            for pair in replacements.smallest(field.value, text, [it.value for it in shared if it is not field])
        ]
        changes: list[Override] = [{"replace": {"old": old, "new": new}} for old, new in dict.fromkeys(pairs)]
        changes = [*({"without_tool": name} for name in dropped), *changes, *self._model(posted), *_options(posted)]
        node = posted.get("node", "").strip()
        texts = {
            (it.number, part): text
            for it in self.messages
            for part, field in enumerate(it.fields)
            if not (it.is_system and field.value) and (text := _typed(posted, field)) is not None
        }
        return PromptEdit(override.checked([{**it, "node": node or None} for it in changes]), texts)

    def _model(self, posted: QueryDict) -> list[Override]:
        name, provider = posted.get("model", self._call.name).strip(), posted.get("provider", "")
        if not name:
            raise InvalidError(f"Give the name of a model. The call had {self._call.name}.")
        return [{"model": name, "provider": provider or None}] if provider or name != self._call.name else []


def _typed(posted: QueryDict, field: TextField) -> str | None:
    """None if it is unchanged. A browser has its own line ends."""
    if field.name not in posted:
        return None
    text = str(posted[field.name]).replace("\r\n", "\n")
    if text == field.value.replace("\r\n", "\n"):
        return None
    return text.replace("\n", "\r\n") if field.value.count("\r\n") * 2 > field.value.count("\n") else text


def _options(posted: QueryDict) -> list[Override]:
    text = posted.get("options", "").strip()
    return [{"options": given}] if text and (given := parse_json(text, "The options")) != {} else []


def _tool_calls(message: Any) -> list[str]:
    calls = message.get("tool_calls") if isinstance(message, dict) else None
    named = (it.get("function", it) for it in calls or () if isinstance(it, dict))
    return [f"{it.get('name')} {json.dumps(it.get('args', it.get('arguments')), ensure_ascii=False)}" for it in named]
