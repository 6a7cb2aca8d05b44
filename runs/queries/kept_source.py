"""The source that a run has kept."""

from __future__ import annotations

import os
from pathlib import PurePath

from forkpoint.errors import NotFoundError, nearest
from forkpoint.store import source
from forkpoint.store.source import About, CodePlace, Source, SourceSpan
from runs.models import Run
from runs.queries import timeline, values

GONE = "Its source has not reached this server, or was deleted with an earlier run of the same program."


def spans(run: Run) -> list[SourceSpan]:
    return [SourceSpan(*it) for it in run.sources]


def span_at(run: Run, number: int | None) -> SourceSpan | None:
    """For the run's own step that led to that checkpoint, or for its newest one."""
    return next((it for it in reversed(spans(run)) if number is None or it.first <= number), None)


def span_of_step(run: Run, number: int | None) -> SourceSpan:
    """The same, but the step may be an inherited one. Raises NotFoundError, with the reason, if it has no source."""
    key = run.id if number is None else timeline.checkpoint(run, number).recorded_by
    holder = run if key == run.id else Run.objects.filter(pk=key).first() or run
    if span := span_at(holder, number):
        return span
    raise NotFoundError(why_none(holder) if holder is run else f"This step is an earlier run's. {why_none(holder)}")


def read(cell: str) -> Source:
    try:
        return Source.read(values.read(cell))
    except NotFoundError:
        raise NotFoundError(GONE) from None


def places(span: SourceSpan) -> list[CodePlace]:
    return source.places_in(values.read(span.places)) if span.places else []


def why_none(run: Run) -> str:
    """For a run, or a step of one, that has no source."""
    if run.imported:
        return "It was imported from a checkpointer, which keeps no source."
    if run.loaded_at:
        return "It came from a .forkpoint file, which has no source."
    if run.parent_id and not (run.code or run.sources or run.recipe):
        return "It has run no step of its own."
    if not run.sources and run.head is None:
        return "It has kept no source yet." if not run.has_ended else "It ended before its agent was built."
    return "It was recorded by an earlier Forkpoint, which kept no source."


def folder_here(about: About, root: str) -> str:
    """Where the names start, for an agent whose working folder is `root`. The project may have moved.

    A program may have run in a folder above or below the one from which its agent is served.
    """
    theirs, ours = PurePath(about.folder), PurePath(root)
    is_near = about.target is None and (theirs.is_relative_to(ours) or ours.is_relative_to(theirs))
    return about.folder if is_near and os.path.isdir(about.folder) else root


def text_of(kept: Source, name: str) -> str:
    if reason := kept.about.left_out.get(name):
        raise NotFoundError(f"{name} was not kept, because {reason}.")
    if name not in kept.files:
        raise NotFoundError(f"The run loaded no file {name!r}. {nearest(name, list(kept.files))}")
    return kept.text(name)
