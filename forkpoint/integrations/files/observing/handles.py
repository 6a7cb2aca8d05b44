"""The writes through a connection, which any request may use."""

from __future__ import annotations

import time
from collections.abc import Callable

from forkpoint.integrations.files.observing import recorder
from forkpoint.integrations.files.observing.writes import Write
from forkpoint.recording.context import here

SAME_WRITE_SECONDS = 0.001  # outside a run. After that, other processes are told again


class HandleWrite:
    """One writer's writes in a row. A loop makes very many, so only the first is announced."""

    def __init__(self, write: Write) -> None:
        self.write, self.under_way, self._context, self._began = write, [None], here(), time.monotonic()
        write.is_going_on = self.under_way.__len__
        self.end: Callable[[], None] = self.under_way.pop

    def goes_on(self) -> bool:
        """Whether the caller's write counts as a part of it. Then it is under way until `end`."""
        self.under_way.append(None)  # first, so that whoever closes it meanwhile finds it going on
        is_callers = self._context == here() if self.write.run else self._is_fresh()
        if is_callers and not self.write.is_closed:
            return True
        self.end()
        return False

    def _is_fresh(self) -> bool:
        return time.monotonic() - self._began < SAME_WRITE_SECONDS and here().task is None


def begin(paths: list[str]) -> HandleWrite:
    begun = HandleWrite(recorder.new_write(paths))
    recorder.begin(begun.write)
    return begun
