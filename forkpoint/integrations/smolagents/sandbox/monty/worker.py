"""A Monty worker. Each lives for one block of code, and a sandbox is only bytes in between."""

from __future__ import annotations

import functools
import math
import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pydantic_monty as monty

from forkpoint import settings
from forkpoint.errors import RestoreError
from forkpoint.integrations import process_watcher
from forkpoint.integrations.smolagents.sandbox.monty import prelude

OWN_SECONDS = 60  # for Forkpoint's own work in a sandbox
_MOST_ROUND_TRIPS = 10_000_000


def megabytes() -> int:
    return settings.megabytes("FORKPOINT_SANDBOX_MEMORY_LIMIT", 512)


@contextmanager
def session(dump: bytes | None, seconds: float = OWN_SECONDS) -> Iterator[monty.MontySession]:
    """It has no mount and no handler for calls to the system, so Monty refuses all of those."""
    with _worker(seconds) as opened:
        if dump is None:  # Python's generator is restored in a fork, and so then is this one
            opened.feed_run(prelude.SOURCE, inputs={"_fp_seed": random.getrandbits(64)})
        else:
            try:
                opened.load_session(dump)
            except monty.MontyError as error:
                raise RestoreError(f"Monty {monty.__version__} cannot load this sandbox: {error}") from error
        yield opened


@functools.cache
def importable(names: tuple[str, ...]) -> list[str]:
    def imports(name: str) -> bool:
        try:
            opened.feed_run(f"import {name}")
        except monty.MontyError:
            return False
        return True

    with _worker(OWN_SECONDS) as opened:
        return [name for name in names if all(map(str.isidentifier, name.split("."))) and imports(name)]


def fields(value: Any) -> list[str] | None:
    """Code in the sandbox cannot list an instance's attributes, and the host can."""
    return list(value.attributes) if isinstance(value, monty.MontyClassProxy) else None


@contextmanager
def _worker(seconds: float) -> Iterator[monty.MontySession]:
    limits = monty.ResourceLimits(
        max_feed_duration_secs=seconds,
        max_total_sleep_secs=seconds,
        max_memory=megabytes() << 20,
        max_suspensions=_MOST_ROUND_TRIPS,
    )
    beside = Path(monty.__file__).parents[1] / "bin" / "monty"  # in the folder of packages that Forkpoint adds
    with (
        monty.Monty(binary_path=beside if beside.is_file() else None, min_processes=0, max_processes=1) as pool,
        pool.checkout(limits=limits, os_policy={"sleep_system_max": math.inf}) as opened,
        process_watcher.watching(opened.worker_pid),
    ):
        yield opened
