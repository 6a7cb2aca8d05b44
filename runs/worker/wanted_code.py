"""The code that a fork's process is to load, where that is more than today's files of a served agent."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass
from typing import Any

from forkpoint.errors import ForkpointError, LoadError, MissingSecretError
from forkpoint.hosting.loading.target import Target
from forkpoint.masking import Secrets, key_file, source_text
from forkpoint.store.source import About
from runs.queries import kept_source, recipes


@dataclass(frozen=True)
class RecordedFiles:
    cell: str
    about: About
    texts: dict[str, str]  # with their secrets


@dataclass(frozen=True)
class WantedCode:
    recipe: str = ""  # the text of one, if a program recorded the fork's family
    files: RecordedFiles | None = None

    def for_order(self, target: Target) -> Any:
        """The fields of a `RecordedCode`, if any."""
        if not (files := self.files):
            return None
        folder = kept_source.folder_here(files.about, target.root)
        if not os.path.isdir(folder):
            raise LoadError(f"Its working folder, {folder}, is not here.")
        return {"cell": files.cell, "folder": folder, "texts": files.texts, "target": files.about.target}


TODAY = WantedCode()


def of(recipe: str | None, recorded_code: str | None) -> WantedCode:
    """From the cells that a run has."""
    return WantedCode(recipes.text_of(recipe), _files(recorded_code) if recorded_code else None)


@functools.lru_cache(maxsize=4)
def _files(cell: str) -> RecordedFiles:
    secrets, texts = Secrets(key_file.load()), dict[str, str]()
    try:
        source = kept_source.read(cell)
        source.preload()
        for name in source.files:
            texts[name] = source_text.joined(secrets, source.parts(name))
    except MissingSecretError as error:
        raise LoadError(f"The recorded {name} held a secret that cannot be put back. {error.reason}") from error
    except ForkpointError as error:
        raise LoadError(f"Its recorded code cannot be read. {error}") from error
    return RecordedFiles(cell, source.about, texts)
