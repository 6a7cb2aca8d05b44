"""Two runs, compared."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from debugger.api.shapes.common import FileVersion, Run
from runs.exporting.shapes import Usage
from runs.field_types import Likeness
from runs.queries.timeline import CheckpointSummary


class Totals(TypedDict):
    """`not_live` is how many of the calls were answered without being made."""

    steps: int
    model_calls: int
    tool_calls: int
    other_calls: int
    not_live: int
    seconds: float
    usage: Usage


class ComparedRun(TypedDict):
    run: Run
    own: Totals
    inherited: Totals | None


class Comparison(TypedDict):
    """`rows` is how many there are, and `first_difference` the number of one."""

    a: ComparedRun
    b: ComparedRun
    rows: int
    first_difference: int | None
    same_output: bool | None


class RowSummary(TypedDict):
    """`likeness` is null between a graph and a smolagents agent."""

    row: int
    a: CheckpointSummary | None
    b: CheckpointSummary | None
    likeness: Likeness | None


class Difference(TypedDict):
    """A side is left out if it has no value at that path."""

    path: str
    a: NotRequired[Any]
    b: NotRequired[Any]


class FileDifference(TypedDict):
    path: str
    a: FileVersion | None
    b: FileVersion | None


class Row(RowSummary):
    changes: list[Difference]
    has_more: bool
    files: list[FileDifference]
