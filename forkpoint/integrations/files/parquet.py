"""pandas' Parquet files. It gives their names to pyarrow, whose compiled code would open the real ones."""

from __future__ import annotations

import os
from typing import Any

from forkpoint.integrations.files import outside_writes, process_files
from forkpoint.integrations.files.folder import is_folder
from forkpoint.integrations.files.overlay import Overlay
from forkpoint.integrations.files.paths import GivenPath
from forkpoint.integrations.patches import Patches


def patch(patches: Patches, module: Any) -> None:
    if engine := getattr(module, "PyArrowImpl", None):
        patches.wrap(engine, "write", _writing)
        patches.wrap(engine, "read", _reading)


def _writing(plain: Any) -> Any:
    """With partitions, the path is a folder that it fills."""

    def write(engine: Any, frame: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        if found := _local(path, kwargs):
            outside_writes.before(found.folder, found.path, "write")
        if not found or not found.folder.has(found.path):
            return plain(engine, frame, path, *args, **kwargs)
        folder = found.folder
        if kwargs.get("partition_cols"):
            os.makedirs(found.path, exist_ok=True)
        with process_files.changing(folder, known := [found.path, *folder.below(found.path)]):
            located = folder.movable(found.path) if isinstance(folder, Overlay) else path
            result = plain(engine, frame, located, *args, **kwargs)
            if recorder := process_files.recorder():
                recorder.created(sorted(set(folder.below(found.path)) - set(known)))
        return result

    return write


def _reading(plain: Any) -> Any:
    def read(engine: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        found = _local(path, kwargs)
        if found and isinstance(overlay := found.folder, Overlay) and overlay.has(found.path):
            found.check_content()
            is_mixed = is_folder(overlay.status(found.path)) and overlay.covers_any_in(found.path)
            path = overlay.movable(found.path) if is_mixed else overlay.locate(found.path)
        return plain(engine, path, *args, **kwargs)

    return read


def _local(given: Any, options: dict[str, Any]) -> GivenPath | None:
    if options.get("filesystem") or not isinstance(given, (str, os.PathLike)) or "://" in str(given):
        return None
    return GivenPath.of(process_files.folder(), os.path.expanduser(given))
