"""Stands in for a recorded command: it prints that one's output, and ends as it did.

It is a real process, so pipes, `asyncio`, timeouts and signals work on it as on any other. It is run by its path, with
the descriptor of a file that holds its part.
"""

import contextlib
import marshal
import os
import signal
import sys
import threading
import time


def main() -> None:
    with open(int(sys.argv[1]), "rb") as file:
        outputs, exit_code, reads_for, stays_for = marshal.load(file)
    writers = [threading.Thread(target=_write, args=it) for it in zip((1, 2), outputs, strict=True)]
    reader = threading.Thread(target=sys.stdin.buffer.read if reads_for else None, daemon=True)
    for thread in (*writers, reader):
        thread.start()
    for thread in writers:
        thread.join()
    reader.join(reads_for)
    time.sleep(stays_for)
    if exit_code < 0:
        with contextlib.suppress(OSError):  # some signals have no handler to take off
            signal.signal(-exit_code, signal.SIG_DFL)
        os.kill(os.getpid(), -exit_code)
    os._exit(exit_code)


def _write(descriptor: int, data: bytes) -> None:
    with contextlib.suppress(OSError), open(descriptor, "wb", closefd=False) as file:
        file.write(data)


if __name__ == "__main__":
    main()
