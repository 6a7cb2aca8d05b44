"""Polars, pyarrow, DuckDB and h5py. Their compiled code opens files itself, so it is given the fork's own paths."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from forkpoint.integrations.files import outside_writes, process_files
from forkpoint.integrations.files.folder import is_folder
from forkpoint.integrations.files.overlay import Overlay
from forkpoint.integrations.files.paths import GivenPath
from forkpoint.integrations.patches import Patches

# Yields the path to use, or None for the one that was given. It takes the call's other arguments too.
Use = Callable[[GivenPath, tuple[Any, ...], dict[str, Any]], AbstractContextManager[str | None]]
_POLARS_FORMATS = ("avro", "csv", "ipc", "ipc_stream", "json", "ndjson", "parquet")


def patch(patches: Patches) -> None:
    def hook(owner: Any, names: list[str], position: int, use: Use, keyword: str = "") -> None:
        for name in filter(functools.partial(hasattr, owner), names):
            called = keyword or list(inspect.signature(getattr(owner, name)).parameters)[position]
            patches.wrap(owner, name, functools.partial(_redirected, position, called, use))

    def polars(module: Any) -> None:
        hook(module.DataFrame, [f"write_{it}" for it in _POLARS_FORMATS], 1, _writing)
        hook(module.LazyFrame, [f"sink_{it}" for it in _POLARS_FORMATS], 1, _writing)
        hook(module, [f"{verb}_{it}" for verb in ("read", "scan") for it in _POLARS_FORMATS], 0, _reading)

    def parquet(module: Any) -> None:
        hook(module, ["write_table"], 1, _writing)
        hook(module, ["read_table"], 0, _reading)

    def engine(module: Any) -> None:
        """With partitions, the path is a folder that it fills."""
        if found := getattr(module, "PyArrowImpl", None):
            hook(found, ["write"], 2, _writing)
            hook(found, ["read"], 1, _reading)

    patches.after_import("polars", polars)
    patches.after_import("pyarrow.parquet", parquet)
    patches.after_import("pandas.io.parquet", engine)
    patches.after_import("duckdb", lambda module: hook(module, ["connect"], 0, _connecting, "database"))
    patches.after_import("h5py", lambda module: hook(module.File, ["__init__"], 1, _opening_hdf5))


def _redirected(position: int, keyword: str, use: Use, plain: Any) -> Any:
    def redirected(*args: Any, **kwargs: Any) -> Any:
        given = args[position] if len(args) > position else kwargs.get(keyword)
        if (found := _local(given, kwargs)) is None:
            return plain(*args, **kwargs)
        with use(found, args[position + 1 :], kwargs) as located:
            if located is None:
                return plain(*args, **kwargs)
            if len(args) > position:
                return plain(*args[:position], located, *args[position + 1 :], **kwargs)
            return plain(*args, **{**kwargs, keyword: located})

    return redirected


@contextmanager
def _writing(found: GivenPath, args: tuple[Any, ...], options: dict[str, Any]) -> Iterator[str | None]:
    folder = found.folder
    outside_writes.before(folder, found.path, "write")
    if not folder.has(found.path):
        yield None
        return
    if options.get("partition_cols") or options.get("partition_by"):
        os.makedirs(found.path, exist_ok=True)
    with process_files.changing(folder, known := [found.path, *folder.below(found.path)]):
        yield folder.movable(found.path) if isinstance(folder, Overlay) else None
        if recorder := process_files.recorder():
            recorder.created(sorted(set(folder.below(found.path)) - set(known)))


@contextmanager
def _reading(found: GivenPath, args: tuple[Any, ...], options: dict[str, Any]) -> Iterator[str | None]:
    if not (isinstance(overlay := found.folder, Overlay) and overlay.has(found.path)):
        yield None
        return
    found.check_content()
    is_mixed = is_folder(overlay.status(found.path)) and overlay.covers_any_in(found.path)
    located = overlay.movable(found.path) if is_mixed else overlay.locate(found.path)
    yield None if located == found.path else located


def _connecting(found: GivenPath, args: tuple[Any, ...], options: dict[str, Any]) -> AbstractContextManager[str | None]:
    is_read = options.get("read_only", args and args[0]) and found.folder.locate(found.path) == found.path
    return _reading(found, args, options) if is_read else _kept_open(found, [found.path, f"{found.path}.wal"])


def _opening_hdf5(
    found: GivenPath, args: tuple[Any, ...], options: dict[str, Any]
) -> AbstractContextManager[str | None]:
    is_read = options.get("mode", args[0] if args else "r") == "r"
    return _reading(found, args, options) if is_read else _kept_open(found, [found.path])


@contextmanager
def _kept_open(found: GivenPath, paths: list[str]) -> Iterator[str | None]:
    """What is written is recorded up to the end of the call or step that opens it."""
    folder, located = found.folder, None
    outside_writes.before(folder, found.path, "write")
    with process_files.changing(folder, paths):
        if isinstance(folder, Overlay) and folder.has(found.path):
            found.check_content()
            located = os.path.join(os.devnull, "nowhere")  # for the library's own error, if the fork has no such folder
            with suppress(FileNotFoundError, NotADirectoryError):
                located, *_ = map(folder.movable, paths)
        yield located


def _local(given: Any, options: dict[str, Any]) -> GivenPath | None:
    """DuckDB's ":memory:" and "md:name" are no files, and neither is a URL."""
    if options.get("filesystem") or not isinstance(given, (str, os.PathLike)):
        return None
    text = os.fsdecode(given)
    is_file = "://" not in text and not text.startswith((":", "md:", "motherduck:", "ducklake:"))
    return GivenPath.of(process_files.folder(), os.path.expanduser(text)) if is_file else None
