"""The versions of LangGraph and smolagents that Forkpoint supports. No other code names them."""

from __future__ import annotations

import contextlib
import functools
import sys
from importlib import metadata

from packaging.version import Version

from forkpoint.errors import LoadError
from forkpoint.integrations import self_check

# The oldest release and the newest minor version that the tests run on.
TESTED: dict[str, tuple[tuple[int, ...], tuple[int, ...]]] = {
    "langgraph": ((0, 4, 5), (1, 3)),
    "smolagents": ((1, 24), (1, 26)),
}
SAVER = "langgraph-checkpoint-postgres>=2.0.19,<4"


@functools.cache
def _installed_version(library: str) -> str:
    """Asked once, as the library is loaded once."""
    return metadata.version(library)


def installed(library: str) -> tuple[int, ...]:
    return _numbers(_installed_version(library))


@functools.cache
def is_installed(library: str) -> bool:
    try:
        _installed_version(library)
    except metadata.PackageNotFoundError:
        return False
    return True


def requirement(library: str) -> str:
    """The tested versions, for an environment that does not have the library."""
    oldest, newest = TESTED[library]
    return f"{library}>={_dotted(oldest)},<{newest[0]}.{newest[1] + 1}"


def check_number(library: str, version: str, python: str) -> None:
    """Refuses a version that is older than the tested ones, or has a later major number."""
    (oldest, newest), number = TESTED[library], _numbers(version)
    if number < oldest or number[0] > newest[0]:
        raise LoadError(
            f"Forkpoint works with {library} {_dotted(oldest)} to {_dotted(newest)}, and {python} has {version}."
            " Install one of those, or choose another interpreter with --python."
        )


def check_installed(library: str) -> None:
    check_number(library, _installed_version(library), sys.executable)


def newer() -> list[str]:
    """A sentence for each library that is newer than the tested versions."""
    return [
        f"{library} {_installed_version(library)} is newer than the tested {_dotted(TESTED[library][1])}."
        for library in TESTED
        if library in sys.modules and _is_newer(library)
    ]


def check(library: str) -> None:
    """Raises unless this process can use the library. A newer minor version must pass the self-check."""
    version = _installed_version(library)
    check_number(library, version, sys.executable)
    if _is_newer(library) and (misfit := self_check.misfit(library)):
        raise LoadError(
            f"{sys.executable} has {library} {version}, which is newer than Forkpoint was tested with, and fails its"
            f" self-check. {misfit}\nUpgrade Forkpoint, or install '{requirement(library)}'."
        )


def untested() -> list[str]:
    """A sentence for each library that is newer than the tested versions, and has passed the self-check."""
    sentences = []
    for library in filter(_is_newer, filter(is_installed, TESTED)):
        with contextlib.suppress(LoadError):  # an agent that uses it is refused
            check(library)
            sentences.append(
                f"{library} {_installed_version(library)} is untested: Forkpoint was tested up to"
                f" {_dotted(TESTED[library][1])}. A quick self-check passed, but runs and forks may still differ."
            )
    return sentences


@functools.cache
def _is_newer(library: str) -> bool:
    return installed(library)[:2] > TESTED[library][1]


def _numbers(version: str) -> tuple[int, ...]:
    return Version(version).release


def _dotted(number: tuple[int, ...]) -> str:
    return ".".join(map(str, number))
