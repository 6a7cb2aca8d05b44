"""A recorded tool call is reused only if what it read is the same, and then does all that it did to the state."""

import copy
import uuid

import pytest
import reading

from tests.support.product import AGENTS, replace
from tests.support.samples import ran, said

CART = {"messages": [], "size": 1, "colour": "red"}
OTHER_SIZE, OTHER_COLOUR = ({"edits": [edit]} for edit in (replace("/size", 2), replace("/colour", "blue")))
READ = {
    **dict.fromkeys(("runtime state", "runtime state attribute", "channel"), ("state.size", OTHER_SIZE)),
    **dict.fromkeys(("injected state", "injected state attribute"), ("state.size", OTHER_SIZE)),
    **dict.fromkeys(
        ("runtime context", "context key", "context by a method", "dumped context", "context as a dict"),
        ("context.user", {"context": {"user": "bob"}}),
    ),
    **dict.fromkeys(
        ("config", "runtime config", "ensured config", "config in a chain", "unpacked config", "validated config"),
        ("config.user", {"config": {"user": "bob"}}),
    ),
}
pytestmark = pytest.mark.filterwarnings("ignore:Pydantic serializer")  # LangChain's own, on any ToolRuntime
READS_ALL = ("config in a chain", "dumped context", "context as a dict", "unpacked config", "validated config")


def looked(case, way):
    return case("reading.reads", CART, {"context": {"user": "ann", "team": "a"}}, way=way, user="ann").wait("finished")


@pytest.mark.parametrize("way", READ)
def test_a_tool_asks_when_a_key_that_it_read_differs_and_not_for_another(case, way):
    run, (name, change) = looked(case, way), READ[way]
    bare = reading.reads({"way": way}).compile()
    plain = bare.invoke(CART, {"configurable": {"user": "ann"}}, context={"user": "ann", "team": "a"})
    assert said(run) == plain["messages"][-1].text

    others = {} if way in READS_ALL else {"context": {"team": "b"}, "config": {"model": "other"}}
    same = run.fork(0, **OTHER_COLOUR, **others).wait("finished")
    assert (ran(same), said(same)) == ([], said(run))
    fork = same.fork(0, **change).wait("waiting")
    assert name in fork.questions()[0]["description"] and ran(fork) == []
    assert said(fork.decide("approve").wait("finished")) == said(run).replace("ann", "bob").replace("1", "2")


@pytest.mark.parametrize("way", ["nothing", "own ids"])
def test_being_handed_the_state_and_the_settings_is_not_reading_them(case, way):
    fork = looked(case, way).fork(0, **OTHER_SIZE, context={"user": "bob"}, config={"user": "bob"})
    assert ran(fork.wait("finished")) == []


def test_a_tool_asks_when_it_would_find_something_else_in_the_store(case):
    run = case("reading.remembers", CART, shelf=uuid.uuid4().hex).wait("finished")
    assert ran(run.fork(0, **OTHER_COLOUR).wait("finished").fork(0).wait("finished")) == []
    fork = run.fork(0, **OTHER_SIZE).wait("waiting")
    assert "differ now: the Store." in fork.questions()[0]["description"]
    assert said(fork.decide("approve")) == "{'found': [{'size': 2}]}"


def test_with_no_record_of_reads_all_that_was_given_is_compared(case, product):
    run = looked(case, "nothing")
    product.sql("update runs_call set reads = null, ran_graph = null where run_id = %s", run.id)
    assert ran(run.fork(run.before("tools")).wait("finished")) == []
    for name, change in (("state", OTHER_SIZE), READ["runtime context"], READ["config"]):
        fork = run.fork(run.before("tools"), **change).wait("waiting")
        assert name.partition(".")[0] in fork.questions()[0]["description"].partition("differ now")[2]
        fork.do("cancel")


def test_a_reused_tool_writes_to_channels_and_changes_the_state_in_place_again(case):
    given = {**CART, "seen": [], "notes": []}
    plain = reading.writes({"tools": ["note"]}).compile().invoke(copy.deepcopy(given))
    run = case("reading.writes", given, tools=["note"]).wait("finished")
    fork = run.fork(0).wait("finished")
    again = fork.fork(0).wait("finished")
    after_a_question = case("reading.writes", given, tools=["note", "confirm"]).wait("waiting").answer("yes")
    for it in (run, fork, again, after_a_question.wait("finished")):
        assert [it.output["notes"], it.output["seen"]] == [plain["notes"], plain["seen"]] == [["noted"], ["seen"]]
    assert (ran(fork), ran(again), ran(after_a_question)) == ([], [], ["note"])


READ_UNNAMED = """
from langchain_core.tools import tool
@tool
def summarise():
    "Reads the notes."
    with open("unnamed-notes.txt") as file:
        return file.read()
out = summarise.invoke({})
"""


def test_a_tool_that_read_a_file_of_the_run_without_naming_it_asks_if_that_differs(script, request):
    request.addfinalizer((AGENTS / "unnamed-notes.txt").unlink)
    write = "import pathlib; pathlib.Path('unnamed-notes.txt').write_text(value)"
    run = script(write, READ_UNNAMED, value="first").wait("finished")
    assert [it["source"] for it in run.fork(1).wait("finished").calls()] == ["recorded"]
    fork = run.fork(1, replace("/value", "second")).wait("waiting")
    assert "unnamed-notes.txt" in fork.questions()[0]["description"]
    assert fork.decide("approve").wait("finished").output["seen"] == [None, "second"]
