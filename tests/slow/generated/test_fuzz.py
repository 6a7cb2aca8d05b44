"""Our readers give a value or one of our errors, whatever they are fed. FUZZ_EXAMPLES makes it a long, unseeded run."""

import base64
import collections
import contextlib
import dataclasses
import datetime
import decimal
import json
import os
import uuid

import numpy
import ormsgpack
import pandas
import pytest
from graph_cases import Box, Colour, Line
from hypothesis import example, given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from forkpoint import pointers
from forkpoint.edits import json_patch, operations
from forkpoint.errors import ForkpointError
from forkpoint.hosting.projects import targets
from forkpoint.hosting.thread_import.instance_builder import InstanceBuilder
from forkpoint.hosting.thread_import.safe_deserializer import SafeDeserializer
from forkpoint.values import diff, encoder
from forkpoint.values.blobs import Blobs
from forkpoint.values.cells import Cells
from forkpoint.values.comparison import ValueComparer
from forkpoint.values.decoder import Decoder
from forkpoint.values.encoder import Encoder
from forkpoint.values.occurrences import OccurrenceFinder
from forkpoint.values.stored_value import Value
from tests.support.strategies import TEXT, VALUES

LONG = int(os.environ.get("FUZZ_EXAMPLES", 0))
fuzzed = settings(max_examples=LONG or 25, derandomize=not LONG)

# What the format itself uses, as a user's own keys and strings.
WORDS = st.sampled_from(["#", "pages", "count", "list", "dict", "pickle", "held", "secret", "lost", "$type", "id", ""])
TYPES = st.sampled_from(["Line", "Box", "Colour", "AIMessage", "float", "bytes", "date", "DataFrame", "set", "nothing"])


def json_of(strings, keys):
    scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | strings
    return st.recursive(scalars, lambda it: st.lists(it, max_size=4) | st.dictionaries(keys, it, max_size=4))


class Store:
    """Blobs that are never committed need no connection."""

    def __init__(self):
        self.blobs, self.fetched = Blobs(lambda keys, new: {}), 0

    def fetch(self, keys):
        self.fetched += len(keys)
        return self.blobs.fetch(keys)

    def shown(self, value):
        return Value.parse(Encoder(self.blobs).exact(value), Cells(self.fetch))

    def look(self, value):
        return self.shown(value).json()

    def restored(self, value):
        return Decoder(self.blobs).decode(self.shown(value).text)


@fuzzed
@given(*[VALUES | json_of(WORDS, WORDS)] * 2, st.lists(WORDS | st.integers(-1, 40).map(str) | TEXT, max_size=3))
def test_every_reader_takes_every_stored_value(first, second, path):
    store = Store()
    old, new = store.shown(first), store.shown(second)
    assert ascii(store.restored(first)) == ascii(first)
    is_same = json.dumps(old.json(), sort_keys=True) == json.dumps(new.json(), sort_keys=True)
    assert is_same == (not list(diff.changes(old, new)))
    assert not (is_same and list(ValueComparer().differences(old, new)))
    assert OccurrenceFinder("", Cells(store.fetch)).in_cell(old.cell).holders >= (old.kind == "scalar")
    if part := old.at(pointers.join(path)):
        json.dumps(part.json(), allow_nan=False)


@fuzzed
@given(st.sampled_from([0, 31, 32, 33, 1024, 1030, 6000]), st.data())
def test_the_changes_of_a_long_list_turn_it_into_the_new_one(length, data):
    store, old = Store(), list(range(length))
    new, places = list(old), st.integers(0, length)
    for at, removed, added in data.draw(
        st.lists(st.tuples(places, st.integers(0, 40), st.integers(0, 40)), max_size=2)
    ):
        new[at : at + removed] = [-at - n - 1 for n in range(added)]
    found = list(diff.changes(store.shown(tuple(old)), store.shown(tuple(new))))
    gone = {change.old.scalar for change in found if change.old}
    rebuilt = [item for item in old if item not in gone]
    for change in (change for change in found if change.new):
        rebuilt.insert(int(change.path[0]), change.new.scalar)
    assert rebuilt == new


def test_a_change_to_a_long_list_reads_few_of_its_pages():
    store, old = Store(), tuple(range(100_000))
    new = (*old[:50_000], -1, *old[50_001:], -2)
    assert [it.path for it in diff.changes(store.shown(old), store.shown(new))] == [("50000",), ("100000",)]
    assert store.fetched < 250  # of 6,400


def test_a_text_that_is_too_long_to_show_is_still_restored(monkeypatch):
    monkeypatch.setattr(encoder, "LONGEST_TEXT", 1000)
    store, value = Store(), ["a" * 1001, "é" * 500, b"b" * 900]
    assert store.restored(value) == value
    assert json.dumps(store.look(value)).count("too large to show") == 3


