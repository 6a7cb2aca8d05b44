"""`langgraph dev`, in an environment of its own, on loopback, with its telemetry off."""

from __future__ import annotations

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import httpx
import platformdirs
import psutil
from langgraph_sdk import get_sync_client

from benchmarks.figures import since
from benchmarks.ours import AGENTS, CONFIG
from tests.support.product import until

_QUIET = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true", "LANGSMITH_TRACING": "false"}


def installed() -> Path:
    """With the same LangGraph as ours. Returns the folder of its programs."""
    version = metadata.version("langgraph")
    folder, uv = platformdirs.user_cache_path("forkpoint") / f"peer-{version}", [sys.executable, "-m", "uv", "--quiet"]
    if not (folder / "bin/langgraph").exists():
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
        wanted = ["langgraph-cli[inmem]", f"langgraph=={version}"]
        subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", folder, *wanted], check=True)
    return folder / "bin"


@contextlib.contextmanager
def served() -> Iterator[Peer]:
    programs = installed()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(AGENTS, folder, dirs_exist_ok=True)
        process = psutil.Popen(
            [programs / "langgraph", "dev", "--no-browser", "--no-reload", "--host=127.0.0.1", f"--port={port}"],
            cwd=folder,
            env={"PATH": f"{programs}:{os.defpath}", "HOME": folder, "OTEL_ENABLED": "false", **_QUIET},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            yield Peer(f"http://127.0.0.1:{port}", Path(folder), process)
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                for member in [*process.children(recursive=True), process]:
                    member.kill()


class Peer:
    """A step has arrived when its update comes over the run's stream."""

    def __init__(self, address: str, folder: Path, process: psutil.Popen) -> None:
        self._folder, self._process = folder, process
        self.version = until(lambda: _version_at(address), "langgraph dev to start")
        self._client: Any = get_sync_client(url=address, api_key=None, timeout=300)
        self._thread, self._history = "", list[Any]()

    def first_step(self) -> float:
        started = time.perf_counter()
        return self._arrivals(self._client.threads.create()["thread_id"], started, {"done": 0, "steps": 1})[0]

    def long_run(self, steps: int) -> float:
        self._thread = self._client.threads.create()["thread_id"]
        times = self._arrivals(self._thread, time.perf_counter(), {"done": 0, "steps": steps})
        return (times[-1] - times[0]) / (steps - 1)

    def list_timeline(self, steps: int) -> None:
        self._history, before = [], None
        while page := self._client.threads.get_history(self._thread, limit=100, before=before):
            self._history += [state["checkpoint"] for state in page]
            before = {"configurable": {"checkpoint_id": self._history[-1]["checkpoint_id"]}}
        assert len(self._history) == steps + 2

    def open_state(self, step: int) -> None:
        state = self._client.threads.get_state(self._thread, self._history[-2 - step])
        assert len(state["values"]["messages"]) == step

    def fork(self, step: int, steps: int) -> float:
        started, at = time.perf_counter(), self._history[-2 - step]
        forked = self._client.threads.update_state(self._thread, {"done": steps - 1}, as_node="append", checkpoint=at)
        return self._arrivals(self._thread, started, None, checkpoint=forked["checkpoint"])[0]

    def bytes_stored(self) -> int:
        """It writes all that it has when it stops."""
        self._process.terminate()
        self._process.wait(120)
        return sum(file.stat().st_size for file in self._folder.glob(".langgraph_api/*"))

    def _arrivals(self, thread: str, started: float, given: Any, **options: Any) -> list[float]:
        events = self._client.runs.stream(
            thread, "appender", input=given, config=CONFIG, stream_mode="updates", **options
        )
        return [since(started) for event in events if event.event == "updates"]


def _version_at(address: str) -> str | None:
    with contextlib.suppress(httpx.TransportError):
        return str(httpx.get(f"{address}/info", trust_env=False).json()["version"])
    return None
