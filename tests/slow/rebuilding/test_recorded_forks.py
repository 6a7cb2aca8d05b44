"""Forks, replays and files of runs that programs made by themselves. The right answers are those that they printed."""

import base64
import re
import shutil
import sqlite3

import psycopg
import pytest

from tests.support import run_files
from tests.support.environments import EVERY_SHAPE
from tests.support.openai_stand_in import StandIn
from tests.support.product import API_KEY, Product, until
from tests.support.programs import Programs, answer_of, notes_of

only_with_everything = pytest.mark.skipif(not EVERY_SHAPE, reason="set EVERY_SHAPE=1")
PYTEST = ("-m", "pytest", "-qs", "--import-mode=importlib", "-p", "no:cacheprovider", "-o", "pythonpath=.")
ATTRIBUTE, BUILDER, CONSTRUCTOR = "loaded from today's code", "is built by today's", "is built by calling"
SHAPES = [
    pytest.param(["script.py"], [("script.graph", ATTRIBUTE)]),
    pytest.param(["service.py"], [("support.build_graph", BUILDER), ("service.lifespan", CONSTRUCTOR)]),
    pytest.param(
        ["inline.py"],
        [*[("inline.main", CONSTRUCTOR)] * 2, ("inline.functional", CONSTRUCTOR)],
        marks=only_with_everything,
    ),
    pytest.param(["direct.py"], [("direct.main", CONSTRUCTOR)]),
    pytest.param(["late.py"], [("support.graph", ATTRIBUTE)], marks=only_with_everything),
    pytest.param(
        ["methods.py"],
        [("methods.Bot.build", BUILDER), ("methods.shared.graph", ATTRIBUTE), ("methods.flow", ATTRIBUTE)],
        marks=only_with_everything,
    ),
    pytest.param(
        [*PYTEST, "fixtures.py"],
        [("fixtures.returned", BUILDER), ("fixtures.yielded", CONSTRUCTOR)],
        marks=only_with_everything,
    ),
    pytest.param(
        ["stock.py"],
        [(f"stock.{name}", CONSTRUCTOR) for name in ("deep", "react", "team", "team")],
        marks=only_with_everything,
    ),
]


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    base = tmp_path_factory.mktemp("programs")
    with StandIn() as model:
        env = {"EFFECTS": base / "effects", "OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": API_KEY}
        (base / "served").mkdir()
        with Product("--no-examples", data=base / "data", cwd=base / "served", env=env) as product:
            yield Programs(product, base / "project", env)
    assert "Traceback" not in product.printed, product.printed


def turns_of(run):
    """The numbers of each turn's checkpoints."""
    firsts = run.product.sql("select first from runs_recording where run_id = %s order by position", run.id)
    starts = [*(first for (first,) in firsts), len(run.checkpoints())]
    return list(map(range, starts, starts[1:]))


def contents_of(data):
    blobs = re.findall(rb'"digest":"\w+",\s*"base64":"([^"]*)"', data)
    return data + b"".join(map(base64.urlsafe_b64decode, blobs))


def outcome_elsewhere(programs, run, folder):
    """In another checkout, with no server and no key."""
    if not folder.exists():
        shutil.copytree(programs.folder, folder)
        (folder / ".git").mkdir()
    (path := folder / f"{run.id}.forkpoint").write_bytes(data := run_files.exported(run))
    assert data.startswith(b'forkpoint {"version":4,')
    for private in (str(programs.folder), API_KEY, "credential-7f3a9c", '"host"'):
        assert private.encode() not in contents_of(data)
    return run_files.outcome(path, folder)


