from __future__ import annotations

import argparse
import asyncio
import gc
import os

from debugger.commands import startup
from forkpoint.errors import InvalidError
from runs import connections, interpreter


def run(options: argparse.Namespace) -> None:
    address = os.environ.get("FORKPOINT_DATABASE_URL")
    if not address:
        raise InvalidError("A worker needs FORKPOINT_DATABASE_URL. For one machine, `forkpoint serve` starts its own.")
    if not options.workers:
        raise InvalidError("A worker with --workers 0 would run nothing.")
    targets = startup.agents_named(options)
    startup.open_database(address, connections.for_worker(len(targets)))

    def ready() -> None:
        if options.ready_fd is None:
            print(f"Worker ready for {', '.join(target.name for target in targets) or 'recorded agents'}.", flush=True)
        else:
            os.write(options.ready_fd, b"ready")

    from runs.worker.main import work  # it needs Django to be set up

    gc.freeze()
    asyncio.run(work(targets, address, options.workers, ready, interpreter.choose(options.python)))
