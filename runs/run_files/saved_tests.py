"""Saves a run or an experiment as a test, in the project's own folder."""

from __future__ import annotations

import json
import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from forkpoint.errors import InvalidError, WrongMomentError, nearest
from forkpoint.expressions import expression
from forkpoint.masking import sealed_text
from forkpoint.store import call_rules, checks
from forkpoint.store.call_rules import ANY_CALL, LIVE, NEAREST
from forkpoint.store.calls import CallKind
from forkpoint.store.run_file import consistency
from forkpoint.store.run_file.records import SUFFIX, TestPlan
from forkpoint.testing import project
from runs.actions import forks, regression_runs
from runs.experiments import comparison_results, judging, results
from runs.models import Experiment, Run, Status
from runs.queries import timeline
from runs.run_files import saving

LONGEST_NAME = 100
MOST_CHECKS = 20
USUAL_TRIES = 5
OVERRIDES_STAY = (
    "An exact test makes this fork's changes to the prompt or the model itself, so it does not show whether your source"
    " has them. A behaviour test does."
)


@dataclass(frozen=True)
class SavedTest:
    path: str  # from the folder that the commands are run in
    folder: str
    commands: list[str]
    paths: list[str]  # of all the files, if an experiment had several runs
    notes: list[str]


def suggested_name(run: Run) -> str:
    words = re.findall(r"[a-z0-9]+", f"{run.agent} {run.name or run.title}".lower())
    return "-".join(words[:7])[:LONGEST_NAME] or "run"


def plan_of(strength: Any, tries: int | None = None, must_pass: int | None = None, **rest: Any) -> TestPlan:
    """Unless told otherwise, a behaviour test must pass four of five tries."""
    tries = (1 if strength == "exact" else USUAL_TRIES) if tries is None else tries
    return TestPlan(
        strength=strength,
        tries=tries,
        must_pass=tries - tries // USUAL_TRIES if must_pass is None else must_pass,
        **rest,
    )


def of_run(run: Run, name: str, plan: TestPlan) -> SavedTest:
    if plan.strength == "exact":
        regression_runs.stretches(run)  # it says why a run cannot be replayed
    stubs = timeline.all_calls(run).filter(kind=CallKind.TOOL.value, source="stub", status="finished")
    notes = [
        f"{tool} did not run here: its result was given. So this test cannot find a bug in that tool."
        for tool, _ in timeline.count_by_name(stubs)
    ]
    notes += [OVERRIDES_STAY] * bool(run.overrides and plan.strength == "exact")
    return _write([_file(run, [], name, plan)], plan, notes)


def suggested_checks(run: Run) -> list[str]:
    """For a fork: that it calls the tools which its parent did not, and not those which only its parent did."""
    if not run.parent or run.parent.is_deleted or run.status != Status.FINISHED:
        return []
    own, theirs = (_tools_called(it) for it in (run, run.parent))
    wanted = [("", name) for name in sorted(own - theirs)] + [("!", name) for name in sorted(theirs - own)]
    return [f"{negation}calls.exists(c, c.name == {json.dumps(name)})" for negation, name in wanted[:MOST_CHECKS]]


def _tools_called(run: Run) -> set[str]:
    return {name for name, _ in timeline.count_by_name(timeline.all_calls(run).filter(kind=CallKind.TOOL.value))}


def of_experiment(experiment: Experiment, name: str, plan: TestPlan) -> SavedTest:
    """One file for each of its runs, with that run's check, the rules, and the calls of its forks that passed."""
    starts = [it for it in comparison_results.of(experiment).by_run if it.run]
    if not starts:
        raise WrongMomentError("The runs of this experiment have been deleted, so there is nothing to test.")
    rules, files = {**rules_for_a_test(experiment), **plan.unrecorded}, []
    for at, start in enumerate(starts, 1):
        assert start.run
        passed = list(results.forks(experiment).filter(trial__outcome="passed", parent=start.run))
        own = replace(plan, checks=plan.checks or [start.check], unrecorded=rules)
        files.append(_file(start.run, passed, f"{_plain(name)}-{at}" if starts[1:] else name, own))
    return _write(files, plan, differences_from(experiment))