@pytest.mark.parametrize(("command", "expected"), SHAPES, ids=[it.values[0][-1] for it in SHAPES])
def test_a_fork_ends_as_the_program_did_and_never_runs_the_program(programs, command, expected, tmp_path):
    answers, runs = programs.record(*command)
    effects = programs.env["EFFECTS"].read_text()
    turns = [(run, numbers) for run in runs for numbers in turns_of(run)]
    assert [run["agent"] for run in runs] == [name for name, _ in expected]
    for (run, numbers), answer in zip(turns, answers, strict=True):
        for number in numbers if EVERY_SHAPE else [numbers[len(numbers) // 2 - 1]]:
            assert answer_of(run.fork(number).wait("finished")) == answer
    for run, (_, way) in zip(runs, expected, strict=True):
        assert way in notes_of(run)
        if EVERY_SHAPE:
            verdict, report = outcome_elsewhere(programs, run, tmp_path / "checkout")
            assert verdict == "PASSED", report
    assert programs.env["EFFECTS"].read_text() == effects


def test_a_builder_has_todays_code_and_each_turn_its_own_config(programs, tmp_path):
    (first, second), (run,) = programs.record("chat.py")
    assert answer_of(run.fork(turns_of(run)[1][0]).wait("finished")) == second
    verdict, report = outcome_elsewhere(programs, run, tmp_path / "checkout")
    assert verdict == "PASSED", report
    with programs.edited("support.py", "Be kind.", "Be brief."):
        assert answer_of(run.fork(0).wait("finished")) == first.replace("kind", "brief")
    with programs.edited("support.py", "    return create_agent(", "    1 / 0\n    return create_agent("):
        assert "ZeroDivisionError" in run.refusal(0)  # the next way would hide it


def test_a_relinked_constructor_takes_edits_and_refuses_to_guess(programs):
    answers, (run, *_) = programs.record("inline.py")
    with programs.edited("inline.py", " dear ", " good "), programs.edited("inline.py", "+ marks[0]", "+ marks[0] * 2"):
        assert answer_of(run.fork(0).wait("finished")) == answers[0].replace("DEAR", "GOOD") + "!"
    with (
        programs.edited("inline.py", "    inner = ", "    other = lambda state: {'text': 'wrong'}\n    inner = "),
        programs.edited("inline.py", ".upper()", ".lower()"),
    ):
        assert "main.<lambda> runs its old code, as recorded, because several functions" in notes_of(run)
        assert answer_of(run.fork(0).wait("finished")) == answers[0]


def test_a_hidden_setting_is_named_and_fails_its_step_until_the_fork_gives_it(programs):
    _, (run,) = programs.record("private.py")
    assert "config.configurable.user_id, context.phone" in notes_of(run)
    assert "was hidden from the recording" in run.fork(1).wait("failed")["error"]
    given = {"config": {"configurable": {"user_id": "bob@example.net"}}, "context": {"phone": "556-0100"}}
    assert answer_of(run.fork(1, **given).wait("finished")) == "example.net 556"


@only_with_everything
def test_a_notebook_runs_its_last_recorded_code(programs):
    cells = (programs.folder / "cells.txt").read_text()
    (first, later), (run, _) = programs.record("-", stdin=f"{cells}\nWORD = 'second'\n{cells.splitlines()[-1]}")
    assert run["agent"] == "notebook.graph" and first != later
    assert "old code" in notes_of(run) and "mark, write, word" in notes_of(run)
    assert answer_of(run.fork(2).wait("finished")) == later


def test_a_fork_never_writes_to_the_programs_checkpointer_or_store(programs, tmp_path):
    product = programs.product
    with product.another_database("program") as address:
        (programs.folder / ".env").write_text(f'PROGRAM_DATABASE="{address}"\n')
        programs.env["PROGRAM_DATABASE"] = address

        def stored():
            with psycopg.connect(address) as connection:
                tables = ("store", "checkpoints", "checkpoint_writes", "checkpoint_blobs")
                return [connection.execute(f"select t::text from {it} t order by 1").fetchall() for it in tables]

        answers, (run,) = programs.record("remembering.py")
        with psycopg.connect(address) as connection:
            connection.execute("""update store set value = '{"name": "changed since"}' where prefix = 'people'""")
        before = stored()
        fork = run.fork(0).wait("waiting").answer("objects. ").wait("finished")
        assert answer_of(fork) == answers[0].replace("agrees", "objects")
        assert "Store is in memory" in notes_of(run)
        code, report = run_files.command(
            "replay", run.id, f"--data={product.data}", cwd=tmp_path, FORKPOINT_SECRET_KEY="the secret key of the tests"
        )
        assert code == 0 and f"The same: {run.checkpoints()[-1]['number']} steps" in report, report
        if EVERY_SHAPE:
            verdict, report = outcome_elsewhere(programs, run, tmp_path / "checkout")
            assert verdict == "PASSED", report
        assert stored() == before
    (programs.folder / ".env").unlink()


@only_with_everything
def test_the_error_says_what_to_serve_and_that_then_works_after_a_restart(tmp_path):
    env = {"EFFECTS": tmp_path / "effects"}
    with Product("--no-examples", data=tmp_path / "data", env=env) as product:
        programs = Programs(product, tmp_path / "project", env)
        answers, (run,) = programs.record("chat.py")
        (priced,) = [it for it in programs.record("service.py")[1] if it["agent"] == "service.lifespan"]
    (programs.folder / "support.py").rename(programs.folder / "desk.py")
    with Product("--no-examples", data=tmp_path / "data", env=env) as run.product:
        assert 'add "support.build_graph": "./FILE.py:FUNCTION"' in run.refusal(0)
    shutil.copy(programs.folder / "desk.py", programs.folder / "support.py")
    (programs.folder / "langgraph.json").write_text('{"graphs": {"support.build_graph": "./desk.py:build_graph"}}')
    with Product(programs.folder, data=tmp_path / "data", env=env) as run.product:
        priced.product = run.product
        assert "served as support.build_graph" in notes_of(run)
        assert answer_of(run.fork(0).wait("finished")) == answers[0]
        with sqlite3.connect(programs.folder / "threads.db") as threads:
            count = threads.execute("select count(*) from checkpoints").fetchall()
            assert answer_of(priced.fork(0).wait("finished")) == answer_of(priced)
            assert threads.execute("select count(*) from checkpoints").fetchall() == count


@only_with_everything
def test_turns_that_the_program_left_unfinished_replay_and_local_classes_keep_their_identity(programs, tmp_path):
    (answer,), (run,) = programs.record("turns.py")
    assert answer_of(run.fork(run.before("reply", -1)).wait("finished")) == answer
    verdict, report = outcome_elsewhere(programs, run, tmp_path / "checkout")
    assert verdict == "PASSED", report


@only_with_everything
def test_a_file_is_updated_and_forked_on_another_server(programs, tmp_path):
    answers, (run,) = programs.record("chat.py")
    checkout = tmp_path / "checkout"
    outcome_elsewhere(programs, run, checkout)
    path, source = checkout / f"{run.id}.forkpoint", checkout / "support.py"
    with Product("--no-examples", data=tmp_path / "data", cwd=checkout) as other:
        loaded = run_files.loaded(other, path.read_bytes(), trust=True)
        assert [answer_of(loaded.fork(it[0]).wait("finished")) for it in turns_of(run)] == answers
    source.write_text(source.read_text().replace("Be kind.", "Be brief."))
    assert run_files.outcome(path, checkout)[0] == "FAILED"
    verdict, report = run_files.outcome(path, checkout, update=True)
    assert verdict == "PASSED" and answers[1].replace("kind", "brief") in path.read_text(), report
    assert run_files.outcome(path, checkout)[0] == "PASSED"


@only_with_everything
def test_an_experiment(programs):
    answers, (run,) = programs.record("chat.py")
    body = {"n": 2, "check": f"output.messages[size(output.messages) - 1].content == '{answers[0]}'"}
    path = f"/experiments/{run.product.ask('POST', f'{run.path}/checkpoints/1/experiment', body, 201)['id']}"
    found = until(lambda: (it := run.product.ask("GET", path))["status"] != "running" and it)
    assert found["edited"]["counts"]["passed"] == 2
