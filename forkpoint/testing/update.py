"""Records a test again, with live models and recorded tools."""

from __future__ import annotations

import itertools
from contextlib import ExitStack
from dataclasses import replace

from forkpoint.errors import InvalidError
from forkpoint.hosting.file_replay.client import StaleFileError
from forkpoint.hosting.file_replay.jobs import DecisionRules
from forkpoint.replay import reports
from forkpoint.store.approvals import awaited_in
from forkpoint.store.call_names import ON_LOADING
from forkpoint.store.run_file.contents import RunContents, RunFile
from forkpoint.store.run_file.records import TestPlan
from forkpoint.testing import behaviour, exact, live_tries
from forkpoint.testing.replays import Subject
from forkpoint.testing.try_checks import TryChecker
from forkpoint.text import one_line, plural

_UNSTEADY = (
    "The new recording would fail too, since the agent does something else each time. Give it a seeded generator of"
    " its own, or add the path to the test's `ignore`, or the node to its `hold`.\n{}"
)
_EDIT_IS_STALE = (
    "This test is a fork, and today's code no longer gets to the state that it edits, so it cannot be recorded again."
    " Fork a new run, and save that.\n{}"
)


class NotUpdatedError(InvalidError):
    def __init__(self, sentence: str, name: str = "") -> None:
        super().__init__(f"Nothing was changed. {sentence}")
        self.name = name  # that would allow it, if any


def of_exact(subject: Subject, options: exact.ExactOptions, allowed: list[str]) -> tuple[RunFile | None, str]:
    """The new contents, unless the test passes as it is, and the report."""
    file, old = subject.file, subject.file.main
    try:
        before = exact.run(subject, options)
    except StaleFileError as error:
        before = exact.ExactResult(str(error), differing=file, stretch=old.run.id)
    is_wanted = any(it in before.uncompared_tools or it.startswith(ON_LOADING) for it in allowed)
    if not (before.differing or before.changed_tools or is_wanted):
        return None, f"Nothing to update. {before.report}"
    if before.stretch not in ("", old.run.id):
        raise NotUpdatedError(_EDIT_IS_STALE.format(before.report))
    for name in (it for it in before.changed_tools if it not in allowed):
        raise NotUpdatedError(f"The code of {name} has changed, and it may have effects that cannot be replayed.", name)
    line = [it.run.id for it in file.line(old.run.id)]
    job = live_tries.new_job(subject, old.run.id, DecisionRules(line, allowed=allowed), options.hold)
    draft = job.file.runs[job.run].run
    draft.replay |= {name: old.run.replay.get(name) for name in ("answer", "prompt")}
    if old.run.parent is None:
        draft.family = draft.id  # the agent sees it as its thread's id
    played = subject.play(job, file.turns(old.run.id), is_offline=False, renews=True)
    new = played.file.runs[job.run]
    if not (old.run.status == "waiting" and awaited_in(new.approvals.values())):
        _check_ending(played.file, new, old.run.error)
    updated = _in_place_of(played.file, old, new)
    if (after := exact.run(replace(subject, file=updated), options)).differing:
        raise NotUpdatedError(_UNSTEADY.format(after.report))
    changes = reports.diff(_transcript(file), _transcript(updated))
    lines = [
        "Recorded again.",
        *([before.report] if before.differing else []),
        "The run now goes:" if changes else "Its steps and calls read as before.",
        *changes,
    ]
    return updated, "\n".join(lines)


def of_behaviour(subject: Subject, plan: TestPlan, allowed: list[str]) -> tuple[RunFile | None, str]:
    """Adds a try that passes to the recording."""
    with ExitStack() as stack:
        checker = TryChecker(subject, plan, stack)
        played, new = behaviour.play(subject, plan, allowed, renews=True)
        _check_ending(played.file, new, None)
        if fault := checker.fault_in(played.file, new):
            raise NotUpdatedError(f"The try did not pass: {fault}")
    live = [
        it.gist for it in new.calls.values() if it.source == "live" and it.kind.policy.has_effects and not it.within
    ]
    new.run.edit = "recorded again"
    return played.file, "\n  ".join([f"Added a try that passes, with {plural(len(live), 'new call')}.", *live])


def _check_ending(file: RunFile, contents: RunContents, old_error: str | None) -> None:
    """A failure that the recording did not have, such as a model's refusal of its key, must not become the test."""
    if stopped := live_tries.what_stopped(file, contents):
        raise NotUpdatedError(stopped[1], stopped[0])
    fails_as_before = old_error and old_error.partition(":")[0] == str(contents.run.error).partition(":")[0]
    if contents.run.status != "finished" and not fails_as_before:
        raise NotUpdatedError(f"The run failed. {contents.run.error}")


def _in_place_of(file: RunFile, old: RunContents, new: RunContents) -> RunFile:
    """The new run becomes what the old one was, and takes over from it all that it still refers to."""
    run, kept = new.run, file.line(old.run.id)[1:]
    mark = next(last for owner, last in run.store_view if owner == old.run.id)
    run.store_view = [it for it in run.store_view if it[0] != old.run.id]
    for name in ("parent", "forked_at", "edit", "name"):
        setattr(run, name, getattr(old.run, name))
    if run.parent is None:
        run.replay, run.recorded = {}, old.run.recorded
        if run.recipe:  # it began as a fork from the first checkpoint
            new.rows[0] = replace(new.rows[0], recorded_by=run.id, unedited=None)
        new.store_writes[:0] = [it for it in old.store_writes if it.id <= mark]
        new.rows = {
            at: replace(it, store_mark=it.store_mark or mark or it.store_mark, drawn=None)
            for at, it in new.rows.items()
        }
    else:
        run.replay = {**old.run.replay, "settled": run.replay["settled"]}
        new.add(replace(old.rows[run.forked_at or 0], run=run.id))
    new.logs = [it for it in new.logs if it.kind != "note"]
    new.approvals = {key: it for key, it in new.approvals.items() if it.kind != "unrecorded"}
    _take_over_calls(file, old, new)
    runs = {it.run.id: it for it in (*reversed(kept), new)}
    return replace(file, header=replace(file.header, run=run.id, opens_at=None), runs=runs)


def _take_over_calls(file: RunFile, old: RunContents, new: RunContents) -> None:
    """A reused tool keeps the requests that it made, so that a change to its code can still be tried on them."""
    ids = itertools.count(max((it.id for it in file.calls()), default=0) + 1)
    for call in [it for it in new.calls.values() if it.original in old.calls]:
        place = {name: getattr(call, name) for name in ("run", "step", "task", "path", "checkpoint", "head")}
        renamed = {call.original: call.id}
        for inner in live_tries.calls_inside(file, call):
            if inner.step == old.calls[call.original].step and inner.within in renamed:
                key = renamed[inner.id] = next(ids)
                new.add(replace(inner, **place, id=key, original=key, within=renamed[inner.within], source="recorded"))
        new.add(replace(call, original=call.id))


def _transcript(file: RunFile) -> list[str]:
    run, lines = file.main, []
    for row in file.timeline(run.run.id):
        calls = [it for it in file.runs[row.recorded_by].calls.values() if it.step == row.step and not it.within]
        lines += [f"{' › '.join([*row.scope, ', '.join(row.ran) or 'input'])}: {one_line(row.gist, 140)}"]
        lines += sorted(f"  calls {it.gist or it.name}" for it in calls)  # those side by side start in any order
    return [*lines, f"{run.run.status}: {run.run.error or run.run.outcome}"]
