"""What became of a conversation's items between two states. Items that stayed as they were are not read."""

from __future__ import annotations

import difflib
import itertools
from dataclasses import dataclass, field

from debugger.showing.conversation.messages import fields_of, word
from forkpoint.values.cells import PAGE
from forkpoint.values.stored_value import Value


@dataclass(frozen=True)
class ListChanges:
    """Indexes are those of the new list."""

    kept: int  # how many items at the start are the same
    moved: dict[int, int] = field(default_factory=dict)  # the old index of each later item that was there
    changed: set[int] = field(default_factory=set)
    removed: int = 0

    def source(self, index: int) -> int | None:
        """The item's old index, or None if it is new."""
        return index if index < self.kept else self.moved.get(index)


def between(old: Value, new: Value) -> ListChanges:
    pages = sum(1 for _ in itertools.takewhile(lambda it: it[0] == it[1], zip(old.pages, new.pages, strict=False)))
    start = min(pages * PAGE, old.size, new.size)
    before = [it for _, it in old.entries(start)]
    after = [it for _, it in new.entries(start, old.size)]
    same = sum(1 for _ in itertools.takewhile(lambda it: it[0].text == it[1].text, zip(before, after, strict=False)))
    if same == len(before):
        return ListChanges(old.size)
    kept = start + same
    was, now = ({int(key): it for key, it in side.entries(kept)} for side in (old, new))
    matcher = difflib.SequenceMatcher(None, [it.text for it in was.values()], [it.text for it in now.values()])
    moved = {kept + b + at: kept + a + at for a, b, size in matcher.get_matching_blocks() for at in range(size)}
    taken = set(moved.values())
    gone, come = {at: it for at, it in was.items() if at not in taken}, now.keys() - moved.keys()
    new.preload([*gone.values(), *(now[at] for at in come)] if come else [])
    names = {_name(at, it): at for at, it in gone.items()} if come else {}
    again = {at: names.pop(name) for at in sorted(come) if (name := _name(at, now[at])) in names}
    changed = {at for at, source in again.items() if now[at].text != was[source].text}
    return ListChanges(kept, moved | again, changed, len(gone) - len(again))


def _name(index: int, item: Value) -> tuple[object, ...]:
    """A message is known by its id, or else by its place and its role."""
    fields = fields_of(item)
    return (known,) if (known := word(fields, "id")) else (index, item.type, word(fields, "role", "type"))
