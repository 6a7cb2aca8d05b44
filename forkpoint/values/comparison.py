"""What differs between the values of two runs, leaving out what differs in any two: message ids and timings."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from forkpoint.values import volatile_fields
from forkpoint.values.cells import PAGE
from forkpoint.values.diff import ValueChange
from forkpoint.values.stored_value import Value, same_json
from forkpoint.values.volatile_fields import NOTHING, Rule

_Parts = list[tuple[str, Value | None, Value | None]]


class ValueComparer:
    """Finds the differences between two stored values.

    Lists are compared by position. `agree` may excuse two scalars that differ.
    """

    def __init__(
        self,
        agree: Callable[[Any, Any], bool] = lambda old, new: False,
        rules: volatile_fields.Rules = volatile_fields.OF_A_RUN,
    ) -> None:
        self._agree, self._rules = agree, rules
        self._alike: set[tuple[str, str, int]] = set()  # a long list so costs only its new items at each step

    def differences(
        self, old: Value, new: Value, path: tuple[str, ...] = (), rule: Rule = NOTHING
    ) -> Iterator[ValueChange]:
        """`rule` is one of those in `volatile`, for what is left out of this very value."""
        if old.cell == new.cell and old.text == new.text:
            return
        if (pair := (old.text, new.text, id(rule))) in self._alike:
            return
        is_alike = True
        for change in self._inside(old, new, path, rule):
            is_alike = False
            yield change
        if is_alike:
            self._alike.add(pair)

    def _inside(self, old: Value, new: Value, path: tuple[str, ...], rule: Rule) -> Iterator[ValueChange]:
        if (old.kind, old.type) != (new.kind, new.type):
            yield ValueChange(path, old, new)
        elif old.kind == "scalar":
            if not same_json(old.scalar, new.scalar) and not self._agree(old.scalar, new.scalar):
                yield ValueChange(path, old, new)
        elif old.kind == "list":
            yield from self._pages(old, new, path, rule)
        else:
            before, after = dict(old.entries()), dict(new.entries())
            own = volatile_fields.rule_for(before, self._rules) if old.kind == "object" else None
            fields = [(key, before.get(key), after.get(key)) for key in {**before, **after}]
            yield from self._among(fields, path, own or rule)

    def _pages(self, old: Value, new: Value, path: tuple[str, ...], rule: Rule) -> Iterator[ValueChange]:
        pairs = {page: (*pair, id(rule)) for page, pair in enumerate(zip(old.pages, new.pages, strict=False))}
        for page, start in enumerate(range(0, max(old.size, new.size), PAGE)):
            if (pair := pairs.get(page)) and (pair[0] == pair[1] or pair in self._alike):
                continue
            is_alike = True
            for change in self._among(_items(old, new, start), path, rule):
                is_alike = False
                yield change
            if pair and is_alike:
                self._alike.add(pair)

    def _among(self, parts: _Parts, path: tuple[str, ...], rule: Rule) -> Iterator[ValueChange]:
        for key, was, now in parts:
            inner = rule.get(key) or rule.get("*", NOTHING)
            if inner is True or (callable(inner) and inner(was, now)):
                continue
            if was and now:
                yield from self.differences(was, now, (*path, key), NOTHING if callable(inner) else inner)
            else:
                yield ValueChange((*path, key), was, now)


def _items(old: Value, new: Value, start: int) -> _Parts:
    parts = old.unshared_items(new, start, start + PAGE)
    old.preload([was for _, was, _ in parts if was])
    new.preload([now for _, _, now in parts if now])
    return parts
