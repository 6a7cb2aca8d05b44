"""Reads a text file as people's editors save it."""

from __future__ import annotations

import codecs
from pathlib import Path

from forkpoint.errors import LoadError


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise LoadError(f"{path} cannot be read: {error.strerror}.") from error
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise LoadError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from error
    if "\0" in text:
        raise LoadError(
            f"{path}, line {text[: text.index(chr(0))].count(chr(10)) + 1}: it has a NUL. Save the file as UTF-8."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")
