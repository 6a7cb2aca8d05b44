"""The edits that turn a container as it was into the container as it is, and the making of them in another process.

A path is the name of a namespace, that of a variable, and then keys. An edit is a verb, the path of a container, and:

    set     a key, {label: the value}, and the number that was there, if any
    delete  a key
    order   all of a dict's keys
    splice  where to start, or None for the end; how many items to take out; those to put in
    swap    the items to take out of a set, and those to put in
    state   the state before, and after
    link    a key, and the path of the very object that belongs there
    put     the same as `set`, and never a sum
    keep    all of a dict's keys; any other is taken out
    fill    all that a dict or a set holds
"""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import compress, count
from operator import is_, is_not
from typing import Any

from forkpoint.recording.variables import forms
from forkpoint.recording.variables.forms import Form
from forkpoint.recording.variables.namespaces import Namespace
from forkpoint.store.variable_changes import OF_PROGRAM

MOST_REPLACED = 8  # items of a list, one at a time

Path = tuple[Any, ...]
_ABSENT = object()


@dataclass
class Edit:
    verb: str
    path: Path
    arguments: list[Any]
    added: list[tuple[Any, Any]]  # each value that it puts there, with its key

    @property
    def target(self) -> Path:
        """The path of what would be wrong without it."""
        return (*self.path, self.arguments[0]) if self.verb in ("set", "delete", "link") else self.path

    def leave_out(self, at: int) -> None:
        """Puts None in the place of a value that it adds."""
        self.added[at] = self.added[at][0], None
        if self.verb == "set":
            self.arguments[1:] = {"": None}, None
        else:
            self.arguments[2][at] = None

    def stored(self) -> list[Any]:
        return [self.verb, list(self.path), *self.arguments]


def is_same(before: Any, after: Any) -> bool:
    kind = type(before)
    return before is after or (kind is type(after) and kind in (str, int, float, bytes) and bool(before == after))


def setting(path: Path, key: Any, before: Any, after: Any) -> Edit:
    """The label is the key, which may say that the value is a secret."""
    number = before if type(before) in (int, float) else None
    return Edit("set", path, [key, {key if type(key) is str else "": after}, number], [(key, after)])


def between(value: Any, path: Path, before: Any, after: Any) -> tuple[list[Edit], list[tuple[Any, Any]]]:
    """The edits between two copies of a container, and the parts that it has kept, each with its key."""
    form = forms.of(value)
    if form in (Form.STATEFUL, Form.BULK):
        is_bulk, state = form is Form.BULK, forms.saved_state(value) if before != after else None
        edit = Edit("state", path, [None if is_bulk else before, state], [(None, value)] if is_bulk else [])
        return [] if before == after else [edit], []
    if form is Form.SET:
        gone, new = list(set(before) - set(after)), list(set(after) - set(before))
        return [Edit("swap", path, [gone, new], [(None, it) for it in (*gone, *new)])] if gone or new else [], []
    if type(before) is not dict:
        return _of_list(path, before, after)
    if len(before) == len(after) and all(map(is_, before.values(), after.values())) and list(before) == list(after):
        return [], list(after.items())
    edits = list(of_keys(path, before, after))
    if form is Form.DICT and [*(it for it in before if it in after), *(it for it in after if it not in before)] != [
        *after
    ]:
        edits.append(Edit("order", path, [list(after)], []))
    return edits, [(key, it) for key, it in after.items() if before.get(key, _ABSENT) is it]


def of_keys(path: Path, before: dict[Any, Any], after: dict[Any, Any]) -> Iterator[Edit]:
    yield from (Edit("delete", path, [key], []) for key in before if key not in after)
    for key, value in after.items():
        if not is_same(old := before.get(key, _ABSENT), value):
            yield setting(path, key, old, value)


