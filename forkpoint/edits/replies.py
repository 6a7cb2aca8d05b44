"""Keeps the copies within a model's reply in step when one of them is edited.

A provider's client stores each tool call twice, in `tool_calls` and in its own format, and structured output both as
text and as `parsed`. The agent acts on one copy, and the next prompt may send the other.
"""

from __future__ import annotations

import copy
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from forkpoint.edits.part_access import InapplicableEditError, is_lost, misfit_from
from forkpoint.values import shapes

DEEPEST = 12

# By the type of a content block: the keys of its call's id and arguments.
_BLOCKS = {
    "tool_use": ("id", "input"),  # Anthropic and Bedrock
    "function_call": ("call_id", "arguments"),  # OpenAI's Responses API
    "custom_tool_call": ("call_id", "input"),
    "tool_call": ("id", "args"),  # LangChain's own
    "tool_call_chunk": ("id", "args"),
}
_FREE_TEXT = "__arg1"  # LangChain's name for the input of a custom tool

Calls = dict[Any, tuple[Any, Any]]  # the name and the arguments, by id


@dataclass(frozen=True)
class _Copy:
    """One tool call, as it stands in one of a reply's lists."""

    entry: dict[str, Any]
    id_key: str
    fields: dict[str, Any]  # the dict that has its name and arguments
    arguments_key: str

    @property
    def id(self) -> Any:
        return self.entry.get(self.id_key)

    def read(self) -> tuple[Any, Any]:
        """Arguments that are not JSON stay text."""
        arguments = self.fields.get(self.arguments_key)
        if self.entry.get("type") == "custom_tool_call":
            return self.fields.get("name"), {_FREE_TEXT: arguments}
        return self.fields.get("name"), _loaded(arguments or self.fields.get("partial_json") or {})

    def write(self, name: Any, arguments: Any) -> None:
        if self.entry.get("type") == "custom_tool_call":
            arguments = arguments.get(_FREE_TEXT, _dumped(arguments))
        elif isinstance(self.fields.get(self.arguments_key), str):
            arguments = _dumped(arguments)
        elif "partial_json" in self.fields:
            self.fields["partial_json"] = _dumped(arguments)
        self.fields.update({"name": name, self.arguments_key: copy.deepcopy(arguments)})


class ReplyCopies:
    """Remembers a reply before an edit, and afterwards brings its other copies into line with the one that changed."""

    def __init__(self) -> None:
        self._before: dict[int, tuple[AIMessage, AIMessage]] = {}

    def remember(self, value: Any) -> None:
        """Takes a reply, or a value with replies in it."""
        for reply in _replies_in(value):
            if id(reply) not in self._before:
                self._before[id(reply)] = reply, copy.deepcopy(reply)

    def align(self, value: Any) -> None:
        """A reply that was replaced whole is known by its id."""
        replies = list(_replies_in(value)) if self._before else []
        present = set(map(id, replies))
        replaced = {old.id: old for key, (_, old) in self._before.items() if key not in present}
        for reply in replies:
            if old := self._before[id(reply)][1] if id(reply) in self._before else replaced.get(reply.id):
                _align_calls(old, reply)
                _align_parsed(old, reply)


def _replies_in(value: Any, around: tuple[int, ...] = ()) -> Iterator[AIMessage]:
    if isinstance(value, AIMessage):
        yield value
    if isinstance(value, BaseMessage) or shapes.is_scalar(value) or is_lost(value):
        return
    if id(value) not in around and len(around) < DEEPEST:
        fields = value if isinstance(value, dict) else shapes.fields_of(value) or {}
        for part in value if isinstance(value, shapes.SEQUENCES) else fields.values():
            yield from _replies_in(part, (*around, id(value)))


def _lists(reply: Any) -> dict[str, list[Any]]:
    """The lists that can hold its tool calls, by their paths."""
    found = {
        "tool_calls": reply.tool_calls,
        "content": reply.content,
        "additional_kwargs/tool_calls": reply.additional_kwargs.get("tool_calls"),
        "tool_call_chunks": getattr(reply, "tool_call_chunks", None),
    }
    return {path: items for path, items in found.items() if isinstance(items, list)}


def _copy_of(path: str, entry: Any) -> _Copy | None:
    if not isinstance(entry, dict):
        return None
    if path == "content":
        keys = _BLOCKS.get(str(entry.get("type")))
        return _Copy(entry, keys[0], entry, keys[1]) if keys else None
    if path == "additional_kwargs/tool_calls":
        return _Copy(entry, "id", entry["function"], "arguments") if isinstance(entry.get("function"), dict) else None
    return _Copy(entry, "id", entry, "args")


def _copies(path: str, items: list[Any]) -> list[_Copy]:
    return [found for entry in items if (found := _copy_of(path, entry)) and found.id is not None]


def _calls(path: str, items: list[Any]) -> Calls:
    return {it.id: it.read() for it in _copies(path, items)}


def _align_calls(old: AIMessage, new: AIMessage) -> None:
    before, after = _lists(old), _lists(new)
    original = _calls("tool_calls", old.tool_calls)
    sides = {path: (_calls(path, before.get(path, [])), _calls(path, items)) for path, items in after.items()}
    single = _single_call(old, original)
    if single is not None and isinstance(now := new.additional_kwargs.get("function_call"), dict):
        edited = _Copy(now, "", now, "arguments").read()
        sides["additional_kwargs/function_call"] = {single: original[single]}, {single: edited}
    changes = _changes(sides)
    if not changes:
        return
    for path, items in after.items():
        _write(path, items, before.get(path, []), changes)
    new.invalid_tool_calls[:] = [it for it in new.invalid_tool_calls if not changes.get(it["id"])]
    if single in changes and isinstance(now := new.additional_kwargs.get("function_call"), dict):
        if new.tool_calls:
            last = new.tool_calls[-1]
            _Copy(now, "", now, "arguments").write(*(changes[single] or (last["name"], last["args"])))
        else:
            del new.additional_kwargs["function_call"]
    if new.additional_kwargs.get("tool_calls") == []:  # OpenAI refuses an empty list
        del new.additional_kwargs["tool_calls"]


