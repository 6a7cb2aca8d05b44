"""The checkpoint at which a message entered its conversation, which is where a fork has to change it."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

from debugger.showing.conversation import list_changes, sent_prompts
from debugger.showing.conversation.message_lists import MessageList
from debugger.showing.conversation.messages import Message
from debugger.showing.conversation.scopes import Scopes
from forkpoint.errors import InvalidError, NotFoundError
from forkpoint.values.stored_value import Value
from runs.models import Call

MOST_SEARCHED = 200  # messages at the end of another scope's conversation


@dataclass(frozen=True)
class EditPlace:
    checkpoint: int
    path: str
    value: Value
    index: int


def to_edit(scopes: Scopes, number: int, index: int, role: str, part: int) -> EditPlace:
    """`part` counts the message's parts that can be edited."""
    shown, message = _chosen(scopes, number, index, role)
    found, first = _entry(scopes, shown, message)
    if not (parts := first.editable):
        raise InvalidError("This message has no text to edit. Change it in the State tab.")
    wanted = next(iter(message.editable[part : part + 1]), None)
    same = (it for it in parts if wanted and it.kind == wanted.kind and it.call_id and it.call_id == wanted.call_id)
    chosen = next(same, parts[max(0, min(part, len(parts) - 1))])
    assert chosen.path and chosen.value
    return EditPlace(found.row.number, chosen.path, chosen.value, first.index)


def to_retry(scopes: Scopes, number: int, index: int) -> int:
    """The checkpoint before the model call that gave a reply."""
    row = _entry(scopes, *_chosen(scopes, number, index, "model"))[0].row
    earlier = scopes.named(row.namespace).up_to(row.number - 1)
    if row.kind == "smolagents" and row.ran == ["act"] and earlier:  # its reply had no action
        row, earlier = scopes.row(earlier[-1]), earlier[:-1]
    if not earlier or row.ran in ([], ["__start__"]):
        raise InvalidError("This reply came with the input, so there is no model call to make again. Edit it instead.")
    sources = set(sent_prompts.model_calls([row]).values_list("source", flat=True))
    if not sources and not row.is_imported:
        raise InvalidError(
            f"No model call was recorded in step {row.number}, which wrote this message. Edit it, or fork from an"
            " earlier checkpoint."
        )
    if sources == {"cached"}:
        raise InvalidError("The model's own cache gave this reply, and would give it again. Edit the prompt instead.")
    return earlier[-1]


def to_reword(scopes: Scopes, number: int) -> Call:
    """The first model call of the turn that had the system prompt shown, so that a new one decides the whole turn."""
    found = scopes.nearest(number)
    shown = sent_prompts.near(scopes, found) if found else None
    if not (found and shown and shown.call):
        raise NotFoundError(f"Checkpoint {number} has no model call near it. Reload the page.")
    recent = found.between(max(0, found.size - MOST_SEARCHED), found.size)
    turn = itertools.takewhile(lambda it: it.role != "user", reversed(recent))
    if replies := [it for it in turn if it.role == "model" and it.tag != "plan"]:
        first = sent_prompts.near(scopes, _entry(scopes, found, replies[-1])[0])
        if first.call and first.can_be_edited and sent_prompts.has_same_system(first, shown):
            return first.call
    return shown.call


def _chosen(scopes: Scopes, number: int, index: int, role: str) -> tuple[MessageList, Message]:
    found = scopes.nearest(number)
    if found and found.is_memory and role == "model" and index == found.held.size and found.row.next == ["act"]:
        return found, next(iter(found.at(index)), Message("model", [], index=index, is_pending=True))
    message = next((it for it in found.at(index) if it.role == role), None) if found else None
    if found is None or message is None:
        raise NotFoundError(f"Checkpoint {number} has no such message. Reload the page.")
    return found, message


def _entry(scopes: Scopes, found: MessageList, message: Message) -> tuple[MessageList, Message]:
    """Follows a message back through steps that moved it, out of a subgraph that got it, and into one that made it."""
    visited = {found.row.namespace}
    while not message.is_pending:
        lacking, found, message = _first_in_place(scopes, found, message)
        earlier = None if lacking is None else scopes.messages(lacking)
        if earlier and (moved := _moved_from(earlier, found, message)):
            found, message = earlier, moved
        elif (other := _in_another_scope(scopes, lacking, found, message)) and other[0].row.namespace not in visited:
            found, message = other
            visited.add(found.row.namespace)
        else:
            break
    return found, message


def _first_in_place(scopes: Scopes, found: MessageList, message: Message) -> tuple[int | None, MessageList, Message]:
    def same_at(number: int) -> Message | None:
        then = scopes.messages(number)
        return next(filter(message.is_same, then.at(message.index)), None) if then else None

    lacking, first = scopes.earliest(found.row, lambda number: same_at(number) is not None)
    return lacking, scopes.messages(first) or found, same_at(first) or message


def _moved_from(earlier: MessageList, found: MessageList, message: Message) -> Message | None:
    if message.is_pending or (source := list_changes.between(earlier.held, found.held).source(message.index)) is None:
        given = earlier.between(max(earlier.held.size, earlier.size - MOST_SEARCHED), earlier.size)
        return None if message.is_pending else next(filter(message.is_same, reversed(given)), None)
    return next((it for it in earlier.at(source) if it.role == message.role), None)


def _in_another_scope(
    scopes: Scopes, lacking: int | None, found: MessageList, message: Message
) -> tuple[MessageList, Message] | None:
    row = found.row
    if found.is_memory:
        return None
    if lacking is None:
        ends = scopes.named(row.enclosing[-1]).up_to(row.number)[-1:] if row.enclosing else []
    else:
        ends = [it.numbers[-1] for it in scopes.inside(row.namespace) if lacking < it.numbers[-1] < row.number]
    for other in filter(None, map(scopes.messages, ends)):
        near = other.between(max(0, other.size - MOST_SEARCHED), other.size) if message.id else []
        if same := next(filter(message.is_same_from, [*other.at(message.index), *near]), None):
            return other, same
    return None
