"""Generated code in Monty: it stays in, and all else works as it does outside."""

import contextlib
import select
import socket
import subprocess

import psutil
import pytest

from tests.support.product import AGENTS, FORKPOINT, Product, Run, add, environment, is_gone, remove, replace, until

MAKE = """
import random
from collections import Counter
id, rate, items, counts = 7, 2, [1], Counter("aab")
alias = items
def scaled(x):
    return x * rate
class Account:
    def __init__(self, balance):
        self.balance = balance
account, rest, mark = Account(10), iter([1, 2]), stamp
next(rest)
given.append(2)
print("rate is", rate)
"""
USE = """
alias.append(5)
final_answer([scaled(3), items, scaled(account.balance), next(rest), mark("x"), counts["a"], given, random.random()])
"""


def boxed(product, *code, given=None, options=None, **more):
    input, config = {"task": "Work.", "additional_args": given or {}}, {"code": code, "options": options or {}}
    return product.start("smol", input, config=config, **{"sandbox": True, **more})


def errors(run):
    steps = run.state(run.checkpoints()[-1]["number"])["memory"][1:]
    return [str(step.get("error")) for step in steps]


@pytest.fixture(scope="module")
def made(product):
    return boxed(product, MAKE, USE, given={"given": [1]}).wait("finished")


@pytest.fixture
def private(tmp_path):
    (tmp_path / "private").write_text("for no model")
    return f"import pathlib\nprint(pathlib.Path({str(tmp_path / 'private')!r}).read_text())"


def test_code_reaches_no_file_server_or_variable_and_limits_are_ordinary_errors(product, private):
    assert "for no model" in boxed(product, private, "final_answer(1)", sandbox=False).wait("finished").logs()
    with socket.create_server(("127.0.0.1", 0)) as server:
        tries = {
            private: "PermissionError",
            f"import socket\nsocket.create_connection({server.getsockname()})": "No module named",
            "import os\nprint(os.environ['SERVICE_API_KEY'])": "not supported",
            "kept = 1\nimport pandas": "No module named",
            "kept = 2\nwhile True: pass": "time limit",
            "kept = 3\n'a' * 10**10": "memory limit",
            "stamp(lambda: 1)": "a function cannot leave the sandbox",
        }
        options = {"executor_kwargs": {"timeout_seconds": 0.5}}
        run = boxed(product, *tries, "final_answer(kept)", options=options).wait("finished")
        assert not select.select([server], [], [], 0)[0]
    for reason, error in zip(tries.values(), errors(run)[:-1], strict=True):
        assert reason in error
    assert (run.output, run["sandbox"]) == (1, True) and "for no model" not in run.logs()


def test_state_shows_variables_and_functions_and_the_prompt_only_real_imports(made):
    state = made.state(2)
    shown = state["variables"]
    assert (shown["id"], shown["alias"], shown["account"]) == (7, [1], {"$type": "Account", "balance": 10})
    assert shown["scaled"] == {"$type": "function", "source": "def scaled(x):\n    return x * rate"}
    assert "stamp" not in shown and "rate is 2" in made.logs()
    imports = state["system_prompt"].partition("list of modules:")[2].splitlines()[0]
    assert "'math'" in imports and "'socket'" not in imports


def test_a_fork_is_exact_and_earlier_functions_and_aliases_see_an_edit(made):
    assert made.output[:-1] == [6, [1, 5], 20, 2, "stamped x", 2, [1, 2]]
    edits = replace("/variables/rate", 10), add("/variables/items/-", {"a": [4]}), replace("/variables/counts/a", 9)
    fork = made.fork(2, *edits, replace("/variables/account/balance", 7)).wait("finished")
    assert fork.output == [30, [1, {"a": [4]}, 5], 70, 2, "stamped x", 9, [1, 2], made.output[-1]]
    assert fork["sandbox"] and fork.state(2)["variables"]["alias"] == [1, {"a": [4]}]
    assert "cannot remove a variable" in made.refusal(2, remove("/variables/rate"))
    assert "takes no 'sandbox'" in made.refusal(2, sandbox=False)


def test_an_experiment_is_sandboxed_on_both_sides(product, made):
    body = {"n": 1, "check": "output[0] == 30", "edits": [replace("/variables/rate", 10)]}
    path = f"/experiments/{product.ask('POST', f'{made.path}/checkpoints/2/experiment', body, 201)['id']}"
    until(lambda: product.ask("GET", path)["status"] == "finished")
    forks = product.items(f"/runs?experiment={path.split('/')[2]}")
    assert sorted((it["output"][0], it["sandbox"]) for it in forks) == [(6, True), (30, True)]


def test_a_run_that_began_outside_takes_its_plain_values_in_and_names_the_rest(product):
    code = "kept = [3]\ndef helper():\n    return 1", "import sys\nfinal_answer([sys.platform, kept])"
    fork = boxed(product, *code, sandbox=False).wait("finished").fork(2, paused=True)
    product.sql("update runs_run set sandbox_from = 2 where id = %s", fork.id)  # as a worker with --sandbox does
    assert fork.do("resume").wait("finished").output == ["monty", [3]]
    assert fork.checkpoint(4)["lost"] == [{"path": "/variables/helper", "type": "function"}]


