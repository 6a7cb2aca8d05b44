"""Follows the spools of this machine, and loads each batch as it is written."""

from __future__ import annotations

import logging
import os
import shutil
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from django.db import InterfaceError, OperationalError, close_old_connections

from forkpoint.errors import InvalidError, WrongMomentError
from forkpoint.store.run_file.records import SavedRun
from forkpoint.store.spool import batches, folders
from forkpoint.text import printable
from runs.spool import endings, loading

logger = logging.getLogger(__name__)

INTERVAL, TIDY_SECONDS = 0.05, 10
CHUNK = 4 << 20  # bytes of one process before the next has its turn
PATIENCE = 1.0  # seconds that a turn waits for the one before it, once all else is loaded


class Place(NamedTuple):
    part: Path
    start: int
    size: int

    def read(self) -> bytes:
        with self.part.open("rb") as file:
            file.seek(self.start)
            return file.read(self.size)


@dataclass
class Process:
    folder: Path
    read: dict[Path, int] = field(default_factory=dict)  # bytes of each part
    is_finished: bool = False  # it is dead, and all that it wrote has been read

    @property
    def sender(self) -> loading.Sender:
        return loading.Sender(False, printable(str(self.folder)))


@dataclass
class Waiting:
    """The batches of a recording that follows a turn which is not loaded. They stay on disk meanwhile."""

    process: Process
    places: list[Place]
    began: float  # by the program's clock
    since: float = field(default_factory=time.monotonic)


def start(spools: list[Path]) -> None:
    tailer = Tailer(spools)
    threading.Thread(target=_keep_loading, args=[tailer], name="spools", daemon=True).start()


def _keep_loading(tailer: Tailer) -> None:
    timer, pause = threading.Event(), 0.0
    while not timer.wait(pause):
        try:
            pause = 0 if tailer.load_some() else INTERVAL
        except (OperationalError, InterfaceError):
            pause = 0.5  # the database is away or busy, and the batches stay where they are
        except Exception:
            logger.exception("A spool could not be loaded. It will be tried again.")
            pause = 5
        finally:
            close_old_connections()


class Tailer:
    """Of several web processes, the first to claim a spool loads it for as long as it lives."""

    def __init__(self, spools: list[Path]) -> None:
        self._spools = list(dict.fromkeys(it.resolve() for it in spools))
        self._claims: dict[Path, tuple[int, ExitStack]] = {}
        self._processes: dict[Path, Process] = {}
        self._waiting: dict[str, Waiting] = {}
        self._tidy_at = 0.0

    def load_some(self) -> bool:
        """Whether there is more to load at once."""
        began, has_more = time.monotonic(), False
        claimed = [spool for spool in self._spools if self._claim(spool)]
        found = (folder for spool in claimed for folder in folders.processes(spool))
        self._processes = {it: self._processes.get(it) or Process(it) for it in found}
        for process in self._processes.values():
            with suppress(OSError), folders.claimed(process.folder) as is_ours:
                has_more |= is_ours and self._load(process)
        if not has_more:
            self._load_waiting(began)
        self._remove_loaded()
        if began > self._tidy_at:
            self._tidy_at = began + TIDY_SECONDS
            self._end_vanished()
        return has_more

    def close(self) -> None:
        while self._claims:
            self._claims.popitem()[1][1].close()

    def _claim(self, spool: Path) -> bool:
        """Someone may remove the folder, and a program then makes it again."""
        try:
            identity = spool.stat().st_ino
        except OSError:
            return False
        if spool in self._claims and self._claims[spool][0] != identity:
            self._claims.pop(spool)[1].close()
        with suppress(PermissionError), ExitStack() as stack:
            if spool not in self._claims and stack.enter_context(folders.claimed(spool)):
                self._claims[spool] = identity, stack.pop_all()
        return spool in self._claims

    def _load(self, process: Process) -> bool:
        is_alive = folders.is_alive(process.folder)  # first, so that nothing is written after the last read
        for part in folders.parts(process.folder):
            process.read.setdefault(part, 0)
            found, has_more = _whole_batches(part, process.read[part])
            done = loading.store_together([data for _, data in found], process.sender)
            for place, data in found:
                self._take(process, place, data, done)
                process.read[part] = place.start + place.size
            if has_more:
                return True
        process.is_finished = not is_alive
        return False

    def _take(self, process: Process, place: Place, data: bytes, done: set[str]) -> None:
        try:
            key, _ = loading.head_of(data)
        except InvalidError as error:
            logger.warning("%s has a batch that cannot be loaded. %s", place.part, error)
            return
        if key in self._waiting:
            self._waiting[key].places.append(place)
        elif key not in done and not _has_stored(process, data, may_wait=True):
            saved = next(it for it in batches.parse(data).records if isinstance(it, SavedRun))
            self._waiting[key] = Waiting(process, [place], saved.created_at.timestamp())

    def _load_waiting(self, caught_up_at: float) -> None:
        """Oldest first, and each only once it has waited: an older one may be the turn before it."""
        may_wait = False
        for key, waiting in sorted(self._waiting.items(), key=lambda pair: pair[1].began):
            may_wait |= caught_up_at < waiting.since + PATIENCE
            with suppress(FileNotFoundError):
                while waiting.places and _has_stored(waiting.process, waiting.places[0].read(), may_wait):
                    del waiting.places[0]
                if waiting.places:
                    continue
            del self._waiting[key]

    def _remove_loaded(self) -> None:
        needed = {place.part for it in self._waiting.values() for place in it.places}
        for process in self._processes.values():
            if process.is_finished and needed.isdisjoint(process.read):
                endings.cut_short_all_of(process.sender.name)
                shutil.rmtree(process.folder, ignore_errors=True)
                continue
            for part in list(process.read)[:-1]:  # it was read to its end after the next was begun
                if part not in needed:
                    with suppress(PermissionError):
                        part.unlink(missing_ok=True)
                        del process.read[part]

    def _end_vanished(self) -> None:
        """A folder that someone has removed says nothing more about its process."""
        for sender in endings.open_ones(False).order_by().values_list("sender", flat=True).distinct():
            if Path(sender).parent in self._spools and not os.path.exists(os.path.join(sender, folders.ALIVE)):
                endings.cut_short_all_of(sender)


def _has_stored(process: Process, data: bytes, may_wait: bool) -> bool:
    """False if it has to wait. A batch that cannot be stored counts as done, so that it holds up no other."""
    try:
        loading.store(data, process.sender, may_wait)
    except WrongMomentError:
        return False
    except loading.NotYoursError:
        pass
    except InvalidError as error:
        logger.warning("%s: %s", process.folder, error)
    return True


def _whole_batches(part: Path, start: int) -> tuple[list[tuple[Place, bytes]], bool]:
    """About a chunk of them, or one that is larger, and whether the part has more."""
    found: list[tuple[Place, bytes]] = []
    size, left = CHUNK, part.stat().st_size - start
    while left > 0:
        for data in batches.whole_ones(Place(part, start, size).read()):
            found.append((Place(part, start, len(data)), data))
            start += len(data)
        if found or size >= left:
            break
        size *= 2
    return found, size < left
