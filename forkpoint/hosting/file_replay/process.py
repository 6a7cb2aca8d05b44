"""Starts the process that replays files. It imports the libraries under watch, as the preloading server does."""

from __future__ import annotations

import gc
import json
import os
import signal
import socket
from typing import NoReturn

import wrapt

from forkpoint.hosting import orders
from forkpoint.hosting.file_replay import jobs
from forkpoint.hosting.file_replay.jobs import LoadingAnswers
from forkpoint.hosting.process import hooks, parent_death, preloaded_libraries
from forkpoint.hosting.process.output_capture import OUTPUT
from forkpoint.hosting.process.worker_socket import WorkerSocket
from forkpoint.text import storable


def main() -> NoReturn:
    client = WorkerSocket(socket.socket(fileno=os.dup(0)))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    parent_death.end_with_parent(signal.SIGKILL)
    OUTPUT.catch_python()
    order = client.receive()
    assert isinstance(order, orders.Load)
    answers: LoadingAnswers = jobs.unpacked(order.recording)
    libraries = preloaded_libraries.PreloadedLibraries(json.loads(os.environ.pop(preloaded_libraries.SETTING)))
    gc.disable()  # nearly all that an import makes is there to stay
    try:
        with libraries.noting():
            hooks.install()
            if answers.uses_smolagents:
                hooks.install_for_smolagents()
            else:
                wrapt.register_post_import_hook(lambda module: hooks.install_for_smolagents(), "smolagents")
            from forkpoint.hosting.file_replay import loaded_process
    except Exception as error:
        client.send("failed", error=storable(str(error)))
        os._exit(1)
    gc.freeze()
    OUTPUT.catch_descriptors()
    loaded_process.serve(client, libraries, order, answers)
    os._exit(1)
