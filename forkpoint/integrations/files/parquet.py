"""pandas' Parquet files. It gives their names to pyarrow, whose compiled code would open the real ones."""

from __future__ import annotations

from typing import Any

from forkpoint.integrations.files import process_files
from forkpoint.integrations.files.paths import GivenPath
from forkpoint.integrations.patches import Patches


def patch(patches: Patches, module: Any) -> None:
    patches.wrap(module, "write_table", _writing)
    patches.wrap(module, "read_table", _reading)


def _writing(plain: Any) -> Any:
    def write_table(table: Any, where: Any, *args: Any, **kwargs: Any) -> Any:
        if (found := _inside(where, kwargs)) is None:
            return plain(table, where, *args, **kwargs)
        with process_files.changing(found.folder, [found.path]):
            located = where if found.folder.is_real else found.folder.writable(found.path, keeps_content=False)
            return plain(table, located, *args, **kwargs)

    return write_table


def _reading(plain: Any) -> Any:
    def read_table(source: Any, *args: Any, **kwargs: Any) -> Any:
        if (found := _inside(source, kwargs)) and (located := found.folder.locate(found.path)) != found.path:
            found.check_content()
            source = located
        return plain(source, *args, **kwargs)

    return read_table


def _inside(given: Any, options: dict[str, Any]) -> GivenPath | None:
    found = None if options.get("filesystem") else GivenPath.of(process_files.folder(), given)
    return found if found and "://" not in str(found.given) and found.folder.has(found.path) else None
