"""Where an agent is, as the command line named it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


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

    def __str__(self) -> str:
        return f"{self.source}:{self.attribute}" if self.attribute else self.source
