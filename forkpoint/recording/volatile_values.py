"""Tells a request that is really another from one that only drew a new uuid or read the clock again."""

from __future__ import annotations

import datetime
import json
import re
import time
import uuid
from collections import OrderedDict
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from forkpoint.masking import SECRETS, masks

MOST_REMEMBERED = 10_000
RECENT_SECONDS = 120
SLACK_SECONDS = 2
YEAR_SECONDS = 400 * 24 * 3600

BY_NATURE = re.compile(
    r"(?<![0-9a-f])([0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}(?![0-9a-f])"
    r"|\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?"
    r"|[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?(?!\d)|at 0x[0-9a-fA-F]{6,16})"
)
_DATES = (
    *(
        f"{weekday}{date}"
        for weekday in ("%A, ", "%a, ", "%a ", "")
        for date in ("%B %-d, %Y", "%b %-d, %Y", "%B %d, %Y")
    ),
    *("%A, %-d %B %Y", "%-d %B %Y", "%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"),
)

_drawn: OrderedDict[str, None] = OrderedDict()
_unstored: list[int] = []


def note_drawn(made: uuid.UUID) -> None:
    """This process has drawn that uuid. One that names a real thing was read, not drawn."""
    _drawn[made.hex] = None
    _unstored.append(_short(made.hex))
    del _unstored[: -2 * MOST_REMEMBERED]
    if len(_drawn) > MOST_REMEMBERED:
        _drawn.popitem(last=False)


def take_drawn() -> list[int]:
    """The uuids since the last call, in short, for a later process to know."""
    taken = _unstored[:]
    del _unstored[: len(taken)]
    return taken


@dataclass(frozen=True)
class VolatileMatcher:
    """Judges whether a new value is an earlier one, apart from uuids and times drawn since."""

    at: datetime.datetime
    began: float | None = None  # the earliest that its clock can have been read
    resumed: float | None = None  # the same, for the new one
    drawn: Container[int] = ()  # since then, by other processes
    any_day: bool = False  # whether today's date may stand for that day's

    def is_alike(self, old: Any, new: Any) -> bool:
        """Whether two JSON values differ only where the new one drew a uuid, or read the clock, again."""
        texts = [json.dumps(side, sort_keys=True) for side in (old, new)]
        if SECRETS.uses_placeholders:  # whose fingerprints are not those of the real values
            texts = list(map(masks.without_tags, texts))
        if texts[0] == texts[1]:
            return True
        before, after = map(BY_NATURE.split, texts)
        if len(before) != len(after):
            return False
        plain, varying = (zip(before[start::2], after[start::2], strict=True) for start in (0, 1))
        day = self.at.astimezone().date()
        return all(a == b or (self.any_day and a == _dated(b, day)) for a, b in plain) and all(
            a == b or self._is_again(a, b) for a, b in varying
        )

    def _is_again(self, old: str, new: str) -> bool:
        if new.startswith("at 0x"):
            return True  # an object's address
        if len(digits := new.replace("-", "")) == 32 and ":" not in new:
            return digits in _drawn or _short(digits) in self.drawn
        return any(self._has_moved_on(*pair, new) for pair in zip(_readings(old), _readings(new), strict=False))

    def _has_moved_on(self, old: float, new: float, text: str) -> bool:
        """As the clock has. A round time that is not the present was chosen, and a far number is no time."""
        at, now = self.at.timestamp(), time.time()
        began, resumed = self.began or at - RECENT_SECONDS, self.resumed or now - RECENT_SECONDS
        slack = SLACK_SECONDS + (60 if text.count(":") == 1 else 0)
        if began - RECENT_SECONDS < old < at + slack and resumed - RECENT_SECONDS < new < now + slack:
            return new >= old
        is_round = re.search(r"[T ]\d\d:\d\d(:00)?(Z|[+-]\d\d:\d\d)?$", text)
        is_time = ":" in text or abs(new - now) < YEAR_SECONDS
        return is_time and not is_round and max(0, resumed - at - slack) <= new - old <= now - began + slack


def without_drawn(text: str) -> str:
    """The text less each uuid that this process drew, whole or cut short."""

    def kept(found: re.Match[str]) -> str:
        digits = found[0].replace("-", "")[:32]
        return "" if any(it.startswith(digits) for it in list(_drawn)) else found[0]

    return re.sub(r"(?<![0-9a-f])[0-9a-f]{8}[0-9a-f-]*", kept, text)


def may_be_in(text: str) -> bool:
    return bool(BY_NATURE.search(text)) or any(date in text for date in spellings(datetime.date.today()))


def spellings(day: datetime.date) -> list[str]:
    return [day.strftime(form.replace("%-d", str(day.day))) for form in _DATES]


def _dated(text: str, day: datetime.date) -> str:
    for today, then in zip(spellings(datetime.date.today()), spellings(day), strict=True):
        text = text.replace(today, then)
    return text


def _short(digits: str) -> int:
    return int(digits[-15:], 16)


def _readings(text: str) -> list[float]:
    """In seconds. A time with no zone may be local or UTC."""
    try:
        if ":" not in text:
            return [float(text[:10])] if len(text) < 32 else []
        moment = datetime.datetime.fromisoformat(re.sub(r"\.\d+", "", text).replace("Z", "+00:00"))
        return [
            it.timestamp() for it in (moment, moment if moment.tzinfo else moment.replace(tzinfo=datetime.timezone.utc))
        ]
    except (OverflowError, ValueError):
        return []
