"""What LangGraph's server supplies to a project's graphs. The expected values are those of `langgraph dev`."""

import subprocess
import uuid

import pytest

from tests.support.product import AGENTS, FORKPOINT, Product, environment

PROJECT = AGENTS / "served_project"
FILES = (f"{PROJECT}/served.py:{name}" for name in ("settings", "with_default", "supplied"))
TEXTS = {"job": "works as a plumber", "food": "loves pizza", "again": "works as a plumber"}
RECALLED = {"best": ["loves pizza"], "keys": ["job", "food", "again"]}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Product(PROJECT, *FILES, data=tmp_path_factory.mktemp("served") / "data") as product:
        yield product


def every_fork(run):
    return [run.fork(row["number"]).wait("finished") for row in run.checkpoints()]


@pytest.mark.parametrize("name", ["memory", "own-store"])
def test_search_is_semantic_in_a_run_in_its_forks_and_in_a_later_run(served, name):
    shelf = uuid.uuid4().hex
    run = served.finished(name, {"shelf": shelf, "texts": TEXTS})
    later = served.finished(name, {"shelf": shelf, "texts": {}})
    assert [it.output["out"] for it in (run, later, *every_fork(run))] == [RECALLED] * 6


def test_a_run_embeds_only_the_stored_items_that_it_searches(served):
    served.finished("memory", {"shelf": "first", "texts": TEXTS})
    run = served.finished("memory", {"shelf": "second", "texts": {"pet": "has a cat"}})
    assert "has a cat" in run.logs() and "plumber" not in run.logs()


@pytest.mark.parametrize("side", ["context", "config"])
def test_context_and_configurable_are_mirrored(served, side):
    out = served.finished("settings", **{side: {"model": "big"}}).output["out"]
    assert (out["context"], out["configurable"]["model"]) == ({"model": "big"}, "big")
    assert served.finished("untyped", **{side: {"model": "big"}}).output["out"]["context"] == {"model": "big"}
    assert served.finished("with-default", **{side: {"model": "big"}}).output["out"] == "big"


def test_a_key_that_the_context_lacks_stays_only_if_it_was_given_in_config(served):
    kept = served.finished("settings", config={"other": 1})
    assert (kept.output["out"]["configurable"]["other"], kept["warnings"]) == (1, [])
    dropped = served.finished("settings", context={"other": 1})
    assert dropped.output["out"]["context"] == {"model": "default"}
    assert "other" not in dropped.output["out"]["configurable"] and "has no 'other'" in dropped["warnings"][0]


@pytest.mark.parametrize("started", [["context"], ["config"], ["context", "config"]])
@pytest.mark.parametrize("changed", ["context", "config"])
def test_a_fork_that_changes_one_side_changes_both(served, started, changed):
    run = served.finished("settings", **{side: {"model": "big"} for side in started})
    out = run.fork(1, **{changed: {"model": "small"}}).wait("finished").output["out"]
    assert (out["context"], out["configurable"]["model"]) == ({"model": "small"}, "small")


def test_a_file_target_gets_what_the_bare_library_gives(served):
    run = served.finished("served.settings", config={"model": "big"})
    assert run.output["out"]["context"] == {"model": "default"}
    assert run.output["out"]["configurable"] == {"model": "big", "thread_id": run.id}
    assert served.finished("with_default", config={"model": "big"}).output["out"] is None


def test_the_servers_ids_are_the_same_in_a_family_but_for_the_runs_own(served):
    run = served.finished("untyped")
    assistant = str(uuid.uuid5(uuid.UUID("6ba7b821-9dad-11d1-80b4-00c04fd430c8"), "untyped"))
    for it in (run, run.fork(1).wait("finished")):
        assert it.output["out"] == {
            "context": None,
            "info": [assistant, "untyped"],
            "metadata": assistant,
            "configurable": {
                "assistant_id": assistant,
                "graph_id": "untyped",
                "run_id": it.id,
                "thread_id": run.id,
                "user_id": "",
                "langgraph_auth_user": None,
                "langgraph_auth_user_id": "",
                "langgraph_auth_permissions": [],
            },
        }


def test_a_later_turn_has_another_run_id_and_a_replay_has_the_recorded_ones(served):
    run = served.finished("talk", {"messages": ["one"]})
    run.do("continue", {"input": {"messages": ["two"]}}).wait("finished")
    one, first, two, second = (message["content"] for message in run.output["messages"])
    assert (one, first, two) == ("one", run.id, "two") and uuid.UUID(second) != uuid.UUID(first)
    command = [*FORKPOINT, "replay", run.id, f"--data={served.data}"]
    assert subprocess.check_output(command, env=environment(), text=True).startswith("The same")


def test_a_factory_gets_the_store_as_it_was_when_the_turn_began(served):
    config = {"shelf": uuid.uuid4().hex}
    first, second = (served.finished("visits", config=config) for _ in range(2))
    assert (first.output["out"], second.output["out"]) == ([0, 10], [10, 110])
    assert [fork.output["out"] for fork in every_fork(second)] == [[10, 110]] * 4
    second.do("continue", {"input": {}}).wait("finished")
    assert second.output["out"] == second.fork(second.before("report", 1)).wait("finished").output["out"] == [110, 1110]
    assert first.fork(2).wait("finished").fork(2).wait("finished").output["out"] == [0, 10]


@pytest.mark.parametrize("name", ["supplied", "served.supplied"])
def test_a_factory_that_takes_a_checkpointer_and_a_store_gets_forkpoints(served, name):
    run = served.finished(name, {"shelf": uuid.uuid4().hex})
    assert run.steps() == ["call/keep", "call/read", "call", "finish"]
    assert {tuple(it.output["out"]) for it in (run, *every_fork(run))} == {(1, 1, "aside")}
    assert run.preview(run.before("read"))["next"] == ["read"]


def test_the_agents_page_names_each_ignored_key(served):
    served.finished("untyped")
    with served.signed_in() as pages:
        page = pages.get("/agents/").text
    assert "ignores these keys of langgraph.json: graphs.supplied.version, store.ttl, auth, python_version." in page
