"""The loop from a terminal: find a run, fork it, measure the fix and keep it."""

import json
import os
import pty
import re
import shutil
import subprocess
import uuid

import pytest

from tests.support.product import FORKPOINT, ROOT, Product, Run, environment
from tests.support.run_files import exported
from tests.support.samples import ran
from tests.support.terminal import forkpoint, offered

TRACKS = 'calls.exists(c, c.name == "track_parcel")'


def test_a_run_goes_by_the_start_of_its_id_its_name_or_last(product):
    name = f"run {uuid.uuid4()}"
    older, newer = (product.finished("counter", {"to": it}) for it in (1, 2))
    product.ask("PUT", f"{older.path}/name", {"name": name})

    def found(name, expect=200):
        answer = product.client.get("/run-id", params={"name": name})
        assert answer.status_code == expect
        return answer.json().get("id") or answer.json()["detail"]

    assert [found(it) for it in (name, older.id[:13].upper(), "last")] == [older.id, older.id, newer.id]
    assert "No run has the name" in found("no such name", 404)
    product.ask("PUT", f"{newer.path}/name", {"name": name})
    assert older.id[:8] in found(name, 422)


def test_a_fork_that_waits_says_on_what_and_has_its_own_exit_code(product):
    run = product.finished("support-desk", {"messages": "Order 1042 arrived broken. Can I get a refund?"})
    stale = forkpoint(product, "fork", run.id, "--at=7", "--set", "/order/amount=40")
    assert "The call of refund still has 120" in stale
    text = forkpoint(product, "fork", run.id, "--at=5", "--set", "/order/amount=40", exits=3)
    fork = Run(product, {"id": re.search(rf"{product.address}/runs/([\w-]+)/", text)[1]})
    assert re.search(r'Waits for a person: `refund` with .*"amount": 40', text) and product.token not in text
    fork.decide("approve")
    assert "Refunded $40" in forkpoint(None, *offered(text, "wait"))
    assert json.loads(forkpoint(product, "wait", fork.id, "--json")) == fork.read().fields


def test_a_calls_result_can_be_changed_and_a_failure_has_its_own_exit_code(product):
    run = product.finished("parcel-desk", {"messages": ["When will order 3150 arrive?"]})
    call = next(it["id"] for it in run.calls() if it["kind"] == "tool")
    assert "It was lost." in forkpoint(product, "fork", run.id, f"--call={call}", "--set", '/content="It was lost."')
    assert "TypeError" in forkpoint(product, "start", "counter", "--input", '{"n": "one"}', exits=4)
    assert "needs double quotes" in forkpoint(product, "fork", run.id, "--at=0", "--set", "/a=word", exits=2)
    assert "There is no checkpoint 99" in forkpoint(product, "fork", run.id, "--at=99", exits=1)


def test_a_guarded_run_asks_before_each_tool_that_is_not_always_allowed(product):
    tool, given = f"refund_{uuid.uuid4().hex[:6]}", {"trail": ["broken"]}

    def start():
        return product.start("case", given, config={"case": "guarding.refunds", "tool": tool}, guarded=True)

    first = start().wait("waiting")
    assert ran(first) == [] and first.questions()[0]["tool"] == tool
    assert len(ran(first.decide("approve", always=True).wait("finished"))) == 1
    assert len(ran(start().wait("finished"))) == 1
    assert ran(first.fork(0).wait("finished")) == []


def test_progress_shows_only_on_a_terminal(product, tmp_path):
    ours, theirs = pty.openpty()
    given = json.dumps({"to": 1, "gates": str(tmp_path)})
    command = [*FORKPOINT, "start", "counter", f"--input={given}", f"--data={product.data}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=environment()) as started:
        os.close(theirs)
        seen = b""
        while b"running, 2 checkpoints" not in seen:
            seen += os.read(ours, 1000)
        (tmp_path / "1").touch()
        assert b"\x1b" not in started.stdout.read() and started.wait() == 0
    os.close(ours)


def test_a_teams_server_is_reached_with_a_token(product, tmp_path):
    team = {"FORKPOINT_SERVER": product.address, "cwd": tmp_path}
    assert "`counter`, langgraph" in forkpoint(None, "agents", **team)
    assert "refused the token" in forkpoint(None, "agents", exits=1, FORKPOINT_TOKEN="wrong", **team)


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    for name in ("parcel_desk.py", "example_models.py"):
        shutil.copy(ROOT / "examples" / name, folder)
    return folder


def test_the_whole_loop_in_a_project_and_reading_it_with_no_server(project, tmp_path):
    home = {"XDG_DATA_HOME": tmp_path / "home", "XDG_CACHE_HOME": tmp_path / "cache"}
    tmp_path.chmod(0o755)

    def here(*arguments, exits=0):
        return forkpoint(None, *arguments, exits=exits, cwd=project, **home)

    with Product("parcel_desk.py:graph", data=tmp_path / "data", cwd=project, env=home) as product:
        run = Run(product, json.loads(here("start", "graph", "When will order 3150 arrive?", "--json")))
        stub = ["--stub", 'track_parcel="It is at customs."']
        assert "at customs" in here("fork", "last", "--at=0", "--prompt", "Guess when you can", "Never guess", *stub)
        found = here("bisect", run.id[:8], "--check", TRACKS, "--forks=1")
        assert "Not settled" in found and "The budget of forks ran out" in found

        source = project / "parcel_desk.py"
        source.write_text(source.read_text().replace("Guess when you can, since", "Never guess, though"))
        measured = here("experiment", run.id[:8], "--at=0", "-n4", "--check", TRACKS, "--rule", "track_parcel=live")
        assert re.search(r"Baseline .*: 4 did not pass.*Variant .*: 4 passed\nIt is better", measured, re.S)
        assert "at customs" in here("fork", run.id[:8], "--at=0", *stub)
        saved = here("save-test", "last", "tracks")
        assert "tests/tracks.forkpoint" in saved and "cannot find a bug in that tool" in saved
        assert "held at customs" in here("fork", run.id[:8], "--at=0", "--live=track_parcel")
        served, call = here("show", run.id[:8]), run.calls()[0]["id"]
        (project / "run.forkpoint").write_bytes(exported(run))

    assert "no difference" in here("replay", "tests/tracks.forkpoint")
    assert "none is running" in here("fork", "last", "--at=0", exits=1)
    alone = here("show", run.id[:8], f"--data={product.data}")
    assert alone.replace(f" --data {product.data}", "") == served and f"call {call} " in alone

    of_file = here("show", "run.forkpoint")
    assert "look_up_order(number=3150)" in of_file and "--file run.forkpoint" in of_file
    number = re.search(r"call (\d+) ", of_file)[1]
    assert "Guess when you can" in here("show", run.id[:8], "--file=run.forkpoint", f"--call={number}")
