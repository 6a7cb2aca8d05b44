"""The data folder: the database, the token, and the locks that give it to one process at a time."""

from __future__ import annotations

import errno
import fcntl
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from forkpoint.errors import InvalidError, UnavailableError, WrongMomentError


def folder(given: str | None) -> Path:
    if given:
        return Path(given).expanduser().resolve()
    from debugger.commands import projects  # `record` starts its command sooner without these imports

    return projects.data_folder()


@contextmanager
def writing(data: Path) -> Iterator[None]:
    """Turns the error of a full disk into a sentence."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        if error.filename and not Path(os.fsdecode(error.filename)).is_relative_to(data):
            raise UnavailableError(f"The disk of {error.filename} is full: free some space.") from error
        from debugger.postgres.server import full_disk

        raise full_disk(data) from error


@contextmanager
def locked(data: Path) -> Iterator[None]:
    """For `serve`. Our own lock, because PostgreSQL's can outlast a killed server by seconds."""
    with writing(data), open_lock(data, "serve.lock") as lock:
        with _turn(data):
            if not _take(lock):
                lock.seek(0)
                raise WrongMomentError(
                    f"Another serve (process {lock.read()}) is already using {data}. Stop it, or choose another --data."
                )
            lock.truncate(0)
            lock.write(str(os.getpid()))
            lock.flush()
        yield


@contextmanager
def borrowed(data: Path) -> Iterator[bool]:
    """For another command: whether it has the folder, which it does unless `serve` has. The rest wait for it."""
    with _turn(data), open_lock(data, "serve.lock") as lock:
        yield _take(lock)


@contextmanager
def marked(data: Path) -> Iterator[None]:
    """For a `serve` whose database is elsewhere. Any number of them can have the same folder."""
    with open_lock(data, "elsewhere.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield


def is_marked(data: Path) -> bool:
    return is_locked(data, "elsewhere.lock")


def is_locked(data: Path, name: str) -> bool:
    with open_lock(data, name) as lock:
        return not _take(lock)


@contextmanager
def _turn(data: Path) -> Iterator[None]:
    with open_lock(data, "command.lock") as lock:
        if not _take(lock):
            print(f"Waiting for another forkpoint command that is using {data}.", file=sys.stderr, flush=True)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def open_lock(data: Path, name: str) -> TextIO:
    try:
        with writing(data):
            data.mkdir(mode=0o700, parents=True, exist_ok=True)
            return (data / name).open("a+")
    except OSError as error:
        raise InvalidError(
            f"{data} cannot hold the data: {error.strerror}. Choose another folder with --data."
        ) from error


def _take(lock: TextIO) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def given_token() -> str:
    """FORKPOINT_TOKEN, unless it is a person's API token. A program records with that, and it must not own a server."""
    given = os.environ.get("FORKPOINT_TOKEN", "")
    return "" if re.fullmatch("fp_[0-9a-f]{64}", given.strip()) else given


def token(data: Path) -> str:
    """It is kept, so that open pages and scripts outlive a restart."""
    path = data / "token"
    if not path.is_file() or not path.read_text().strip():
        import secrets

        path.touch(mode=0o600)
        path.write_text(secrets.token_urlsafe(24))
    return path.read_text().strip()
