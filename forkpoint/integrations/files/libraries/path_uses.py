"""What a compiled library is about to do with a path, and so which path it is given."""

from __future__ import annotations

import glob
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any

from forkpoint.integrations.files import outside_writes, process_files
from forkpoint.integrations.files.folder import is_folder
from forkpoint.integrations.files.overlay import Overlay
from forkpoint.integrations.files.paths import GivenPath

Located = AbstractContextManager[str | None]  # yields the path to use, or None for the one that was given
Use = Callable[[GivenPath], Located]
_NOWHERE = os.path.join(os.devnull, "nowhere")  # for the library's own error, if the fork has no such folder


def replaced(stack: ExitStack, given: Any, use: Use) -> Any:
    """What to pass for a path or a list of them. It is the same object if nothing needs to change."""
    if isinstance(given, (list, tuple)):
        new = [replaced(stack, it, use) for it in given]
        return given if all(a is b for a, b in zip(given, new, strict=True)) else new
    found = local(given)
    return (found and stack.enter_context(use(found))) or given


def local(given: Any) -> GivenPath | None:
    """DuckDB's ":memory:" and "md:name" are no files, and neither is a URL."""
    if not isinstance(given, (str, os.PathLike)):
        return None
    text = os.fsdecode(given)
    is_file = "://" not in text and not text.startswith((":", "md:", "motherduck:", "ducklake:"))
    return GivenPath.of(process_files.folder(), os.path.expanduser(text)) if is_file else None


@contextmanager
def writing(found: GivenPath) -> Iterator[str | None]:
    """A file, or a folder that it fills."""
    folder, located = found.folder, None
    outside_writes.before(folder, found.path, "write")
    if not folder.has(found.path):
        yield None
        return
    with changing(found, lambda: [found.path, *folder.below(found.path)]):
        if isinstance(folder, Overlay):
            located = _NOWHERE
            with suppress(FileNotFoundError, NotADirectoryError):
                located = folder.movable(found.path)
        yield located


def filling(found: GivenPath) -> Located:
    """For a library that also makes the folders above."""
    if found.folder.has(found.path):
        os.makedirs(os.path.dirname(found.path), exist_ok=True)
    return writing(found)


@contextmanager
def changing(found: GivenPath, listing: Callable[[], list[str]]) -> Iterator[None]:
    """The block may change what is listed, and add to it."""
    with process_files.changing(found.folder, known := listing()):
        try:
            yield
        finally:
            with process_files.PROCESS.guard():
                if recorder := process_files.recorder():
                    recorder.created(sorted(set(listing()) - set(known)))


@contextmanager
def reading(found: GivenPath) -> Iterator[str | None]:
    """A file, a folder or a pattern."""
    if not (isinstance(overlay := found.folder, Overlay) and overlay.has(found.path)):
        yield None
    elif glob.has_magic(overlay.name_of(found.path) or "") and not overlay.status(found.path):
        yield _pattern(overlay, found.path)
    else:
        found.check_all_content()
        is_mixed = is_folder(overlay.status(found.path)) and overlay.covers_any_in(found.path)
        located = overlay.movable(found.path) if is_mixed else overlay.locate(found.path)
        yield None if located == found.path else located


@contextmanager
def kept_open(found: GivenPath, suffixes: tuple[str, ...] = ()) -> Iterator[str | None]:
    """What is written is recorded up to the end of the call or step that opens it. `suffixes` name files beside it."""
    folder, located, paths = found.folder, None, [found.path + it for it in ("", *suffixes)]
    outside_writes.before(folder, found.path, "write")
    with process_files.changing(folder, paths):
        if isinstance(folder, Overlay) and folder.has(found.path):
            for path in paths:
                GivenPath(folder, path, path).check_content()
            located = _NOWHERE
            with suppress(FileNotFoundError, NotADirectoryError):
                located, *_ = map(folder.movable, paths)
        yield located


def read_only(found: GivenPath, suffixes: tuple[str, ...]) -> Located:
    """If the fork has its own version of any of a database's files, it needs all of them in one place."""
    is_real = all(found.folder.locate(found.path + it) == found.path + it for it in ("", *suffixes))
    return reading(found) if is_real else kept_open(found, suffixes)


def _pattern(overlay: Overlay, pattern: str) -> str | None:
    """If the fork's matches are not the real ones, they are gathered in its own folder."""
    name = pattern[len(overlay.path_of("")) :]
    matches = glob.glob(glob.escape(overlay.path_of("")) + name, recursive=True) if overlay.own else []
    if all(overlay.locate(it) == it for it in matches) and not overlay.covers_any_like(name):
        return None
    for path in matches:
        GivenPath(overlay, path, path).check_content()
        overlay.writable(path)
    return os.path.join(overlay.own, name)
