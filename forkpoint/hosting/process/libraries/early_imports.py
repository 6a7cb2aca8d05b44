"""Makes an agent's library imports before any of its code runs, each in the surroundings that the code gives it."""

from __future__ import annotations

import gc
import importlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

from forkpoint.hosting.process.libraries.import_effects import ImportEffects, Reads
from forkpoint.hosting.process.libraries.library_imports import LibraryImport, Surroundings
from forkpoint.hosting.process.preloaded_libraries import PreloadedLibraries


@dataclass(frozen=True)
class EarlyImport:
    asked: LibraryImport
    modules: set[str]  # those that it loaded
    reads: Reads
    after: Surroundings
    reached: int  # as in `PreloadedLibraries`


def make(
    imports: list[LibraryImport],
    folders: list[str],
    preloaded: PreloadedLibraries,
    refuse: Callable[[int, str], NoReturn],
) -> list[EarlyImport]:
    """`refuse` gets the number of the first that each process must make for itself, and the reason."""
    made: list[EarlyImport] = []
    start = dict(os.environ)
    own = Surroundings.now(start)
    effects = ImportEffects(folders, lambda reason: refuse(len(made), reason))
    gc.disable()  # nearly all that an import makes is there to stay
    with preloaded.following(lambda overrides, reads: refuse(len(made), f"reads {reads[0].name}")):
        for asked in imports:
            known = set(sys.modules)
            try:
                asked.surroundings.enter(start)
                with effects.watching() as reads:
                    __import__(asked.module, {"__name__": "__main__"}, None, asked.members)
            except BaseException as error:
                refuse(len(made), f"raises {type(error).__name__}")
            made.append(EarlyImport(asked, set(sys.modules) - known, reads, Surroundings.now(start), preloaded.reached))
    own.enter(start)
    preloaded.reached = 0
    importlib.invalidate_caches()
    os.register_at_fork(after_in_child=effects.reseed)
    gc.freeze()
    gc.enable()
    return made
