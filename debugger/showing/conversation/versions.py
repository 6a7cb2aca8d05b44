"""A message's other versions: what the other runs of its family have where they first differ from this one."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from django.urls import reverse

from debugger.showing.conversation import list_changes
from debugger.showing.conversation.message_lists import MessageList
from debugger.showing.conversation.messages import Message
from debugger.showing.conversation.scopes import Scopes
from runs.models import Checkpoint, Run
from runs.queries import runs, timeline

MOST_STEPS, MOST_MESSAGES = 60, 60  # after a fork point, in which two runs are compared


@dataclass(frozen=True)
class Version:
    scopes: Scopes
    row: Checkpoint  # where it entered
    message: Message

    @property
    def made(self) -> tuple[datetime, str]:
        """The same in every run that inherits it."""
        return self.row.created_at, str(self.row.run_id)

    @property
    def address(self) -> str:
        """That of the end of its turn, so that what came of it shows too."""
        run, number, index = self.scopes.run, self.row.number, self.message.index
        end = timeline.end_of_turn(run, number) or run.head or 0
        ends = [self.scopes.named(it).up_to(end)[-1] for it in (*self.row.enclosing, self.row.namespace)]
        for found in filter(None, map(self.scopes.messages, ends)):
            start = max(0, found.size - MOST_MESSAGES)
            same = (it for it in found.between(start, found.size) if it.is_same_from(self.message))
            if there := next(same, None):
                number, index = found.row.number, there.index
                break
        query = urlencode({**({} if number == run.head else {"at": number}), "message": index})
        return f"{reverse('run', args=[run.id])}?{query}"


def of(run: Run) -> list[dict[str, Any]]:
    """For each message that has others: what a page knows it by, its place among them, and its neighbours' pages."""
    own, groups = Scopes(run), dict[str, list[Version]]()
    for relative in runs.visible().filter(family=run.family, trial=None).exclude(pk=run.pk).order_by("created_at"):
        other = Scopes(relative)
        other.cells = own.cells
        if pair := _first_difference(own, other):
            mine, theirs = pair
            group = groups.setdefault(mine.message.id or f"{mine.row.namespace} {mine.message.key}", [mine])
            if all(it.made != theirs.made for it in group):
                group.append(theirs)
    return [_described(group[0], sorted(group, key=lambda it: it.made)) for group in groups.values()]


def _described(mine: Version, ordered: list[Version]) -> dict[str, Any]:
    place = ordered.index(mine)
    return {
        "id": mine.message.id,
        "key": mine.message.key,
        "namespace": mine.row.namespace,
        "position": place + 1,
        "count": len(ordered),
        "previous": ordered[place - 1].address if place else None,
        "next": ordered[place + 1].address if place + 1 < len(ordered) else None,
    }


def _first_difference(own: Scopes, other: Scopes) -> tuple[Version, Version] | None:
    """An edited message, or else the first later one that differs or that a model wrote anew."""
    number = _parting(own.run, other.run)
    if number is None or not ((mine := own.messages(number)) and (theirs := other.messages(number))):
        return None
    changes = list_changes.between(theirs.held, mine.held)
    places = [(it, changes.moved[it]) for it in sorted(changes.changed)]
    places += [(it, it - mine.held.size + theirs.held.size) for it in range(mine.held.size, mine.size)]
    for here, there in places[:MOST_MESSAGES]:
        for one, another in zip(mine.at(here), theirs.at(there), strict=False):
            if one.digest != another.digest:
                return Version(own, mine.row, one), Version(other, theirs.row, another)
    for pair in itertools.islice(zip(_later(own, mine), _later(other, theirs), strict=False), MOST_MESSAGES):
        one, another = (it.message for it in pair)
        if one.role != another.role:
            return None
        if one.digest != another.digest or one.role == "model":
            return pair
    return None


def _parting(one: Run, other: Run) -> int | None:
    """The first checkpoint that two runs of a family do not share."""

    def spans(run: Run) -> list[tuple[int, str]]:
        return [*((first, str(holder)) for holder, first, _ in run.inherits), (run.forked_at or 0, str(run.id))]

    def holder(run: Run, number: int) -> str:
        return [key for first, key in spans(run) if first <= number][-1]

    starts = sorted({first for run in (one, other) for first, _ in spans(run)})
    number = next(it for it in starts if holder(one, it) != holder(other, it))
    return number if all(it.head is not None and number <= it.head for it in (one, other)) else None


def _later(scopes: Scopes, start: MessageList) -> Iterator[Version]:
    """The messages that the following steps add. One that was pending counts where it was that."""
    last = start
    for number in scopes.named(start.row.namespace).after(start.row.number)[:MOST_STEPS]:
        if (found := scopes.messages(number)) is None:
            return
        changes = list_changes.between(last.held, found.held)
        new = (it for it in range(changes.kept, found.size) if changes.source(it) is None)
        for index in itertools.islice(new, MOST_MESSAGES):
            was_pending = last.held.size <= index < last.size
            for message in found.at(index)[was_pending:]:
                yield Version(scopes, found.row, message)
        last = found
