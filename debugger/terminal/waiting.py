"""Waits for a run, an experiment or a search to come to rest, and reports on it."""

import contextlib
import math
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass

from debugger.quoting import code
from debugger.terminal import reading, reports
from debugger.terminal.connection import Api
from debugger.terminal.reports import Exit, Item, Report
from forkpoint.errors import NotFoundError
from forkpoint.text import plural

RUNS, EXPERIMENTS, SEARCHES = "runs", "experiments", "bisects"
_GOING = ("queued", "running")


@dataclass(frozen=True)
class Work:
    kind: str  # as in its address
    id: str

    @property
    def path(self) -> str:
        return f"/{self.kind}/{self.id}"

    @property
    def name(self) -> str:
        return self.id[:8] if self.kind == RUNS else self.id


@dataclass(frozen=True)
class Patience:
    seconds: float = math.inf
    on_progress: Callable[[Work, str], None] | None = None  # takes a few words, and empty ones as it begins
    is_over: Callable[[], bool] = lambda: False


def find(api: Api, name: str) -> Work:
    """An experiment and a search go by their whole id."""
    try:
        return Work(RUNS, reading.run_id(api, name))
    except NotFoundError:
        for kind in (EXPERIMENTS, SEARCHES):
            with contextlib.suppress(NotFoundError, ValueError):
                return Work(kind, api.ask("GET", f"/{kind}/{uuid.UUID(name)}")["id"])
        raise


def report(api: Api, work: Work, patience: Patience, notes: list[str] | None = None) -> Report:
    found, exit = _rested(api, work, patience)
    link, again = f"{api.address}{work.path}/", f"forkpoint wait {work.name} {api.flags}".strip()
    advice = {
        Exit.WAITS_FOR_A_PERSON: f"It waits for a person, at {link} . Afterwards: `{again}`",
        Exit.STILL_GOING: f"It is still going, at {link} . To wait for it: `{again}`",
    }.get(exit, "")
    if exit is Exit.WAITS_FOR_A_PERSON and work.kind == RUNS and found["parent"] and found["status"] == "waiting":
        advice += "\nIf it asks about a tool, you can also cancel it, and fork again with `--stub TOOL=JSON`."
    aside = "\n\n".join(filter(None, [*(f"Warning: {code(it, 300)}" for it in (notes or [])[:4]), advice]))
    return Report(lambda: _text(api, work, found), lambda: found, exit, aside)


def _rested(api: Api, work: Work, patience: Patience) -> tuple[Item, Exit]:
    began = time.monotonic()
    if patience.on_progress:
        patience.on_progress(work, "")
    while True:
        found, waited = api.ask("GET", work.path), time.monotonic() - began
        exit = _exit_of(work, found)
        if exit is not Exit.STILL_GOING or waited >= patience.seconds or patience.is_over():
            return found, exit
        if patience.on_progress:
            patience.on_progress(work, _progress(api, work, found))
        time.sleep(min(0.05 + waited / 10, 1))


def _exit_of(work: Work, found: Item) -> Exit:
    status = found["status"]
    if work.kind != RUNS and status in _GOING and set(_outcomes(work, found)) & {*_GOING, "waiting"} == {"waiting"}:
        return Exit.WAITS_FOR_A_PERSON
    if status in _GOING or (work.kind == SEARCHES and found["finding"] is None):
        return Exit.STILL_GOING
    return {"finished": Exit.DONE, "waiting": Exit.WAITS_FOR_A_PERSON, "paused": Exit.WAITS_FOR_A_PERSON}.get(
        status, Exit.FAILED
    )


def _outcomes(work: Work, found: Item) -> list[str]:
    groups = found["points"] if work.kind == SEARCHES else [found["baseline"], *found["variants"]]
    return [fork["outcome"] for it in groups for fork in it["forks"]]


def _progress(api: Api, work: Work, found: Item) -> str:
    if work.kind == RUNS:
        count = api.ask("GET", f"{work.path}/checkpoints", {"limit": 0})["count"]
        return found["status_detail"] or f"{found['status']}, {plural(count, 'checkpoint')}"
    outcomes = _outcomes(work, found)
    ended = sum(it not in (*_GOING, "waiting", "not_started") for it in outcomes)
    return (
        f"{ended} of {len(outcomes)} forks have ended"
        if work.kind == EXPERIMENTS
        else f"{plural(ended, 'fork')} so far"
    )


def _text(api: Api, work: Work, found: Item) -> str:
    if work.kind != RUNS:
        return reports.of_experiment(found) if work.kind == EXPERIMENTS else reports.of_search(found)
    if found["parent"]:
        with contextlib.suppress(NotFoundError):  # its parent has been deleted
            return reading.outline(api, "/compare", {"a": found["parent"]["run"], "b": work.id})
    return reading.outline(api, work.path)
