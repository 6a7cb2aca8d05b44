"""What `serve` and `worker` both do first."""

from __future__ import annotations

import argparse
import gc
import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path

import django
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from debugger import folders
from debugger.commands.main import SETTINGS
from debugger.postgres import requirements
from forkpoint.errors import InvalidError, LoadError
from forkpoint.hosting.loading.target import Target
from forkpoint.hosting.projects import environment, manifest, targets
from runs import connections, interpreter

_MIGRATION_LOCK = 0x464B504D
_OUR_APPS = ("runs", "accounts", "webhooks")


def agents_named(options: argparse.Namespace) -> list[Target]:
    if options.setup and not re.fullmatch(r"[\w.]+:\w+", options.setup):
        raise InvalidError(f"--setup {options.setup} is not of the form module:callable.")
    if options.no_examples and not options.targets:
        return _of_project(options)
    if options.targets or Path(manifest.NAME).is_file():
        found = targets.resolve(options.targets or [manifest.NAME], interpreter.choose(options.python), options.setup)
    else:
        found = targets.resolve(_examples(options), interpreter.choose(options.python or interpreter.OWN))
    if not found:
        raise InvalidError("None of those graphs is in Python, so there is nothing to serve.")
    return found


def _of_project(options: argparse.Namespace) -> list[Target]:
    """Recorded runs need no target, so a langgraph.json that cannot be read is no reason not to start."""
    python = interpreter.choose(options.python)
    try:
        return targets.resolve([manifest.NAME], python, options.setup) if Path(manifest.NAME).is_file() else []
    except LoadError as error:
        print(f"{manifest.NAME} is left out. {error}", file=sys.stderr, flush=True)
        return []


def _examples(options: argparse.Namespace) -> list[str]:
    """The MCP example is offered only where it would load."""
    has_mcp = not options.python and find_spec("mcpadapt") is not None
    return [str(folders.EXAMPLES), *([str(folders.EXAMPLES / "mcp.langgraph.json")] if has_mcp else [])]


def open_database(address: str, needed: int = connections.COMMAND) -> None:
    """Checks that the database will do, with `needed` free connections. Sets Django up, and updates the tables."""
    if os.environ.get("DJANGO_SETTINGS_MODULE", SETTINGS) != SETTINGS:
        os.environ[environment.USERS_SETTINGS] = os.environ["DJANGO_SETTINGS_MODULE"]
    os.environ.setdefault(environment.USERS_SETTINGS, "")
    os.environ.update(DJANGO_SETTINGS_MODULE=SETTINGS, FORKPOINT_DATABASE_URL=address)
    with requirements.connect(address) as turn, requirements.explaining(turn):
        spare = requirements.check(turn, address, needed)
        # Polled: a statement that waits for the lock would block another process's CREATE INDEX CONCURRENTLY.
        while not turn.execute("select pg_try_advisory_lock(%s)", [_MIGRATION_LOCK]).fetchall()[0][0]:
            turn.execute("select pg_sleep(0.1)")
        django.setup()
        pool = connection.settings_dict["OPTIONS"]["pool"]
        pool["max_size"] = connections.pool_size(spare, pool["max_size"])
        _migrate()
    connection.close()
    gc.freeze()  # what was imported is there to stay, so neither later imports nor the exit need scan it


def _migrate() -> None:
    executor = MigrationExecutor(connection)
    known = executor.loader.disk_migrations or {}
    applied = executor.loader.applied_migrations or {}
    if any(app in _OUR_APPS and (app, name) not in known for app, name in applied):
        raise InvalidError(
            "A newer Forkpoint, or an unreleased one, wrote this database. Upgrade, or choose other data with --data."
        )
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
