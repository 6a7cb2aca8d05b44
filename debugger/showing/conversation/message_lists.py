"""Where a checkpoint's state has its conversation, read a few messages at a time."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from debugger.showing.conversation import chat_messages, memory_steps
from debugger.showing.conversation.messages import Message, fields_of, is_text, items_of
from forkpoint import pointers
from forkpoint.values.cells import Cells
from forkpoint.values.stored_value import Value
from runs.models import Checkpoint
from runs.queries import values

START = "__start__"
USUAL_KEY = "messages"
MOST_PRELOADED = 2000
_SHOWN_FIELDS = {
    *("content", "tool_calls", "additional_kwargs", "response_metadata"),
    *("task", "plan", "model_output", "code_action", "observations"),
}


@dataclass(frozen=True)
class MessageList:
    """The items that the state holds, followed by those that are about to join them: an input, or an action."""

    row: Checkpoint
    key: str
    held: Value
    pending: Value | None = None
    pending_path: str = ""

    @property
    def is_memory(self) -> bool:
        return self.row.kind == "smolagents"

    @cached_property
    def size(self) -> int:
        if self.pending is None:
            return self.held.size
        return self.held.size + (self.pending.size if self._has_several_pending else 1)

    @property
    def _has_several_pending(self) -> bool:
        return not self.is_memory and self.pending is not None and _is_list(self.pending)

    def at(self, index: int) -> list[Message]:
        return self.between(index, index + 1) if 0 <= index < self.size else []

    def between(self, start: int, stop: int) -> list[Message]:
        items = [(int(key), it, pointers.join([self.key, key])) for key, it in self.held.entries(start, stop)]
        if self.pending and self._has_several_pending:
            given = self.pending.entries(max(0, start - self.held.size), max(0, stop - self.held.size))
            items += [(self.held.size + int(key), it, f"{self.pending_path}/{key}") for key, it in given]
        elif self.pending and start <= self.held.size < stop:
            items.append((self.held.size, self.pending, self.pending_path))
        if len(items) > 1:
            _preload(self.held, [it for _, it, _ in items])
        return [message for index, item, path in items for message in self._read(index, item, path)]

    def _read(self, index: int, item: Value, path: str) -> list[Message]:
        is_pending = index >= self.held.size
        if not self.is_memory:
            found = [chat_messages.read(item, path, is_pending or (self.row.number == 0 and not self.row.ran))]
        else:
            found = [memory_steps.action(item, None, path)] if is_pending else memory_steps.read(item, path)
        for message in found:
            message.index, message.is_pending = index, is_pending
        return found


def of(row: Checkpoint, cells: Cells, cell: str | None = None) -> MessageList | None:
    """The conversation in a row's state, or in another `cell` of that row."""
    state, empty = values.read(cell or row.state, cells), values.read('["list",[]]', cells)
    fields = fields_of(state)
    if row.kind == "smolagents":
        memory = fields.get("memory", empty)
        action = fields.get("action") if row.next == ["act"] else None
        return MessageList(row, "memory", memory if memory.kind == "list" else empty, action, "/action")
    given = fields.pop(START, None)
    inputs = fields_of(given)
    state.preload([*fields.values()] if USUAL_KEY not in fields else [])
    key = _key_in(fields) or _key_in(inputs)
    if key is None:
        return MessageList(row, USUAL_KEY, empty, given, f"/{START}") if given and has_messages(given) else None
    held = fields.get(key, empty)
    if not _is_list(held):
        return MessageList(row, key, empty, held, pointers.join([key]))
    return MessageList(row, key, held, inputs.get(key), pointers.join([START, key]))


def _key_in(fields: dict[str, Value]) -> str | None:
    usual = fields.get(USUAL_KEY)
    if usual and (usual.kind == "list" or is_text(usual) or chat_messages.is_message(usual)):
        return USUAL_KEY
    return next((key for key, it in fields.items() if has_messages(it)), None)


def _is_list(value: Value) -> bool:
    """An input may be one message, and that may be a pair."""
    return value.kind == "list" and not chat_messages.is_pair(value)


def has_messages(value: Value) -> bool:
    return value.kind == "list" and value.size > 0 and chat_messages.is_message(value.entries(value.size - 1)[0][1])


def _preload(reader: Value, items: list[Value]) -> None:
    """One query for each level of the messages, in place of several for each message."""
    reader.preload(items)
    level = [it for item in items for key, it in fields_of(item).items() if key in _SHOWN_FIELDS]
    for _ in range(3):
        reader.preload(level := level[:MOST_PRELOADED])
        level = [it for value in level for _, it in items_of(value) or fields_of(value).items()]
