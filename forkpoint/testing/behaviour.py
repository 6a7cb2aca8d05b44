"""A behaviour test: with live models, its checks must hold in enough of its tries."""

from __future__ import annotations

import re
from contextlib import ExitStack
from dataclasses import replace

from forkpoint.errors import InvalidError, nearest
from forkpoint.hosting.file_replay.jobs import DecisionRules, Played
from forkpoint.store import call_names
from forkpoint.store.call_rules import ANY_CALL, NEAREST
from forkpoint.store.run_file.contents import RunContents, RunFile
from forkpoint.store.run_file.records import TestPlan
from forkpoint.testing import live_tries
from forkpoint.testing.replays import Subject
from forkpoint.testing.try_checks import TryChecker

_NAMED = re.compile(r"""\.name\s*(?:[=!]=\s*("[^"]*"|'[^']*')|in\s*(\[[^\]]*\]))""")


def run(subject: Subject, plan: TestPlan) -> tuple[str, RunFile | None]:
    """The report and, if the test fails, its last try. It stops as soon as the result is certain."""
    lines, passed = list[str](), 0
    with ExitStack() as stack:
        checker = TryChecker(subject, plan, stack)
        while passed < plan.must_pass and len(lines) - passed <= plan.tries - plan.must_pass:
            played, contents = play(subject, plan, [])
            fault = checker.fault_in(played.file, contents)
            passed += not fault
            lines.append(f"  try {len(lines) + 1}: {fault or 'passed'}")
    verdict = "It holds" if passed >= plan.must_pass else "Too few tries pass"
    summary = f"{verdict}: {passed} of {len(lines)} passed, and the test needs {plan.must_pass} of {plan.tries}."
    summary += " More tries could not change that." * (len(lines) < plan.tries)
    contents.run.edit = "a try of a behaviour test"
    last = replace(played.file, header=replace(played.file.header, run=contents.run.id, opens_at=None), test=None)
    return "\n".join([summary, *lines]), None if passed >= plan.must_pass else last


def play(subject: Subject, plan: TestPlan, allowed: list[str], renews: bool = False) -> tuple[Played, RunContents]:
    """From the first input and its settings. No fork's edit is applied, so it is the source that is tested."""
    file = subject.file
    line = [it.run.id for it in reversed(file.line(file.header.run))]
    recorded = list(dict.fromkeys([*reversed(line), *file.runs]))
    job = live_tries.new_job(subject, line[0], DecisionRules(recorded, plan.unrecorded, NEAREST, allowed), [])
    job.beside.extend(recorded)
    played = subject.play(job, live_tries.turns_on_timeline(file, line[-1]), is_offline=False, renews=renews)
    _check_names(played, plan)
    return played, played.file.runs[job.run]


def _check_names(played: Played, plan: TestPlan) -> None:
    """A check that a tool is never called would hold for ever once that tool has another name."""
    about_calls = (check for check in plan.checks if isinstance(check, str) and re.search(r"\bcalls\b", check))
    quoted = (part for check in about_calls for found in _NAMED.findall(check) for part in found)
    named = [name for part in quoted for name in re.findall(r"""["']([^"']*)["']""", part)]
    drawn = (name for it in played.file.runs.values() for graph in it.run.graphs.values() for name in graph.nodes)
    others = {it.name for it in played.file.calls() if not it.kind.policy.is_tool}
    known = {*played.tools, *others, *drawn, ANY_CALL, "code", "plan"}
    for name in (*named, *plan.unrecorded):
        if name not in known and not call_names.names_the_world(name):
            raise InvalidError(
                f"It names the tool {name!r}, which the agent does not have. {nearest(name, played.tools)}"
            )
