"""Chooses between today's code and the recorded code for a fork."""

from __future__ import annotations

from dataclasses import replace

from forkpoint.errors import ForkpointError, InvalidError
from forkpoint.store import source
from forkpoint.store.source import Source
from forkpoint.values.blobs import putting_in
from runs.actions import recipes, value_store
from runs.models import Run
from runs.queries import kept_source

TODAY, RECORDED = "today", "recorded"
MOST_MERGED = 20  # of a run's other spans


def chosen(parent: Run, asked: str | None) -> str:
    """Unless it is asked otherwise, a fork makes the choice that its parent made."""
    if asked not in (None, TODAY, RECORDED):
        raise InvalidError(f'code is "{TODAY}" or "{RECORDED}", and not {asked!r:.40}.')
    return asked or (RECORDED if parent.recorded_code else TODAY)


def for_fork(parent: Run, number: int, asked: str | None) -> dict[str, str | None]:
    """The fork's `recipe` and `recorded_code`. Call it in a transaction."""
    if chosen(parent, asked) == TODAY:
        return {"recipe": recipes.for_fork(parent), "recorded_code": None}
    try:
        return {"recipe": parent.recipe, "recorded_code": _recorded_code(parent, number)}
    except ForkpointError as error:
        raise InvalidError(f"This run has no recorded code to fork on. {error} Fork it on today's code.") from error


def _recorded_code(run: Run, number: int) -> str:
    """The files of the step after that checkpoint. For an inherited step, those with which the run itself began.

    Another process of the run may have imported more of the same code.
    """
    if not (span := kept_source.span_at(run, max(number, run.forked_at or 0) + 1)):
        raise InvalidError(kept_source.why_none(run))
    whole = own = kept_source.read(span.files)
    others = dict.fromkeys(it.files for it in kept_source.spans(run) if it.files != span.files)
    for other in map(kept_source.read, list(others)[:MOST_MERGED]):
        digests = whole.about.digests
        if all(digests.get(name, it) == it for name, it in other.about.digests.items()):
            whole = Source(replace(own.about, digests=other.about.digests | digests), other.files | whole.files)
    if len(whole.files) == len(own.files):
        return span.files
    blobs: dict[str, bytes] = {}
    cell = source.files_cell(whole.about, {name: it.text for name, it in whole.files.items()}, putting_in(blobs))
    value_store.store_blobs(blobs)
    return cell
