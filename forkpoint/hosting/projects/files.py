"""Reads a project's text files, which are UTF-8."""

from __future__ import annotations

from pathlib import Path

from forkpoint.errors import LoadError


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise LoadError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise LoadError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from error
    if "\0" in text:  # no path or variable can hold one
        line = text.count("\n", 0, text.index("\0")) + 1
        raise LoadError(f"{path}, line {line}: it has a NUL. Save the file as UTF-8.")
    return text
