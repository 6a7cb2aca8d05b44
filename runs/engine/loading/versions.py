"""The versions of the two libraries whose private names Forkpoint is known to fit."""

from __future__ import annotations

import functools
import re
import sys
from importlib import metadata

from ..errors import LoadError

SUPPORTED = {"langgraph": ((1, 2), (1, 3)), "smolagents": ((1, 24), (1, 26))}


@functools.cache
def _installed_version(library: str) -> str:
    """Asked once, as the library is loaded once."""
    return metadata.version(library)


def is_installed(library: str) -> bool:
    try:
        _installed_version(library)
    except metadata.PackageNotFoundError:
        return False
    return True


def check(library: str, version: str | None = None, python: str = sys.executable) -> None:
    oldest, newest = SUPPORTED[library]
    version = version or _installed_version(library)
    if not oldest <= tuple(map(int, re.findall(r"\d+", version)[:2])) <= newest:
        raise LoadError(
            f"Forkpoint works with {library} {oldest[0]}.{oldest[1]} to {newest[0]}.{newest[1]}, and {python}"
            f" has {version}. Install one of those, or choose another interpreter with --python."
        )


def untested() -> list[str]:
    """A sentence for each library that is newer than the tested versions. `check` refuses those."""
    return []
