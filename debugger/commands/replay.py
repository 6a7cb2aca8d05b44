from __future__ import annotations

import argparse
import sys
from importlib import import_module

from debugger.commands import reaching


def run(options: argparse.Namespace) -> None:
    differences = 0
    with reaching.database(options.data) as address:
        testing, replaying = map(import_module, ("runs.actions.testing", "runs.worker.replaying"))  # they need Django
        asked = testing.Options(options.hold, options.ignore, options.allow_network)
        for is_same, report in replaying.replay(options.runs, address, asked):
            print(report, flush=True)
            differences += not is_same
    sys.exit(1 if differences else 0)
