"""The data folder: the database, the token, and the lock that one `serve` holds."""

from __future__ import annotations

import fcntl
import hashlib
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from runs.engine.errors import InvalidError, WrongMomentError


def folder(given: str | None) -> Path:
    if given:
        return Path(given).expanduser().resolve()
    here = Path.cwd().resolve()
    name = re.sub(r"[^\w.-]", "_", here.name)[:40]
    return platformdirs.user_data_path("forkpoint") / f"{name}-{hashlib.sha256(bytes(here)).hexdigest()[:10]}"


@contextmanager
def locked(data: Path) -> Iterator[None]:
    """Our own lock, because PostgreSQL's can outlast a killed server by seconds."""
    try:
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (data / "serve.lock").open("a+")
    except OSError as error:
        raise InvalidError(
            f"{data} cannot hold the data: {error.strerror}. Choose another folder with --data."
        ) from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            raise WrongMomentError(
                f"Another serve (process {lock.read()}) is already using {data}. Stop it, or choose another --data."
            ) from None
        lock.truncate(0)
        lock.write(str(os.getpid()))
        lock.flush()
        yield


def token(data: Path) -> str:
    """It is kept, so that open pages and scripts outlive a restart."""
    path = data / "token"
    if not path.is_file() or not path.read_text().strip():
        path.touch(mode=0o600)
        path.write_text(secrets.token_urlsafe(24))
    return path.read_text().strip()
