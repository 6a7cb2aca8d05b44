"""Seeded property tests: values through the store, and patches against a reference."""

import asyncio
import copy
import functools
import json

import jsonpatch
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage
from langgraph.checkpoint.conformance import checkpointer_test, validate

from forkpoint import pointers
from forkpoint.edits import json_patch, operations
from forkpoint.errors import EditError
from forkpoint.integrations.langgraph.saver import GraphSaver
from forkpoint.store.postgres.connection import Database
from forkpoint.store.postgres.saver import CellSaver
from forkpoint.values import diff
from tests.support.product import replace
from tests.support.strategies import VALUES

JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-5, 5) | st.sampled_from(["", "a", "b"]),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["a", "b", "~/", "0"]), inner, max_size=3)
    ),
    max_leaves=10,
)


@pytest.fixture(scope="module")
def database(product):
    opened = Database(product.database)
    with opened.connection:
        yield opened


def through_the_store(database, product, value):
    with database.transaction():
        cell = database.codec.encoder().exact(value)
    reader = Database(product.database)
    with reader.connection:
        return reader.codec.decode(cell), reader.codec.read(cell).json()


@settings(max_examples=200)
@given(VALUES)
def test_a_value_comes_back_equal_with_its_types(database, product, value):
    restored, shown = through_the_store(database, product, value)
    assert ascii(restored) == ascii(value)
    assert json.dumps(shown, allow_nan=False) == json.dumps(database.codec.look(value))


@pytest.mark.parametrize("length", [0, 32, 33, 1024, 1025, 40_000])
def test_a_long_list_reads_whole_and_in_slices(database, product, length):
    items = list(range(length))
    assert through_the_store(database, product, items) == (items, items)
    value = database.codec.read(database.codec.encoder().exact(items))
    assert [item.scalar for _, item in value.entries(length // 3, length // 3 + 40)] == items[
        length // 3 : length // 3 + 40
    ]


def test_cycles_deep_nesting_and_huge_integers_come_back(database, product):
    cycle = {"name": "loop"}
    cycle["inside"] = [cycle]
    deep = functools.reduce(lambda inner, _: [inner], range(150), [])
    restored, shown = through_the_store(database, product, [cycle, deep, 10**5000])
    assert restored[0]["inside"][0] is restored[0] and restored[1:] == [deep, 10**5000]
    assert shown[0]["name"] == "loop"


@settings(max_examples=100)
@given(VALUES)
def test_replacing_a_value_with_what_it_shows_changes_nothing(database, value):
    state = {"value": [value, "beside"]}
    edit = replace("/value", [*reversed(database.codec.look(state["value"]))])
    json_patch.apply(state, operations.parse([edit]), {}, database.codec.look)
    assert ascii(state["value"]) == ascii(["beside", value])


def places(value, path=()):
    yield pointers.join(path)
    parts = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    yield from (pointers.join([*path, key]) for key in ("-", "a", "1"))
    for key, item in parts:
        yield from places(item, (*path, key))


@settings(max_examples=400)
@given(JSON, st.data())
def test_a_patch_on_plain_json_does_what_the_reference_does(database, value, data):
    state = {"value": value}
    place = st.sampled_from(list(places(value, ("value",))))
    edit = data.draw(
        st.fixed_dictionaries(
            {
                "op": st.sampled_from(["add", "replace", "remove", "move", "copy"]),
                "path": place,
                "from": place,
                "value": JSON,
            }
        )
    )
    try:
        expected = json.dumps(jsonpatch.apply_patch(copy.deepcopy(state), [edit]))
    except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError):
        expected = None
    try:
        json_patch.apply(state, operations.parse([edit]), {}, database.codec.look)
    except EditError as error:
        assert expected is None or "into itself" in str(error)
    else:
        assert expected is not None and state == json.loads(expected)


@settings(max_examples=200)
@given(JSON, JSON)
def test_two_values_have_changes_exactly_when_they_differ(database, old, new):
    found = list(diff.changes(*(database.codec.read(database.codec.encoder().exact(value)) for value in (old, new))))
    assert bool(found) == (json.dumps(old, sort_keys=True) != json.dumps(new, sort_keys=True))


def test_changes_to_a_conversation_follow_the_ids_of_its_messages(database):
    old = [AIMessage(text, id=text) for text in "abcd"]
    sides = (
        database.codec.read(database.codec.encoder().exact(value))
        for value in (old, [old[1], AIMessage("edited", id="d")])
    )
    found = [(change.path, bool(change.old), bool(change.new)) for change in diff.changes(*sides)]
    assert found == [(("0",), True, False), (("2",), True, False), (("1", "content"), True, True)]


def test_the_saver_passes_langgraphs_conformance_suite(database):
    @checkpointer_test(name="CellSaver")
    async def saver():
        yield GraphSaver(CellSaver(database))

    report = asyncio.run(validate(saver))
    offered = {name: result for name, result in report.results.items() if result.detected}
    assert {name: result.failures for name, result in offered.items() if not result.passed} == {}
    assert offered.keys() == {"put", "put_writes", "get_tuple", "list", "delete_thread"}


@pytest.mark.parametrize(
    "change",
    [
        lambda items: items[3].tool_calls[0]["args"].update(n=True),
        lambda items: items[3].tool_calls[0]["args"].update(m=items[3].tool_calls[0]["args"].pop("n")),
        lambda items: setattr(items[35], "content", "new"),
        lambda items: items[0].additional_kwargs.update(seen=items[1].additional_kwargs.pop("seen")),
        lambda items: items[40]["bytes"].append(1),
        lambda items: items.insert(5, items.pop(6)),
    ],
    ids=["1 to true", "a key renamed", "an attribute", "moved next door", "inside a pickle", "reordered"],
)
def test_a_change_made_in_place_is_seen_in_a_list_that_was_encoded_before(database, change):
    calls = [{"name": "add", "args": {"n": 1}, "id": "call"}]
    items = [
        AIMessage(str(at), tool_calls=copy.deepcopy(calls), additional_kwargs={"seen": at} if at else {})
        for at in range(40)
    ]
    items.append({"bytes": bytearray()})
    before = database.codec.encoder().exact(items)
    assert database.codec.encoder().exact(items) == before
    change(items)
    assert before != database.codec.encoder().exact(items) == database.codec.encoder().exact(copy.deepcopy(items))
