"""Gives the recorder the packages that the program's environment lacks, behind all of the program's own."""

from __future__ import annotations

import contextlib
import os
import sys
import time
import zlib
from importlib.machinery import ModuleSpec, PathFinder

from forkpoint.guest import notes
from forkpoint.guest.launcher import variables

NEEDED = ("cloudpickle", "cryptography", "langgraph", "packaging", "platformdirs", "wrapt")
FETCH_SECONDS, RETRY_SECONDS = 90, 3600
_FETCH = "import sys; sys.path.insert(0, sys.argv.pop(1)); from runs import interpreter as it; it.link_for_recording()"


def add() -> None:
    missing = [name for name in NEEDED if not _is_there(name)]
    if not missing:
        return
    if folder := _cached_folder(missing):
        sys.path.append(folder)
    elif variables.OWN_PACKAGES in os.environ:
        sys.meta_path.append(_OwnPackages(os.environ[variables.OWN_PACKAGES].split(os.pathsep)))


class _OwnPackages:
    """Finds the recorder's needs among Forkpoint's own packages: for the light install, or with no package index."""

    def __init__(self, folders: list[str]) -> None:
        self._folders = folders

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        is_lent = name in (*NEEDED, "_cffi_backend") and name != "langgraph"  # which needs too much else
        return PathFinder.find_spec(name, self._folders) if is_lent else None


def _is_there(name: str) -> bool:
    """It does not ask the recorder's own finder, which may be in the middle of importing this very package."""
    finders = (it for it in sys.meta_path if not getattr(it, "__module__", "").startswith("forkpoint"))
    return name in sys.modules or any(it.find_spec(name, None) for it in finders if hasattr(it, "find_spec"))


def _cached_folder(missing: list[str]) -> str | None:
    """Known by what is installed and not by where, since `uv run` can make an environment for each run."""
    if variables.OWN_PYTHON not in os.environ:
        return None
    listing = repr([sys.version, sys.platform, missing, sorted(_installed())]).encode()
    link = os.path.join(os.environ[variables.CACHE], f"{zlib.crc32(listing):08x}{zlib.adler32(listing):08x}")
    if not os.path.isdir(link):
        with contextlib.suppress(OSError):
            _fetch(link, missing)
    return os.path.realpath(link) if os.path.isdir(link) else None


def _installed() -> set[str]:
    names: set[str] = set()
    for folder in sys.path:
        with contextlib.suppress(OSError, TypeError):
            names.update(it for it in os.listdir(folder) if it.endswith((".dist-info", ".egg-info")))
    return names


def _fetch(link: str, missing: list[str]) -> None:
    """One process tries, and the others wait for it. With no package index, not every start waits for a failure."""
    import fcntl
    import subprocess

    os.makedirs(os.path.dirname(link), exist_ok=True)
    with open(f"{link}.failed", "a") as failures:
        fcntl.flock(failures, fcntl.LOCK_EX)
        last, pause = os.fstat(failures.fileno()), 30 if "langgraph" in missing else RETRY_SECONDS
        if os.path.isdir(link) or (last.st_size and time.time() < last.st_mtime + pause):
            return
        notes.send("say", f"Fetching {', '.join(missing)} into Forkpoint's cache, once for this environment.")
        root = variables.STARTUP.rsplit(os.sep, 3)[0]
        command = [os.environ[variables.OWN_PYTHON], "-I", "-c", _FETCH, root, link, sys.executable]
        try:
            said = subprocess.run(
                [*command, *(it for it in sys.path if isinstance(it, str))],
                env=variables.without_recording(dict(os.environ)),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=FETCH_SECONDS,
                check=False,
            ).stderr.decode(errors="replace")
        except subprocess.TimeoutExpired:
            said = f"It took more than {FETCH_SECONDS} s."
        if not os.path.isdir(link):
            print(said, file=failures, flush=True)
            notes.send("say", f"That failed, so Forkpoint's own copies are used where they fit. {said}")
