from __future__ import annotations

import argparse

from debugger.commands import data, serve_notices, spools
from forkpoint.errors import WrongMomentError


def run(options: argparse.Namespace) -> None:
    folder = (None if options.data else spools.served_data()) or data.folder(options.data)
    if serve_notices.stop_background(folder):
        print("The serve in the background has stopped.")
    elif others := list(serve_notices.running(folder).values()):
        raise WrongMomentError(f"This serve (process {others[0].pid}) was started by hand. Ctrl-C stops it.")
    else:
        print(f"No serve is running for {folder}.")
