"""The LangGraph Store travels in time."""

import json
import uuid

from tests.support.product import replace


def test_new_runs_share_a_store_and_forks_keep_their_own(case):
    shelf = uuid.uuid4().hex
    first = case("remembering", {"value": "a"}, shelf=shelf).wait("finished")
    second = case("remembering", {"value": "b"}, shelf=shelf).wait("finished")
    fork = first.fork(first.before("write"), replace("/value", "forked")).wait("finished")
    after = second.fork(second.before("read")).wait("finished")
    of_fork = fork.fork(fork.before("read")).wait("finished")
    third = case("remembering", {"value": "c"}, shelf=shelf).wait("finished")

    assert fork.output["seen"] == of_fork.output["seen"] == ["forked", "from the code"]
    assert second.output["seen"] == after.output["seen"] == ["a", "b", "from the code"]
    assert third.output["seen"] == ["a", "b", "c", "from the code"]


def test_the_store_can_be_read_as_of_any_checkpoint(case, product):
    shelf = uuid.uuid4().hex
    run = case("remembering", {"value": "a"}, shelf=shelf).wait("finished")
    case("remembering", {"value": "later"}, shelf=shelf).wait("finished")

    def on_shelf(number):
        items = product.items(f"{run.path}/checkpoints/{number}/store")
        return {item["key"]: item["value"]["text"] for item in items if item["namespace"] == [shelf]}

    assert (on_shelf(1), on_shelf(2)) == ({"from the code": "seed"}, {"from the code": "seed", "a": "a"})


def test_a_fork_in_a_nodes_second_subgraph_has_only_the_first_ones_work(case, product):
    parent = case("subgraph_cases.writes_in_two_subgraphs", {"trail": []}, shelf=uuid.uuid4().hex).wait("finished")
    at = parent.before("write", 1)
    assert parent.fork(at).wait("finished").output == parent.output == {"trail": [0, 1]}
    with product.signed_in() as pages:
        form = {"at": at, "config-json": json.dumps(parent["config"])}
        panel = pages.post(f"{parent.path}/preview/", data=form).text
    assert "call 1" in panel and "call 0" not in panel


def test_an_item_that_cannot_be_restored_stops_no_later_run(case):
    case("replaying.new_ids", {"messages": ["hi"]}, tool="quote", item="tenant-secret", token="tenant-secret").wait(
        "finished"
    )
    later = case("replaying.new_ids", {"messages": ["hi"]}, tool="quote", item="other").wait("finished")
    assert "config.configurable.token" in later.logs("note")
