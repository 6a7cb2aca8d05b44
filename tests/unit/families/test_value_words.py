"""A change in a few words."""

import pytest

from forkpoint.values import blobs, diff, json_cells
from forkpoint.values.cells import Cells
from forkpoint.values.stored_value import Value
from runs.families import value_words

SEALED = f"[secret config.key sealed:1.{'a' * 33}.{'b' * 90}]"
RULES = "Be brief, and answer in the language of the customer. " * 3


def stored(data):
    kept = {}
    return Value.parse(
        json_cells.encode(data, blobs.putting_in(kept)), Cells(lambda keys: {it: kept[it] for it in keys})
    )


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ({"order": {"amount": 120}}, {"order": {"amount": 40}}, "order.amount 120 → 40"),
        ({"__start__": {"n": 1}}, {"__start__": {"n": 2}}, "input.n 1 → 2"),
        ({"a": 1}, {"a": True}, "a 1 → true"),
        ({"a": 1}, {"a": "1"}, 'a 1 → "1"'),
        ({"a": 1}, {}, "a removed"),
        ({"a": [1]}, {"a": [1, {"b": [2]}]}, "a.1 + {b: [2]}"),
        ({"a": None}, {"a": list(range(50))}, "a null → 50 items"),
        ({"m": []}, {"m": [{"role": "user", "content": "hi"}]}, 'm.0 + "hi"'),
        ({"p": RULES + "Be curt."}, {"p": RULES + "Be warm."}, 'p "…customer. Be curt." → "…customer. Be warm."'),
        ({"a": "x"}, {"a": f"use {SEALED}"}, 'a "x" → "use [secret config.key]"'),
        ({"a": "x y"}, {"a": "x  y"}, "a changed"),
        ({"a\0": "x"}, {"a\0": "\ud800"}, 'a\\x00 "x" → "\\ud800"'),
    ],
)
def test_a_change_has_its_path_and_both_values(old, new, words):
    assert [value_words.of_change(it) for it in diff.changes(stored(old), stored(new))] == [words]


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        (None, {}, []),
        ({"a": {"b": 1, "c": 2}}, {"a": {"b": 3, "c": 2}}, [("a.b", "1 → 3")]),
        (None, {"key": SEALED}, [("key", '+ "••••••••"')]),
        ({"key": SEALED}, {"key": SEALED.replace("b" * 90, "c" * 90)}, [("key", "changed")]),
        ({"a": 1}, {}, [("a", "removed")]),
        ({}, {"a": None}, [("a", "+ null")]),
    ],
)
def test_settings_are_compared_sealed_and_shown_masked(old, new, found):
    assert [(".".join(path[1:]), words) for path, words in value_words.of_settings(("config",), old, new)] == found
