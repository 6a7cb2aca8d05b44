"""A behaviour test: with live models, its checks must hold in enough of its tries."""

from __future__ import annotations

import importlib.util
import re
from contextlib import ExitStack
from dataclasses import replace

from forkpoint.errors import InvalidError, nearest
from forkpoint.expressions.expression import Expression
from forkpoint.hosting.file_replay.jobs import DecisionRules, Played
from forkpoint.store import call_names, outcomes
from forkpoint.store.call_rules import ANY_CALL, NEAREST
from forkpoint.store.run_file.contents import RunContents, RunFile
from forkpoint.store.run_file.records import TestPlan
from forkpoint.testing import live_tries
from forkpoint.testing.replays import Subject
from forkpoint.text import one_line

_NO_CEL = "Its checks are CEL, which is not installed. Install the extra forkpoint-lite[cel]."
_NAMED = re.compile(r"""\.name\s*(?:[=!]=\s*("[^"]*"|'[^']*')|in\s*(\[[^\]]*\]))""")


def run(subject: Subject, plan: TestPlan) -> tuple[str, RunFile | None]:
    """The report and, if the test fails, its last try. It stops as soon as the result is certain."""
    lines, passed = list[str](), 0
    with ExitStack() as stack:
        checks = compiled(plan, stack)
        while passed < plan.must_pass and len(lines) - passed <= plan.tries - plan.must_pass:
            played, contents = play(subject, plan, [])
            fault = fault_in(played.file, contents, checks)
            passed += not fault
            lines.append(f"  try {len(lines) + 1}: {fault or 'passed'}")
    verdict = "It holds" if passed >= plan.must_pass else "Too few tries pass"
    summary = f"{verdict}: {passed} of {len(lines)} passed, and the test needs {plan.must_pass} of {plan.tries}."
    contents.run.edit = "a try of a behaviour test"
    last = replace(played.file, header=replace(played.file.header, run=contents.run.id, opens_at=None), test=None)
    return "\n".join([summary, *lines]), None if passed >= plan.must_pass else last


def compiled(plan: TestPlan, stack: ExitStack) -> list[Expression]:
    if importlib.util.find_spec("cel") is None:
        raise InvalidError(_NO_CEL)
    return [stack.enter_context(Expression(text, outcomes.VARIABLES)) for text in plan.checks]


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


def fault_in(file: RunFile, contents: RunContents, checks: list[Expression]) -> str:
    """Why the try does not count as passed. Empty if it does."""
    run = contents.run
    if stopped := live_tries.what_stopped(file, contents):
        return f"ended early. {stopped[1]}"
    if run.status != "finished":
        return f"failed. {one_line(run.error or '', 400)}"
    state = next(row.state for _, row in sorted(contents.rows.items(), reverse=True) if not row.namespace)
    calls = [
        outcomes.call_as_json(it, file.read)
        for call in contents.calls.values()
        for it in (call, *live_tries.calls_inside(file, call))
    ]
    case = {"output": file.read(run.output or "null"), "state": file.read(state), "calls": calls}
    for check in checks:
        if not (verdict := check.test(case)).is_true:
            how = f"names {verdict.missing}, which is not there" if verdict.missing is not None else "is false"
            how = f"could not be tried: {verdict.error}" if verdict.error else how
            made = ", ".join(it.gist for it in contents.calls.values() if it.kind.policy.has_effects) or "no tool"
            return f"{check.text} {how}. It called {one_line(made, 300)}, and ended with: {run.outcome}"
    return ""


def _check_names(played: Played, plan: TestPlan) -> None:
    """A check that a tool is never called would hold for ever once that tool has another name."""
    about_calls = (check for check in plan.checks if re.search(r"\bcalls\b", check))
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