def _of_list(path: Path, before: list[Any], after: list[Any]) -> tuple[list[Edit], list[tuple[Any, Any]]]:
    differing = list(compress(count(), map(is_not, before, after)))
    if len(before) == len(after) and len(differing) <= MOST_REPLACED:
        edits = [setting(path, at, before[at], after[at]) for at in differing if not is_same(before[at], after[at])]
        return edits, [(at, it) for at, it in enumerate(after) if it is before[at]]
    start = differing[0] if differing else min(len(before), len(after))
    ends = map(is_not, before[start:][::-1], after[start:][::-1])
    stop = len(after) - next(compress(count(), ends), min(len(before), len(after)) - start)
    arguments = [None if start == len(before) else start, len(before) - len(after) + stop - start, after[start:stop]]
    parts = list(enumerate(after))
    # Those at the end count from there, since another process may have a longer list.
    added = [(at - len(after) * (start == len(before)), it) for at, it in parts[start:stop]]
    return [Edit("splice", path, arguments, added)], parts[:start] + parts[stop:]


def make(stored: list[Any], spaces: dict[str, Namespace], is_sum: Callable[[str, Any], bool]) -> None:
    """A number that `is_sum` grows by as much as it grew then, whatever it is now."""
    verb, path, *arguments = stored
    holder = _at(spaces, path)
    if verb in ("set", "put"):
        key, (value,), before = arguments[0], arguments[1].values(), arguments[2]
        with contextlib.suppress(LookupError):
            now = part(holder, key)
            is_other = verb == "set" and {type(now), type(value)} <= {int, float} and now != (before or 0)
            if is_other and any(is_sum(it, key) for it in _variables_on(spaces, [*path, key])):
                value = now + value - (before or 0)
        put(holder, key, [value])
    elif verb in ("link", "delete"):
        put(holder, arguments[0], [_at(spaces, arguments[1])] if verb == "link" else [])
    elif verb == "fill":
        holder.clear()
        for key in arguments[0]:
            put(holder, key, [arguments[0][key]]) if isinstance(holder, dict) else holder.add(key)
    elif verb in ("order", "keep"):
        for key in holder.keys() - arguments[0] if verb == "keep" else ():
            put(holder, key, [])
        for key in filter(holder.__contains__, arguments[0]):
            holder[key] = holder.pop(key)
    elif verb == "splice":
        _splice(holder, *arguments)
    elif verb == "swap":
        holder.difference_update(arguments[0])
        holder.update(arguments[1])
    else:
        forms.change_state(holder, *arguments)


def _variables_on(spaces: dict[str, Namespace], path: list[Any]) -> Iterator[str]:
    """The first is its namespace's. A program's path may go on through objects, whose methods name only attributes."""
    yield path[1]
    for at in range(2, len(path)) if path[0].startswith(OF_PROGRAM) else ():
        if forms.of(_at(spaces, path[:at])) is Form.RECORD:
            yield path[at]


def _splice(holder: Any, start: int | None, taken: int, added: list[Any]) -> None:
    if isinstance(holder, list):
        start = len(holder) if start is None else start
        list.__setitem__(holder, slice(start, min(start + taken, len(holder))), added)
        return
    _splice(items := list(holder), start, taken, added)
    collections.deque.clear(holder)
    collections.deque.extend(holder, items)


def _at(spaces: dict[str, Namespace], path: list[Any]) -> Any:
    """A path of one name and None is the namespace's own object."""
    found: Any = spaces[path[0]]
    if path[1:] == [None]:
        return found.subject
    for key in path[1:]:
        found = part(found, key)
    return found


def part(holder: Any, key: Any) -> Any:
    if isinstance(holder, Namespace):
        return holder.variables()[key]
    if isinstance(holder, dict):
        if key not in holder:  # a defaultdict would add it
            raise KeyError(key)
        return dict.__getitem__(holder, key)
    return forms.attributes(holder)[key] if forms.of(holder) is Form.RECORD else holder[key]


def put(holder: Any, key: Any, new: list[Any]) -> None:
    """It runs no method of the project's subclass, whose effects are among the edits."""
    if isinstance(holder, Namespace):
        holder.set(key, new)
    elif isinstance(holder, dict):
        base: Any = collections.OrderedDict if isinstance(holder, collections.OrderedDict) else dict
        base.__setitem__(holder, key, *new) if new else base.pop(holder, key, None)
    elif forms.of(holder) is Form.RECORD:
        forms.set_attribute(holder, key, new)
    else:
        holder[key] = new[0]
