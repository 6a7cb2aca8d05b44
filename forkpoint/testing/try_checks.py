"""Says whether one try of a behaviour test passes the test's checks."""

from __future__ import annotations

import importlib.util
from contextlib import ExitStack
from typing import Any

from forkpoint.errors import InvalidError
from forkpoint.expressions.expression import Expression
from forkpoint.hosting.file_replay.jobs import Job
from forkpoint.masking import sealed_text
from forkpoint.store import checks
from forkpoint.store.checks import Check, Judging
from forkpoint.store.run_file.contents import RunContents, RunFile
from forkpoint.store.run_file.records import SavedCall, TestPlan
from forkpoint.testing import live_tries
from forkpoint.testing.replays import Subject
from forkpoint.text import one_line

_NO_CEL = "Its checks are CEL, which is not installed. Install the extra forkpoint-lite[cel]."


class TryChecker:
    def __init__(self, subject: Subject, plan: TestPlan, stack: ExitStack) -> None:
        self._subject, self._checks = subject, plan.checks
        texts = [str(it) for it in plan.checks if checks.kind_of(it) == "expression"]
        if texts and importlib.util.find_spec("cel") is None:
            raise InvalidError(_NO_CEL)
        self._compiled = {text: stack.enter_context(Expression(text, checks.VARIABLES)) for text in texts}

    def fault_in(self, file: RunFile, contents: RunContents) -> str:
        """Why the try does not count as passed. Empty if it does."""
        run = contents.run
        if stopped := live_tries.what_stopped(file, contents):
            return f"ended early. {stopped[1]}"
        if run.status != "finished":
            return f"failed. {one_line(run.error or '', 400)}"
        original = _outcome(self._subject.file, self._subject.file.main)
        for check in self._checks:
            if how := self._fault(check, file, contents, original):
                made = ", ".join(it.gist for it in contents.calls.values() if it.kind.policy.has_effects) or "no tool"
                return f"{checks.text_of(check)} {how}. It called {one_line(made, 300)}, and ended with: {run.outcome}"
        return ""

    def _fault(self, check: Check, file: RunFile, contents: RunContents, original: dict[str, Any]) -> str:
        case = {**_outcome(file, contents), "original": _as_json(original)}
        if compiled := self._compiled.get(str(check)):
            result = compiled.test(case)
            if result.error:
                return f"could not be tried: {result.error}"
            if result.missing is not None:
                return f"names {result.missing}, which is not there"
            return "" if result.is_true else "is false"
        used = checks.models_in([*contents.calls.values(), *_calls(file, self._subject.file.main)])
        job = Job(file, contents.run.id, judging=Judging(check, _as_json(case), used))
        verdict = self._subject.processes.play(self._subject.target, job, is_offline=False).verdict
        assert verdict
        if verdict.is_true is None:
            return f"could not be tried: {verdict.reason.removesuffix('.')}"
        said = f"got no from {verdict.model['name']}" if verdict.model else "is false"
        return "" if verdict.is_true else f"{said}: {verdict.reason.removesuffix('.')}" if verdict.reason else said


def _outcome(file: RunFile, contents: RunContents) -> dict[str, Any]:
    run = contents.run
    state = next(row.state for row in reversed(file.timeline(run.id)) if not row.namespace)
    calls = [it for call in _calls(file, contents) for it in (call, *live_tries.calls_inside(file, call))]
    inputs = [file.read(run.input), *(it.given for it in live_tries.turns_on_timeline(file, run.id))]
    return {
        "output": file.read(run.output or "null"),
        "state": file.read(state),
        "calls": [checks.call_as_json(it, file.read) for it in calls],
        "inputs": [sealed_text.shown(it.json()) for it in inputs],
    }


def _calls(file: RunFile, contents: RunContents) -> list[SavedCall]:
    """With those that it inherits."""
    inherited = (
        it for run, _, last in contents.run.inherits for it in file.runs[run].calls.values() if it.head <= last
    )
    return [*inherited, *contents.calls.values()]


def _as_json(case: dict[str, Any]) -> dict[str, Any]:
    return {**case, "output": case["output"].json(), "state": case["state"].json()}
