"""A page of the conversation as it was at a checkpoint, for `conversation/messages.html`."""

from __future__ import annotations

from dataclasses import dataclass, field
from urllib.parse import urlencode

from django.urls import reverse

from debugger.showing.conversation import (
    edited_calls,
    list_changes,
    memory_steps,
    message_lists,
    sent_prompts,
    subagents,
)
from debugger.showing.conversation.list_changes import ListChanges
from debugger.showing.conversation.message_lists import MessageList
from debugger.showing.conversation.messages import (
    AS_MARKDOWN,
    LONGEST_MARKDOWN,
    LONGEST_PLAIN,
    Message,
    Part,
    digest_of,
    fields_of,
)
from debugger.showing.conversation.scopes import Scopes
from debugger.showing.conversation.sent_prompts import SentPrompt
from debugger.showing.value_tree import Budget
from forkpoint.values.cells import PAGE
from runs.models import Checkpoint, Run
from runs.queries import timeline, values

SHOWN, MOST_SHOWN = 30, 200  # items of the list: at first, and while a reader stays behind in a live run
MOST_MARKDOWN = 100_000  # characters in one response, beyond which each text shows only its start


@dataclass(frozen=True)
class Removal:
    count: int
    before: int  # the last checkpoint that has those messages
    after: int


@dataclass(frozen=True)
class Transcript:
    run: Run
    row: Checkpoint  # whose state has the messages. It is an outer one if the chosen checkpoint has none
    messages: list[Message] = field(default_factory=list)
    start: int = 0  # how many items come before these
    earlier_key: str = ""  # changes whenever those would look different
    changed_earlier: bool = False
    prompt: SentPrompt | None = None
    removal: Removal | None = None  # the latest
    outer: int | None = None  # a checkpoint of the scope around this one

    @property
    def earlier(self) -> str:
        query = urlencode({"at": self.row.number, "stop": self.start})
        return f"{reverse('earlier-messages', args=[self.run.id])}?{query}"


def exists(scopes: Scopes, number: int) -> bool:
    """Whether this checkpoint has a conversation, or the run has one by its end."""
    if scopes.nearest(number):
        return True
    row = scopes.row(number)
    if not row.enclosing and number == scopes.run.head:
        return False
    last = timeline.checkpoints(scopes.run).filter(namespace="").last()
    return bool(last and message_lists.of(last, scopes.cells))


def latest(scopes: Scopes, number: int, first: int | None = None) -> Transcript:
    """It begins no later than the item `first`, so that a live update leaves in place what is being read."""
    if (found := scopes.nearest(number)) is None:
        return Transcript(scopes.run, scopes.row(number))
    start = max(0, found.size - SHOWN)
    start = start if first is None else max(0, found.size - MOST_SHOWN, min(first, start))
    marks = _Marks(scopes, found, is_chosen=found.row.number == number)
    return Transcript(
        scopes.run,
        found.row,
        _messages(scopes, found, marks, start, found.size),
        start,
        marks.key_before(start),
        any(it < start for it in marks.altered),
        sent_prompts.near(scopes, found),
        _removal(scopes, found),
        _outer(scopes, found.row),
    )


def before(scopes: Scopes, number: int, stop: int) -> Transcript:
    """The page that ends before the item `stop`."""
    if (found := scopes.messages(number)) is None:
        return Transcript(scopes.run, scopes.row(number))
    stop = max(0, min(stop, found.size))
    start = max(0, stop - 2 * SHOWN)
    return Transcript(scopes.run, found.row, _messages(scopes, found, _Marks(scopes, found, True), start, stop), start)


