"""An agent never sees the loss of its worker as an error."""

import subprocess
import sys

import pytest

_PROGRAM = """
import socket, sys
from forkpoint.hosting.process.worker_socket import WorkerSocket
ours, workers = socket.socketpair()
worker = WorkerSocket(ours)
worker.send("parked")
workers.close()  # with that unread, so the socket is reset
print("waits", flush=True)
try:
    worker.receive() if sys.argv[1] == "receive" else worker.send("parked")
except Exception:
    print("goes on")
"""


@pytest.mark.parametrize("use", ["receive", "send"])
def test_a_process_whose_worker_was_killed_ends(use):
    done = subprocess.run([sys.executable, "-c", _PROGRAM, use], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (1, "waits\n", "")
