"""A fork of a recorded program's run has the variables of its checkpoint. The bare program gives the right answers."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.support import run_files
from tests.support.fork_contract import live_tools
from tests.support.product import AGENTS, Product, environment
from tests.support.programs import Programs, notes_of


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    base = tmp_path_factory.mktemp("shop")
    (base / "served").mkdir()
    with Product("--no-examples", data=base / "data", cwd=base / "served") as product:
        programs = Programs(product, base / "project", {"RECORD": "1"})
        shutil.copytree(AGENTS / "shopping_program", programs.folder, dirs_exist_ok=True)
        yield programs
    assert "Traceback" not in product.printed, product.printed


def recorded(shop, case):
    """The bare program's answers, which are the recorded one's too, and the runs."""
    command = [sys.executable, "shop.py", case]
    with subprocess.Popen(command, cwd=shop.folder, env=environment(), stdout=subprocess.PIPE, text=True) as bare:
        answers, runs = shop.record("shop.py", case)
        assert answers == [json.loads(line.removeprefix("answer: ")) for line in bare.stdout]
    return answers, runs


def answer_of(run):
    output = run.wait("finished").output
    return output if isinstance(output, str) else output["trail"]


def problems(run):
    return [it for it in run["warnings"] if "variable" in it or "changed" in it]


@pytest.fixture(scope="module")
def requests(shop):
    return recorded(shop, "requests")


def test_a_fork_of_any_checkpoint_has_what_main_and_earlier_requests_changed(requests):
    answers, runs = requests
    assert answer_of(runs[0].fork(0)) == answers[0]
    for row in runs[1].checkpoints()[1:-1]:
        fork = runs[1].fork(row["number"])
        assert (answer_of(fork), problems(fork), live_tools(fork)) == (answers[1], [], {}), row
    assert [run["warnings"] for run in runs] == [[], []]
    assert b"price 2999" not in run_files.exported(runs[1])
    assert answer_of(runs[1].fork(1).wait("finished").fork(3, tools="live")) == answers[1]


def test_what_cannot_be_saved_is_named(requests):
    _, (first, second) = requests
    lost = [{"path": "stockroom._connection", "type": "Connection"}, {"path": "stockroom._is_ready", "type": "bool"}]
    assert [run.preview(0)["lost"] for run in (first, second)] == [[], lost]


def test_what_the_program_did_not_change_has_todays_value(shop, requests):
    answers, (_, run) = requests
    edits = {"'jam': 10": "'jam': 77", "Welcome": "Hello", "EUR": "NOK"}
    expected = json.dumps(answers[1])
    for old, new in edits.items():
        expected = expected.replace(old, new)
    with (
        shop.edited("stockroom.py", '"jam": 10', '"jam": 77'),
        shop.edited("stockroom.py", "Welcome", "Hello"),
        shop.edited("stockroom.py", "EUR", "NOK"),
    ):
        assert answer_of(run.fork(0, tools="live")) == json.loads(expected)


def test_a_file_replays_and_a_result_is_not_reused_after_other_changes(shop, requests, tmp_path):
    _, (_, run) = requests
    (path := tmp_path / "run.forkpoint").write_bytes(run_files.exported(run))
    verdict, report = run_files.outcome(path, shop.folder, trust=True)
    assert verdict == "PASSED", report
    with shop.edited("shop.py", '["tea"] += 10', '["tea"] += 20'):
        assert "stockroom.STOCK" in run.fork(2).wait("waiting").questions()[0]["description"]


@pytest.mark.parametrize("case", ["built", "inline", "branches", "smol"])
def test_closures_attributes_and_branches_count_once(shop, case):
    answers, (_, run) = recorded(shop, case)
    for row in run.checkpoints()[1:-2]:
        fork = run.fork(row["number"])
        assert (answer_of(fork), problems(fork), live_tools(fork)) == (answers[1], [], {}), row
    assert answer_of(run.fork(1, tools="live")) == answers[1]
    assert run.preview(1)["lost"] == [] and "could not be recorded" not in notes_of(run)


def test_a_subgraph_that_a_later_call_resumes(shop):
    (answer,), (run,) = recorded(shop, "resumed")
    for row in run.checkpoints()[-5:-2]:
        assert answer_of(run.fork(row["number"], tools="live")) == answer, row


def test_a_module_that_a_step_imports(shop):
    (answer,), (run,) = recorded(shop, "lazy")
    assert [answer_of(run.fork(number)) for number in (1, 2, 3)] == [answer] * 3


@pytest.mark.parametrize("case", ["threads", "tasks"])
def test_a_reused_call_brings_only_its_own_changes(shop, case):
    (of_bob, of_ann), (ann, bob) = recorded(shop, case)
    assert of_ann == ["Added.", ["ann", "bob", "bob", "ann"], 4, 4]
    assert [answer_of(ann.fork(2)), answer_of(bob.fork(1))] == [of_ann, of_bob]
    fork = ann.fork(1)
    assert (answer_of(fork), live_tools(fork)) == (["Added.", ["ann", "ann"], 2, 2], {})
    assert "Other work in the program changed shop.BASKET" in " ".join(ann["warnings"])


def test_a_fork_asks_where_it_is_not_known_whose_change_it_was(shop):
    (answer,), (run,) = recorded(shop, "outsider")
    assert answer_of(run.fork(2)) == answer
    fork = run.fork(1).wait("waiting")
    assert "cannot tell whether this call or other work" in fork.questions()[0]["description"]
    reused = fork.decide("reuse")
    assert set(answer_of(reused)[1]) == {"ann"} and "could not tell whose change" in " ".join(reused["warnings"])


def test_the_secrets_and_hidden_values_of_one_request_stay_out_of_the_next(shop):
    answers, runs = recorded(shop, "private")
    assert answer_of(runs[1].fork(2)) == answers[1]
    assert not any(b"7f3a9c51" in json.dumps(run.stored()).encode() + run_files.exported(run) for run in runs)
    shop.env["HIDE"] = "phone"
    try:
        _, runs = shop.record("shop.py", "private")
    finally:
        del shop.env["HIDE"]
    for run in runs:
        assert b"555-0" not in json.dumps(run.stored()).encode() + run_files.exported(run)
        assert {"path": "shop.NOTES", "type": "hidden value"} in run.preview(2)["lost"]
