"""Finds the tool calls that an edit parts from their results. Providers refuse either one alone."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from forkpoint import pointers
from forkpoint.forking import message_calls
from forkpoint.forking.message_calls import Path, ToolCall
from forkpoint.forking.offers import Offer
from forkpoint.values.diff import ValueChange
from forkpoint.values.stored_value import Value


@dataclass(frozen=True)
class BrokenPairs:
    offers: list[Offer]
    calls: set[str]  # the ids of those that have lost their results


class _Conversation:
    def __init__(self, messages: Value, path: Path) -> None:
        entries = messages.entries()
        messages.preload([message for _, message in entries])
        self._depth = len(path) + 1
        self._messages = {(*path, key): message for key, message in entries}
        self._parts: dict[Path, set[Path]] = {}
        self.calls: dict[str, ToolCall] = {}
        self.results: dict[str, Path] = {}
        for place, message in self._messages.items():
            calls, results = message_calls.calls_in(message, place), message_calls.results_in(message, place)
            self.calls.update((call.id, call) for call in calls)
            self.results.update(results)
            self._parts[place] = {*(call.path for call in calls), *results.values()}

    def without(self, parts: list[Path]) -> list[dict[str, str]]:
        """The edits that remove these parts, and with them each message that would be left empty."""
        going, places = set(parts), dict[Path, None]()
        for part in parts:
            whole = part[: self._depth]
            is_all = self._parts[whole] <= going and not message_calls.says_more(self._messages[whole])
            places[whole if is_all else part] = None
        return [{"op": "remove", "path": pointers.join(place)} for place in places]


def find(old: Value, new: Value, changes: list[ValueChange]) -> BrokenPairs:
    offers, parted = [], set[str]()
    for path in dict.fromkeys(_conversations(old, changes)):
        was, now = old.at(pointers.join(path)), new.at(pointers.join(path))
        if not (was and now and now.kind == "list"):
            continue
        before, after = _Conversation(was, path), _Conversation(now, path)
        pairs = [key for key in before.calls if key in before.results]
        if left := [key for key in pairs if key in after.results and key not in after.calls]:
            text = f"The result of {_names(before, left)} is left without its call, which providers refuse."
            offers.append(Offer(text, after.without([after.results[key] for key in left])))
        if left := [key for key in pairs if key in after.calls and key not in after.results]:
            text = f"The call of {_names(before, left)} is left without its result, which providers refuse."
            offers.append(Offer(text, after.without([after.calls[key].path for key in left])))
            parted.update(left)
    return BrokenPairs(offers, parted)


def _conversations(state: Value, changes: list[ValueChange]) -> Iterator[Path]:
    """The lists of messages that something was removed from."""
    for change in changes:
        if change.old and (change.new is None or change.old.kind != "scalar"):
            around = (change.path[:depth] for depth in range(1, len(change.path)))
            for path in around:
                if (value := state.at(pointers.join(path))) and message_calls.is_conversation(value):
                    yield path
                    break


def _names(conversation: _Conversation, ids: list[str]) -> str:
    return " and ".join(dict.fromkeys(conversation.calls[key].name for key in ids))