def rules_for_a_test(experiment: Experiment) -> dict[str, Any]:
    """A file cannot make a tool live, so such a tool gets the nearest result, which may be a fork's."""
    replay = sealed_text.shown(experiment.variants[0]["changes"]["replay"])
    chosen = {name: it if call_rules.is_stub(it) else LIVE for name, it in replay["by_tool"].items() if it != "strict"}
    return {name: NEAREST if it == LIVE else it for name, it in {**(replay.get("unrecorded") or {}), **chosen}.items()}


def differences_from(experiment: Experiment) -> list[str]:
    """The ways in which a test does not do what the experiment's forks did."""
    replay, found = experiment.variants[0]["changes"]["replay"], []
    live = [name for name, it in (replay.get("unrecorded") or {}).items() if it == LIVE]
    if live := [*live, *(name for name, it in replay["by_tool"].items() if it in ("live", "reuse", "ask"))]:
        names = ", ".join("any other tool" if it == ANY_CALL else it for it in dict.fromkeys(live))
        found.append(f"A test runs no tool for real, so it has the nearest recorded result for {names}.")
    if not experiment.takes_turns and timeline.turns_from(experiment.run, experiment.checkpoint):
        found.append("A test takes all the run's turns before its check, and the forks stopped after one.")
    if judging.ends_at_a_question(experiment.run):
        found.append("This run waits at a question. A try of a test fails there, since it has no answer to give.")
    return found


def _plain(name: str) -> str:
    return name.strip().removesuffix(SUFFIX)


def _file(run: Run, others: list[Run], name: str, plan: TestPlan) -> tuple[Path, bytes]:
    forks.check_trust(run)  # a file in the project is replayed without asking
    plan = replace(plan, checks=list(map(checks.checked, plan.checks)))
    _check(run, plan)
    if not re.fullmatch(rf"\w[\w.-]{{0,{LONGEST_NAME - 1}}}", name := _plain(name)):
        raise InvalidError(f"A test's name has up to {LONGEST_NAME} letters, digits, dots and dashes, and no folder.")
    return _tests_folder(run) / f"{name}{SUFFIX}", saving.as_bytes(run, others, plan)


def _write(files: list[tuple[Path, bytes]], plan: TestPlan, notes: list[str]) -> SavedTest:
    for path, data in files:
        try:
            path.parent.mkdir(exist_ok=True)
            with path.open("xb") as file:
                file.write(data)
        except FileExistsError as error:
            if not path.is_file() or path.read_bytes() != data:
                raise WrongMomentError(
                    f"{error.filename} is there already. Choose another name, or delete it."
                ) from error
        except OSError as error:
            raise InvalidError(f"{path} could not be written: {error.strerror}. Export the run instead.") from error
    paths, is_behaviour = [f"tests/{path.name}" for path, _ in files], plan.strength == "behaviour"
    commands = [
        f"pytest {shlex.join(paths)}{' --forkpoint-behaviour' * is_behaviour}",
        f"forkpoint replay {shlex.join(paths)}{' --behaviour' * is_behaviour}",
    ]
    return SavedTest(paths[0], str(files[0][0].parents[1]), commands, paths, notes)


def _check(run: Run, plan: TestPlan) -> None:
    if run.head is None:
        raise WrongMomentError("This run has no checkpoint, so there is nothing to test.")
    try:
        consistency.check_test(plan)
    except ValueError as error:
        raise InvalidError(f"Nothing was saved: {error}.") from error
    if len(plan.checks) > MOST_CHECKS:
        raise InvalidError(f"A test has at most {MOST_CHECKS} checks.")
    for check in plan.checks:
        if checks.kind_of(check) == "expression":
            expression.check(check, checks.VARIABLES)
    for name in set(plan.hold) - set(nodes := timeline.nodes_after(run, 0)):
        raise InvalidError(f"hold: no node {name!r} ran. {nearest(name, nodes)}")


def _tests_folder(run: Run) -> Path:
    """That of the agent's folder, unless only its repository has one."""
    target = saving.target_of(run.agent)
    if target is None or not Path(target.root).is_dir() or "site-packages" in target.root:
        raise WrongMomentError(
            f"The project of {run.agent} is not where this server can write. Export the run as a {SUFFIX} file, and"
            " put that among the project's tests."
        )
    folders = [Path(target.root) / "tests", project.top_of(Path(target.root)) / "tests"]
    return next(filter(Path.is_dir, folders), folders[0])
