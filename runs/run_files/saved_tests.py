"""Saves a run or an experiment as a test, in the project's own folder."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from forkpoint.errors import InvalidError, WrongMomentError, nearest
from forkpoint.expressions import expression
from forkpoint.store import outcomes
from forkpoint.store.run_file import consistency
from forkpoint.store.run_file.records import SUFFIX, TestPlan
from forkpoint.testing import project
from runs.actions import forks, regression_runs
from runs.experiments import results
from runs.models import Experiment, Run
from runs.queries import timeline
from runs.run_files import saving

LONGEST_NAME = 100
MOST_CHECKS = 20
USUAL_TRIES = 5


@dataclass(frozen=True)
class SavedTest:
    path: str  # from the folder that the commands are run in
    folder: str
    commands: list[str]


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
    return _save(run, [], name, plan)


def of_experiment(experiment: Experiment, name: str, plan: TestPlan) -> SavedTest:
    """With the calls of the forks that passed, and the experiment's stubs for calls that none of them made."""
    passed = list(results.forks(experiment).filter(trial__outcome="passed"))
    chosen = experiment.variants[0]["changes"]["replay"]["by_tool"]
    stubs = {tool: mode for tool, mode in chosen.items() if isinstance(mode, dict)}
    plan = replace(plan, checks=plan.checks or [experiment.condition], unrecorded={**stubs, **plan.unrecorded})
    return _save(experiment.run, passed, name, plan)


def _save(run: Run, others: list[Run], name: str, plan: TestPlan) -> SavedTest:
    forks.check_trust(run)  # a file in the project is replayed without asking
    _check(run, plan)
    name = name.strip().removesuffix(SUFFIX)
    if not re.fullmatch(rf"\w[\w.-]{{0,{LONGEST_NAME - 1}}}", name):
        raise InvalidError(f"A test's name has up to {LONGEST_NAME} letters, digits, dots and dashes, and no folder.")
    path, data = _tests_folder(run) / f"{name}{SUFFIX}", saving.as_bytes(run, others, plan)
    try:
        path.parent.mkdir(exist_ok=True)
        with path.open("xb") as file:
            file.write(data)
    except FileExistsError as error:
        if not path.is_file() or path.read_bytes() != data:
            raise WrongMomentError(f"{error.filename} is there already. Choose another name, or delete it.") from error
    except OSError as error:
        raise InvalidError(f"{path} could not be written: {error.strerror}. Export the run instead.") from error
    shown, is_behaviour = shlex.quote(f"tests/{path.name}"), plan.strength == "behaviour"
    commands = [
        f"pytest {shown}{' --forkpoint-behaviour' * is_behaviour}",
        f"forkpoint replay {shown}{' --behaviour' * is_behaviour}",
    ]
    return SavedTest(f"tests/{path.name}", str(path.parents[1]), commands)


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
        expression.check(check, outcomes.VARIABLES)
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
