"""Applies an edit whose operations lie partly in a sandbox. Those are applied there, to the real objects."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from forkpoint import pointers
from forkpoint.edits import part_access
from forkpoint.edits.operations import Operation
from forkpoint.errors import EditError
from forkpoint.integrations.os_sandbox.limits import StoppedError
from forkpoint.integrations.smolagents.sandbox.cpython import saved_variables
from forkpoint.integrations.smolagents.sandbox.protocol import Edit, Variables
from forkpoint.masking import SECRETS
from forkpoint.masking.edited_masks import Masks, UnknownMaskError
from forkpoint.masking.masks import MASK


class SandboxEditor:
    def __init__(self, variables: Variables, edit: Edit) -> None:
        self._variables, self._edit = variables, edit
        self._masks = Masks(dict(edit.state), edit.look)
        self._inside: list[Operation] = []  # each kind waits, to be applied together
        self._outside: list[Operation] = []

    def apply(self) -> None:
        for whole in self._edit.operations:
            for operation in self._on_one_side(whole):
                (self._inside if _is_inside(operation.path) else self._outside).append(operation)
        self._catch_up()

    def _on_one_side(self, operation: Operation) -> Iterator[Operation]:
        path, source, value = operation.path, operation.source, operation.value
        if path == ["variables"] and operation.op == "remove":
            raise EditError("/variables", "an agent's state must keep its variables.")
        if not path and operation.op == "test":
            self._catch_up()
            yield operation
            self._catch_up()
        elif not path and operation.op in ("add", "replace") and isinstance(value, dict):
            for key in self._edit.state.keys() - value.keys():
                yield from self._on_one_side(Operation("remove", [key]))
            yield from (Operation("add", [key], item) for key, item in value.items())
        elif source is not None and path and _is_inside(source) != _is_inside(path):
            self._catch_up()
            yield Operation("add", path, self._at(source))
            yield from self._on_one_side(Operation("remove", source)) if operation.op == "move" else ()
        else:
            yield operation

    def _at(self, path: list[str]) -> Any:
        """As JSON, with its secrets."""
        value: Any = self._edit.state
        try:
            for key in path:
                value = part_access.part(value, key)
            return self._masks.unmasked(self._edit.look(value))
        except (part_access.InapplicableEditError, UnknownMaskError) as error:
            raise EditError(pointers.join(path), str(error)) from error

    def _catch_up(self) -> None:
        inside, self._inside = [vars(self._unmasked(it)) for it in self._inside], []
        self._edit.apply(self._outside)
        self._outside = []
        if not inside:
            return
        try:
            with saved_variables.opened(self._variables) as process:
                answer, _ = saved_variables.do(process, ["edit", inside])
                if answer[0] == "refused":
                    raise EditError(str(answer[1]), SECRETS.mask(str(answer[2])))
                saved_variables.save(self._variables, process)
        except StoppedError as error:
            raise EditError("/variables", f"the sandbox stopped, because {error}.") from None
        self._edit.state["variables"] = dict(saved_variables.of(self._variables)["shown"])

    def _unmasked(self, operation: Operation) -> Operation:
        """The sandbox knows no secret by its mask."""
        try:
            has_mask = MASK.search(str(operation.value))
            return replace(operation, value=self._masks.unmasked(operation.value)) if has_mask else operation
        except UnknownMaskError as error:
            raise EditError(pointers.join(operation.path), str(error)) from error


def _is_inside(path: list[str]) -> bool:
    return path[:1] == ["variables"]
