"""Agents whose tools come from a real MCP server, in the ways that the libraries' own docs write them."""

import os
import signal
import subprocess

import psutil
import pytest

from tests.support.product import FORKPOINT, ROOT, Product, environment, is_gone, replace, until
from tests.support.till import Till, pay, said


@pytest.fixture(scope="module")
def till(tmp_path_factory):
    made = Till(tmp_path_factory.mktemp("mcp") / "project")
    yield made
    made.stop()


@pytest.fixture(scope="module")
def served(till):
    targets = (till.folder, "script.py", ROOT / "examples/mcp.langgraph.json")
    with Product(*targets, data=till.folder.parent / "data", cwd=till.folder, env={"TILL_PORT": till.port}) as running:
        yield running


def sources(run):
    return [call["source"] for call in run.calls() if call["name"] == "pay"]


def blocked(product, till):
    """A run, and its stdio server, which is too busy to notice that its input has closed."""
    before, run = len(till.calls()), pay(product, "session", -2)
    return run, psutil.Process(until(lambda: till.calls()[before:], "the call")[0][1])


def test_an_agent_whose_server_is_down_says_so_and_loads_once_it_is_up(served, till):
    expected = f"The MCP server at http://localhost:{till.port}/mcp cannot be reached"
    for name in ("top", "script"):
        until(lambda name=name: "still being imported" not in served.agent(name)["error"])
        assert served.agent(name)["error"].startswith(expected)
    till.start()
    assert "paid 1" in said(pay(served, "top", 1))


@pytest.mark.parametrize("agent", ["script", "top"])
def test_a_call_is_held_edited_and_reused(served, till, agent):
    till.start()
    before = len(till.calls())
    run = pay(served, agent, 5, approve={"tools": ["pay"]}).wait("waiting")
    assert run.questions()[0]["value"] == {"amount": 5} and len(till.calls()) == before
    assert "paid 6" in said(run.decide("edit", value={"amount": 6}))
    fork = run.fork(0).wait("waiting").decide("edit", value={"amount": 6})
    assert "paid 6" in said(fork) and sources(fork) == ["recorded"]
    assert [amount for amount, _ in till.calls()[before:]] == [6]


def test_a_call_is_stubbed(served, till):
    till.start()
    fork = pay(served, "top", 7).wait("finished").fork(0, by_tool={"pay": {"stub": "pretend"}})
    assert "pretend" in said(fork) and [amount for amount, _ in till.calls()].count(7) == 1


def test_a_tool_asks_before_reuse_once_its_server_has_changed(served, till):
    run = pay(served, "session", 8).wait("finished")
    until(lambda: not psutil.pid_exists(till.calls()[-1][1]), "the server to end with its run")
    source = till.folder / "till.py"
    source.write_text(source.read_text().replace("paid {amount}", "paid {amount} today"))
    fork = run.fork(0).wait("waiting")
    assert fork.questions()[0]["kind"] == "unrecorded"
    assert "paid 8 today" in said(fork.decide("approve"))


def test_the_approval_of_a_stdio_servers_tool_says_that_it_sees_the_real_folder(served, till):
    till.start()
    for agent, is_told in (("session", True), ("top", False)):
        run = pay(served, agent, 11).wait("finished")
        fork = run.fork(run.before("decide"), replace("/messages/0/content", "12")).wait("waiting")
        assert ("An MCP server sees the real folder" in fork.questions()[0]["description"]) == is_told
        assert "paid 12" in said(fork.decide("approve"))


def test_a_replay_lists_tools_and_calls_none(served, till):
    till.start()
    run, direct = pay(served, "in-node", 9), pay(served, "in-node", 9, config={"directly": True})
    run.wait("finished"), direct.wait("finished")
    before = till.calls()
    strict = direct.fork(0, models="strict", tools="strict")
    command = [*FORKPOINT, "replay", run.id, f"--data={served.data}"]
    done = subprocess.run(command, env=environment(TILL_PORT=till.port), capture_output=True, text=True, timeout=90)
    assert done.stdout.startswith("The same"), done.stdout + done.stderr
    assert "recorded writes stand in" in strict.wait("finished").logs("note") and "It called pay." in direct.logs(
        "write"
    )
    assert [it["kind"] for it in direct.fork(0).wait("waiting").questions()] == ["node"]
    assert till.calls() == before


def test_a_server_that_fails_is_named_with_the_cause(served, till):
    till.start()
    absent = {"transport": "stdio", "command": "no-such-till", "args": []}
    mute = {"transport": "stdio", "command": "sleep", "args": ["60"]}
    runs = {
        "`no-such-till` could not be started": pay(served, "in-node", 1, config={"server": absent}),
        "`sleep 60` gave no answer within 0.2 s": pay(served, "in-node", 1, config={"server": mute, "timeout": "0.2"}),
        "exited with code 3 during the call to pay. The last line printed was: The till is on": pay(
            served, "session", -1
        ),
        "/mcp closed the connection during the call to pay": pay(served, "in-node", -1),
    }
    for cause, run in runs.items():
        assert run.wait("failed")["error"].startswith("The MCP server ") and cause in run["error"]


def test_the_example_is_fixed_by_the_fork_in_its_docstring(served):
    run = served.finished("library-desk", {"task": "Reserve the complete edition of Dune."})
    fork = run.fork(run.before("act", 1), replace("/action/0/arguments/mark", "B-42")).wait("waiting")
    fork.decide("approve").wait("finished")
    assert (run.output, fork.output) == ("Reserved Dune (abridged).", "Reserved Dune (complete).")


def test_no_server_outlives_a_cancel_its_agents_process_or_the_worker(served, till):
    run, server = blocked(served, till)
    run.do("cancel")
    until(lambda: is_gone(server), "the server to end after a cancel", 20)
    for mark in ("boot.py", " worker"):  # the nearest with that in its command: the agent's process; then the worker
        run, server = blocked(served, till)
        os.kill(next(it.pid for it in server.parents() if mark in " ".join(it.cmdline())), signal.SIGKILL)
        until(lambda server=server: is_gone(server), f"the server to end with its ancestor {mark}", 20)
