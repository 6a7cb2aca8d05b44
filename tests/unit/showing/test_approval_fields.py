"""How a question, a value and a schema are read for an approval form."""

import json

import pytest
from meaning import ODD

from debugger.showing import exact_values, likely_answers
from debugger.showing.schemas import Schema


@pytest.mark.parametrize(
    ("asked", "kind"),
    [
        ("Delete the account?", "yes-no"),
        ("Refund $650 for order 2077? Answer true or false.", "yes-no"),
        ("Proceed (y/n)", "yes-no"),
        ("Do you know which one it is?", "yes-no"),
        ({"question": "Is this right?", "draft": "What now?"}, "yes-no"),
        ("What is your name?", "text"),
        ("Thanks. Which city?", "text"),
        ("Tea or coffee?", "text"),
        ("Could you describe the damage?", "text"),
        ("Please provide feedback:", "text"),
        ({"draft": 3}, "text"),
        ("How many seats?", "number"),
        ("Give the filter as JSON.", "json"),
    ],
)
def test_a_question_starts_on_the_likeliest_kind(asked, kind):
    assert likely_answers.of(asked) == kind


def test_no_two_values_are_written_alike():
    values = [True, "true", 1, 1.0, "1", None, "null", "", " ", "a", "a\u200b", "a\u202e", ODD]
    written = [exact_values.text(it) for it in values]
    assert [ascii(json.loads(it)) for it in written] == list(map(ascii, values))
    assert all(it.replace("\n", "").isprintable() for it in written)


@pytest.mark.parametrize(
    "schema", [None, True, {"$ref": "#"}, {"$ref": 1}, {"anyOf": 3}, {"anyOf": [1]}, {"enum": "a", "required": 1}]
)
def test_a_malformed_schema_says_nothing(schema):
    read = Schema.of(schema)
    assert (read.types, read.choices, read.properties, read.requires("a")) == (set(), [], {}, False)
