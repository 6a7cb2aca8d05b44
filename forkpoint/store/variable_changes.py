"""The stored form of changes to the project's variables, format 2.

A list of them is a held cell, `{"format": 2, "changes": [[ID, NAMESPACE, NAME, KIND, EDITS], ...]}`. It is kept under
`CHANNEL` in these places:

    a top-level checkpoint's values    all the changes since the agent loaded
    a subgraph's checkpoint's values   those of that call of the subgraph, after those before the step's last interrupt
    a finished task's writes           those of that task
    the writes of no task              those of a step that was interrupted
    a call's `writes`                  those of that call

`forkpoint/recording/variables/edits.py` describes the edits.

Format 2 adds what a recorded program needs, and 1 is read as it is. There the name of a namespace starts with
`OF_PROGRAM`, and a checkpoint also has the changes of the program's other work. An `UNSURE` change edits nothing. It
names a variable which that call or task may have changed.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from forkpoint.cached_attribute import cached_property
from forkpoint.errors import RestoreError
from forkpoint.values.cells import compact
from forkpoint.values.codec import ValueCodec

FORMAT = 2
CHANNEL = "__variables__"
PART, WHOLE, LINK, LOST, UNSURE = "part", "whole", "link", "lost", "unsure"
OF_PROGRAM = "program:"


@dataclass(frozen=True)
class VariableChange:
    id: str
    space: str
    name: str
    kind: str  # a WHOLE one gives the variable another value
    edits: str  # a cell. For a LOST one it has the name and the type of what could not be saved

    @cached_property
    def cell(self) -> str:
        return f'["list",[{",".join(map(compact, (self.id, self.space, self.name, self.kind)))},{self.edits}]]'


def cell_of(codec: ValueCodec, changes: Iterable[VariableChange]) -> str:
    """Hold it, so that nothing decodes it on the way."""
    encoder = codec.encoder()
    return encoder.record({"format": str(FORMAT), "changes": encoder.listed([it.cell for it in changes])})


def read(codec: ValueCodec, cell: str | None) -> list[VariableChange]:
    """It decodes no value."""
    fields = dict(codec.read(cell).entries()) if cell else {}
    if not fields:
        return []
    if fields["format"].scalar > FORMAT:
        raise RestoreError("A newer Forkpoint stored this run's variables. Upgrade Forkpoint to use it.")
    rows = ([part for _, part in row.entries()] for _, row in fields["changes"].entries())
    return [
        VariableChange(id.scalar, space.scalar, name.scalar, kind.scalar, it.text) for id, space, name, kind, it in rows
    ]


def of_call(codec: ValueCodec, writes: str | None) -> list[VariableChange]:
    found = codec.read(writes).get(CHANNEL) if writes else None
    return read(codec, found.text if found else None)


def among_writes(codec: ValueCodec, changes: list[VariableChange]) -> dict[str, str]:
    """What a call's `writes` has of them."""
    return {CHANNEL: held(cell_of(codec, changes))} if changes else {}


def held(cell: str) -> str:
    return f'["held",{cell}]'


def lost(codec: ValueCodec, changes: Iterable[VariableChange]) -> list[list[str]]:
    """The name and the type of each value that could not be saved."""
    found = (codec.read(it.edits).json() for it in changes if it.kind == LOST)
    return list(map(list, dict(found).items()))
