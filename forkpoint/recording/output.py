"""What steps print and what models stream, stored a few times a second."""

from __future__ import annotations

import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import psycopg

from forkpoint.masking import SECRETS
from forkpoint.masking.growing_text import GrowingText
from forkpoint.recording.activity import Activity
from forkpoint.store.postgres import notices
from forkpoint.store.postgres.writer import Recorder
from forkpoint.text import shortened, storable, without_colour

MOST_PER_STEP = 1_000_000
LONGEST_ERROR = 200_000
INTERVAL = 0.05
# One statement, so that it can be sent with no transaction around it. A step that never gives up the GIL then cannot
# leave the writing thread stuck with the run's row locked.
_WRITE = """
with run as (select id from runs_run where id = %s and holder = %s for no key update),
printed as (
    insert into runs_log (run_id, step, node, kind, text)
    select run.id, step, node, 'output', text
    from run, unnest(%s::text[], %s::text[], %s::text[]) with ordinality as it(step, node, text, position)
    order by position),
streamed as (
    update runs_call set partial = it.text from run, unnest(%s::bigint[], %s::text[]) as it(id, text)
    where runs_call.id = it.id)
select id{also} from run
"""
_IN_A_COMMIT = _WRITE.format(also="")
_ALONE = _WRITE.format(also=", set_config('synchronous_commit', 'off', true), pg_notify(%s, %s)")


@dataclass(frozen=True)
class _Pending:
    printed: dict[tuple[str, str], str]  # by step and node
    streamed: dict[int, str]  # by call

    def columns(self) -> list[list[str] | list[int]]:
        return [
            [step for step, _ in self.printed],
            [storable(node) for _, node in self.printed],
            [storable(without_colour(text)) for text in self.printed.values()],
            list(self.streamed),
            [storable(text[: SECRETS.settled(text)]) for text in self.streamed.values()],
        ]


class OutputRecorder:
    def __init__(self, recorder: Recorder, activity: Activity) -> None:
        self._recorder, self._activity = recorder, activity
        self._lock = threading.RLock()
        self._printed: dict[tuple[str, str], list[str]] = {}
        self._texts: dict[tuple[str, str], GrowingText] = defaultdict(lambda: GrowingText(SECRETS))
        self._sizes: Counter[str] = Counter()
        self._streamed: dict[int, str] = {}
        self._stale: set[int] = set()
        self._step, self._holder = ("", ""), ""
        self.pull: Callable[[], None] = lambda: None  # collects what C code and subprocesses wrote

    def start(self, holder: str) -> None:
        self._holder = holder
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
        self._write(self._take_pending(ended))

    def _take_pending(self, ended: str | None) -> _Pending:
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
        return _Pending({place: text for place, text in ready.items() if text}, streamed)

    def _write(self, pending: _Pending) -> None:
        if pending.printed or pending.streamed:
            self._recorder.database.rows(_IN_A_COMMIT, self._recorder.run.id, self._holder, *pending.columns())

    def _write_alone(self) -> None:
        recorder = self._recorder
        with recorder.database.lock, suppress(psycopg.Error):
            pending = self._take_pending("no step")
            values = recorder.run.id, self._holder, *pending.columns(), notices.PAGES, recorder.page
            if recorder.database.rows(_ALONE, *values):
                return
        with recorder.commit(durable=False):  # it knows what to do about a lost run or database
            self._write(pending)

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
                due = self._stale or any(self._texts[at].settled("".join(it)) for at, it in self._printed.items())
            if due:
                self._write_alone()
