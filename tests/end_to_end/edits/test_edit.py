"""An edit gives real objects of the right types, or is refused with its path and the reason."""

import pytest

from tests.support.product import add, remove, replace


@pytest.fixture(scope="module")
def typed(product):
    return product.finished("case", config={"case": "typed"})


def seen(run, *edits):
    return run.fork(run.before("look"), *edits).wait("finished").output["seen"]


def test_unedited_values_keep_their_types(typed):
    assert seen(typed, replace("/ratio", 0.25)) == {**typed.output["seen"], "ratio": "0.25"}


def test_state_is_plain_json_where_it_can_be(typed):
    state = typed.state(2)
    assert state["line"] == {"$type": "Line", "colour": {"$type": "Colour", "value": "red"}, "count": 1}
    assert (state["tags"], state["pair"], state["by_number"]) == (["a"], [1, "a"], {"1": "one"})
    assert state["odd"][:5] == [
        "\0",
        {"$type": "float", "value": "nan"},
        {"$type": "float", "value": "inf"},
        "\ud800",
        2**100,
    ]


def test_replacing_the_whole_state_with_what_it_shows_changes_only_what_differs(typed):
    state = typed.state(2)
    state["odd"].reverse()
    state["box"]["side"] = 9
    after = seen(typed, replace("", state))
    assert after.pop("box") == "Box(side=9, made=datetime.date(2024, 1, 2))"
    assert after.pop("odd") == ascii([{(1, 2): None}, b"\xff", 2**100, "\ud800", float("inf"), float("nan"), "\0"])
    assert after.items() <= typed.output["seen"].items()


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (replace("/line", {"colour": "blue", "count": 2}), "Line(colour=<Colour.BLUE: 'blue'>, count=2)"),
        (replace("/line/colour", "blue"), "Line(colour=<Colour.BLUE: 'blue'>, count=1)"),
        (replace("/line/colour/value", "blue"), "Line(colour=<Colour.BLUE: 'blue'>, count=1)"),
        (add("/lines/-", {"colour": "red"}), "[Line(colour=<Colour.RED: 'red'>, count=1)]"),
        ({"op": "copy", "from": "/line", "path": "/lines/0"}, "[Line(colour=<Colour.RED: 'red'>, count=1)]"),
        (add("/unset", {"colour": "red"}), "Line(colour=<Colour.RED: 'red'>, count=1)"),
        (replace("/box", {"side": 3, "made": "2025-05-06"}), "Box(side=3, made=datetime.date(2025, 5, 6))"),
        (replace("/box/side", 4), "Box(side=4, made=datetime.date(2024, 1, 2))"),
        (replace("/day", "2025-05-06"), "datetime.date(2025, 5, 6)"),
        (replace("/price", 2.25), "Decimal('2.25')"),
        (replace("/price/value", "3.10"), "Decimal('3.10')"),
        (replace("/tags", ["b"]), "{'b'}"),
        (remove("/tags/0"), "set()"),
        (replace("/pair/0", 7), "(7, 'a')"),
        (add("/by_number/2", "two"), "{1: 'one', 2: 'two'}"),
        (replace("/tally/b", 5), "Counter({'b': 5, 'a': 2})"),
        (replace("/ratio", 2), "2.0"),
        (add("/mistyped/-", "nor this"), "['not a number', 'nor this']"),
        (replace("/odd", {"$type": "float", "value": "-inf"}), "-inf"),
    ],
    ids=lambda value: f"{value['op']} {value['path']}" if isinstance(value, dict) else "",
)
def test_a_new_value_takes_the_type_of_its_place(typed, edit, expected):
    assert seen(typed, edit)[edit["path"].split("/")[1]] == expected


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (replace("/lien", 1), "there is no 'lien' there. Did you mean 'line'"),
        (add("/nothing", 1), "the graph's state has no 'nothing'"),
        (replace("/lines/0", {}), "the list has 0 items"),
        (replace("/pair/x", 1), "'x' is not a position"),
        (replace("/ratio/x", 1), "has no parts"),
        (replace("/ratio", "half"), 'holds float, not "half"'),
        (replace("/size", "medium"), "'small' or 'large'"),
        (replace("/line/count", 0), "greater than 0"),
        (replace("/line/count", None), "valid integer"),
        (replace("/line/colour", "green"), "Choose from 'red', 'blue'"),
        (add("/line/size", 1), "Line has no field 'size'"),
        (remove("/line/count"), "must keep its 'count'"),
        (replace("/day", "yesterday"), "is not a valid date"),
        (replace("/odd", {"$type": "Popen", "args": "ls"}), "no class 'Popen' belongs here"),
        (remove("/mistyped"), "has a reducer"),
        ({"op": "test", "path": "/ratio", "value": 1}, "the value there is 0.5"),
        ({"op": "move", "from": "/line", "path": "/line/count"}, "cannot move into itself"),
        ({"op": "swap", "path": "/ratio"}, "is not an op"),
        ({"op": "add", "path": "/ratio"}, "needs a 'value'"),
    ],
    ids=lambda value: f"{value['op']} {value['path']}" if isinstance(value, dict) else "",
)
def test_an_edit_that_does_not_apply_is_refused_and_stores_nothing(typed, product, edit, reason):
    now = product.sql("select now()")[0][0]  # older values may be swept meanwhile
    tables = ("runs_run", f"runs_blob where created_at > '{now}'", "runs_check", "checkpoints")
    before = [product.sql(f"select count(*) from {table}") for table in tables]
    detail = typed.refusal(2, replace("/size", "large"), edit)
    assert edit["path"] in detail and reason in detail
    assert [product.sql(f"select count(*) from {table}") for table in tables] == before


def test_messages_given_as_json_become_messages(case):
    parent = case("conversation", {"messages": ["hi"]}).wait("finished")
    edits = [
        add("/messages/-", {"type": "human", "content": "typed"}),
        add("/messages/0", {"role": "system", "content": "be brief"}),
        add("/messages/-", {"$type": "ToolMessage", "content": "42", "tool_call_id": "c"}),
        replace("/messages/2/content", "howdy"),
        remove("/messages/1"),
    ]
    fork = parent.fork(parent.before("describe"), *edits).wait("finished")
    assert (
        fork.output["messages"][-1]["content"]
        == "SystemMessage:be brief AIMessage:howdy HumanMessage:typed ToolMessage:42"
    )
    assert "a message looks like" in parent.refusal(2, add("/messages/-", {"text": "no role"}))


def test_what_cannot_be_saved_is_named_and_raises_only_if_used(case):
    parent = case("unsaveable").wait("finished")
    lost = [{"path": "/value/lock", "type": "lock"}]
    assert parent.checkpoint(2)["lost"] == parent.preview(2)["lost"] == lost
    assert parent.fork(2, replace("/value/name", "edited")).wait("finished").output["seen"] == "edited"
    assert "This lock could not be restored" in parent.fork(2, add("/other", True)).wait("failed")["error"]
    assert parent.preview(2, remove("/value/lock"))["lost"] == []


def test_a_cell_of_a_dataframe_can_be_edited(case):
    parent = case("rich").wait("finished")
    assert parent.fork(2, replace("/value/table/rows/1/1", 10)).wait("finished").output["seen"] == 13
    assert "cannot be edited in parts" in parent.refusal(2, replace("/value/table/shape/0", 1))
