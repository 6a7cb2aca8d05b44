"""What `forkpoint.record()` writes, and that the program cannot tell. tests/agents/recorded_programs has them."""

import base64
import json
import os
import re
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import pytest

from forkpoint.store.spool import folders
from tests.support.product import AGENTS, ROOT
from tests.support.spools import recordings_in

COMPARED = ("graphs", "agents", "store", "faults", "forking")
OTHERS = "turns agent_turns endings at_once over_the_cap full_disk killed sampled only_failed hidden secrets lets_go"


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder, names = (
        tmp_path_factory.mktemp("programs"),
        [*OTHERS.split(), *COMPARED, *(f"bare:{it}" for it in COMPARED)],
    )
    env = {**os.environ, "PYTHONPATH": os.pathsep.join([str(AGENTS), str(ROOT)])}
    subprocess.run([sys.executable, "-m", "recorded_programs", folder, *names], check=True, cwd=folder, env=env)

    def outcome(name):
        stdout, stderr = ((folder / name / it).read_text() for it in ("stdout", "stderr"))
        assert name == "killed" or (folder / name / "result").exists(), stderr
        result = name == "killed" or json.loads((folder / name / "result").read_text())
        spool = folder / name / "spool"
        return SimpleNamespace(result=result, stdout=stdout, stderr=stderr, spool=spool, runs=recordings_in(spool))

    return outcome


def said(run):
    first = run.read(run.run.input)["messages"][0]
    return first if isinstance(first, str) else first["content"]


def all_bytes(program):
    blobs = [blob for run in program.runs for blob in run.blobs.values()]
    decoded = [base64.b64decode(it + b"==") for blob in blobs for it in re.findall(rb'^"((?:[\w+/]{4}){4,})=*"$', blob)]
    return b"".join([*(it.read_bytes() for it in program.spool.glob("*/*.spool")), *blobs, *decoded])


@pytest.mark.parametrize("name", COMPARED)
def test_the_program_gets_what_it_gets_without_forkpoint(ran, name):
    recorded, bare = ran(name), ran(f"bare:{name}")
    assert recorded.result == bare.result and recorded.runs and not bare.runs
    timeless = [re.sub(r"Duration [\d.]+|[0-9a-f]{32}|0x[0-9a-f]+|[\s━]", "", it.stdout) for it in (recorded, bare)]
    assert Counter(timeless[0]) == Counter(timeless[1])  # threads may print in the middle of each other's lines
    assert name == "faults" or not any(it.gap for it in recorded.runs), [it.gap for it in recorded.runs]


def test_a_fault_of_the_recorder_is_marked(ran):
    program = ran("faults")
    gaps = [it.gap for it in program.runs if it.gap]
    assert len(gaps) > 30 and all("recorder failed" in it and "ZeroDivisionError" in it for it in gaps)
    assert all(it.gap or it.run.status == "finished" for it in program.runs)
    assert any("went unrecorded" in warning for it in program.runs for warning in it.run.warnings)
    assert program.stderr.count("forkpoint:") == 1


def test_a_call_names_the_checkpoint_that_it_starts_from(ran):
    one, two, three, afresh = ran("turns").runs
    assert [it.origin.follows for it in (one, two, afresh)] == [None, one.rows[-1].checkpoint_id, None]
    assert three.origin.follows not in (None, two.rows[-1].checkpoint_id)
    assert [it["content"] for it in three.read(three.rows[0].state)["messages"]][-1] == "by hand"
    about = {name: one.run.recorded[name] for name in ("thread", "tags", "metadata")}
    assert about == {"thread": "1", "tags": ["shop"], "metadata": {"tenant": "acme"}}
    assert [(it.kind, it.name) for it in one.calls] == [("tool", "echo"), ("model", "fake chat")]


def test_an_agent_takes_a_turn_only_if_it_keeps_its_memory(ran):
    one, two, three = ran("agent_turns").runs
    assert [it.origin.follows for it in (one, two, three)] == [None, one.rows[-1].checkpoint_id, None]
    assert [it.ran for it in one.rows] == [[], ["think"], ["act"], ["finish"]]
    assert two.read(two.run.input) == {"task": "two"}


