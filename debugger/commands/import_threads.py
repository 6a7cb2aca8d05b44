from __future__ import annotations

import argparse
import sys

from debugger.commands import database_access
from forkpoint.errors import InvalidError
from forkpoint.text import one_line, plural, printable
from runs.import_sources import threads


def run(options: argparse.Namespace) -> None:
    if options.thread is None:
        _list(options.source)
    elif options.agent is None:
        raise InvalidError("Give --agent NAME: the agent whose code wrote this thread.")
    else:
        _import(options)


def _list(source: str) -> None:
    found = threads.listed(source)
    for thread, checkpoints, time in found:
        print(one_line(printable(thread), 1000), plural(checkpoints, "checkpoint"), time, sep="\t")
    if not found:
        print("The source has no threads.", file=sys.stderr)


def _import(options: argparse.Namespace) -> None:
    copy = threads.copied(options.source, options.thread)
    with database_access.database(options.data) as address:
        from runs.actions import inputs  # these need Django
        from runs.worker import command_processes, import_job

        config, context = inputs.parse_json(options.config, "--config"), inputs.parse_json(options.context, "--context")
        with command_processes.started(address) as processes:
            runs, is_new = import_job.store(processes, copy, options.agent, config, context)
    print(f"Imported as {plural(len(runs), 'run')}." if is_new else "Imported before, and unchanged since.")
    for run in runs:
        branch = f", a branch at {run.forked_at}" if run.parent_id else ""
        print(f"  {run.id}: {run.status}, {plural((run.head or 0) + 1, 'checkpoint')}{branch}")
    for run in runs:
        for sentence in run.imported.get("lacks", ()):
            print(sentence)
    print(runs[-1].id)
