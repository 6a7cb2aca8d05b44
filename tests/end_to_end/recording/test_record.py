"""What a run leaves behind: checkpoints, calls, output and tracebacks."""

import signal

from tests.support.product import until


def test_every_step_is_a_checkpoint_in_langgraphs_own_table(product):
    run = product.finished("counter", {"to": 2})
    assert [(row["number"], row["ran"], row["next"]) for row in run.checkpoints()] == [
        (0, [], ["__start__"]),
        (1, ["__start__"], ["count"]),
        (2, ["count"], ["count"]),
        (3, ["count"], ["done"]),
        (4, ["done"], []),
    ]
    assert [run.state(number) for number in (0, 2)] == [{"to": 2}, {"n": 1, "to": 2}]
    assert product.sql("select count(*) from checkpoints where thread_id = %s", run.id) == [(5,)]


def test_subgraph_steps_are_nested(product):
    run = product.finished("graph", {"trail": []}, config={"shape": "nested_twice"})
    assert run.steps() == ["a", "outer/inner/b", "outer/inner/c", "outer/inner", "outer/d", "outer", "e"]


def test_agents_nest_under_what_called_them(product):
    in_node = product.finished("graph", {"trail": []}, config={"shape": "agent_in_a_node"})
    managed = product.finished("smol", {"task": "Work."}, config={"shape": "managed"})
    assert in_node.steps() == [*(f"solve/{name}" for name in ("think", "act", "think", "act", "finish")), "solve", "z"]
    assert managed.steps()[:3] == ["think", "junior/think", "junior/act"]


def test_there_is_a_checkpoint_between_a_reply_and_its_execution(coder):
    run = coder("x = 6 * 7\nprint(x)", "final_answer(x)").wait("finished")
    before, after = run.state(1), run.state(2)
    assert [row["ran"] for row in run.checkpoints()] == [[], ["think"], ["act"], ["think"], ["act"], ["finish"]]
    assert list(before) == ["task", "system_prompt", "memory", "variables", "action"]
    assert (before["action"], before["variables"]) == ("x = 6 * 7\nprint(x)", {})
    assert (after["action"], after["variables"]) == (None, {"x": 42})
    assert [step["$type"] for step in after["memory"]] == ["TaskStep", "ActionStep"]
    assert (run.output, run.logs().splitlines()[-1]) == (42, "42")


def test_calls_are_recorded_with_their_step_and_tokens(product):
    run = product.finished("graph", {"messages": ["hi"]}, config={"shape": "tool_node"})
    assert [
        (call["kind"], call["name"], call["checkpoint"], call["source"], call["input_tokens"]) for call in run.calls()
    ] == [
        ("model", "fake chat", 1, "live", 1),
        ("tool", "stamp", 2, "live", None),
        ("model", "fake chat", 3, "live", 3),
    ]
    assert run["usage"] == {"input_tokens": 4, "output_tokens": 6, "cost": None, "unpriced_calls": 2}


def test_all_that_a_step_prints_is_kept_with_it(case, product):
    run = case("noisy", {"other": 1}).wait("finished")
    query = "select text from runs_log join runs_checkpoint using (run_id, step) where run_id = %s and ran = '{shout}'"
    printed = "".join(text for (text,) in product.sql(query, run.id))
    assert sorted(printed.split("\n")) == ["", "", "from a subprocess", "from print", "from stderr"]


def test_output_past_the_limit_is_cut_with_a_mark(case):
    printed = case("noisy", {"other": 1, "value": 3_000_000}).wait("finished").logs()
    assert "[cut: this step printed more than 1,000,000 characters]" in printed and len(printed) < 1_001_000


def test_a_failure_has_its_traceback_with_the_users_frames_first(case):
    run = case("noisy", {"other": 0}).wait("failed")
    first_lines = run.logs("traceback").splitlines()[:3]
    assert run["error"] == "ZeroDivisionError: division by zero"
    assert first_lines[0] == "In your code:" and "graph_cases.py" in first_lines[1] and "1 / state" in first_lines[2]


def test_a_step_that_kills_its_process_three_times_fails_its_run_with_the_reason(case):
    run = case("crashing", {"value": signal.SIGSEGV}).wait("failed")
    assert run["error"] == "The same step ended its process 3 times. The agent's process was ended by SIGSEGV."
    assert run.logs("restart").count("goes on from its last checkpoint") == 2


def test_a_change_made_in_place_is_in_the_checkpoint(case):
    run = case("changed_in_place", {"value": []}).wait("finished")
    assert (run.state(1)["value"], run.state(2)["value"]) == ([], ["sneaked"])
    assert run.fork(2).wait("finished").output["seen"] == ["sneaked"]


def test_history_opens_when_a_node_wrote_what_its_state_rejects(case):
    run = case("rejected_by_its_state", {"n": 1}).wait("failed")
    assert run.state(2) == {"n": "many"}
    assert run.fork(2, {"op": "replace", "path": "/n", "value": 4}).wait("finished").output == {"n": 5}


def test_a_graph_that_turns_out_to_be_async_runs(case):
    assert (
        case("async_only_inside", {"messages": ["hi"]}).wait("finished").output["messages"][-1]["content"]
        == "You said: hi"
    )


def test_a_reply_is_stored_while_it_streams(product, tmp_path):
    run = product.start("chat", {"messages": [f"wait@{tmp_path}/go"]})
    until(lambda: product.sql("select 1 from runs_call where run_id = %s and partial = 'You said: '", run.id))
    (tmp_path / "go").touch()
    assert run.wait("finished").calls()[0]["status"] == "finished"


def test_storage_follows_what_changed(coder, product):
    make = "import numpy, pandas\ntable = pandas.DataFrame(numpy.random.rand(250_000, 2))\nn = 0"
    before = product.sql("select now()")[0][0]
    coder(make, *["n += 1"] * 5, "final_answer(n)").wait("finished")
    stored = product.sql("select sum(length(data)) from runs_blob where created_at > %s", before)[0][0]
    assert 4_000_000 < stored < 4_400_000
