"""How a run's source differs from today's files, or from another run's."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from forkpoint.errors import ForkpointError, NotFoundError
from forkpoint.store.source import Source, SourceSpan
from runs.models import Agent, Run
from runs.queries import agents, kept_source
from runs.source import patches
from runs.source.today import TodaysFiles, UnshownError


@dataclass(frozen=True)
class FileChange:
    name: str
    change: str  # changed, deleted, or between two runs also: only in A, only in B
    diff: str = ""  # unified
    note: str = ""  # why there is none


def has_changed(run: Run, agent: Agent | None) -> bool:
    """Whether today's code differs from that with which the run began, or from that with which it went on last."""
    if agent and run.code and agent.code and agent.code != run.code and not run.recorded_code:
        return True
    with suppress(ForkpointError):
        return _first_changed(run, agent) is not None
    return bool(agent and run.code and agent.code and agent.code != run.code)


def span_to_compare(run: Run, number: int | None) -> SourceSpan:
    """Of the step that led to that checkpoint. With none given, the first whose files have changed."""
    with suppress(ForkpointError):
        if number is None and (span := _first_changed(run, agents.known(run.agent))):
            return span
    return kept_source.span_of_step(run, number)


def since(run: Run, kept: Source) -> list[FileChange]:
    today = TodaysFiles.of(run, kept, agents.known(run.agent))
    found = []
    for name in today.changed():
        try:
            found.append(_change(name, kept.text(name), today.text(name)))
        except UnshownError as error:
            found.append(FileChange(name, "changed", note=str(error)))
    return found


def between(a: Source, b: Source) -> list[FileChange]:
    """A run that did not load a file may well have had it, so that is no diff."""
    found, changed = [], differing(a, b)
    for name in sorted({*a.files, *b.files}):
        if name not in a.files or name not in b.files:
            side = "A" if name in a.files else "B"
            found.append(FileChange(name, f"only in {side}", note="The other run did not load it, or did not keep it."))
        elif name in changed:
            found.append(_change(name, a.text(name), b.text(name)))
    return found


def differing(a: Source, b: Source) -> set[str]:
    """The names of the files that both have, with other texts."""
    known = b.about.digests
    return {name for name, it in a.about.digests.items() if known.get(name, it) != it and a.text(name) != b.text(name)}


def ran_other_code(a: Run, b: Run) -> bool:
    """False also where that is not known."""
    with suppress(ForkpointError):
        cells = [kept_source.span_of_step(it, None).files for it in (a, b)]
        return cells[0] != cells[1] and bool(differing(*map(kept_source.read, cells)))
    return False


def _first_changed(run: Run, agent: Agent | None) -> SourceSpan | None:
    if not (spans := kept_source.spans(run)):
        raise NotFoundError(kept_source.why_none(run))
    ends = {it.files: it for it in (spans[0], spans[-1])}.values()
    return next((it for it in ends if TodaysFiles.of(run, kept_source.read(it.files), agent).changed()), None)


def _change(name: str, old: str, new: str | None) -> FileChange:
    diff = patches.unified(name, old, new)
    return FileChange(
        name, "deleted" if new is None else "changed", diff, "" if diff else "Only a secret in it differs."
    )