def _single_call(reply: AIMessage, calls: Calls) -> Any:
    """The id of the call that `function_call` repeats. Gemini keeps its last one there, without an id."""
    entry = reply.additional_kwargs.get("function_call")
    same = _Copy(entry, "", entry, "arguments").read() if isinstance(entry, dict) else None
    return next((key for key in reversed(calls) if calls[key] == same), None)


def _changes(sides: dict[str, tuple[Calls, Calls]]) -> dict[Any, tuple[Any, Any] | None]:
    """What the edit made of each call that it changed, in whichever copy. A removed call is None."""
    changes: dict[Any, tuple[Any, Any] | None] = {}
    for path, (before, after) in sides.items():
        for key in {**before, **after}:
            call = after.get(key)
            if _dumped(call) == _dumped(before.get(key)):
                continue
            if call and not isinstance(call[1], dict):
                raise InapplicableEditError(f"the arguments of the tool call {key!r} in {path} must be a JSON object.")
            if changes.setdefault(key, call) != call:
                raise InapplicableEditError(
                    f"the reply holds the tool call {key!r} twice, and the edit makes its copy in {path} differ from"
                    " the other. Edit one of them, and the other follows."
                )
    return changes


def _write(path: str, items: list[Any], before: list[Any], changes: dict[Any, tuple[Any, Any] | None]) -> None:
    """A list gains a call only if it is one that the reply kept its calls in."""
    model = next(iter(_copies(path, before)), None)
    for key, call in changes.items():
        found = [it for it in _copies(path, items) if it.id == key]
        if call is None:
            items[:] = [entry for entry in items if not any(entry is it.entry for it in found)]
        elif found:
            for it in found:
                if _dumped(it.read()) != _dumped(call):
                    it.write(*call)
        elif path == "tool_calls":
            items.append({"name": call[0], "args": copy.deepcopy(call[1]), "id": key, "type": "tool_call"})
        elif model or path == "tool_call_chunks":
            items.append(_added(path, model, key, call, items))


def _added(path: str, model: _Copy | None, key: Any, call: tuple[Any, Any], items: list[Any]) -> dict[str, Any]:
    """A new entry in the format of `model`, without what the provider gave that one, such as its item's id."""
    if model is None:
        model = _Copy({"type": "tool_call_chunk", "index": 0}, "id", {"args": ""}, "args")
    entry: dict[str, Any] = {"type": model.entry.get("type"), model.id_key: key}
    if "index" in model.entry:
        taken = [it["index"] for it in items if isinstance(it, dict) and isinstance(it.get("index"), int)]
        entry["index"] = max(taken, default=-1) + 1
    fields = entry.setdefault("function", {}) if path == "additional_kwargs/tool_calls" else entry
    fields[model.arguments_key] = model.fields.get(model.arguments_key)
    _Copy(entry, model.id_key, fields, model.arguments_key).write(*call)
    return entry


def _align_parsed(old: AIMessage, new: AIMessage) -> None:
    before, after = old.additional_kwargs.get("parsed"), new.additional_kwargs.get("parsed")
    if before is None:
        return
    is_edited = after is not None and _dumped(after) != _dumped(before)
    if _text(new) == _text(old):
        if is_edited:
            _set_text(new, _dumped(after))
        return
    data = _loaded(_text(new))
    if isinstance(data, str) and after is None:  # the edit has made it a reply of another kind
        return
    if isinstance(data, str):
        raise InapplicableEditError(
            "this reply is structured output, so its text must be JSON. Or remove its `parsed` too."
        )
    try:
        parsed = type(before).model_validate_json(_text(new)) if isinstance(before, BaseModel) else data
    except ValidationError as error:
        raise misfit_from(error) from error
    if is_edited and json.loads(_dumped(parsed)) != json.loads(_dumped(after)):
        raise InapplicableEditError(
            "the edit makes the reply's text differ from its `parsed`. Edit one, and the other follows."
        )
    new.additional_kwargs = {**new.additional_kwargs, "parsed": parsed}


def _is_text(block: Any) -> bool:
    return isinstance(block, str) or block.get("type") == "text"


def _text(reply: AIMessage) -> str:
    blocks = [reply.content] if isinstance(reply.content, str) else reply.content
    return "".join(it if isinstance(it, str) else str(it.get("text", "")) for it in blocks if _is_text(it))


def _set_text(reply: AIMessage, text: str) -> None:
    if isinstance(reply.content, str):
        reply.content = text
        return
    first = next((at for at, block in enumerate(reply.content) if _is_text(block)), len(reply.content))
    blocks: list[Any] = [*reply.content, ""]
    blocks[first] = text if isinstance(blocks[first], str) else {**blocks[first], "text": text}
    reply.content = [block for at, block in enumerate(blocks) if at == first or not _is_text(block)]


def _loaded(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return value


def _dumped(value: Any) -> str:
    return json.dumps(
        value, ensure_ascii=False, default=lambda it: json.loads(to_json(it, by_alias=True, fallback=str))
    )
