"""The `serve` that `record` starts. It ends once it is idle, and gives way to one that is started by hand."""

from __future__ import annotations

import asyncio
import contextlib
from pathlib import Path

import psutil
import uvicorn

from debugger.commands import data, serve_notices, spools
from forkpoint.store.spool import folders


def stop_for_data(folder: Path) -> None:
    if serve_notices.stop_background(folder):
        print("Stopped the serve that `record` had left in the background.", flush=True)


def stop_for_port(port: int) -> bool:
    """Whether another project's had it."""
    for process in psutil.process_iter(["cmdline"]):
        flags = dict(word.partition("=")[::2] for word in process.info["cmdline"] or [])
        with contextlib.suppress(psutil.Error):
            is_one = {"serve", "--background", "--data"} <= flags.keys()
            has_port = is_one and any(it.laddr and it.laddr.port == port for it in process.net_connections("tcp"))
            if has_port and serve_notices.stop_background(Path(flags["--data"])):
                print(f"Stopped the serve that `record` had left on port {port}, for {flags['--data']}.", flush=True)
                return True
    return False


async def until_idle(web: uvicorn.Server, folder: Path) -> None:
    """No request, open page, `record`, recording program or run in progress, for the whole of the set time."""
    patience, idle, requests = spools.idle_seconds(), 0.0, 0
    step = min(max(patience / 4, 0.25), 5)
    while idle < max(patience, step):
        await asyncio.sleep(step)
        is_visited = bool(web.server_state.connections) or web.server_state.total_requests != requests
        requests = web.server_state.total_requests
        idle = 0 if is_visited or await asyncio.to_thread(_is_busy, folder) else idle + step
    print(f"Stopping, after {patience:g} s with nothing to do.", flush=True)


def _is_busy(folder: Path) -> bool:
    from django.db import Error, connection

    from runs.models import Run  # it needs Django to be set up

    programs = (process for spool in spools.to_load(folder) for process in folders.processes(spool))
    if not folder.is_dir():
        return False
    if data.is_locked(folder, spools.IN_USE) or any(map(folders.is_alive, programs)):
        return True
    with contextlib.suppress(Error), contextlib.closing(connection):
        return Run.objects.filter(status="running").exists()
    return False
