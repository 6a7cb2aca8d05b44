"""Asks the worker for another process, when this one's environment is not what the agent's code makes for itself."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from forkpoint.hosting import orders
from forkpoint.hosting.process.preloaded_libraries import Overrides, PreloadedLibraries, VariableAccess
from forkpoint.hosting.process.worker_socket import WorkerSocket
from forkpoint.integrations import process_warnings
from forkpoint.integrations.patches import Patches


@contextmanager
def if_needed(worker: WorkerSocket, preloaded: PreloadedLibraries, order: orders.Load) -> Iterator[Callable[[], None]]:
    """Wraps the agent's import. Call what it yields once the agent is loaded."""
    filled = {name: os.environ.get(name) for name in order.filled}  # from the working folder's .env

    patches = Patches()

    def ask(**needs: Any) -> None:
        worker.send("start_over", **needs)
        worker.leave()

    def differ(overrides: Overrides, reads: list[VariableAccess]) -> None:
        if names := {read.name for read in reads} - set(order.unsteady):
            ask(overrides=overrides, reads=[[read.module, read.name] for read in reads if read.name in names])
        for read in reads:
            process_warnings.add(
                f"The code gives {read.name} another value each time, and {read.module.partition('.')[0]} is loaded"
                " once, so it keeps an earlier value. Set the variable to a fixed value."
            )

    def hear_dotenv(module: Any) -> None:
        read = module.DotEnv.dict

        def values(file: Any) -> Any:
            found = read(file)
            if any(found.get(name) not in (None, value) for name, value in filled.items()):
                ask(has_own_dotenv=True)
            return found

        patches.replace(module.DotEnv, "dict", values)

    if filled:
        patches.after_import("dotenv.main", hear_dotenv)
    with preloaded.following(differ) as finish:

        def loaded() -> None:
            finish()
            patches.undo()
            filled.clear()

        yield loaded
