from __future__ import annotations

import argparse
import sys

from debugger.commands import database_access


def run(options: argparse.Namespace) -> None:
    differences = 0
    with database_access.database(options.data) as address:
        from runs.actions.regression_runs import RegressionOptions  # these need Django
        from runs.worker import regression_test

        asked = RegressionOptions(options.hold, options.ignore, options.allow_network)
        for is_same, report in regression_test.replay(options.runs, address, asked):
            print(report, flush=True)
            differences += not is_same
    sys.exit(1 if differences else 0)
