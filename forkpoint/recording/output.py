"""What steps print and what models stream, stored a few times a second."""

from __future__ import annotations

import threading
from collections import Counter, defaultdict
from collections.abc import Callable

from forkpoint.masking import SECRETS
from forkpoint.masking.growing_text import GrowingText
from forkpoint.recording.activity import RunActivity
from forkpoint.store.protocols import Writer
from forkpoint.store.runs import LogEntry, OutputBatch
from forkpoint.text import shortened, storable, without_colour

MOST_PER_STEP = 1_000_000
LONGEST_ERROR = 200_000
INTERVAL = 0.05


class OutputRecorder:
    def __init__(self, writer: Writer, activity: RunActivity) -> None:
        self._writer, self._activity = writer, activity
        self._lock = threading.RLock()
        self._printed: dict[tuple[str, str], list[str]] = {}
        self._texts: dict[tuple[str, str], GrowingText] = defaultdict(lambda: GrowingText(SECRETS))
        self._sizes: Counter[str] = Counter()
        self._streamed: dict[int, str] = {}
        self._stale: set[int] = set()
        self._step, self._is_over = ("", ""), threading.Event()
        self.pull: Callable[[], None] = lambda: None  # collects what C code and subprocesses wrote

    def stop(self) -> None:
        self._is_over.set()

    def renew_lock(self) -> None:
        self._lock = threading.RLock()

    def start(self) -> None:
        threading.Thread(target=self._keep_writing, name="output", daemon=True).start()

    def print(self, text: str) -> None:
        step, node = self._where()
        if step:
            SECRETS.learn_what_a_step_set()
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
        with self._writer.commit():
            self.write_pending(step)
            self._writer.add_log(_entry(step, node, kind, shortened(text, LONGEST_ERROR)))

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
        self._writer.add_output(self._take_pending(ended))

    def _take_pending(self, ended: str | None) -> OutputBatch:
        self.pull()
        with self._lock:
            printed, self._printed = self._printed, {}
            streamed = {call: self._streamed[call] for call in self._stale}
            self._stale.clear()
            ready = {}
            for place, pieces in printed.items():
                text = "".join(pieces)
                end = len(text) if ended in (None, place[0]) else self._texts[place].settled(text)
                ready[place] = self._texts[place].masked(text[:end])
                if text[end:]:
                    self._printed[place] = [text[end:]]
            for place in [it for it in self._texts if ended in (None, it[0])]:
                del self._texts[place]
        return OutputBatch(
            [_entry(*place, "output", text) for place, text in ready.items() if text],
            {call: storable(text[: SECRETS.settled(text)]) for call, text in streamed.items()},
        )

    def _where(self) -> tuple[str, str]:
        """Between steps, output belongs to the step that ran last."""
        if task := self._activity.task():
            self._step = task.scope.step, task.name
        return self._step

    def began(self) -> None:
        self._where()

    def write_due(self) -> None:
        """Commits what steps that are still running have printed or streamed."""
        self.pull()
        with self._lock:
            due = self._stale or any(self._texts[at].settled("".join(it)) for at, it in self._printed.items())
        if due:
            self._writer.add_output_alone(lambda: self._take_pending("no step"))

    def _keep_writing(self) -> None:
        while not self._is_over.wait(INTERVAL):
            self.write_due()


def _entry(step: str, node: str, kind: str, text: str) -> LogEntry:
    return LogEntry(step, storable(node), kind, storable(without_colour(text)))