def test_a_held_tool_in_a_loop_a_later_turn_and_a_replay_stay_inside(product):
    loop = "for text in 'ab':\n    given.append(stamp(text))\nfinal_answer(given)"
    later = "import sys\nfinal_answer([sys.platform, given])"
    run = boxed(product, loop, later, given={"given": []}, approve={"tools": ["stamp"]}).wait("waiting")
    run.decide("approve")
    until(lambda: [it["value"] for it in run.questions()] == [{"text": "b"}])
    run.decide("edit", value={"text": "c"})
    until(lambda: run.read()["status"] == "finished")
    run.do("continue", {"input": {"task": "More."}}).wait("finished")
    assert run.output == ["monty", ["stamped a", "stamped c"]]
    command = [*FORKPOINT, "replay", run.id, f"--data={product.data}"]
    replayed = subprocess.run(command, env=environment(), capture_output=True, text=True, check=False)
    assert replayed.returncode == 0, replayed.stdout + replayed.stderr


def test_the_start_form_has_a_switch_and_the_run_and_the_list_show_it(product, made):
    with product.signed_in() as client:
        assert 'name="sandbox"' in client.get("/agents/?agent=counter").text
        started = client.post(
            "/agents/start/", data={"agent": "counter", "sandbox": "on"}, headers={"HX-Request": "true"}
        )
        path = started.headers["HX-Redirect"]
        assert "smolagents code sandboxed in Monty" in client.get(path).text
        assert (
            'data-sandbox="monty"' in client.get("/?agent=smol").text.partition(f"run-{made.id}")[2].split("</tr>")[0]
        )
    Run(product, {"id": path.split("/")[2]}).rest()
    product.ask("DELETE", path.rstrip("/"), expect=204)  # the form remembers the last run


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sandbox")
    with Product(
        *(f"{AGENTS}/sandboxed.py:{name}" for name in ("make", "graph")), "--sandbox", data=folder / "data"
    ) as running:
        yield running


def test_the_server_sandboxes_code_wherever_it_runs_whatever_the_run_asks(strict, private):
    run = strict.finished("graph", {"code": private}, sandbox=False)
    seen = run.output["seen"]
    assert run["sandbox"] and "for no model" not in str(seen) + run.logs()
    assert all("PermissionError" in seen[place] for place in ("node", "thread", "managed", "tool")), seen
    assert "This run is sandboxed" in seen["direct"]
    assert "door holds a builtin_function_or_method" in seen["handed"] and "opener ran, but" in seen["handed"]
    lost = next(row for row in reversed(run.checkpoints()) if row["scope"])["number"]
    with strict.signed_in() as client:
        shown = client.get(f"{run.path}/inspector/?at={lost}&tab=state").text
        assert "Could not be saved: <code>/variables/door</code>" in shown
    homemade = strict.start("make", {"task": "Work."}, config={"code": [private], "executor": "homemade"})
    assert "Homemade would run code in its own way" in homemade.wait("failed")["error"]


def test_a_remote_executor_is_kept_and_the_page_says_what_is_not_recorded(strict):
    code = ["import socket\nx = n + 1\nprint(x)", "final_answer([n, 'x' in globals()])"]
    input = {"task": "Work.", "additional_args": {"n": 1}}
    run = strict.finished("make", input, config={"code": code, "executor": "remote"})
    assert (run.output, run["executor"], run.state(2)["variables"]) == ([1, True], "Subprocess", {"n": 1})
    assert run.steps() == ["think", "act", "think", "act", "finish"]
    kernel = run.refusal(2).rpartition('always allow "')[2][:-2]  # its own class starts that in the factory
    strict.ask("POST", "/allowed-tools", {"agent": "make", "tool": kernel})
    assert "variables are not recorded" in run.preview(2)["warnings"][-1]
    assert run.fork(2, replace("/variables/n", 5)).wait("finished").output == [5, False]
    with strict.signed_in() as client:
        assert "Its variables are not recorded" in client.get(f"{run.path}/").text
        assert "goes to Subprocess" in client.get(f"{run.path}/inspector/?at=2&tab=state").text


def test_a_busy_worker_dies_with_its_process_and_the_run_goes_on_inside(strict):
    code = ["import sys\nkept = iter([sys.platform])", "stamp('spins')\nwhile True: pass", "final_answer(next(kept))"]
    run = strict.start("make", {"task": "Work."}, config={"code": code})
    until(lambda: any(call["name"] == "stamp" for call in run.calls()))

    def workers():
        with contextlib.suppress(psutil.Error):
            return [it for it in strict.descendants() if it.name() == "monty" and it.cpu_times().user > 0.1]

    (worker,) = until(workers)
    agent = worker.parent()
    supervisor = agent.parent().parent()
    supervisor.suspend()  # so that it is not the one to clean up
    try:
        agent.kill()
        until(lambda: is_gone(worker), patience=10)
    finally:
        supervisor.resume()
    until(workers)[0].kill()
    assert run.wait("finished").output == "monty"
    assert "The sandbox stopped the code" in errors(run)[1]
