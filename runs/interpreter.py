"""The Python that agents run in, and what the library needs there."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import platformdirs
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from forkpoint.errors import LoadError
from forkpoint.hosting import sandbox_setting
from forkpoint.integrations import versions
from forkpoint.store.runs import MONTY, OS
from runs import temporary_folders

NEEDS = (versions.SAVER, "psycopg>=3.2", "cloudpickle>=3", "cryptography", "packaging", "wrapt>=1.14")
_FILES_NEED = {"langgraph", "cloudpickle", "cryptography", "packaging", "wrapt"}
_RECORDING_NEEDS = ("cloudpickle", "cryptography", "packaging", "platformdirs", "wrapt")
OLDEST_PYTHON = (3, 10)
OWN = sys.executable
_PROBE = """
import json, sys
from importlib import metadata
found = [(it.metadata["Name"], it.version) for it in metadata.distributions(path=sys.argv[1:] or sys.path)]
print(json.dumps([sys.version_info[:2], [pair for pair in found if pair[0]]]))
"""


def choose(given: str | None) -> str:
    """Links are not followed: a virtual environment is known by the path of its interpreter."""
    if given:
        found = _in_environment(given) or shutil.which(given)
        if found is None:
            raise LoadError(f"--python {given} is not a Python interpreter or a virtual environment.")
        return os.path.abspath(found)
    return _in_environment(".venv") or _in_environment(os.environ.get("VIRTUAL_ENV", "")) or sys.executable


def extra_packages(python: str, for_files: bool = False) -> list[str]:
    """A folder of ours with what the environment lacks, for the end of its path. It is made once."""
    if os.path.dirname(python) == os.path.dirname(sys.executable):
        return []
    version, installed = _probe(python, [])
    if for_files and installed.keys() >= _FILES_NEED:
        return []
    return [str(_folder_with([*NEEDS, *_sandbox(tuple(version), installed)], python, version, installed))]


def link_for_recording() -> None:
    """Makes such a folder for a recorded program, which runs this with a link to make, its Python and its path."""
    link, python, *path = sys.argv[1:]
    try:
        folder = _folder_with(list(_RECORDING_NEEDS), python, *_probe(python, path))
        # A program that may not write bytecode would otherwise compile them at every start.
        subprocess.run([python, "-I", "-m", "compileall", "-qq", folder], check=False)
        os.symlink(folder, draft := f"{link}.{os.getpid()}")
        os.replace(draft, link)
    except (LoadError, OSError) as error:
        sys.exit(str(error))


def _probe(python: str, path: list[str]) -> tuple[list[int], dict[str, str]]:
    """Its version, and that of each package that it has."""
    version, packages = json.loads(_run([python, "-I", "-c", _PROBE, *path], f"{python} did not start"))
    if tuple(version) < OLDEST_PYTHON:
        raise LoadError(f"{python} is Python {version[0]}.{version[1]}, and agents need 3.10 or later.")
    return version, {canonicalize_name(name): number for name, number in reversed(packages)}


def _folder_with(wanted: list[str], python: str, version: list[int], installed: dict[str, str]) -> Path:
    if "langgraph" in installed:
        versions.check_number("langgraph", installed["langgraph"], python)
        wanted.append("langgraph")
    else:
        wanted.append(versions.requirement("langgraph"))
    key = hashlib.sha256(json.dumps([version, sorted(installed.items()), wanted]).encode()).hexdigest()[:16]
    # The last name tells the library that what is in there is not the user's own code.
    folder = platformdirs.user_cache_path("forkpoint") / "packages" / key / "site-packages"
    if not folder.is_dir():
        _install_missing(python, wanted, installed, folder)
    return folder


def _sandbox(version: tuple[int, ...], installed: dict[str, str]) -> list[str]:
    """Forkpoint's own extra, if it has that and the environment can take it."""
    kinds = [OS, MONTY] if version >= sandbox_setting.MONTYS_OLDEST_PYTHON else [OS]
    names = [it.name for kind in kinds if not sandbox_setting.problem(kind) for it in sandbox_setting.PACKAGES[kind]]
    return [f"{it}=={metadata.version(it)}" for it in names if not any(own.startswith(it) for own in installed)]


def _install_missing(python: str, wanted: list[str], installed: dict[str, str], folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with temporary_folders.folder(folder.parent) as place:
        needs, pins, packages = Path(place, "needs.in"), Path(place, "pins.txt"), Path(place, "packages")
        driver = f"psycopg-binary{'==' + installed['psycopg'] if 'psycopg' in installed else ''}"
        needs.write_text("\n".join([*wanted, driver] if versions.SAVER in wanted else wanted))
        pins.write_text("\n".join(f"{name}=={number}" for name, number in installed.items()))
        uv, options = [find_uv_bin(), "pip"], ["--python", python, "--quiet", "--directory", place]
        failure = f"What Forkpoint needs could not be added beside the packages of {python}"
        _run(
            [
                *uv,
                "compile",
                str(needs),
                "-c",
                str(pins),
                "--no-header",
                "--no-annotate",
                "-o",
                f"{needs}.txt",
                *options,
            ],
            failure,
        )
        resolved = Path(f"{needs}.txt").read_text()
        missing = [line for line in resolved.split() if canonicalize_name(line.partition("==")[0]) not in installed]
        packages.mkdir()
        if missing:
            _run([*uv, "install", "--no-deps", "--target", str(packages), *missing, *options], failure)
        if not folder.exists():  # another worker may have been quicker
            packages.rename(folder)


def _in_environment(folder: str) -> str | None:
    python = os.path.join(folder, "bin", "python")
    return os.path.abspath(python) if folder and os.access(python, os.X_OK) else None


def _run(command: list[str], failure: str) -> str:
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=600, stdin=subprocess.DEVNULL, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise LoadError(f"{failure}: {error}") from error
    if done.returncode:
        raise LoadError(f"{failure}:\n{done.stderr.strip()[-1500:]}")
    return done.stdout
