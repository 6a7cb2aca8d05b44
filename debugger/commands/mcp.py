import argparse
from importlib import metadata

from forkpoint.errors import InvalidError


def run(options: argparse.Namespace) -> None:
    try:
        is_there = metadata.version("mcp").startswith("1.")
    except metadata.PackageNotFoundError:
        is_there = False
    if not is_there:
        raise InvalidError("This needs version 1 of the MCP SDK beside Forkpoint: pip install 'mcp>=1.10,<2'")
    from debugger.terminal import mcp_server

    mcp_server.serve(options.data)