def test_each_way_to_end_and_the_programs_answers(ran):
    failed, cancelled, paused, waiting, resumed, held, edited = (program := ran("endings")).runs
    assert program.result == "ValueError('no stock')" and failed.run.error == "ValueError: no stock"
    assert [it.run.status for it in (failed, cancelled, paused, waiting)] == [*map(said, program.runs[:4])]
    for asking, answering, decided in (
        (waiting, resumed, ("respond", "yes")),
        (held, edited, ("edit", {"text": "b"})),
    ):
        ((asked,), (answered,)) = asking.contents.approvals.values(), answering.contents.approvals.values()
        assert (asked.status, asked.id) == ("pending", answered.id)
        assert (answered.decision, answered.answer, answered.decided_by) == (*decided, "the program")
        assert answering.origin.is_resumed and answering.rows[0].checkpoint_id == asking.rows[-1].checkpoint_id


def test_only_what_it_read_from_its_store_is_kept(ran):
    (run,) = ran("store").runs
    items = [(json.loads(it.place), run.read(it.value), it.is_own) for it in run.contents.store_writes]
    assert items == [(["users", "ann"], {"likes": "tea"}, False), (["users", "bob"], {"likes": "tea"}, True)]


def test_requests_at_once_are_not_mixed_up(ran):
    runs = ran("at_once").runs
    assert sorted(map(said, runs)) == sorted(f"<{at}>" for at in range(142))
    for run in runs:
        own, requests = said(run), json.dumps([run.read(it.request) for it in run.calls])
        assert run.printed == f"echo {own}\n" and re.findall(r"<\d+>", requests) == [own, own]
        assert run.run.outcome == f"You said: {own}"


def test_past_its_cap_the_spool_marks_the_gap(ran):
    program = ran("over_the_cap")
    cut, small = program.runs
    assert program.result == [400_000] and "FORKPOINT_SPOOL_MB" in cut.gap and folders.size(program.spool) < 110_000
    (warning,) = small.run.warnings  # none about the file that takes its output
    assert small.run.status == "finished" and "1 call that went unrecorded" in warning


def test_half_a_batch_on_a_full_disk_spoils_no_other(ran):
    program = ran("full_disk")
    (kept,) = program.runs
    assert program.result == "You said: lost" and said(kept) == "kept" and "File too large" in kept.run.warnings[0]


def test_a_killed_program_leaves_its_steps_and_is_seen_to_be_dead(ran):
    program = ran("killed")
    (run,), (process,) = program.runs, folders.processes(program.spool)
    assert run.run.status == "running" and len(run.calls) == 2 and not folders.is_alive(process)


def test_a_forked_child_records_for_itself(ran):
    program = ran("forking")
    assert [(said(it), it.run.status, len(it.calls)) for it in program.runs] == [
        ("parent", "finished", 2),
        ("child of a step", "finished", 2),
    ]
    assert len(folders.processes(program.spool)) == 2


def test_sampling_keeps_whole_threads_and_ends_with_its_block(ran):
    threads = [it.run.recorded["thread"] for it in ran("sampled").runs]
    assert 10 <= len(set(threads)) <= 30 and all(it.isdigit() and threads.count(it) == 2 for it in threads)


def test_only_the_failed_call_is_kept(ran):
    (run,) = ran("only_failed").runs
    assert (said(run), run.run.status, len(run.calls)) == ("bad", "failed", 2)


def test_a_hidden_field_is_lost_and_is_quoted_nowhere(ran):
    program = ran("hidden")
    (run,), written = program.runs, all_bytes(program).lower()
    assert "ann.lee+shop@example.org" in program.result
    assert not re.findall(rb"ann\.lee|example\.org|4111111|555 0100|age'?[=:] ?42|tenant-key", written)
    lost = {"$type": "hidden value", "$lost": True}
    assert run.read(run.rows[-1].state)["customer"] == {"email": lost, "age": lost, "card": lost, "plan": "gold"}
    assert [path for path, _ in run.rows[-1].lost] == ["/customer/email", "/customer/age", "/customer/card"]
    assert run.read(run.calls[-1].request)["messages"][0]["content"] == "Mail [hidden], card [hidden]"


def test_a_requests_secret_is_masked_and_then_forgotten(ran):
    program = ran("secrets")
    assert b"tenant-key" not in all_bytes(program) and program.result is False
    assert program.runs[0].printed == "[secret config.configurable.api_key]\n"


def test_nothing_of_a_call_stays_in_memory(ran):
    assert ran("lets_go").result == [[True, True], 0]
