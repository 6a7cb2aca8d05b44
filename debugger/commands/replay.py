from __future__ import annotations

import argparse
import sys

from forkpoint.errors import InvalidError
from forkpoint.testing import command
from runs import interpreter


def run(options: argparse.Namespace) -> None:
    files = [it for it in options.runs if command.is_path(it)]
    keys = [it for it in options.runs if it not in files]
    if keys and (options.update or options.behaviour):
        raise InvalidError(f"--update and --behaviour are for files, and there is no file {keys[0]}.")
    python = interpreter.choose(options.python)
    have_passed = not files or command.replay(
        options, files, python, interpreter.extra_packages(python, for_files=True)
    )
    sys.exit(0 if (not keys or _are_the_same(keys, options)) and have_passed else 1)


def _are_the_same(keys: list[str], options: argparse.Namespace) -> bool:
    from debugger.commands import database_access  # files need neither Django nor PostgreSQL

    differences = 0
    with database_access.database(options.data) as address:
        from runs.actions.regression_runs import RegressionOptions  # these need Django to be set up
        from runs.queries import run_names
        from runs.worker import regression_test

        asked = RegressionOptions(options.hold, options.ignore, options.allow_network)
        for is_same, report in regression_test.replay([str(run_names.find(it).id) for it in keys], address, asked):
            print(report, flush=True)
            differences += not is_same
    return not differences
