"""Whether this process can sandbox generated code, and the switch that makes it."""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
import os
import sys
from importlib import metadata

from packaging.requirements import Requirement

from forkpoint import settings
from forkpoint.errors import InvalidError
from forkpoint.integrations import versions
from forkpoint.store.runs import MONTY, OS

SETTING = "FORKPOINT_SANDBOX"
PACKAGES = {
    MONTY: [Requirement("pydantic-monty>=1.7,<2")],
    OS: [Requirement("py-landlock>=0.1.1,<0.2"), Requirement("pyseccomp>=0.1.2,<0.2")],
}
MONTYS_OLDEST_PYTHON = (3, 11)
OLDEST_LANDLOCK = 3  # before it, any file can be emptied
_CREATE_RULESET, _ASKS_FOR_VERSION = 444, 1


def required() -> str:
    """The kind of sandbox for a run that asks for none. Empty if it may do without."""
    if os.environ.get(SETTING, "").strip().lower() == OS:
        return OS
    return MONTY if settings.is_on(SETTING) else ""


def chosen(asked: bool | str) -> str:
    """The kind that a new run gets, if it asks for "os", for True, which is Monty, or for none."""
    return OS if asked == OS else MONTY if asked else required()


def problem(kind: str) -> str | None:
    """Why a run cannot have that kind of sandbox in this interpreter."""
    if kind == MONTY and sys.version_info[:2] < MONTYS_OLDEST_PYTHON:
        return f"The sandbox needs Python 3.11 or later, and the agent runs in {sys.executable}."
    if kind == OS and (lack := _lack_of_system()):
        return f"The OS sandbox cannot be enforced here: {lack}. Monty needs nothing of the system."
    for wanted in PACKAGES[kind]:
        try:
            version = metadata.version(wanted.name)
        except metadata.PackageNotFoundError:
            names = " ".join(f"'{it}'" for it in PACKAGES[kind])
            return (
                "The sandbox is not installed: it is the extra forkpoint[sandbox]. "
                f"Where Forkpoint is installed, run pip install {names}, then restart it."
            )
        if not wanted.specifier.contains(version, prereleases=True):
            return f"The sandbox needs {wanted}, and {sys.executable} has {version}."
    return None


def switch_on(kind: str) -> None:
    """For the rest of this process, in every thread. It raises if code could still run outside."""
    if reason := problem(kind):
        raise InvalidError(reason)
    if versions.is_installed("smolagents"):
        versions.check("smolagents")
        importlib.import_module("forkpoint.integrations.smolagents.sandbox.executor_hook").switch_on(kind)
    elif importlib.util.find_spec("smolagents"):
        raise InvalidError("smolagents is on the path but not installed, so its code cannot be sandboxed. Install it.")


def _lack_of_system() -> str | None:
    if sys.platform != "linux" or os.uname().machine not in ("x86_64", "aarch64"):
        return "it needs Linux on x86-64 or ARM64"
    if ctypes.CDLL(None).syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), _ASKS_FOR_VERSION) < OLDEST_LANDLOCK:
        return "it needs Linux 6.2 or later, with Landlock switched on and not filtered out by a container"
    try:
        ctypes.CDLL("libseccomp.so.2").seccomp_notify_fd  # noqa: B018
    except (OSError, AttributeError):
        return "it needs the system's libseccomp, 2.5 or later"
    return None
