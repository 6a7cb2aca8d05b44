from __future__ import annotations

import argparse
import sys
from importlib import import_module
from pathlib import Path

from debugger.commands import reaching
from forkpoint.errors import InvalidError


def run(options: argparse.Namespace) -> None:
    format = options.format or ("json" if (options.output or "").lower().endswith(".json") else "html")
    with reaching.database(options.data):
        file = import_module("debugger.showing.export_file").of(options.run, format, options.family)  # it needs Django
    if options.output == "-":
        sys.stdout.buffer.write(file.text.encode())
        return
    path = Path(options.output or file.name)
    try:
        path.write_bytes(file.text.encode())
    except OSError as error:
        raise InvalidError(f"{path} could not be written: {error.strerror}.") from error
    print(path)
