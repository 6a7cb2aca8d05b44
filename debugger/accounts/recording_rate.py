"""Limits how much each person's programs may send. Each web process counts for itself."""

from __future__ import annotations

import threading
import time

from forkpoint import settings

LEAST_BYTES = 2048  # that a request or a batch counts as, since each costs a transaction

_lock = threading.Lock()
_paid_at: dict[str, float] = {}  # when all that a person has sent would have arrived at the allowed rate


def megabytes_a_minute() -> float:
    """0 means no limit."""
    return settings.number("FORKPOINT_RECORD_LIMIT", 120)


def wait_after(name: str, size: int, batches: int) -> float:
    """Counts a request and gives 0, or gives the seconds until one is allowed. A minute's worth may come at once."""
    if not (allowed := megabytes_a_minute() * (1 << 20) / 60):
        return 0
    with _lock:
        now = time.monotonic()
        paid_at = max(_paid_at.get(name, now), now)
        if paid_at > now + 60:
            return paid_at - now - 60
        _paid_at[name] = paid_at + max(size, LEAST_BYTES * max(batches, 1)) / allowed
        return 0
