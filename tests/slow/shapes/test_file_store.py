"""The fork contract, with a file in place of PostgreSQL. Each shape's file must also replay with no difference."""

import contextlib
import datetime
import json
import uuid
from collections import Counter
from dataclasses import replace

import pytest

from forkpoint.hosting.file_replay.client import Interpreter, ReplayProcesses
from forkpoint.hosting.file_replay.jobs import Job
from forkpoint.replay import replay_options
from forkpoint.store.run_file import writing
from forkpoint.store.run_file.portable_text import Machine
from forkpoint.store.run_file.reading import RunFileText
from forkpoint.testing import exact, project
from forkpoint.testing.replays import Subject
from tests.support.environments import EVERY_SHAPE
from tests.support.fork_contract import PARALLEL, SHAPES, marking, recorded, without_ids
from tests.support.product import AGENTS, ROOT
from tests.support.run_files import exported

MACHINE = Machine(str(AGENTS))


@pytest.fixture(scope="module")
def processes():
    with contextlib.closing(ReplayProcesses(Interpreter())) as started:
        yield started


def fork_to_the_end(subject, number, edits):
    """It answers as `fork_contract.to_the_end` does."""
    file, now = replace(subject.file, runs=dict(subject.file.runs)), datetime.datetime.now(datetime.UTC)
    key = file.new_fork(file.header.run, number, str(uuid.uuid4()), now).run.id
    file.runs[key].run.replay, job = replay_options.checked(), Job(file, key, edits)
    while (fork := (file := subject.processes.play(subject.target, job, True).file).runs[key]).run.status == "waiting":
        asked = next(it for it in fork.approvals.values() if it.status == "pending")
        decision = {"decision": "respond", "answer": f"answer to {file.read(asked.value).json()}"}
        if asked.kind == "unrecorded":
            assert edits or "failed when" in asked.description, asked
            decision = {"decision": "approve" if edits else "reuse"}
        fork.add(replace(asked, status="decided", decided_at=now, **decision))
        job = Job(file, key)
    assert fork.run.status == "finished", fork.run.error
    return replace(file, header=replace(file.header, run=key))


def steps(rows):
    return Counter("/".join([*it.scope, name]) for it in rows for name in it.ran if name != "__start__")


@pytest.mark.parametrize(("agent", "shape"), SHAPES, ids=[name for _, name in SHAPES])
def test_a_file_replays_and_forks_exactly(product, processes, agent, shape):
    parent = recorded(product, agent, shape)
    text = RunFileText(shape, data := exported(parent))
    file = text.contents(MACHINE)
    assert writing.as_bytes(file, MACHINE) == data
    subject, rows = Subject(file, project.target_of(text.agent, [ROOT]), processes), file.timeline(parent.id)
    assert (result := exact.run(subject, exact.ExactOptions())).differing is None, result.report

    for row in rows if EVERY_SHAPE else [max(rows[len(rows) // 2 :], key=lambda it: len(it.scope))]:
        checkpoint, same = parent.checkpoint(row.number), fork_to_the_end(subject, row.number, [])
        own, left = same.timeline(same.header.run)[row.number :], steps(rows[row.number + 1 :])
        assert same.read(own[0].state).json() == checkpoint["state"], row
        assert without_ids(same.read(same.main.run.output).json()) == without_ids(parent.output), row
        assert steps(own[1:]) <= left if shape in PARALLEL else steps(own[1:]) == left, row
        assert {it.name for it in same.main.calls.values() if (it.kind, it.source) == ("tool", "live")} <= {"delegate"}
        if edit := marking(checkpoint):
            edited = fork_to_the_end(subject, row.number, [edit])
            assert "EDITED" in json.dumps(edited.read(edited.main.run.output).json()), row
            again = RunFileText(shape, writing.as_bytes(edited, MACHINE)).contents(MACHINE)
            assert (result := exact.run(replace(subject, file=again), exact.ExactOptions())).differing is None, (
                result.report
            )
