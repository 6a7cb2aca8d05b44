"""Tells a request that is really another from one that only drew a new uuid or read the clock again."""

from __future__ import annotations

import datetime
import functools
import json
import re
import time
import uuid
from collections import OrderedDict
from typing import Any

MOST_REMEMBERED = 10_000
RECENT_SECONDS = 120

BY_NATURE = re.compile(
    r"(?<![0-9a-f])([0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}(?![0-9a-f])"
    r"|\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?"
    r"|[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?(?!\d)|at 0x[0-9a-f]{6,16})"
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


def install() -> None:
    """Before the user's code is imported. A uuid that names a real thing was read, not drawn."""
    plain = uuid.uuid4

    @functools.wraps(plain)
    def uuid4() -> uuid.UUID:
        made = plain()
        _drawn[made.hex] = None
        if len(_drawn) > MOST_REMEMBERED:
            _drawn.popitem(last=False)
        return made

    uuid.uuid4 = uuid4


def is_all_that_differs(then: Any, now: Any, since: float | None = None, day: datetime.date | None = None) -> bool:
    """Whether two JSON values differ only where the second has a uuid just drawn, or the present time.

    The present goes back to `since`. With the `day` of the first, the second may also have today's date for that.
    """
    texts = [json.dumps(side, sort_keys=True) for side in (then, now)]
    if texts[0] == texts[1]:
        return True
    old, new = map(BY_NATURE.split, texts)
    if len(old) != len(new):
        return False
    plain, drawn = (zip(old[start::2], new[start::2], strict=True) for start in (0, 1))
    return all(a == b or (day and a == _dated(b, day)) for a, b in plain) and all(
        a == b or _is_fresh(b, since or time.time()) for a, b in drawn
    )


def may_be_in(text: str) -> bool:
    return bool(BY_NATURE.search(text)) or any(date in text for date in _spellings(datetime.date.today()))


def remember(then: Any, now: Any) -> None:
    """Takes the uuids that only the second value has for drawn ones."""
    old, new = (set(BY_NATURE.findall(json.dumps(side))) for side in (then, now))
    _drawn.update(dict.fromkeys(text.replace("-", "") for text in new - old))


def _spellings(day: datetime.date) -> list[str]:
    return [day.strftime(form.replace("%-d", str(day.day))) for form in _DATES]


def _dated(text: str, day: datetime.date) -> str:
    for today, then in zip(_spellings(datetime.date.today()), _spellings(day), strict=True):
        text = text.replace(today, then)
    return text


def _is_fresh(text: str, since: float) -> bool:
    def is_recent(seconds: float) -> bool:
        return since - RECENT_SECONDS < seconds < time.time() + RECENT_SECONDS

    if text.startswith("at 0x"):
        return True  # an object's address
    if len(digits := text.replace("-", "")) == 32 and ":" not in text:
        return digits in _drawn
    if ":" not in text:
        return is_recent(int(text[:10]))
    try:
        moment = datetime.datetime.fromisoformat(re.sub(r"\.\d+", "", text).replace("Z", "+00:00"))
        readings = [moment] if moment.tzinfo else [moment, moment.replace(tzinfo=datetime.timezone.utc)]
        return any(is_recent(reading.timestamp()) for reading in readings)
    except (OverflowError, ValueError):
        return False
