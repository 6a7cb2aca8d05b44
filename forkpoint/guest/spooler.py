"""Moves the records of a program's calls to its spool, in a thread of its own. The program never waits for the disk."""

from __future__ import annotations

import _thread
import atexit
import functools
import os
import queue
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NoReturn

from forkpoint.guest import notes
from forkpoint.guest.activation import say
from forkpoint.guest.options import Options
from forkpoint.guest.program_source import ProgramSource
from forkpoint.recording.guest_session import GuestSession, failure_of
from forkpoint.store.spool import batches, folders
from forkpoint.store.spool.appender import Appender
from forkpoint.store.spool.batches import Batch, Gap
from forkpoint.text import plural

SPOOL = folders.for_program()
INTERVAL = 0.05  # seconds
PATIENCE = 3  # seconds, for the disk when the program ends
MOST_WAITING = 2_000  # calls that have ended and are not written yet
MOST_HELD_BYTES = 256 << 20  # of one call


@dataclass(eq=False)
class _Followed:
    session: GuestSession
    options: Options
    missed_before: int  # the unrecorded calls that it warns of
    held: list[Batch] = field(default_factory=list)  # until it is known what is to be kept or hidden
    held_bytes: int = 0
    written: int = 0  # batches


class _Spooler:
    """That of one process. Its thread lives only while there is something to write, since a program may fork."""

    def __init__(self) -> None:
        self.appender, self._source = Appender(SPOOL), ProgramSource()
        self.followed: dict[_Followed, None] = {}
        self.wakes: queue.SimpleQueue[threading.Event | None] = queue.SimpleQueue()  # safe within a finaliser
        self.missed, self.why_missed = 0, ""
        self.is_ending = self.is_sending = self.has_said = False
        self._gaps: deque[Batch] = deque(maxlen=MOST_WAITING)
        self._thread = threading.Lock()

    def start(self) -> None:
        if self._thread.acquire(blocking=False):
            try:
                _thread.start_new_thread(self._keep_writing, ())
            except RuntimeError:  # the interpreter is ending, or has no thread left
                self._thread.release()

    def flush(self, seconds: float) -> None:
        if self.followed or self._gaps:
            if self._thread.acquire(blocking=False):
                try:
                    self._write_all()
                finally:
                    self._thread.release()
            else:
                self.wakes.put(done := threading.Event())
                done.wait(seconds)

    def _keep_writing(self) -> None:
        idle_since = time.monotonic()
        try:
            while self.followed or time.monotonic() - idle_since < 10 * INTERVAL:
                waiting = self._woken()
                idle_since = time.monotonic() if self.followed else idle_since
                self._write_all()
                for done in waiting:
                    done.set()
        finally:
            self._thread.release()
        if self.followed or not self.wakes.empty():
            self.start()

    def _woken(self) -> list[threading.Event]:
        found = []
        with suppress(queue.Empty):
            found.append(self.wakes.get(timeout=INTERVAL))
            while True:
                found.append(self.wakes.get_nowait())
        return [it for it in found if it]

    def _write_all(self) -> None:
        with suppress(Exception):  # first, since the program's end waits only for what is still to be written
            self._start_sending()
        for it in list(self.followed):
            try:
                self._write(it)
            except OSError as error:
                self._lose(it, f"It could not be written to {SPOOL}: {error.strerror}.")
            except Exception as error:
                self._lose(it, failure_of(error))
        with suppress(Exception):  # they are tried again with the next call
            while self._gaps:
                self.appender.append(batches.as_bytes(self._gaps[0]), None)
                self._gaps.popleft()

    def _write(self, it: _Followed) -> None:
        session, is_over = it.session, it.session.writer.is_over or self.is_ending
        if session.is_open:
            with session.guard():
                session.output.write_due()
        if batch := session.writer.take():
            it.held.append(batch)
            it.held_bytes += sum(map(len, batch.blobs.values())) + 1000 * len(batch.records)
        if (it.options.only_failed or it.options.hidden) and not is_over:
            if it.held_bytes > MOST_HELD_BYTES:
                session.cut_short(f"More than {MOST_HELD_BYTES >> 20} MB of it were held back in memory.")
            return
        ready, it.held = it.held, []
        if it.options.only_failed and session.writer.saved.status != "failed":
            ready = []
        if ready:
            self._append(it, ready)
        if is_over:
            self.followed.pop(it, None)

    def _append(self, it: _Followed, ready: list[Batch]) -> None:
        hidden, saved = None, it.session.writer.saved
        if it.options.hidden:
            from forkpoint.guest import hidden_values, hiding  # few programs need them

            ready = [hiding.without(hidden := hidden_values.HiddenValues(it.options.hidden), ready)]
        ready, note_written = self._source.added_to(ready, it.session, hidden)
        for batch in ready:
            batch.sequence = it.written
            self.appender.append(batches.as_bytes(batch), it.options.spool_bytes)
            it.written += 1
        note_written()
        notes.run(saved.id, saved.agent, "cut short" if type(ready[-1].records[-1]) is Gap else saved.status)

    def _lose(self, it: _Followed, reason: str) -> None:
        """Later batches would name values that are not there, so the recording ends here."""
        it.session.cut_short(reason)
        self.followed.pop(it, None)
        if it.written:
            self._gaps.append(Batch(it.session.run.id, it.written, [Gap(reason)]))
            notes.run(it.session.run.id, it.session.run.agent, "cut short")
        self.note_missed(reason, count=0 if it.written else 1 + it.missed_before)

    def note_missed(self, reason: str, count: int = 1) -> None:
        self.missed, self.why_missed = self.missed + count, reason
        if not self.has_said:
            self.has_said = True
            say(f"A call was not recorded whole. {reason} The program goes on.")

    def _start_sending(self) -> None:
        if not self.is_sending and os.environ.get("FORKPOINT_SERVER", "").strip():
            from forkpoint.guest import sender

            self.is_sending = True
            sender.start(SPOOL, self.appender.folder)


_own = _Spooler()


def follow(session: GuestSession, options: Options) -> bool:
    """False if too much is waiting already."""
    if len(_own.followed) > MOST_WAITING and sum(it.session.has_ended for it in list(_own.followed)) > MOST_WAITING:
        note_missed(f"{SPOOL} was too slow to take it.")
        return False
    missed, _own.missed = _own.missed, 0
    if missed:
        session.warn(
            f"Before this one, the program made {plural(missed, 'call')} that went unrecorded. {_own.why_missed}"
        )
    _own.followed[_Followed(session, options, missed)] = None
    _own.start()
    return True


def wake() -> None:
    if _own.followed:
        _own.wakes.put(None)
        _own.start()


def note_missed(reason: str) -> None:
    _own.note_missed(reason)


def flush() -> None:
    _own.flush(PATIENCE)


def _end() -> None:
    with suppress(Exception):
        _own.is_ending = True
        flush()
        if _own.is_sending:
            from forkpoint.guest import sender

            sender.finish(PATIENCE / 2)


def _start_afresh() -> None:
    """In a forked child. The calls that were going on are the parent's to record."""
    global _own
    parents, _own = _own, _Spooler()
    parents.appender.let_go()
    for it in parents.followed:
        it.session.abandon()


@functools.wraps(_plain_exit := os._exit)
def _exit(status: int) -> NoReturn:
    """The children of `multiprocessing` and of task queues end this way, without `atexit`."""
    _end()
    _plain_exit(status)


atexit.register(_end)
os.register_at_fork(after_in_child=_start_afresh)
os._exit = _exit
