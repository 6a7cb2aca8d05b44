from __future__ import annotations

import argparse
import sys
from pathlib import Path

from debugger.commands import database_access
from forkpoint.errors import InvalidError


def run(options: argparse.Namespace) -> None:
    end = (options.output or "").lower().rpartition(".")[2]
    format = options.format or (end if end in ("json", "forkpoint") else "html")
    with database_access.database(options.data):
        from debugger.showing import export_file  # these need Django
        from runs.queries import run_names

        file = export_file.of(str(run_names.find(options.run).id), format, options.family)
    if options.output == "-":
        sys.stdout.buffer.write(file.text.encode())
        return
    path = Path(options.output or file.name)
    try:
        path.write_bytes(file.text.encode())
    except OSError as error:
        raise InvalidError(f"{path} could not be written: {error.strerror}.") from error
    print(path)
