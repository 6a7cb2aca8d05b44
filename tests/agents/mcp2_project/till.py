"""A FastMCP server with no name: over stdio, or with a port over HTTP. It notes each call in the file `calls`."""

import gc
import os
import sys
import time

if __name__ == "__main__":
    gc.disable()  # the tests start dozens of these, and collecting is a quarter of each one's work

from fastmcp import FastMCP

server = FastMCP()


@server.tool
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


if __name__ == "__main__":
    over_http = {"transport": "http", "host": "127.0.0.1", "port": int(sys.argv[1])} if sys.argv[1:] else {}
    gc.freeze()
    gc.enable()
    server.run(show_banner=False, log_level="ERROR", **over_http)
