"""Whether this process can sandbox generated code, and the switch that makes it."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from importlib import metadata

from packaging.requirements import Requirement

from forkpoint import settings
from forkpoint.errors import InvalidError
from forkpoint.integrations import versions

SETTING = "FORKPOINT_SANDBOX"
PACKAGE = "pydantic-monty"
OLDEST_PYTHON = (3, 11)
_REQUIREMENT = f"{PACKAGE}>=1.7,<2"


def is_required() -> bool:
    return settings.is_on(SETTING)


def problem() -> str | None:
    """Why a run cannot be sandboxed in this interpreter."""
    if sys.version_info[:2] < OLDEST_PYTHON:
        return f"The sandbox needs Python 3.11 or later, and the agent runs in {sys.executable}."
    try:
        version = metadata.version(PACKAGE)
    except metadata.PackageNotFoundError:
        return (
            "The sandbox is not installed: it is the extra forkpoint[sandbox]. "
            f"Where Forkpoint is installed, run pip install '{_REQUIREMENT}', then restart it."
        )
    if not Requirement(_REQUIREMENT).specifier.contains(version, prereleases=True):
        return f"The sandbox needs {_REQUIREMENT}, and {sys.executable} has {version}."
    return None


def check() -> None:
    if reason := problem():
        raise InvalidError(reason)


def switch_on() -> None:
    """For the rest of this process, in every thread. It raises if code could still run outside."""
    check()
    if versions.is_installed("smolagents"):
        versions.check("smolagents")
        importlib.import_module("forkpoint.integrations.smolagents.sandbox.executor_hook").switch_on()
    elif importlib.util.find_spec("smolagents"):
        raise InvalidError("smolagents is on the path but not installed, so its code cannot be sandboxed. Install it.")
