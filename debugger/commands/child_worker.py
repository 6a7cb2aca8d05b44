"""The worker that `serve` starts, and starts again if it dies."""

from __future__ import annotations

import argparse
import asyncio
import signal
import socket
import sys
from collections.abc import Awaitable, Callable

from debugger import folders
from forkpoint.errors import UnavailableError
from forkpoint.hosting.process import parent_death
from runs import availability

_RETRY_SECONDS = 1


async def keep_worker(options: argparse.Namespace, announce: Callable[[], Awaitable[None]]) -> None:
    """Only the first must come up. A later one may just have met a database that was away."""
    has_been_up = False
    availability.OWN_WORKER_IS_UP.clear()
    while True:
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                worker = await _start(options, theirs.fileno())
            try:
                ours.setblocking(False)
                if is_up := bool(await asyncio.get_running_loop().sock_recv(ours, 16)):
                    has_been_up = True
                    availability.OWN_WORKER_IS_UP.set()
                    await announce()
                elif not has_been_up:
                    raise UnavailableError("The worker could not start, for the reason above.")
                print(f"The worker ended with code {await worker.wait()}. Starting another.", file=sys.stderr)
            finally:
                await _stop(worker)
        await asyncio.sleep(0 if is_up else _RETRY_SECONDS)


async def _start(options: argparse.Namespace, ready: int) -> asyncio.subprocess.Process:
    flags = [f"--{name}={value}" for name in ("python", "setup", "workers") if (value := getattr(options, name))]
    flags += ["--no-examples"] if options.no_examples else []
    command = [*folders.own_command(), "worker", f"--ready-fd={ready}", *flags]
    return await asyncio.create_subprocess_exec(
        *command,
        *(["--", *options.targets] if options.targets else []),
        stdin=asyncio.subprocess.DEVNULL,
        pass_fds=[ready],
        start_new_session=True,
        # Not SIGTERM, on which it would pause its runs as if that had been asked for.
        preexec_fn=lambda: parent_death.end_with_parent(signal.SIGKILL),
    )


async def _stop(worker: asyncio.subprocess.Process) -> None:
    if worker.returncode is None:
        worker.terminate()
        try:
            await asyncio.wait_for(worker.wait(), 10)
        except TimeoutError:
            worker.kill()
            await worker.wait()
