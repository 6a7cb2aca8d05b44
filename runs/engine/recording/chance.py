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
    r"|[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?(?!\d))"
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


def is_all_that_differs(then: Any, now: Any) -> bool:
    """Whether two JSON values differ only where the second has a uuid just drawn, or the present time."""
    old, new = (BY_NATURE.split(json.dumps(side, sort_keys=True)) for side in (then, now))
    return old[::2] == new[::2] and all(a == b or _is_fresh(b) for a, b in zip(old[1::2], new[1::2], strict=True))


def _is_fresh(text: str) -> bool:
    if len(digits := text.replace("-", "")) == 32 and ":" not in text:
        return digits in _drawn
    if ":" not in text:
        return abs(int(text[:10]) - time.time()) < RECENT_SECONDS
    try:
        moment = datetime.datetime.fromisoformat(re.sub(r"\.\d+", "", text).replace("Z", "+00:00"))
        readings = [moment] if moment.tzinfo else [moment, moment.replace(tzinfo=datetime.timezone.utc)]
        return any(abs(reading.timestamp() - time.time()) < RECENT_SECONDS for reading in readings)
    except (OverflowError, ValueError):
        return False
