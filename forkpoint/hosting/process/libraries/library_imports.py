"""One import of a library by the project's code, with what the library finds as it loads."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass, field
from typing import Any

WORTH_SECONDS = 0.5  # of processor time. Quicker imports are left to each process.


@dataclass(frozen=True)
class Surroundings:
    variables: dict[str, str | None]  # those that differ from the preloading server's
    folder: str
    path: list[str]
    arguments: list[str]

    @classmethod
    def now(cls, start: dict[str, str]) -> Surroundings:
        """`start` is the server's environment."""
        found = dict(os.environ)
        variables = {name: found.get(name) for name in {*start, *found} if found.get(name) != start.get(name)}
        return cls(variables, os.getcwd(), list(sys.path), list(sys.argv))

    def enter(self, start: dict[str, str]) -> None:
        for name in {*start, *os.environ, *self.variables}:
            if (value := self.variables.get(name, start.get(name))) is None:
                os.environ.pop(name, None)
            elif value != os.environ.get(name):
                os.environ[name] = value
        if self.folder != os.getcwd():
            os.chdir(self.folder)
        sys.path[:], sys.argv[:] = self.path, self.arguments


@dataclass(frozen=True)
class LibraryImport:
    module: str
    members: list[str]  # as in `from module import ...`
    surroundings: Surroundings
    seconds: float = field(compare=False)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> LibraryImport:
        return cls(**{**data, "surroundings": Surroundings(**data["surroundings"])})


def are_slow(imports: list[LibraryImport]) -> bool:
    return sum(it.seconds for it in imports) >= WORTH_SECONDS