def typed_state():
    return {
        "line": Line(colour=Colour("red"), count=1),
        "box": Box(1, datetime.date(2024, 1, 2)),
        "messages": [HumanMessage("a", id="1"), AIMessage("b", id="2")],
        "odd": [{1}, (1, "a"), {1: "one"}, b"\xff", decimal.Decimal(1), uuid.UUID(int=1), collections.deque([1])],
        "tables": [pandas.DataFrame({"a": [1, 2]}), numpy.arange(3)],
    }


def places(value, path=()):
    yield pointers.join(path)
    for key, part in value.entries():
        yield from places(part, (*path, key))


PLACES = st.sampled_from(list(places(Store().shown(typed_state()))))
PATHS = PLACES | st.builds("{}/{}".format, PLACES, st.sampled_from(["-", "-1", "9" * 5000, "٣", "~", "$type"]) | TEXT)
FIELDS = st.sampled_from(["$type", "value", "base64", "content", "type", "role", "rows", "count", "side"])
EDIT = st.fixed_dictionaries(
    {
        "op": st.sampled_from(["add", "replace", "remove", "move", "copy", "test"]),
        "path": PATHS,
        "from": PATHS,
        "value": json_of(TYPES | TEXT, FIELDS),
    }
)


@fuzzed
@given(st.lists(EDIT, max_size=3) | json_of(TEXT, st.sampled_from(["op", "path", "from", "value"])))
def test_an_edit_applies_and_can_be_stored_or_is_refused(edits):
    store, state = Store(), typed_state()
    try:
        json_patch.apply(state, operations.parse(edits), {"line": Line, "box": Box}, store.look)
    except ForkpointError as error:
        assert error.status == 422
    else:
        assert store.restored(state).keys() == state.keys()


PIECES = [*"./\\:~ \0\n\ud800é", "a", "a.py", "b.json", "graph", ".ts", "x" * 300, "loop"]
PLACE = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)
ANY = json_of(PLACE, st.sampled_from(["path", "description", "a"]) | PLACE)
MANIFEST = st.fixed_dictionaries(
    {"graphs": st.dictionaries(PLACE, PLACE.map("./{}.py:graph".format) | ANY, max_size=2) | ANY},
    optional={"env": PLACE | ANY, "dependencies": st.lists(PLACE.map(".{}".format)) | ANY},
)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    (folder / "a.py").touch()
    (folder / "loop").symlink_to("loop")
    return folder


@fuzzed
@given(MANIFEST.map(lambda it: json.dumps(it).encode()) | st.binary(), PLACE)
@example(b'{"graphs": {"a": "./a.py:g"}, "env": "\\u0000"}', "")
@example(b'{"graphs": {"a": "./a.py:g"}, "env": "\\ud800"}', "")
@example(b'{"graphs": {"a": "./a.py:g"}, "dependencies": ["./loop"]}', "loop/b.json")
@example(b'{"graphs": %b}' % (b"1" * 5000), "x" * 300)
def test_a_target_or_a_manifest_gives_agents_or_a_clear_error(project, manifest, argument):
    (project / "langgraph.json").write_bytes(manifest)
    for given_ in (project, f"{project}/{argument}".replace("\0", "").replace("\ud800", "\udc80")):  # as in argv
        with contextlib.suppress(ForkpointError):
            found = targets.resolve([str(given_)], "python")
            assert all(json.dumps(dataclasses.asdict(it)) and "\0" not in it.name for it in found)


@st.composite
def damaged(draw):
    state = typed_state()
    state["tables"].pop(0)
    data = bytearray(JsonPlusSerializer().dumps_typed(state[draw(st.sampled_from(sorted(state)))])[1])
    for at, byte in draw(st.lists(st.tuples(st.integers(0, len(data) - 1), st.integers(0, 255)), max_size=3)):
        data[at] = byte
    return "msgpack", bytes(data)


NAMES = st.sampled_from(["builtins", "set", "datetime", "graph_cases", "Line", "Box", "Colour", "<i8", "C", "Send"])
PARTS = json_of(NAMES, NAMES).filter(lambda it: max(map(len, repr(it).split()), default=0) < 18)
EXTENSIONS = st.builds(
    lambda code, parts: ("msgpack", ormsgpack.packb(ormsgpack.Ext(code, ormsgpack.packb(parts)))),
    st.integers(0, 9),
    st.lists(NAMES | PARTS, max_size=4) | PARTS,
)
ENVELOPES = st.fixed_dictionaries(
    {"lc": st.just(2), "type": st.just("constructor"), "id": st.lists(NAMES | PARTS, max_size=3)},
    optional={"args": PARTS, "kwargs": PARTS},
).map(lambda it: ("json", json.dumps(it).encode()))


@fuzzed
@given(damaged() | EXTENSIONS | ENVELOPES | st.tuples(st.sampled_from(["json", "msgpack", "pickle", "a"]), st.binary()))
def test_an_imported_blob_gives_a_value_that_can_be_stored_or_a_clear_error(blob):
    try:
        value = SafeDeserializer(InstanceBuilder([Line, Box])).value([blob[0], base64.b64encode(blob[1]).decode()])
    except ForkpointError as error:
        assert "The thread" in str(error)
    else:
        json.dumps(Store().look(value), allow_nan=False)
