"""Reads the notes of a command's processes, and says in the end what they recorded."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections import Counter, deque

MOST_NAMED = 5
_ENDINGS = {
    "running": "cut short",
    "waiting": "stopped at an interrupt",
    "paused": "stopped at a breakpoint",
}


def say(text: str) -> None:
    with contextlib.suppress(OSError):  # the terminal may have gone
        if sys.stderr:
            print(f"forkpoint: {text}", file=sys.stderr, flush=True)


class Tally:
    def __init__(self, path: str) -> None:
        os.mkfifo(path, 0o600)
        self._pipe = os.open(path, os.O_RDWR)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._open: dict[str, str] = {}  # the agent of each recording that has not ended
        self._agents, self._endings = Counter[str](), Counter[str]()
        self._heard: dict[str, str] = {}
        self.problems: set[str] = set()
        self._ended = deque[str](maxlen=1000)  # the latest, since an ending may be told twice

    def start(self) -> None:
        self._reader.start()

    def stop(self) -> None:
        os.write(self._pipe, b"\nend\n")
        self._reader.join()
        for recording, agent in list(self._open.items()):
            self._count(recording, "cut short", agent)

    @property
    def count(self) -> int:
        return self._agents.total()

    @property
    def only_recording(self) -> str | None:
        return self._ended[0] if self.count == 1 else None

    def summary(self) -> str:
        if not self.count:
            return f"Nothing was recorded. {self._why_nothing()}"
        names = [name for name, _ in self._agents.most_common()]
        agents = ", ".join(names) if len(names) <= MOST_NAMED else f"{len(names):,} agents"
        endings = ", ".join(f"{count:,} {_ENDINGS.get(it, it)}" for it, count in self._endings.most_common())
        return f"Recorded {self.count:,} invocation{'s' * (self.count > 1)} of {agents}: {endings}."

    def _why_nothing(self) -> str:
        if self.problems:
            return "The reason is above."
        if "library" in self._heard:
            if any(os.environ.get(name) for name in ("FORKPOINT_SAMPLE", "FORKPOINT_ONLY_FAILED")):
                return "No graph or agent was run, or FORKPOINT_SAMPLE or FORKPOINT_ONLY_FAILED left them all out."
            return "LangGraph or smolagents was imported, but no graph or agent was run."
        if "old" in self._heard:
            return f"Recording needs Python 3.10 or later, and {self._heard['old']} is older."
        out_of_reach = (
            "A Python is out of reach in a container, under sudo, with -E, -I or -S, or if PYTHONPATH is replaced."
            " There, call forkpoint.record()."
        )
        if "python" in self._heard:
            return f"No Python that Forkpoint reached imported LangGraph or smolagents. {out_of_reach}"
        return f"The command started no Python that Forkpoint could reach. {out_of_reach}"

    def _read(self) -> None:
        with open(self._pipe, encoding="utf-8", errors="replace", closefd=False) as lines:
            for line in lines:
                match line.removesuffix("\n").split("\t"):
                    case ["end"]:
                        return
                    case ["run", recording, *_] if recording not in self._open and recording in self._ended:
                        pass
                    case ["run", recording, "running", agent]:
                        self._open[recording] = agent
                    case ["run", recording, status, agent]:
                        self._count(recording, status, agent)
                    case ["say", text]:
                        say(text)
                    case ["problem", text] if text not in self.problems and len(self.problems) < 20:
                        self.problems.add(text)
                        say(text)
                    case [word, *fields]:
                        self._heard[word] = "".join(fields)

    def _count(self, recording: str, status: str, agent: str) -> None:
        self._open.pop(recording, None)
        self._agents[agent] += 1
        self._endings[status] += 1
        self._ended.append(recording)
