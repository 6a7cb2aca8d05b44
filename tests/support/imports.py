"""Imports each thread that standard input names. One process does for many, since a command takes seconds to start."""

import json
import sys
from importlib import import_module

from debugger.commands import database_access
from forkpoint.errors import ForkpointError
from runs.import_sources import threads

if __name__ == "__main__":
    with (
        database_access.database(sys.argv[1]) as address,
        import_module("runs.worker.command_processes").started(address) as processes,
    ):
        for source, thread, agent, config in map(json.loads, sys.stdin):
            try:
                copy = threads.copied(source, thread)
                runs, _ = import_module("runs.worker.import_job").store(processes, copy, agent, config, None)
                print(json.dumps([str(run.id) for run in runs]), flush=True)
            except ForkpointError as error:
                print(json.dumps(str(error)), flush=True)
