from __future__ import annotations

import argparse
import contextlib
import sys
from pathlib import Path

from debugger.commands import database_access
from forkpoint.errors import InvalidError
from forkpoint.store.run_file.reading import RunFileText
from forkpoint.text import one_line, plural, printable
from runs.import_sources import threads


def run(options: argparse.Namespace) -> None:
    if _is_run_file(options.source):
        _load(options)
    elif options.thread is None:
        _list(options.source)
    elif options.agent is None:
        raise InvalidError("Give --agent NAME: the agent whose code wrote this thread.")
    else:
        _import(options)


def _is_run_file(source: str) -> bool:
    with contextlib.suppress(OSError, ValueError), open(source, "rb") as file:
        if b"forkpoint {" in file.read(20):
            return True
    return source.lower().endswith(".forkpoint")


def _load(options: argparse.Namespace) -> None:
    text = RunFileText.at(Path(options.source))
    with database_access.database(options.data, create=True):
        from runs.run_files import loading  # it needs Django

        loaded = loading.load(text, options.trust)
    run = loaded.run
    print(
        f"Loaded {plural(loaded.added, 'run')} of {run.agent}." if loaded.added else "Loaded before. Nothing was added."
    )
    if not run.is_trusted:
        print("It can be read. A fork runs it as code, so first trust it: on its page, or with --trust.")
    print(f"Its page is /runs/{run.id}/{'' if loaded.opens_at is None else f'?at={loaded.opens_at}'} in serve.")
    print(run.id)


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
