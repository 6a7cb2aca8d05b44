"""In a fork of a recorded program's run, finds the variables that the program's records name."""

from __future__ import annotations

import functools
import json
import sys
from collections.abc import Callable
from typing import Any

from forkpoint.recording.variables import namespaces, program_spaces
from forkpoint.recording.variables.images import Image
from forkpoint.recording.variables.namespaces import Namespace
from forkpoint.recording.variables.program_spaces import ProgramSpaces
from forkpoint.recording.variables.watch import Variable

# The roots, among a tool's reads, of a variable as the call began, and as the top-level step did. A key has the
# variable's namespace, its name, and whether the program had changed it. If it had not, the digest is empty.
AT_CALL, AT_TOP_STEP = ROOTS = ("program's variable", "program's variable at top step")
MOST_DIGESTED = 1000  # parts


class ProgramLinks:
    def __init__(self, agent: Any) -> None:
        self._agent = agent
        self._used: list[tuple[Namespace, set[str]]] = []
        self._stops: dict[int, Namespace] = {}
        self._as_loaded: dict[Variable, Image] = {}
        self._now: dict[Variable, Image] = {}
        self._at_step: dict[Variable, Image] = {}
        self._spaces: dict[str, Namespace] = {}

    def find(self) -> dict[str, Namespace]:
        """Those that are new, by the program's names. Call it before any change is made, and after each import."""
        found, modules = ProgramSpaces(self._agent), program_spaces.own_modules(len(sys.modules))
        spaces: dict[str, Namespace] = {
            program_spaces.name_of_module(vars(it)): namespaces.Globals(vars(it)) for it in modules
        }
        spaces |= {space.name: space for space, _ in found.used}
        self._used, self._stops = found.used, found.by_identity
        self._as_loaded = self._images() | self._as_loaded
        new = {name: it for name, it in spaces.items() if name not in self._spaces}
        self._spaces |= new
        return new

    def start_step(self) -> None:
        self._at_step = self._images()

    def readers(self) -> dict[str, Callable[[str], list[Any]]]:
        return {
            AT_CALL: functools.partial(self._read, self._images),
            AT_TOP_STEP: functools.partial(self._read, self._at_step.copy),
        }

    def _read(self, images: Callable[[], dict[Variable, Image]], key: str) -> list[str]:
        """Nothing for a variable that this process does not have."""
        space, name, was_changed = json.loads(key)
        if (image := images().get((space, name))) is None:
            return []
        loaded = self._as_loaded.get((space, name), image)
        return ["" if not was_changed and (loaded is image or digest(loaded) == digest(image)) else digest(image)]

    def _images(self) -> dict[Variable, Image]:
        found = {}
        for space, names in self._used:
            for name, value in program_spaces.values_in(space, names).items():
                known = self._now.get(variable := (space.name, name))
                if known and known.root is value and known.holds():
                    found[variable] = known
                else:
                    found[variable] = (
                        Image(value) if program_spaces.is_too_large(value) else Image.of(value, self._stops)
                    )
        self._now = found
        return found


def digest(image: Image) -> str:
    """To spell out a large value at each call would slow the program, so that one goes by its size."""
    return image.digest if (size := image.size) <= MOST_DIGESTED else f"{size} parts"
