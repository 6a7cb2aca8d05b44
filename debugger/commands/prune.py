from __future__ import annotations

import argparse

from debugger.commands import database_access
from forkpoint.errors import InvalidError
from forkpoint.text import plural


def run(options: argparse.Namespace) -> None:
    if options.agent is not None and options.older_than is None:
        raise InvalidError("--agent chooses among old runs, so give --older-than too.")
    with database_access.database(options.data):
        _prune(options)


def _prune(options: argparse.Namespace) -> None:
    from runs.cleanup import old_runs, unused_blobs  # they need Django

    if options.shrink and not options.dry_run:
        old_runs.check_quiet()
    before = old_runs.size_on_disk()
    if options.older_than is not None:
        _delete_old(options)
    swept = unused_blobs.sweep(options.dry_run)
    if options.dry_run:
        print(f"Would remove {_megabytes(swept.size)} of values that are unused already. Nothing was changed.")
        return
    old_runs.vacuum(options.shrink)
    print(f"Removed {_megabytes(swept.size)} of unused values.")
    if swept.is_partial:
        print("Some more stay until the agent processes that know them have ended.")
    print(f"The database took {_megabytes(before)} on disk, and now takes {_megabytes(old_runs.size_on_disk())}.")
    if not options.shrink:
        print("New runs use the freed space. --shrink returns it to the disk.")


def _delete_old(options: argparse.Namespace) -> None:
    from runs.cleanup import old_runs

    chosen, count = old_runs.old_runs(options.older_than, options.agent), 0
    for run in chosen.only("agent", "status", "created_at"):
        if options.dry_run or old_runs.delete_if_among(run, chosen):
            print(run.id, f"{run.created_at:%Y-%m-%d}", run.status, run.agent, sep="\t")
            count += 1
    print(f"{'Would delete' if options.dry_run else 'Deleted'} {plural(count, 'run')}.")


def _megabytes(size: int) -> str:
    return f"{size / (1 << 20):,.1f} MB"