class _Marks:
    """What the checkpoint's step, and a fork's edit, did to each item."""

    def __init__(self, scopes: Scopes, found: MessageList, is_chosen: bool) -> None:
        row, self._found, self._is_chosen = found.row, found, is_chosen
        old, left = (cell and message_lists.of(row, scopes.cells, cell) for cell in (row.before, row.unedited))
        unchanged = ListChanges(found.held.size)
        self._step = list_changes.between(old.held, found.held) if old else ListChanges(0)
        self._edit = list_changes.between(left.held, found.held) if left else unchanged
        self._left = left or found
        self.altered = {*self._step.changed, *self._edit.changed} if is_chosen else set()

    def of(self, message: Message) -> str:
        index = message.index
        if not self._is_chosen:
            return ""
        if message.is_pending:
            is_as_left = self._left is self._found or message.digest in [it.digest for it in self._left.at(index)]
            return "new" if is_as_left else "edited"
        if self._edit.source(index) is None:
            return "edited"
        if index in self._edit.changed:
            was = [it.digest for it in self._left.at(self._edit.source(index) or 0)]
            if message.digest not in was or not self._found.is_memory:
                return "edited"
        if self._found.is_memory and self._found.row.ran == ["act"] and message.role == "model":
            return ""  # the step before wrote it
        return "new" if self._step.source(index) is None else "changed" if index in self._step.changed else ""

    def key_before(self, start: int) -> str:
        held, page = self._found.held, start // PAGE
        marked = self._found.row.number if min(self._step.kept, self._edit.kept) < start else None
        items = [it.text for _, it in held.entries(page * PAGE, start)]
        return digest_of([self._found.row.namespace, start, held.pages[:page], items, marked])


def _messages(scopes: Scopes, found: MessageList, marks: _Marks, start: int, stop: int) -> list[Message]:
    shown = found.between(start, stop)
    if found.is_memory and found.row.next == ["act"] and stop == found.size:
        shown = [*(it for it in shown if not it.is_pending), *_about_to_act(scopes, found)]
    for message in shown:
        message.mark = marks.of(message)
    _pair_calls(shown, is_end=stop == found.size and not found.is_memory)
    edited_calls.mark(scopes, found, shown)
    _share_out(shown)
    subagents.link(scopes, found, shown)
    return shown


def _about_to_act(scopes: Scopes, found: MessageList) -> list[Message]:
    """The state has only the action. The words around it are in the step's call."""
    call = sent_prompts.model_calls([found.row]).last()
    reply = fields_of(values.read(call.result or "null", scopes.cells)).get("content") if call else None
    left = found.row.unedited and message_lists.of(found.row, scopes.cells, found.row.unedited)
    message = memory_steps.action(found.pending, reply, found.pending_path, (left or found).pending)
    message.index, message.is_pending = found.held.size, True
    return [message] if message.parts else []


def _pair_calls(shown: list[Message], is_end: bool) -> None:
    waiting: dict[str, Part] = {}
    for message in shown:
        message.call = waiting.pop(message.answers, None)
        waiting |= {it.call_id: it for it in message.parts if it.call_id}
    for call in waiting.values() if is_end else ():
        call.tag = call.tag or "no result yet"


def _share_out(shown: list[Message]) -> None:
    """The newest texts get the most room."""
    left, budget = MOST_MARKDOWN, Budget()
    for part in (it for message in reversed(shown) for it in message.parts):
        part.budget = budget
        if part.kind in (*AS_MARKDOWN, "code"):
            part.longest = LONGEST_MARKDOWN if left > 0 else LONGEST_PLAIN if left > -MOST_MARKDOWN else 200
            left -= min(part.longest, len(part.whole))


def _removal(scopes: Scopes, found: MessageList) -> Removal | None:
    """Finds the last step after which the conversation no longer began with all that it had."""

    def leads_here(number: int) -> bool:
        then = scopes.messages(number)
        if then is None or not (size := then.held.size):
            return True
        if size > found.held.size:
            return False
        if then.held.entries(size - 1)[0][1].text == found.held.entries(size - 1, size)[0][1].text:
            return True
        return all(old.is_same(new) for old, new in zip(then.at(size - 1), found.at(size - 1), strict=False))

    had, lost = scopes.earliest(found.row, leads_here)
    old, new = (None if it is None else scopes.messages(it) for it in (had, lost))
    if had is None or old is None or new is None or (new.pending and not new.held.size and not new.row.ran):
        return None
    count = list_changes.between(old.held, new.held).removed
    return Removal(count, had, lost) if count else None


def _outer(scopes: Scopes, row: Checkpoint) -> int | None:
    """Where the outer conversation has this one's result, or else where it waits for it."""
    if not row.enclosing:
        return None
    outer, last = scopes.named(row.enclosing[-1]), scopes.named(row.namespace).numbers[-1]
    return next(iter([*outer.after(last)[:1], *outer.up_to(last)[-1:]]), None)
