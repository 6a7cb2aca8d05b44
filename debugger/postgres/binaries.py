"""PostgreSQL's programs: the machine's own, or else conda-forge's, fetched once."""

from __future__ import annotations

import fcntl
import glob
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import platformdirs

from forkpoint.errors import UnavailableError

OLDEST = 14
FETCHED = 18
_USUAL_PLACES = (
    "/usr/lib/postgresql/*/bin",
    "/usr/pgsql-*/bin",
    "/opt/homebrew/opt/postgresql*/bin",
    "/usr/local/opt/postgresql*/bin",
    "/Applications/Postgres.app/Contents/Versions/*/bin",
)


def find(major: int | None, as_user: dict[str, Any]) -> Path:
    """A database opens only with the major version that made it."""
    source = os.environ.get("FORKPOINT_POSTGRES_BIN", "")
    if source and source != "conda-forge":
        found = _version(Path(source), as_user)
        if found is None or found != (major or found):
            raise UnavailableError(
                f"FORKPOINT_POSTGRES_BIN={source} has no PostgreSQL {major or f'{OLDEST} or later'} that runs."
            )
        return Path(source)
    versions = {
        version: folder for folder in ([] if source else _on_machine()) if (version := _version(folder, as_user))
    }
    chosen = major or max(versions, default=FETCHED)
    return versions.get(chosen) or _from_conda_forge(chosen, as_user)


def _on_machine() -> list[Path]:
    folders = [Path(folder) for pattern in _USUAL_PLACES for folder in sorted(glob.glob(pattern))]
    return [*folders, *([Path(found).resolve().parent] if (found := shutil.which("postgres")) else [])]


def _version(folder: Path, as_user: dict[str, Any]) -> int | None:
    try:
        said = subprocess.run(
            [folder / "postgres", "-V"], capture_output=True, text=True, cwd="/", check=True, **as_user
        ).stdout
    except (OSError, subprocess.CalledProcessError):
        return None
    number = re.search(r"\) (\d+)", said)
    return int(number[1]) if number and int(number[1]) >= OLDEST and (folder / "initdb").is_file() else None


def _from_conda_forge(major: int, as_user: dict[str, Any]) -> Path:
    # The user that root hands the server to cannot reach root's home.
    cache = platformdirs.site_cache_path("forkpoint") if as_user else platformdirs.user_cache_path("forkpoint")
    prefix = cache / f"postgresql-{major}"
    if not (prefix / "complete").is_file():
        cache.mkdir(parents=True, exist_ok=True)
        cache.chmod(0o755)
        with (cache / "postgresql.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # another `serve` may be fetching it too
            if not (prefix / "complete").is_file():
                _fetch(major, prefix, as_user)
    return prefix / "bin"


def _fetch(major: int, prefix: Path, as_user: dict[str, Any]) -> None:
    print(f"Getting PostgreSQL {major} from conda-forge, once, into {prefix}.", file=sys.stderr, flush=True)
    # In its own process: the installer's threads would stay in ours, which forks.
    script = str(Path(__file__).with_name("conda.py"))
    done = subprocess.run([sys.executable, "-P", script, f"postgresql {major}.*", prefix], umask=0o022, check=False)
    if done.returncode or _version(prefix / "bin", as_user) != major:
        raise UnavailableError(f"PostgreSQL {major} could not be fetched. Install it, or set FORKPOINT_DATABASE_URL.")
    (prefix / "complete").touch()
