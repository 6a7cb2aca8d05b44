"""Has a fork's process load the files that an earlier run kept, in the place of today's. It writes to none of those."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from typing import Any

from forkpoint.hosting.loading.target import Target
from forkpoint.integrations.files.folder import is_folder, status_of
from forkpoint.integrations.files.overlay import Overlay
from forkpoint.recording.source.loaded_files import LOADED
from forkpoint.store import source

MOST_NAMED = 5


@dataclass(frozen=True)
class RecordedCode:
    cell: str
    folder: str  # where the names start, on this machine
    texts: dict[str, str]  # by name, with their secrets
    target: list[Any] | None  # as in `About`

    def aimed(self, today: Target) -> Target:
        """The agent may have moved to another file since."""
        if not self.target or today.is_recorded:
            return today
        named, is_file, attribute = self.target
        return replace(today, source=self._path(named) if is_file else named, is_file=is_file, attribute=attribute)

    def lay_over(self, overlay: Overlay) -> None:
        """Python's imports do not go through the overlay, so they get the same files apart."""
        files = {self._path(name): text.encode("utf-8", "surrogateescape") for name, text in self.texts.items()}
        for path, data in files.items():
            overlay.lay(path, data)
        plain_data, plain_code = SourceFileLoader.get_data, SourceFileLoader.get_code

        def get_data(loader: Any, path: str) -> bytes:
            return files[full] if (full := os.path.abspath(path)) in files else plain_data(loader, path)

        def get_code(loader: Any, name: str) -> Any:
            if (data := files.get(os.path.abspath(loader.path))) is None:
                return plain_code(loader, name)
            return loader.source_to_code(data, loader.path)

        SourceFileLoader.get_data, SourceFileLoader.get_code = get_data, get_code  # type: ignore[method-assign, assignment]
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder(list(files)))

    def doubts(self) -> list[str]:
        """A sentence for each file that the process has loaded and the recording lacks."""
        names = [source.name_of(it, self.folder) for it in (*LOADED.contents, *LOADED.left_out)]
        said = [f"{name} is not among the recorded files, so this fork has today's." for name in names]
        return said if len(said) <= MOST_NAMED else [*said[:MOST_NAMED], "More files than those are today's."]

    def _path(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.folder, name))


class _Finder:
    """Finds a recorded module where it was, though its file or its folder is gone, or has become a package."""

    def __init__(self, paths: list[str]) -> None:
        self._modules = {it for it in paths if it.endswith(".py")}
        self._folders = {it[:at] for it in self._modules for at, letter in enumerate(it) if letter == os.sep}
        self._names = {os.path.basename(it).removesuffix(".py") for it in (*self._modules, *self._folders)}

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        if (last := name.rpartition(".")[2]) not in self._names:
            return None
        portions = []
        for entry in (it for it in (sys.path if path is None else path) if isinstance(it, str)):
            place = os.path.abspath(os.path.join(entry, last))
            for file in (os.path.join(place, "__init__.py"), f"{place}.py"):
                if file in self._modules:
                    return importlib.util.spec_from_file_location(name, file)
            if (today := PathFinder.find_spec(name, [entry])) and today.loader:
                return today
            if today or place in self._folders:
                portions.append(place)
        if not self._folders.intersection(portions) or all(map(_is_real_folder, portions)):
            return None
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = portions
        return spec


def _is_real_folder(path: str) -> bool:
    return is_folder(status_of(path))
