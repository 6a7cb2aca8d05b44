"""LangChain's own MCP client on version 2 of `mcp`, which needs an environment of its own. The servers are real."""

import subprocess

import pytest

from tests.support.environments import EVERY_SHAPE, environment_with
from tests.support.product import Product, environment, until
from tests.support.run_files import command, exported
from tests.support.till import Till, pay, said

WAYS = ("several", "in-process", *("script", "group", "wrapped") * EVERY_SHAPE)


@pytest.fixture(scope="module")
def till(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mcp2")
    environment_with(folder / ".venv", "langchain[mcp]", "mcp==2.*")
    made = Till(folder / "project", "mcp2_project", folder / ".venv/bin/python")
    yield made
    made.stop()


@pytest.fixture(scope="module")
def served(till):
    options = {"data": till.folder.parent / "data", "cwd": till.folder, "env": {"TILL_PORT": till.port}}
    with Product("clients.py:make", f"--python={till.python}", **options) as running:
        yield running


def paid(served, till, way, amount, **config):
    till.start()
    return pay(served, "make", amount, config={"way": way, **config}).rest()


def test_an_agent_whose_server_is_down_says_so_and_loads_once_it_is_up(served, till):
    until(lambda: "still being imported" not in served.agent("make")["error"])
    assert served.agent("make")["error"].startswith(f"The MCP server at http://127.0.0.1:{till.port}/mcp cannot be")
    assert "paid 1" in said(paid(served, till, "http", 1))


def test_a_tool_is_reused_until_its_code_changes(served, till):
    runs = [paid(served, till, way, 8) for way in WAYS]
    before = till.calls()
    assert [(said(run.fork(2)).count("paid 8") > 0, run["warnings"]) for run in runs] == [(True, [])] * len(WAYS)
    source = till.folder / "till.py"
    source.write_text(source.read_text().replace("paid {amount}", "paid {amount} today"))
    forks = [run.fork(2).wait("waiting") for run in runs]
    assert [fork.questions()[0]["kind"] for fork in forks] == ["unrecorded"] * len(WAYS) and till.calls() == before
    assert "paid 8 today" in said(forks[0].decide("approve"))


def test_a_remote_tool_is_reused_after_a_restart_and_asks_once_its_description_changes(served, till):
    run = paid(served, till, "http", 9)
    before, source = till.calls(), till.folder / "till.py"
    till.stop(), till.start()
    assert "paid 9" in said(run.fork(2))
    source.write_text(source.read_text().replace("Pays an amount", "Pays an amount in cents"))
    till.stop(), till.start()
    assert run.fork(2).wait("waiting").questions()[0]["kind"] == "unrecorded" and till.calls() == before


def test_a_file_replays_with_the_server_gone(served, till):
    (path := till.folder / "paid.forkpoint").write_bytes(exported(paid(served, till, "http", 5)))
    till.stop()
    code, report = command("replay", path, f"--python={till.python}", cwd=till.folder, TILL_PORT=till.port)
    assert code == 0 and "changed" not in report, report


def test_a_tool_whose_definition_cannot_be_seen_is_never_reused_unasked(served, till):
    run = paid(served, till, "unseen", 3)
    assert "paid 3" in said(run) and "cannot tell whether the MCP tool pay has changed" in run["warnings"][0]
    assert run.fork(2).wait("waiting").questions()[0]["kind"] == "unrecorded"


def test_a_strict_replay_may_list_tools_in_a_step(served, till):
    run = paid(served, till, "http", 4, in_node=True)
    before = till.calls()
    assert "paid 4" in said(run.fork(0, models="strict", tools="strict")) and till.calls() == before


@pytest.mark.parametrize(
    ("way", "cause"),
    [
        ("script", "exited with code 3 during the call to pay. The last line printed was: The till is on fire."),
        ("http", "/mcp closed the connection"),
    ],
)
def test_the_model_gets_the_bare_librarys_sentence_and_the_run_gets_the_cause(served, till, way, cause):
    till.start()
    script, variables = [till.python, "clients.py", way, "-1"], environment(TILL_PORT=till.port)
    bare = subprocess.check_output(script, cwd=till.folder, env=variables, text=True)
    till.stop()
    run = paid(served, till, way, -1)
    till.stop()
    assert run.output["messages"][-1]["content"][0]["text"] == bare.strip()
    assert cause in run["warnings"][0]


def test_a_client_with_no_time_limit_gets_forkpoints(served, till):
    run = paid(served, till, "no-limit", -2, timeout="2")
    assert "timed out" in said(run) and "gave no answer within 2 s during the call to pay" in run["warnings"][0]


@pytest.mark.parametrize(
    ("way", "cause"),
    [("absent", "`no-such-till` could not be started"), ("wrong-path", "/elsewhere answered with an error")],
)
def test_a_server_that_cannot_be_used_is_named(served, till, way, cause):
    assert cause in paid(served, till, way, 1)["error"]
