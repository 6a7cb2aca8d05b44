"""Applies a JSON Patch to a state of real objects."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from forkpoint import pointers
from forkpoint.edits import messages, part_access, type_hints
from forkpoint.edits.copy_limit import CopyLimit
from forkpoint.edits.operations import Operation
from forkpoint.edits.part_access import ABSENT, InapplicableEditError
from forkpoint.edits.replies import ReplyCopies
from forkpoint.edits.value_builder import ValueBuilder
from forkpoint.errors import EditError
from forkpoint.masking.masks import MASK
from forkpoint.values.stored_value import same_json

Change = Callable[[Any, Any, str], Any]


def apply(
    state: dict[str, Any], operations: list[Operation], types: dict[str, Any], look: Callable[[Any], Any]
) -> None:
    """`types` has the annotation of each top-level key, and `look` gives a value as it is shown."""
    if not operations:
        return
    names_a_class = any(it.source is not None or '"$type"' in json.dumps(it.value) for it in operations)
    builder = ValueBuilder(state, look, names_a_class)
    if any(MASK.search(json.dumps(it.value)) for it in operations):
        builder.note_secrets()
    patcher = _Patcher(state, types, look, builder)
    replies = ReplyCopies()
    for operation in operations:
        try:
            replies.remember(_reached(state, operation.path))
            replies.remember(None if operation.source is None else _reached(state, operation.source))
            patcher.apply(operation)
        except InapplicableEditError as misfit:
            raise EditError(pointers.join([*operation.path, *misfit.inside]), str(misfit)) from misfit
        except Exception as error:  # from the user's own validators and constructors
            raise EditError(pointers.join(operation.path), f"{type(error).__name__}: {error}") from error
    try:
        is_whole = not all(it.path for it in operations)
        replies.align([it for key, it in state.items() if is_whole or any(key == op.path[0] for op in operations)])
    except InapplicableEditError as misfit:
        raise EditError(pointers.join(operations[-1].path), str(misfit)) from misfit


def _reached(state: dict[str, Any], path: list[str]) -> Any:
    """The message that a path leads into, or else the value at its end, if there is one."""
    value: Any = state
    try:
        for key in path:
            value = value if messages.is_message_class(type(value)) else part_access.part(value, key)
    except InapplicableEditError:
        return None
    return value


class _Patcher:
    def __init__(
        self, state: dict[str, Any], types: dict[str, Any], look: Callable[[Any], Any], builder: ValueBuilder
    ) -> None:
        self._state, self._types, self._look = state, types, look
        self._builder, self._copies = builder, CopyLimit()

    def apply(self, operation: Operation) -> None:
        op, path, data = operation.op, operation.path, operation.value
        if op == "test":
            if not same_json(found := self._look(self._find(path)), data):
                raise InapplicableEditError(f"the test failed: the value there is {json.dumps(found)[:200]}.")
        elif not path:
            self._replace_state(op, data)
        elif op == "remove":
            self._change(path, lambda container, hint, key: part_access.without(container, key))
        elif operation.source is not None:
            self._carry(op, operation.source, path)
        elif not (op == "replace" and self._set_cell(path, data)):
            self._put(op, path, lambda hint, old, peer: self._builder.build(data, hint, old, peer))

    def _replace_state(self, op: str, data: Any) -> None:
        if op not in ("add", "replace") or not isinstance(data, dict):
            raise InapplicableEditError("the whole state can only be replaced, and only by an object.")
        for key in self._state.keys() - data.keys():
            del self._state[key]
        for key, item in data.items():
            try:
                self.apply(Operation("add", [key], item))
            except InapplicableEditError as misfit:
                misfit.inside.insert(0, key)
                raise

    def _carry(self, op: str, source: list[str], path: list[str]) -> None:
        try:
            value = self._find(source)
        except InapplicableEditError as misfit:
            raise InapplicableEditError(f"from {pointers.join(source)}: {misfit}") from misfit
        if op == "copy":
            value = self._copies.make(value)
        elif path == source:
            return
        elif path[: len(source)] == source:
            raise InapplicableEditError("a value cannot move into itself.")
        else:
            self.apply(Operation("remove", source))

        def fitted(hint: Any, old: Any, peer: Any) -> Any:
            return value if type_hints.holds(hint, value) else self._builder.build(self._look(value), hint, old, peer)

        self._put("add", path, fitted)

    def _put(self, op: str, path: list[str], make: Callable[[Any, Any, Any], Any]) -> None:
        def put(container: Any, hint: Any, key: str) -> Any:
            shape, inner = part_access.shape_of(container), self._hint(hint, container, key)
            if op == "add" and shape.kind == "list":
                index = part_access.position(key, len(shape.parts), len(shape.parts))
                peer = shape.parts[max(0, index - 1)] if shape.parts else ABSENT
                return part_access.inserted(container, index, make(inner, ABSENT, peer))
            old = shape.parts.get(key, ABSENT) if op == "add" else part_access.part(container, key)
            if shape.role == "summary" and list(shape.parts) == [key] and shape.kind == "object":
                # A date or an enum shows one field, and is made again from it.
                data = {"$type": shape.type, key: self._look(make(Any, ABSENT, ABSENT))}
                return self._builder.build(data, type(container), container)
            return part_access.with_part(container, key, make(inner, old, ABSENT), type_hints.key_of(hint))

        self._change(path, put)

    def _change(self, path: list[str], change: Change) -> None:
        def descend(container: Any, hint: Any, keys: list[str]) -> Any:
            key = keys[0]
            if len(keys) == 1:
                return change(container, hint, key)
            inner = descend(part_access.part(container, key), self._hint(hint, container, key), keys[1:])
            return part_access.with_part(container, key, inner)

        descend(self._state, Any, path)

    def _hint(self, hint: Any, container: Any, key: str) -> Any:
        return self._types.get(key, Any) if container is self._state else type_hints.of_part(hint, container, key)

    def _find(self, path: list[str]) -> Any:
        value: Any = self._state
        for key in path:
            value = part_access.part(value, key)
        return value

    def _set_cell(self, path: list[str], data: Any) -> bool:
        value: Any = self._state
        for depth, key in enumerate(path):
            if part_access.set_cell(value, path[depth:], data, self._builder.unmasked):
                return True
            value = part_access.part(value, key)
        return False
