"""10,000 stored runs, 500 of them waiting for approval."""

from __future__ import annotations

import contextlib
from typing import Any

import psutil

from benchmarks import ours, screens
from benchmarks.figures import Figure
from tests.support.product import until

RUNS, WAITING, KEEP_SECONDS = 10_000, 500, 2
_COPIES = """
insert into runs_run
select (jsonb_populate_record(
    run, jsonb_build_object('id', new, 'family', new, 'created_at', now() - at * interval '1 s'))).*
from runs_run as run, (select at, gen_random_uuid() as new from generate_series(1, %s) as at) as copies where id = %s
"""


def measure() -> list[Figure]:
    """The waiting runs are real. The others are copies of one finished run's row, which is all that a list reads."""
    with ours.served(env={"FORKPOINT_KEEP_PAUSED": KEEP_SECONDS}) as product, screens.signed_in(product) as context:
        product.sql(_COPIES, RUNS - WAITING - 1, ours.start(product, 1).wait("finished").id)
        for _ in range(WAITING):
            ours.start(product, 1, approve={"nodes": ["append"]})
        until(
            lambda: product.sql("select count(*) from runs_run where status = 'waiting'") == [(WAITING,)], patience=900
        )
        at_first = _recording(product)
        until(lambda: _recording(product) == 0, "the processes to go")
        product.sql("analyze")
        return [
            *screens.opening(context, "10,000 runs: the list", "/"),
            *screens.opening(context, "10,000 runs: the inbox", "/approvals/"),
            Figure("500 waiting runs: processes as the last one waits", at_first, ""),
            Figure("500 waiting runs: processes after FORKPOINT_KEEP_PAUSED", _recording(product), ""),
        ]


def _recording(product: Any) -> int:
    """Only a process that has a run has a second thread."""
    count = 0
    for process in product.descendants():
        with contextlib.suppress(psutil.NoSuchProcess):
            count += "boot.py" in " ".join(process.cmdline()) and process.num_threads() > 1
    return count
