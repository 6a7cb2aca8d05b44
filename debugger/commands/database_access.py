"""How a command other than `serve` gets at the database."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg
from django.db import OperationalError, connection

from debugger.commands import data, projects, startup
from debugger.postgres.server import PATIENCE, private_server, running_server
from forkpoint.errors import InvalidError, UnavailableError
from forkpoint.store.postgres import resource_errors


@contextmanager
def database(given: str | None, create: bool = False) -> Iterator[str]:
    """Sets Django up and yields the address: FORKPOINT_DATABASE_URL, else the database of the data folder.

    That is the one that `serve` is running, or else is started for the length of the block.
    """
    with ExitStack() as stack:
        address = os.environ.get("FORKPOINT_DATABASE_URL", "")
        folder = None if address else data.folder(given)
        if folder:
            with data.writing(folder):
                address = _private(folder, create, stack)
        startup.open_database(address)
        stack.callback(connection.close_pool)  # type: ignore[attr-defined]
        stack.callback(connection.close)
        try:
            if folder:
                projects.follow(folder)
            yield address
        except (OperationalError, psycopg.OperationalError) as error:
            raise UnavailableError(resource_errors.explain(error)) from error


def _private(folder: Path, create: bool, stack: ExitStack) -> str:
    if not create and not folder.is_dir():
        raise _no_data(folder)
    for _ in range(PATIENCE * 10):
        if address := _started(folder, create, stack) or running_server(folder):
            return address
        time.sleep(0.1)  # `serve` is starting, or stopping
    raise UnavailableError(f"A serve is using {folder}, but its database does not answer. Try again.")


def _started(folder: Path, create: bool, stack: ExitStack) -> str | None:
    """None if `serve` has the folder."""
    with ExitStack() as attempt:
        if not attempt.enter_context(data.borrowed(folder)):
            return None
        if data.is_marked(folder):
            raise InvalidError(f"The serve that is using {folder} has FORKPOINT_DATABASE_URL set. Set it here too.")
        if not create and not (folder / "postgres/cluster").is_dir():
            raise _no_data(folder)
        address = attempt.enter_context(private_server(folder))
        stack.push(attempt.pop_all())
        return address


def _no_data(folder: Path) -> InvalidError:
    return InvalidError(
        f"There is no data in {folder}. Run this where you run serve, with the same --data or FORKPOINT_DATABASE_URL."
    )
