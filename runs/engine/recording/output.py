"""What steps print and what models stream, stored a few times a second."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable

from ..masking import SECRETS
from ..text import shortened, storable, without_colour
from .activity import Activity
from .recorder import Recorder

MOST_PER_STEP = 1_000_000
LONGEST_ERROR = 200_000
INTERVAL = 0.05


class Output:
    def __init__(self, recorder: Recorder, activity: Activity) -> None:
        self._recorder, self._activity = recorder, activity
        self._lock = threading.RLock()
        self._printed: dict[tuple[str, str], list[str]] = {}
        self._sizes: Counter[str] = Counter()
        self._streamed: dict[int, str] = {}
        self._stale: set[int] = set()
        self._step = ("", "")
        self.pull: Callable[[], None] = lambda: None  # collects what C code and subprocesses wrote

    def start(self) -> None:
        threading.Thread(target=self._keep_writing, name="output", daemon=True).start()

    def print(self, text: str) -> None:
        step, node = self._where()
        with self._lock:
            before = self._sizes[step]
            self._sizes[step] += len(text)
            if before <= MOST_PER_STEP < self._sizes[step]:
                text = SECRETS.mask(text)[: MOST_PER_STEP - before]
                text += f"\n[cut: this step printed more than {MOST_PER_STEP:,} characters]\n"
            if before <= MOST_PER_STEP and text:
                self._printed.setdefault((step, node), []).append(text)

    def log(self, kind: str, text: str) -> None:
        """Stores a traceback or a note at once, after whatever was printed before it."""
        step, node = self._where()
        with self._recorder.commit():
            self.write_pending(step)
            self._add(step, node, kind, shortened(text, LONGEST_ERROR))

    def stream(self, call: int, text: str) -> None:
        with self._lock:
            self._streamed[call] = self._streamed.get(call, "") + text
            self._stale.add(call)

    def end_stream(self, call: int) -> str:
        with self._lock:
            self._stale.discard(call)
            return self._streamed.pop(call, "")

    def write_pending(self, ended: str | None = None) -> None:
        """Call it inside a commit. `ended` is a step that will print no more; None stands for all."""
        self.pull()
        with self._lock:
            printed, self._printed = self._printed, {}
            streamed = {call: self._streamed[call] for call in self._stale}
            self._stale.clear()
            ready = {}
            for place, pieces in printed.items():
                text = "".join(pieces)
                end = len(text) if ended in (None, place[0]) else SECRETS.settled(text)
                ready[place] = text[:end]
                if text[end:]:
                    self._printed[place] = [text[end:]]
        for (step, node), text in ready.items():
            if text:
                self._add(step, node, "output", text)
        for call, text in streamed.items():
            self._recorder.database.update("runs_call", call, partial=storable(text[: SECRETS.settled(text)]))

    def _where(self) -> tuple[str, str]:
        """Between steps, output belongs to the step that ran last."""
        if task := self._activity.task():
            self._step = task.scope.step, task.name
        return self._step

    def began(self) -> None:
        self._where()

    def _add(self, step: str, node: str, kind: str, text: str) -> None:
        self._recorder.add("runs_log", step=step, node=storable(node), kind=kind, text=storable(without_colour(text)))

    def _keep_writing(self) -> None:
        timer = threading.Event()
        while not timer.wait(INTERVAL):
            self.pull()
            with self._lock:
                due = self._stale or any(SECRETS.settled("".join(pieces)) for pieces in self._printed.values())
            if due:
                with self._recorder.commit(durable=False):
                    self.write_pending("no step")
