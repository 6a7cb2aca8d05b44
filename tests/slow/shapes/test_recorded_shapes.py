"""The fork contract, for the runs of a program that records itself."""

import subprocess
import sys

import pytest

from tests.support.commands import replay
from tests.support.environments import EVERY_SHAPE
from tests.support.fork_contract import SHAPES, check_run, recorded
from tests.support.front_desk import delete_recorded
from tests.support.product import AGENTS, Run, environment, until


@pytest.fixture(scope="module")
def runs(product):
    def finished():
        found = product.sql(
            "select name, id from runs_run where recorded::text ~ 'shapes_program' and status = 'finished'"
        )
        return len(found) > len(SHAPES) and {
            name: Run(product, product.ask("GET", f"/runs/{key}")) for name, key in found
        }

    settings = environment(FORKPOINT_SPOOL=product.data / "spool", PYTHONHASHSEED="0")
    subprocess.run([sys.executable, "shapes_program.py"], cwd=AGENTS, env=settings, check=True, capture_output=True)
    yield until(finished, "every shape's run")
    delete_recorded(product)


@pytest.mark.parametrize(("agent", "shape"), SHAPES, ids=[name for _, name in SHAPES])
def test_it_has_the_steps_of_a_run_that_forkpoint_starts_and_forks_exactly(product, runs, agent, shape):
    run = runs[f"{agent} {shape}"]
    rows = run.checkpoints()
    if EVERY_SHAPE:
        started = recorded(product, agent, shape)
        assert sorted(run.steps()) == sorted(started.steps())
    deepest = max(rows[len(rows) // 2 :], key=lambda it: len(it["scope"]))["number"]
    check_run(run, shape, lambda number: EVERY_SHAPE or number == deepest)


def test_each_replays_with_no_difference(product, runs):
    first, *others = runs.values()
    code, report = replay(first, product.data, *(run.id for run in others))
    for name, run in runs.items():
        report = report.replace(run.id, name)
    assert code == 0 and report.count("The same") == len(runs), report
