"""An exact test: today's code must make the same checkpoints and calls as the recording.

A fork's line is one stretch for each ancestor. Each starts from the state that was stored at its fork point.
"""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace

from forkpoint.approvals import policy
from forkpoint.errors import InvalidError, nearest
from forkpoint.replay import reports
from forkpoint.store.approvals import awaited_in
from forkpoint.store.run_file.contents import RunFile
from forkpoint.store.run_file.records import SavedRun
from forkpoint.store.runs import replayable_parts
from forkpoint.testing import written_files
from forkpoint.testing.replays import Subject
from forkpoint.text import plural


@dataclass(frozen=True)
class ExactOptions:
    hold: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    allow_network: bool = False


@dataclass(frozen=True)
class ExactResult:
    report: str
    changed_tools: list[str] = field(default_factory=list)  # whose new code did not run
    uncompared_tools: list[str] = field(default_factory=list)  # that did not run, and were recorded on another Python
    differing: RunFile | None = None  # with the replay as its run
    stretch: str = ""  # the recorded run that it differs from, or that called a changed tool


def run(subject: Subject, options: ExactOptions) -> ExactResult:
    file, skipped, stretches = subject.file, reports.Skipped(), _stretches(subject.file)
    nodes = [name for row in file.timeline(file.header.run) for name in row.next]
    for name in set(options.hold) - set(nodes):
        raise InvalidError(f"It holds the node {name!r}, and no such node ran. {nearest(name, nodes)}")
    doubts: list[str] = []
    changed: dict[str, str] = {}  # by tool, the last run that called it, if with other code than today's
    for recorded, start, until in stretches:
        given = {"is_test": True, "until": until, "ignore": options.ignore, "allow_network": options.allow_network}
        job = subject.new_job(recorded.id, "strict", None, start, **given)
        draft = job.file.runs[job.run].run
        draft.approve = policy.combined(draft.approve, {"nodes": options.hold})
        played = subject.play(
            job, [it for it in file.turns(recorded.id) if it.after >= start], is_offline=not options.allow_network
        )
        replay = played.file.runs[job.run]
        if until is None and not replay.run.departure and not recorded.recorded:  # other requests share its files
            replay.run.departure = written_files.difference(played.file, file.runs[recorded.id], replay, options.ignore)
        if departure := replay.run.departure:
            source = os.path.relpath(played.source) if played.source else ""
            report = reports.difference(departure, replay.rows.get(departure["checkpoint"]), source)
            return ExactResult(report, differing=_kept(played.file, replay.run), stretch=recorded.id)
        if replay.run.status not in ("finished", "failed", "cancelled"):
            raise InvalidError(replay.run.error or "The replay stopped to ask a person.")
        doubts += replay.run.warnings if replay.run.recipe else []
        noted = reports.skipped_in(it.text for it in replay.logs if it.kind == "note")
        called = {it.name for it in replay.calls.values()}
        changed = {name: it for name, it in changed.items() if name not in called}
        changed |= dict.fromkeys(reports.changed_tools(noted), recorded.id)
        skipped += noted
        skipped += sorted((it.kind.value, it.name) for it in replay.calls.values() if it.source != "live")
    first = (stretches[0][0].forked_at or 0) if stretches else file.main.run.head or 0
    before = f" The {plural(first, 'step')} that it inherits from an import cannot be replayed." if first else ""
    steps = plural((file.main.run.head or 0) - first, "step")
    same = f"The same: {steps} of {file.agent.name} replayed, with no difference."
    report = f"{same}{before}{reports.not_run(skipped)}{reports.doubts(doubts)}"
    return ExactResult(
        report, list(changed), reports.uncompared_tools(skipped), stretch=next(iter(changed.values()), "")
    )


def _stretches(file: RunFile) -> list[tuple[SavedRun, int, int | None]]:
    """Each with its first and last checkpoint. None is for a run that finished, failed, or waits for an answer."""
    run = file.main.run
    if run.head is None or run.imported:
        reason = "was imported, and has no recorded calls" if run.imported else "has no checkpoint"
        raise InvalidError(f"Its run {reason}, so there is nothing to replay.")
    has_ended = run.status in ("finished", "failed") and not (run.departure and run.error == reports.DIFFERS)
    has_ended |= run.status == "waiting" and bool(awaited_in(file.main.approvals.values()))
    ends = {
        run.family: 0,
        **{holder: last + 1 for holder, _, last in run.inherits},
        run.id: None if has_ended else run.head,
    }
    found = [(file.runs[key].run, until) for key, until in ends.items()]
    return [(it, *part) for it, until in found if not it.imported for part in _parts(file, it, until)]


def _parts(file: RunFile, run: SavedRun, until: int | None) -> list[tuple[int, int | None]]:
    if not (run.parent or run.recipe):
        return [(0, until)]
    return replayable_parts(run.forked_at or 0, until, [it.after for it in file.turns(run.id)] if run.recorded else [])


def _kept(file: RunFile, replay: SavedRun) -> RunFile:
    """The replay as a fork like any other, to be looked at."""
    assert replay.departure
    replay.edit, replay.replay = "regression test", {**replay.replay, "is_test": False, "until": None}
    if replay.status == "cancelled":  # by itself, at the difference
        replay.status, replay.error = "failed", reports.DIFFERS
    header = replace(file.header, run=replay.id, opens_at=replay.departure["checkpoint"])
    return replace(file, header=header, test=None, runs={it.run.id: it for it in reversed(file.line(replay.id))})
