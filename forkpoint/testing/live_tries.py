"""Plays a file's agent with live models, and with its tools and requests answered from the recording."""

from __future__ import annotations

from dataclasses import replace

from forkpoint.approvals import policy
from forkpoint.hosting.file_replay.jobs import DecisionRules, Job
from forkpoint.replay.ruled_decisions import what_is_asked
from forkpoint.store.run_file.contents import RunContents, RunFile, Turn
from forkpoint.store.run_file.records import SavedCall
from forkpoint.testing.replays import Subject


def new_job(subject: Subject, parent: str, rules: DecisionRules, hold: list[str]) -> Job:
    job = subject.new_job(parent, "live", dict.fromkeys(rules.allowed, "reuse"), is_unattended=True)
    run = job.file.runs[job.run].run
    run.approve = policy.combined(run.approve, {"nodes": hold})
    return replace(job, rules=rules)


def turns_on_timeline(file: RunFile, run: str) -> list[Turn]:
    """All its turns but the first, with those that it inherits."""
    spans = file.runs[run].run.record().spans(file.runs[run].run.head or 0)
    return [it for holder, _, last in spans for it in file.turns(holder) if it.after <= last]


def what_stopped(file: RunFile, contents: RunContents) -> tuple[str, str] | None:
    """If it ended at something that no rule settles: the name that would allow that, and a sentence."""
    asked = next((it for it in contents.approvals.values() if it.status == "pending"), None)
    if asked is None:
        return None
    sentence = what_is_asked(asked.kind, asked.tool, file.read(asked.value).json(), asked.description)
    return "" if asked.kind == "question" else asked.tool or asked.kind, sentence


def calls_inside(file: RunFile, call: SavedCall) -> list[SavedCall]:
    """Those that the recorded call had made, if this one got its result. Each comes before those inside it."""
    around, found = {call.original}, []
    for other in file.calls() if call.original != call.id and call.source == "recorded" else ():
        if other.within in around:
            around.add(other.id)
            found.append(other)
    return found
