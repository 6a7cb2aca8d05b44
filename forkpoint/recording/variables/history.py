"""All the changes that a run has made to the project's variables, and the making of stored ones in this process."""

from __future__ import annotations

import functools
import itertools
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.masking import SECRETS, setting_names
from forkpoint.recording.variables import edits
from forkpoint.recording.variables.comparison import Findings
from forkpoint.recording.variables.edits import Edit, Path
from forkpoint.recording.variables.images import Image
from forkpoint.recording.variables.watch import VariableWatch
from forkpoint.store import variable_changes
from forkpoint.store.variable_changes import LINK, LOST, OF_PROGRAM, PART, UNSURE, WHOLE, VariableChange
from forkpoint.text import one_line, printable
from forkpoint.values.codec import ValueCodec

_NOT_RESTORED = "The run had changed {}, and that could not be done again in this process: {}"
_UNSURE = (
    "In the recorded program, {} changed while other work ran beside a call or a node that this run did not run again."
    " Forkpoint could not tell whose change that was, so this run may lack it, or have it twice."
)
_CURSOR = re.compile("(?i)page|next|cursor|continu|sync")  # such a token is data

Decoded = tuple[VariableChange, Any]  # with its edits, or the error that decoding them raised


class ChangeEncoder:
    def __init__(self, codec: ValueCodec) -> None:
        self._codec = codec
        self._ids = map(f"{os.urandom(4).hex()}-{{}}".format, itertools.count())

    def encoded(self, found: Findings) -> Iterator[VariableChange]:
        by_variable: dict[Path, list[Edit]] = {}
        for edit in found.edits:
            by_variable.setdefault(edit.target[:2], []).append(edit)
        for group in (*by_variable.values(), *([it] for it in found.links)):
            first, encoder = group[0], self._codec.encoder()
            _learn_secrets([it.arguments for it in group])
            cell = encoder.exact([it.stored() for it in group])
            kind = LINK if first.verb == "link" else WHOLE if len(first.path) == 1 else PART
            yield (
                self._lost(first.target[:2], encoder.lost[0][1])
                if encoder.lost
                else self._new(first.target, kind, cell)
            )
        yield from (self._lost(path, kind) for path, kind in found.lost.items())

    def _lost(self, path: Path, kind: str) -> VariableChange:
        return self._new(path, LOST, self._codec.encoder().exact([shown(path), kind]))

    def _new(self, path: Path, kind: str, cell: str) -> VariableChange:
        return VariableChange(next(self._ids), path[0], path[1], kind, cell)


class VariableHistory:
    def __init__(self, codec: ValueCodec, watch: VariableWatch) -> None:
        self._codec, self._watch = codec, watch
        self._changes: list[VariableChange] = []
        self._cell: str | None = None
        self._postponed: list[Decoded] = []  # until their module is imported

    def cell(self) -> str | None:
        if self._changes and self._cell is None:
            self._cell = variable_changes.cell_of(self._codec, self._changes)
        return self._cell

    def add(self, change: VariableChange) -> None:
        """A new value makes the variable's earlier changes needless, unless another variable has shared in them."""
        if change.kind == LOST and any(it.edits == change.edits for it in self._changes):
            return
        for at in range(len(self._changes) - 1, -1, -1) if change.kind == WHOLE else ():
            if ((it := self._changes[at]).space, it.name) == (change.space, change.name):
                del self._changes[at]
            elif it.kind == LINK:
                break
        self._changes.append(change)
        self._cell = None

    def go_on_from(self, changes: list[VariableChange]) -> None:
        self._changes, self._cell = list(changes), None

    def decoded(self, changes: list[VariableChange]) -> list[Decoded]:
        """It may wait for the store, and import a module."""
        try:
            values = self._codec.decode(f'["tuple",[{",".join(it.edits for it in changes)}]]')
            return list(zip(changes, values, strict=True))
        except ForkpointError as error:
            return [(changes[0], error)] if len(changes) == 1 else [self.decoded([it])[0] for it in changes]

    def make(self, decoded: list[Decoded], is_sum: Callable[[str, Any], bool]) -> list[str]:
        """Returns a sentence for each variable that it could not change."""
        failures: dict[str, str] = {}
        self._watch.prepare(names_in(decoded))
        for change, stored in (it for it in decoded if it[0].kind not in (LOST, UNSURE)):
            if change.space not in self._watch.spaces:
                if change.space.startswith(OF_PROGRAM) and "(" in change.space:  # no import will bring it
                    failures[shown((change.space, change.name))] = "the agent no longer has what held it."
                self._postponed.append((change, stored))
                continue
            try:
                if isinstance(stored, Exception):
                    raise stored
                for edit in stored:
                    edits.make(edit, self._watch.spaces, is_sum)
            except Exception as error:  # today's value may be of any other shape
                reason = str(error) if isinstance(error, ForkpointError) else f"it has another shape now ({error!r})."
                failures.setdefault(shown((change.space, change.name)), reason)
        unsure = dict.fromkeys(shown((it.space, it.name)) for it, _ in decoded if it.kind == UNSURE)
        return [*(_NOT_RESTORED.format(*it) for it in failures.items()), *map(_UNSURE.format, unsure)]

    def take_postponed(self) -> list[Decoded]:
        taken, self._postponed = self._postponed, []
        return taken


def names_in(decoded: list[Decoded]) -> set[str]:
    """Those of the variables that they change. A program's path goes on through the attributes of objects."""
    of_program = (
        it for change, it in decoded if change.space.startswith(OF_PROGRAM) and change.kind not in (LOST, UNSURE)
    )
    paths = (edit[1][2:] for stored in of_program if type(stored) is list for edit in stored)
    return {*(change.name for change, _ in decoded), *(key for path in paths for key in path if type(key) is str)}


def _learn_secrets(values: Any) -> None:
    """Those that only the name of their variable, attribute or key gives away, such as a cached token."""
    for fields in (it for it in Image.of(values).copies.values() if type(it) is dict):
        for name, text in fields.items():
            if type(text) is type(name) is str and _names_a_secret(name):  # noqa: SIM102
                if secret := setting_names.secret_in_data(name, text):
                    SECRETS.learn_found(name, secret)


@functools.lru_cache(maxsize=4096)
def _names_a_secret(name: str) -> bool:
    return setting_names.names_a_secret(name) and not _CURSOR.search(name)


def shown(path: Path) -> str:
    """As a person would write it, such as `shop.CLIENTS['eu']`."""
    space, name, *keys = path
    inner = "".join(f"[{it!r}]" if type(it) in (str, int) else "[…]" for it in keys)
    return printable(
        one_line(re.sub(r"\.<locals>|\(\w*\)", "", f"{space.removeprefix(OF_PROGRAM)}.{name}") + inner, 200)
    )
