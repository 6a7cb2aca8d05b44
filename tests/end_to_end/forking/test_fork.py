"""Forks of graphs: where from, what they inherit, and what runs."""

import uuid

import pytest

from tests.support.product import add, replace, until


def test_a_fork_inherits_the_past_and_counts_on(product):
    parent = product.finished("counter", {"to": 3})
    fork = parent.fork(2, replace("/n", 2)).wait("finished")
    assert fork["parent"] == {"run": parent.id, "checkpoint": 2}
    assert [(row["number"], row["inherited"]) for row in fork.checkpoints()] == [
        (0, True),
        (1, True),
        (2, False),
        (3, False),
        (4, False),
    ]
    assert (fork.state(1), fork.state(2)["n"], parent.state(2)["n"], fork.logs()) == (
        parent.state(1),
        2,
        1,
        "counting 3\n",
    )


def test_a_fork_can_be_forked_at_its_own_and_its_inherited_checkpoints(product):
    fork = product.finished("counter", {"to": 3}).fork(3, replace("/to", 5)).wait("finished")
    own, inherited = fork.fork(3, replace("/n", 3)).wait("finished"), fork.fork(2).wait("finished")
    assert (own.output, inherited.output) == ({"n": 5, "to": 5}, {"n": 3, "to": 3})
    assert inherited["parent"] == {"run": fork.id, "checkpoint": 2}
    assert [row["number"] for row in inherited.checkpoints()] == list(range(6))


def test_a_run_that_is_still_going_can_be_forked(product, tmp_path):
    parent = product.start("counter", {"to": 1, "gates": str(tmp_path)})
    until(lambda: "counting 1" in parent.logs())
    assert parent.fork(1, replace("/gates", ""), replace("/to", 2)).wait("finished").output["n"] == 2
    assert parent.read()["status"] == "running"
    (tmp_path / "1").touch()
    assert parent.wait("finished").output["n"] == 1


def test_a_failed_run_can_be_forked(case):
    parent = case("noisy", {"other": 0}).wait("failed")
    assert parent.fork(parent.before("divide"), replace("/other", 4)).wait("finished").output["seen"] == 0.25


def test_a_fork_can_start_paused(product):
    fork = product.finished("counter").fork(2, paused=True)
    assert fork["status"] == "paused" and fork.checkpoints()[-1]["number"] == 2
    assert fork.do("step").wait("paused").checkpoints()[-1]["number"] == 3


def test_an_edit_at_checkpoint_0_changes_the_input(product):
    parent = product.finished("counter", {"to": 1})
    assert parent.fork(0, replace("/to", 4), add("/n", 2)).wait("finished").logs() == "counting 3\ncounting 4\n"


def test_an_edit_bypasses_an_appending_reducer(product):
    parent = product.finished("graph", {"trail": ["x", "y"]}, config={"shape": "command_goto"})
    edits = {"op": "remove", "path": "/trail/0"}, {"op": "move", "from": "/trail/1", "path": "/trail/0"}
    assert parent.fork(parent.before("c"), *edits).wait("finished").output == {"trail": ["a", "y", "c"]}


def test_a_fork_hits_the_recursion_limit_where_its_parent_did(case):
    parent = case("endless", {"trail": []}, recursion_limit=5).wait("failed")
    fork, raised = parent.fork(3).wait("failed"), parent.fork(3, config={"recursion_limit": 8}).wait("failed")
    assert "Recursion limit of 5" in fork["error"]
    assert len(fork.checkpoints()) == len(parent.checkpoints()) == len(raised.checkpoints()) - 3


def test_a_family_sees_one_thread_id(case):
    for settings in ({}, {"thread_id": "ticket-7"}):
        parent = case("settings_seen", **settings).wait("finished")
        assert (
            parent.fork(1).wait("finished").output["seen"][0]
            == parent.output["seen"][0]
            == settings.get("thread_id", parent.id)
        )


def test_a_fork_inherits_config_and_context_and_can_change_them(case):
    parent = case("settings_seen", options={"context": {"tone": "warm"}}, user="u1").wait("finished")
    changed = parent.fork(1, config={"configurable": {"user": "u2"}}, context={"tone": "curt"})
    assert parent.fork(1).wait("finished").output["seen"][1:3] == ["u1", "warm"]
    assert changed.wait("finished").output["seen"][1:3] == ["u2", "curt"]


def test_a_pending_tool_call_follows_an_edit_to_its_message(product):
    parent = product.finished("graph", {"messages": ["hi"]}, config={"shape": "agent_with_middleware"})
    at, calls = parent.before("tools"), "/messages/1/tool_calls"
    extra = {"name": "stamp", "args": {"text": "three"}, "id": "new", "type": "tool_call"}
    fork = parent.fork(
        at, replace(f"{calls}/0/args/text", "uno"), {"op": "remove", "path": f"{calls}/1"}, add(f"{calls}/-", extra)
    )
    for _ in range(2):
        fork.wait("waiting").decide("approve")
    assert sorted(call["name"] for call in fork.wait("finished").calls()) == ["fake chat", "stamp", "stamp"]
    assert fork.output["messages"][-1]["content"] == "You said: hi | stamped uno | stamped three"


def test_the_same_nodes_run_next_unless_the_fork_routes_again(case):
    parent = case("routed", {"value": 1}).wait("finished")
    at, edit = parent.before("low"), replace("/value", 99)
    assert parent.preview(at, replace("/value", 2))["rerouted"] is None
    assert (parent.preview(at, edit)["next"], sorted(parent.preview(at, edit)["rerouted"])) == (
        ["always", "low"],
        ["always", "high"],
    )
    assert parent.fork(at, edit).wait("finished").output["seen"] == "low"
    again = parent.fork(at, edit, reroute=True).wait("finished")
    assert (again.output["seen"], sorted(again.steps())) == ("high", ["always", "high"])


