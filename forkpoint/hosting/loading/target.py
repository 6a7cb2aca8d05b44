"""Where an agent is, as the command line named it."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from forkpoint.store.spool.batches import Origin


@dataclass(frozen=True)
class Target:
    """Where an agent is. `source` is an absolute path if `is_file`, else a module's name."""

    name: str
    root: str  # the working folder of its process
    source: str
    is_file: bool
    attribute: str | None = None  # None for a script
    paths: list[str] = field(default_factory=list)
    project: str | None = None  # the langgraph.json that names it
    about: str = ""
    python: str = ""
    setup: str | None = None
    store_index: dict[str, Any] | None = None  # `store.index` of the project
    ignored: list[str] = field(default_factory=list)  # the project's keys that have no effect here
    is_recorded: bool = False  # nobody named it: each run's recipe says how to build it
    recipe: str = ""  # for one process of such an agent, the text of its run's `Recipe`

    @property
    def folders(self) -> list[str]:
        """The project's, with the working folder first."""
        return [self.root, *self.paths, *([os.path.dirname(self.source)] if self.is_file else [])]

    def __str__(self) -> str:
        return f"{self.source}:{self.attribute}" if self.attribute else self.source


def recorded_target(name: str, origin: Origin) -> Target:
    """The agent of a recorded program. Pass an origin with an empty `python` and `folder` for another machine's."""
    return Target(
        name,
        origin.folder,
        origin.file or "",
        is_file=bool(origin.file),
        attribute=origin.attribute,
        paths=list(origin.paths),
        python=origin.python,
        is_recorded=True,
    )
