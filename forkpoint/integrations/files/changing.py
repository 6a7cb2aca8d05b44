"""The file functions that create, change, move or delete something, besides `open`."""

from __future__ import annotations

import errno
import os
import posix
import shutil
from collections.abc import Callable
from typing import Any

from forkpoint.integrations.files import outside_writes, process_files
from forkpoint.integrations.files.folder import error, is_folder, path_of_descriptor
from forkpoint.integrations.files.overlay import Overlay
from forkpoint.integrations.files.paths import GivenPath, naming


def alter(plain: Any, /, path: Any, *args: Any, **kwargs: Any) -> Any:
    """For a function such as `chmod` or `truncate`."""
    if isinstance(path, int) and (overlay := process_files.overlay()):  # it may be a real file's descriptor
        path = behind if overlay.has(behind := path_of_descriptor(path)) else path
    follows = kwargs.get("follow_symlinks", not plain.__name__.startswith("l"))
    if (found := GivenPath.of(process_files.folder(), path, follows, kwargs.get("dir_fd"))) is None:
        return plain(path, *args, **kwargs)
    with naming(found.given):
        if plain.__name__ == "truncate":
            found.check_content()
        return _change(found, "change", True, lambda at: plain(at, *args, **kwargs))


def create(plain: Any, /, path: Any, *args: Any, **kwargs: Any) -> Any:
    """For a function such as `mkdir`."""
    if (found := GivenPath.of(process_files.folder(), path, False, kwargs.get("dir_fd"))) is None:
        return plain(path, *args, **kwargs)
    with naming(found.given):
        _change(found, "create", False, lambda at: plain(at, *args, **kwargs))
    if isinstance(found.folder, Overlay) and plain.__name__ == "mkdir":
        found.folder.made_folder(found.path)
    return None


def symlink(plain: Any, /, src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
    if (found := GivenPath.of(process_files.folder(), dst, False, kwargs.get("dir_fd"))) is None:
        return plain(src, dst, *args, **kwargs)
    with naming(os.fspath(src), found.given):
        return _change(found, "create", False, lambda at: plain(src, at, *args, **kwargs))


def link(plain: Any, /, src: Any, dst: Any, **kwargs: Any) -> Any:
    if (ends := _ends(src, dst, kwargs, kwargs.get("follow_symlinks", True))) is None:
        return plain(src, dst, **kwargs)
    (old, new), folder = ends, ends[0].folder

    def make(at: Any) -> Any:
        if folder.is_real:
            return plain(src, at, **kwargs)
        if folder.has(new.path) and not folder.has(old.path):  # a write through the link would change that file
            outside_writes.before(folder, old.path, "link to")
        return plain(folder.writable(old.path), at, **kwargs)

    with naming(old.given, new.given):
        return _change(new, "create", False, make)


def remove(plain: Any, /, path: Any, **kwargs: Any) -> Any:
    """For `unlink` and `rmdir`."""
    if (found := GivenPath.of(process_files.folder(), path, False, kwargs.get("dir_fd"))) is None:
        return plain(path, **kwargs)
    folder = found.folder

    def delete(at: Any) -> None:
        plain(at, **kwargs)
        if isinstance(folder, Overlay):
            folder.cover(found.path)

    with naming(found.given):
        if plain.__name__ == "rmdir":
            _check_is_empty(found)
        is_sure = not os.fsdecode(found.given).endswith("/") and plain.__name__ != "rmdir"
        return _change(found, "delete", True, delete, keeps_content=not is_sure)


def rename(plain: Any, /, src: Any, dst: Any, **kwargs: Any) -> Any:
    if (ends := _ends(src, dst, kwargs)) is None:
        return plain(src, dst, **kwargs)
    (old, new), folder = ends, ends[0].folder
    with naming(old.given, new.given):
        if folder.status(old.path) is None or old.path == new.path:
            return plain(*((src, dst) if folder.is_real else (folder.locate(it.path) for it in ends)), **kwargs)
        outside_writes.before(folder, old.path, "move")
        outside_writes.before(folder, new.path, "write")
        inside = folder.below(old.path) if folder.has(old.path) or folder.has(new.path) else ()
        moves = {path: new.path + path[len(old.path) :] for path in (old.path, *inside)}
        with process_files.changing(folder, [*moves, *moves.values()]):
            if isinstance(folder, Overlay):
                _move_in_fork(folder, old, new)
            else:
                plain(src, dst, **kwargs)
            if recorder := process_files.recorder():
                for paths in moves.items():
                    recorder.moved(*paths)
    return None


def _move_in_fork(overlay: Overlay, old: GivenPath, new: GivenPath) -> None:
    if is_folder(overlay.status(old.path)):
        if new.path.startswith(f"{old.path}/") and is_folder(overlay.status(os.path.dirname(new.path))):
            raise error(errno.EINVAL)
        _check_is_empty(new)
    if not overlay.has(old.path) and f"{overlay.root}/".startswith(f"{old.path}/"):
        raise error(errno.EBUSY)  # the real working folder would go with it
    source, target = old.spelt(overlay.movable(old.path)), new.spelt(overlay.writable(new.path))
    try:
        posix.rename(source, target)
    except OSError as failure:
        if failure.errno != errno.EXDEV or overlay.has(old.path) == overlay.has(new.path):
            raise
        _move_between_disks(old.path, new.path)  # only the fork's own folder is on another one
    overlay.cover(new.path)


def _move_between_disks(old: str, new: str) -> None:
    if os.path.isdir(old) and not os.path.islink(old):
        shutil.copytree(old, new, symlinks=True, dirs_exist_ok=True)
        shutil.rmtree(old)
    else:
        if os.path.lexists(new):
            os.unlink(new)
        shutil.copy2(old, new, follow_symlinks=False)
        os.unlink(old)


def _ends(src: Any, dst: Any, options: dict[str, Any], follows: bool = False) -> tuple[GivenPath, GivenPath] | None:
    folder = process_files.folder()
    old = GivenPath.of(folder, src, follows, options.get("src_dir_fd"))
    new = GivenPath.of(folder, dst, False, options.get("dst_dir_fd"))
    return (old, new) if old and new else None


def _check_is_empty(found: GivenPath) -> None:
    """The system would see only the fork's own entries."""
    folder = found.folder
    if not folder.is_real and is_folder(folder.status(found.path)) and folder.names_in(found.path):
        raise error(errno.ENOTEMPTY)


def _change(
    found: GivenPath, verb: str, must_exist: bool, change: Callable[[Any], Any], keeps_content: bool = True
) -> Any:
    """`change` takes the path to use. One that cannot work is not noted, and nobody is asked about it."""
    folder, path = found.folder, found.path
    if bool(folder.status(path)) != must_exist:
        if folder.is_real:
            return change(found.given)
        posix.lstat(folder.locate(path))
        raise error(errno.EEXIST)
    outside_writes.before(folder, path, verb)
    with process_files.changing(folder, [path]):
        return change(found.given if folder.is_real else found.spelt(folder.writable(path, keeps_content)))