def test_routing_again_can_revive_a_run_that_had_ended(product):
    parent = product.finished("graph", {"trail": []}, config={"shape": "looping"})
    fork = parent.fork(parent.checkpoints()[-1]["number"], replace("/trail", ["again"]), reroute=True)
    assert fork.wait("finished").steps() == ["again", "again"]


def test_sends_keep_their_arguments_unless_the_fork_routes_again(case):
    parent = case("mapped", {"jobs": ["a", "b"]}).wait("finished")
    edit = replace("/jobs", ["x", "y", "z"])
    preview = parent.preview(1, edit)
    assert preview["rerouted"] == ["work"] * 3 and "was sent its own arguments" in preview["warnings"][0]
    assert parent.fork(1, edit).wait("finished").output["trail"] == ["A", "B"]
    assert parent.fork(1, edit, reroute=True).wait("finished").output["trail"] == ["X", "Y", "Z"]


def test_a_preview_never_calls_a_model(case):
    parent = case("routed", {"value": 1, "other": "ask the model"}).wait("finished")
    assert "Routing calls a model" in parent.preview(2, replace("/value", 99))["warnings"][0]


def test_a_sibling_that_finished_keeps_its_result_and_one_that_had_not_runs(case, tmp_path):
    parent = case("subgraph_cases.slow_beside_a_subgraph", {"trail": []}, gate=str(tmp_path / tmp_path.parent.name))
    until(lambda: "inner/c" in parent.steps())
    early = parent.fork(parent.before("c"))
    (tmp_path / tmp_path.parent.name).touch()
    parent.wait("finished")
    late = parent.fork(parent.before("c")).wait("finished")
    assert parent.preview(parent.before("c"))["kept"] == ["slow"]
    assert early.wait("finished").output == late.output == parent.output == {"trail": ["b", "c", "slow", 1]}
    assert ("ran slow" in early.logs(), "ran slow" in late.logs()) == (True, False)


def test_a_fork_fails_rather_than_lose_its_edit(case, tmp_path):
    parent = case("subgraph_cases.wavering", {"trail": []}, skip=str(tmp_path / "skip")).wait("finished")
    (tmp_path / "skip").touch()
    assert (
        "without calling the same subgraph"
        in parent.fork(parent.before("c"), add("/trail/-", "x")).wait("failed")["error"]
    )


def test_a_finished_tool_call_is_not_made_again_when_its_arguments_come_out_differently(case):
    parent = case("subgraph_cases.unrepeatable_call", {"trail": []}).wait("finished")
    fork = parent.fork(parent.before("c")).wait("finished")
    assert fork.output == parent.output and "ran stamp" not in fork.logs()
    assert "with other arguments" in fork.logs("note")


def test_what_a_node_did_before_a_subgraph_happens_once(case):
    parent = case("subgraph_cases.effects_before_a_subgraph", {"trail": []}, shelf=uuid.uuid4().hex).wait("finished")
    fork = parent.fork(parent.before("b")).wait("finished")
    again = fork.fork(fork.before("c")).wait("finished")
    assert again.output == fork.output == parent.output
    assert parent.output["trail"][2:] == ["lamp", "tax", "no answer from the bank", 1, 2]
    assert "ran pay" not in fork.logs() + again.logs()
    assert [(call["source"], call["status"]) for call in fork.calls()] == [("recorded", "failed")]


@pytest.mark.parametrize("nested", [False, True])
def test_an_answer_given_beside_and_after_the_fork_point_is_asked_for_again(case, nested):
    parent = (
        case("subgraph_cases.asking_beside_a_subgraph", {"trail": []}, nested=nested)
        .wait("waiting")
        .answer("yes")
        .wait("finished")
    )
    fork = parent.fork(parent.before("c")).wait("waiting").answer("no").wait("finished")
    assert fork.output["trail"] == ["no" if item == "yes" else item for item in parent.output["trail"]]


def test_a_call_that_began_after_the_fork_point_never_takes_the_forked_calls_state(case):
    parent = case("subgraph_cases.threads_in_turn", {"trail": []}, order="xy").wait("finished")
    fork = parent.fork(parent.before("c"), add("/trail/-", "edit"), config={"order": "yx"})
    assert fork.wait("finished").output["trail"] == ["x", "b", "edit", "c", "y", "b", "c"]


def test_a_fork_fails_if_it_finds_that_two_calls_were_mixed_up(case):
    parent = case("subgraph_cases.threads_in_turn", {"trail": []}, options={"breakpoints": ["c"]}, order="xy").wait(
        "paused"
    )
    parent.product.ask("PUT", f"{parent.path}/breakpoints", {"breakpoints": []})
    assert "started in another order" in parent.fork(parent.before("c"), config={"order": "yx"}).wait("failed")["error"]


def test_the_preview_says_when_a_node_chose_what_runs_next(product):
    parent = product.finished("graph", {"trail": []}, config={"shape": "command_goto"})
    notes = [parent.preview(number, add("/trail/-", "x"))["warnings"] for number in range(4)]
    assert [bool(found) for found in notes] == [False, False, True, False] and "a chose c with a Command" in notes[2][0]


def test_deleting_a_run_leaves_its_forks_whole_and_goes_with_the_last(product):
    parent = product.finished("counter")
    fork, state = parent.fork(3).wait("finished"), parent.state(2)
    product.ask("DELETE", parent.path, expect=204)
    product.ask("GET", parent.path, expect=404)
    again = fork.fork(2).wait("finished")
    assert (fork.state(2), again.output["n"]) == (state, 3)
    for run in (fork, again):
        product.ask("DELETE", run.path, expect=204)
    assert not any(parent.stored().values()) and not any(fork.stored().values())
