"""A real MCP server: over stdio, or with a port over streamable HTTP. It notes each call in the file `calls`."""

import gc
import os
import sys
import time

if __name__ == "__main__":
    gc.disable()  # the tests start dozens of these, and collecting is a quarter of each one's work

from mcp.server.fastmcp import FastMCP

server = FastMCP("till", port=int(sys.argv[1]) if sys.argv[1:] else 0, log_level="ERROR")


@server.tool()
def pay(amount: int) -> str:
    """Pays an amount. -1 ends the server, and -2 blocks it."""
    with open("calls", "a") as calls:
        print(amount, os.getpid(), file=calls)
    if amount == -1:
        print("The till is on fire.", file=sys.stderr, flush=True)
        os._exit(3)
    if amount == -2:
        time.sleep(120)
    return f"paid {amount}"


gc.freeze()
gc.enable()
server.run("streamable-http" if sys.argv[1:] else "stdio")
