"""Tells whether a step that runs again asks the same question, apart from an id that it drew or the time."""

from __future__ import annotations

import base64
import datetime
import json
import re
import time
import uuid
from types import FrameType
from typing import Any

from forkpoint.recording import volatile_values

MOST_DRAWS = 10_000
SHORTEST_NUMBER = 100  # a smaller one could as well be a count or an amount

_SOURCES = ("random", "secrets", "uuid", "uuid_utils", "uuid6", "shortuuid", "nanoid", "ulid")
_WORD = re.compile(r"[A-Za-z0-9]{4,}")
_UNSEEN = {"random": r"0\.\d{8,}", "urandom": r"(?<![0-9a-f])(?:[0-9a-f]{2}){4,}(?![0-9a-f])"}
_TIMES = ("%Y%m%d%H%M%S", "%Y%m%d", "%H%M%S", "%H:%M:%S", "%I:%M:%S", "%H-%M-%S", "%H:%M", "%I:%M")


class RandomDraws:
    """Listens to a step for the random values that it is given."""

    def __init__(self) -> None:
        self.is_listening, self._began = True, time.time()
        self._texts: list[str] = []
        self._unseen: set[str] = set()  # the hook gives no value for a function that is written in C

    def hear(self, frame: FrameType, event: str, argument: Any) -> None:
        if event == "return" and _is_source(frame) and not _is_source(frame.f_back):
            is_choice = frame.f_code.co_name == "choice" and not (isinstance(argument, str) and len(argument) == 1)
            self._texts += [] if is_choice else _spellings(argument)  # a choice among things changes what is asked
            self.is_listening = len(self._texts) < MOST_DRAWS
        elif event == "c_call" and argument.__name__ in _UNSEEN and not _is_source(frame):
            self._unseen.add(_UNSEEN[argument.__name__])

    def miss(self) -> None:
        """Then only a uuid and a full time are told apart."""

    def explain(self, old: Any, new: Any, then: volatile_values.VolatileMatcher) -> bool:
        """Whether two JSON values differ only where the new one has what was drawn, or the present time."""
        before, after = (json.dumps(side, sort_keys=True) for side in (old, new))
        pattern, end, by_nature = "", 0, []
        for start, stop, wildcard in sorted(self._spans(after), key=lambda it: (it[0], -it[1])):
            if start >= end:
                pattern += re.escape(after[end:start]) + (wildcard or volatile_values.BY_NATURE.pattern)
                by_nature += [] if wildcard else [after[start:stop]]
                end = stop
        found = re.fullmatch(pattern + re.escape(after[end:]), before)
        return found is not None and then.is_alike(list(found.groups()), by_nature)

    def _spans(self, text: str) -> list[tuple[int, int, str]]:
        """Where the text may differ, and a pattern for what was there. With no pattern, `Then` is the judge."""
        drawn, spans = "".join(self._texts).lower(), []
        whole = [rf"(?<![A-Za-z0-9]){re.escape(it)}(?![A-Za-z0-9])" for it in set(self._texts) if len(it) > 2]
        parts = [it for it in _WORD.finditer(text) if self._is_part(it[0].lower(), drawn)]
        for found in [*parts, *(it for one in (*whole, *self._unseen) for it in re.finditer(one, text))]:
            kind = r"[\d.e-]" if re.fullmatch(r"[\d.]+", found[0]) and found[0] in self._texts else r"[\w.-]"
            spans.append((*found.span(), f"{kind}{{1,{len(found[0]) + 8}}}"))
        for now in self._present():
            digits = re.sub(r"[A-Za-z]+", "[A-Za-z]+", re.sub(r"\d+", r"[0-9]+", re.sub(r"[.]", "[.]", now)))
            spans += [(*it.span(), digits) for it in re.finditer(rf"(?<!\d){re.escape(now)}(?!\d)", text)]
        return [*spans, *((*it.span(), "") for it in volatile_values.BY_NATURE.finditer(text))]

    def _is_part(self, word: str, drawn: str) -> bool:
        if len(word) >= 6:
            return word in drawn
        ends = [it.lower() for it in self._texts if len(it) >= 8]
        letters = "".join(it for it in self._texts if len(it) == 1).lower()
        return word in letters or any(it.startswith(word) or it.endswith(word) for it in ends)

    def _present(self) -> set[str]:
        """Each way to write a moment of the last minutes since the step began."""
        now = int(time.time())
        seconds = range(max(int(self._began), now - volatile_values.RECENT_SECONDS), now + 1)
        moments = [
            datetime.datetime.fromtimestamp(at, zone) for at in seconds for zone in (None, datetime.timezone.utc)
        ]
        days = {it for day in {moment.date() for moment in moments} for it in volatile_values.spellings(day)}
        return days | {moment.strftime(form) for moment in moments for form in _TIMES}


def _is_source(frame: FrameType | None) -> bool:
    return frame is not None and str(frame.f_globals.get("__name__")).partition(".")[0] in _SOURCES


def _spellings(value: Any) -> list[str]:
    if isinstance(value, uuid.UUID):
        return [value.hex, str(value.int)]
    if isinstance(value, bytes):
        return [value.hex(), base64.urlsafe_b64encode(value).decode().rstrip("=")]
    if isinstance(value, list) and all(isinstance(it, str) and len(it) == 1 for it in value):
        return list(value)
    if type(value) in (int, float):
        return [str(value)] if abs(value) >= SHORTEST_NUMBER or type(value) is float else []
    return [value] if isinstance(value, str) else []
