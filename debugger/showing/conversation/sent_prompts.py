"""What the model was really sent: the system prompt, which a state may lack, and perhaps only some of the messages."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import QuerySet

from debugger.showing.conversation import chat_messages
from debugger.showing.conversation.message_lists import MessageList
from debugger.showing.conversation.messages import Message, Part, fields_of
from debugger.showing.conversation.scopes import Scopes
from forkpoint.text import plural
from forkpoint.values.stored_value import Value
from runs.models import Call, Checkpoint
from runs.queries import values

NEAR = 24  # how many checkpoints before and after are searched for a model call
MOST_CALLS, MOST_SYSTEM, MOST_COMPARED = 24, 4, 30


@dataclass(frozen=True)
class SentPrompt:
    call: Call | None
    checkpoint: int | None  # that shows the call
    system: list[Message]  # those that the conversation lacks
    difference: str = ""

    @property
    def can_be_edited(self) -> bool:
        return self.call is not None and self.call.status in ("finished", "failed")


def near(scopes: Scopes, found: MessageList) -> SentPrompt:
    """That of the last call that the conversation went to, or else of the first to come."""
    call, after = next(_calls(scopes, found), (None, None))
    sent = _sent(scopes, call)
    first = [chat_messages.read(it, "") for _, it in sent.entries(0, MOST_SYSTEM)] if sent else []
    system = [it for it in first if it.role == "system"]
    shown_at = call.checkpoint if call and after is None else after
    if found.is_memory:
        prompt = fields_of(values.read(found.row.state, scopes.cells)).get("system_prompt")
        return SentPrompt(
            call, shown_at, _fixed(system) if call and call.overridden else [Message("system", [Part("plain", prompt)])]
        )
    given = call and scopes.messages(call.checkpoint)
    if not (call and sent and given):
        return SentPrompt(None, None, [])
    own = [it for it in given.between(0, MOST_SYSTEM) if it.role == "system"]
    added = [it for it in system if _text(it) not in map(_text, own)]
    is_past = call.checkpoint < found.row.number + (after is None)
    return SentPrompt(call, shown_at, _fixed(added), _difference(given, len(own), sent, len(system)) if is_past else "")


def has_same_system(one: SentPrompt, other: SentPrompt) -> bool:
    return list(map(_text, one.system)) == list(map(_text, other.system))


def model_calls(rows: list[Checkpoint]) -> QuerySet[Call]:
    """Those of the steps that led to these rows, and perhaps of the same steps in the rows' other runs."""
    steps = [it.step for it in rows if it.step]
    return Call.objects.filter(run__in={it.recorded_by for it in rows}, step__in=steps, kind="model").order_by("id")


def _calls(scopes: Scopes, found: MessageList) -> Iterator[tuple[Call, int | None]]:
    """Each with the checkpoint after it. Middleware calls models too, for a summary or to choose tools."""
    scope, number = scopes.named(found.row.namespace), found.row.number
    rows = scopes.rows([*reversed(scope.up_to(number)[-NEAR:]), *scope.after(number)[:NEAR]])
    by_step: dict[object, list[Call]] = {}
    for call in model_calls(rows):
        by_step.setdefault((call.run_id, call.step), []).append(call)
    made = [(call, row) for row in rows for call in reversed(by_step.get((row.recorded_by, row.step), []))][:MOST_CALLS]
    if found.is_memory:
        made = [(call, row) for call, row in made if row.ran == ["think"]]
    yield from ((call, row.number) for call, row in made if found.is_memory or _gave_a_message(scopes, call, row))
    last = scopes.row(scope.numbers[-1])
    begun = Call.objects.filter(run=scopes.run, step=last.checkpoint_id, kind="model").order_by("-id")[:MOST_CALLS]
    for call, after in [*((it, None) for it in begun), *((it, row.number) for it, row in made)]:
        if last.next == ["think"] if found.is_memory else _got_the_last_message(scopes, call):
            yield call, after


def _gave_a_message(scopes: Scopes, call: Call, row: Checkpoint) -> bool:
    found, reply = scopes.messages(row.number), chat_messages.read(values.read(call.result or "null", scopes.cells), "")
    return bool(found and any(map(reply.is_same, found.between(max(0, found.size - 3), found.size))))


def _got_the_last_message(scopes: Scopes, call: Call) -> bool:
    found, sent = scopes.messages(call.checkpoint), _sent(scopes, call)
    if not (found and found.size and sent and sent.size):
        return False
    return chat_messages.read(sent.entries(sent.size - 1)[0][1], "").is_same(found.at(found.size - 1)[0])


def _sent(scopes: Scopes, call: Call | None) -> Value | None:
    sent = call and fields_of(values.read(call.request, scopes.cells)).get("messages")
    return sent if sent and sent.kind == "list" else None


def _fixed(system: list[Message]) -> list[Message]:
    for part in (it for message in system for it in message.parts):
        part.path = None
    return system


def _difference(given: MessageList, own_system: int, sent: Value, sent_system: int) -> str:
    """The system messages at the start of each are not counted."""
    count, size = sent.size - sent_system, given.held.size - own_system
    if count != size:
        return f"The model was sent {plural(count, 'message')}, where this conversation had {size:,}."
    start = max(0, size - MOST_COMPARED)
    pairs = zip(given.held.entries(start + own_system), sent.entries(start + sent_system), strict=True)
    others = ([chat_messages.read(it, "") for it in (had, got)] for (_, had), (_, got) in pairs if had.text != got.text)
    is_changed = any(_text(had) != _text(got) for had, got in others)
    return "Some of these messages were changed on their way to the model." if is_changed else ""


def _text(message: Message) -> str:
    return "".join(it.whole for it in message.parts if it.kind in ("text", "plain"))
