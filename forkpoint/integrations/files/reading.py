"""The file functions that change nothing. In a fork they look at its own files first."""

from __future__ import annotations

import os
import posix
import stat
from collections.abc import Callable, Iterator
from typing import Any

from forkpoint.integrations.files import lent_files, process_files
from forkpoint.integrations.files.folder import Folder, path_of_descriptor
from forkpoint.integrations.files.paths import GivenPath, naming


def overlay_in_use() -> Folder | None:
    """None if the caller sees only the real files, as does a fork that has none of its own yet."""
    overlay = process_files.overlay()
    return lent_files.VIEW.get() or (overlay if overlay and overlay.own else None)


def look(plain: Any, /, path: Any, *args: Any, **kwargs: Any) -> Any:
    """For a function such as `stat`, whose first argument is the path."""
    if (overlay := overlay_in_use()) is None:
        return plain(path, *args, **kwargs)
    follows = kwargs.get("follow_symlinks", plain.__name__ not in ("lstat", "readlink"))
    if (found := GivenPath.of(overlay, path, follows, kwargs.get("dir_fd"))) is None:
        return plain(path, *args, **kwargs)
    with naming(found.given):
        return plain(found.spelt(overlay.locate(found.path)), *args, **kwargs)


def access(plain: Any, /, *args: Any, **kwargs: Any) -> bool:
    try:
        return bool(look(plain, *args, **kwargs))
    except OSError:
        return False


def getcwd(plain: Any, /) -> Any:
    found, overlay = plain(), overlay_in_use()
    if overlay is None:
        return found
    seen = overlay.seen_as(os.fsdecode(found))
    return os.fsencode(seen) if isinstance(found, bytes) else seen


def listdir(plain: Any, /, path: Any = None) -> Any:
    if (found := _folder_at(path)) is None:
        return plain(path)
    with naming(found.given):
        names = found.folder.names_in(found.path)
    return list(map(os.fsencode, names)) if isinstance(found.given, bytes) else names


def scandir(plain: Any, /, path: Any = None) -> Any:
    if (found := _folder_at(path)) is None:
        return plain(path)
    return _Entries([Entry(found, name) for name in listdir(posix.listdir, path)])


def _folder_at(path: Any) -> GivenPath | None:
    if (overlay := overlay_in_use()) is None:
        return None
    if isinstance(path, int):
        return GivenPath(overlay, path, overlay.seen_as(path_of_descriptor(path)))
    return GivenPath.of(overlay, "." if path is None else path)


class Entry:
    """Like `os.DirEntry`, which only Python itself can make."""

    def __init__(self, parent: GivenPath, name: Any) -> None:
        self.name, self._full = name, os.path.join(parent.path, os.fsdecode(name))
        self.path = name if isinstance(parent.given, int) else os.path.join(parent.given, name)

    def __fspath__(self) -> Any:
        return self.path

    def __repr__(self) -> str:
        return f"<DirEntry {self.name!r}>"

    def stat(self, *, follow_symlinks: bool = True) -> Any:
        with naming(self.path):
            return look(posix.stat, self._full, follow_symlinks=follow_symlinks)

    def inode(self) -> int:
        return int(self.stat(follow_symlinks=False).st_ino)

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self._is(stat.S_ISDIR, follow_symlinks)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return self._is(stat.S_ISREG, follow_symlinks)

    def is_symlink(self) -> bool:
        return self._is(stat.S_ISLNK, False)

    def is_junction(self) -> bool:
        return False

    def _is(self, test: Callable[[int], bool], follows: bool) -> bool:
        try:
            return test(self.stat(follow_symlinks=follows).st_mode)
        except FileNotFoundError:
            return False


class _Entries(Iterator[Entry]):
    def __init__(self, entries: list[Entry]) -> None:
        self._left = iter(entries)

    def __next__(self) -> Entry:
        return next(self._left)

    def __enter__(self) -> _Entries:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._left = iter([])
