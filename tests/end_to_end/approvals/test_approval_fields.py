"""From a value and its schema to fields, and from the filled fields back."""

import html
import json
import re

import pytest
from meaning import ODD
from playwright.sync_api import expect

from tests.support.pages import box, card_of, press, radio, text_of
from tests.support.samples import HELLO, SHIP, TRAIL


def test_untouched_fields_come_back_from_a_browser_exactly(case, page):
    run = case("meaning.odd", TRAIL).wait("waiting")
    page.goto(f"/approvals/{run.questions()[0]['id']}/")
    press(card := card_of(page, run), "Edit")
    box(card, "amount").fill("40")
    box(card, "windows").fill("a\nb\nc")
    box(card, "$ref").fill("z")
    press(card, "Remove list, item 1")
    box(card, "spaces").fill("no")
    expect(card.get_by_label("Send “no” as text in spaces")).to_be_visible()
    box(card, "spaces").fill(ODD["spaces"])
    expect(card.locator(".sending:not([aria-busy]) pre")).to_contain_text('"spaces": "  x "')
    radio(card, "JSON").check()
    expect(box(card, "All the values")).to_have_value(re.compile('"amount": 40.0'))
    box(card, "All the values").fill("{}")
    radio(card, "Form").check()
    press(card, "Approve with edits")
    expect(card).to_contain_text("edited by owner")
    wanted = {**ODD, "amount": 40.0, "windows": "a\r\nb\r\nc", "list": ODD["list"][1:]}
    wanted[""] = {**ODD[""], "$ref": "z"}
    assert run.wait("finished").output == {"trail": [ascii(wanted)]}


def outcomes(owner, run, decision, forms):
    """For each form, the value that it would send or the reason why not."""
    path, found = f"/approvals/{run.wait('waiting').questions()[0]['id']}/form/", []
    for form in forms:
        response = owner.submit(path, **{"decision": decision, "kind": "fields", **form})
        value = re.search("<pre>(.*)</pre>", response.text, re.S)
        found.append(json.loads(html.unescape(value[1])) if value else text_of(response).partition("yet: ")[2])
    run.do("cancel")
    return found


def test_an_edit_is_read_by_its_schema_and_refused_in_plain_words(case, owner):
    table = [
        ({}, SHIP),
        ({"fields.0": [""]}, {**SHIP, "orders": []}),
        ({"fields.0": ["", "1", "1", "x", "2"], "fields.0.2": " 3.0 "}, {**SHIP, "orders": [7, 3]}),
        ({"fields.0": ["", "2"]}, "orders, item 1 is empty. Fill it in, or remove it."),
        ({"fields.0.1": "1.5"}, "orders, item 2 must be a whole number."),
        ({"fields.0.1": "true"}, "orders, item 2 must be a whole number, such as 1200."),
        ({"fields.1.1": "-1"}, "to, floor must be at least 0."),
        ({"fields.2.0.1": ""}, "parcels, item 1, weight is required. Fill it in."),
        ({"fields.3": "no"}, {**SHIP, "note": "no"}),
        ({"fields.4": '"soon"'}, "speed is not one of the choices."),
        ({"fields.5": ["", "0"]}, "bill to, street is required. Fill it in."),
        ({"fields.5": ["", "0"], "fields.5.0.0": "a", "fields.5.0.1": "-1"}, "bill to, floor must be at least 0."),
        ({"kind": "json", "json": '{"orders": [], "parcels": []}'}, "to is required."),
    ]
    run = case("meaning.reviewed", HELLO, calls=[("ship", SHIP)])
    assert ascii(outcomes(owner, run, "edit", [form for form, _ in table])) == ascii([wanted for _, wanted in table])


TREE = {
    "properties": {"name": {"type": "string"}, "below": {"type": "array", "items": {"$ref": "#"}}},
    "required": ["name"],
}


@pytest.mark.parametrize(
    ("schema", "kinds", "form", "value"),
    [
        ({"type": "boolean"}, ["fields"], {"fields": "false"}, False),
        ({"enum": ["yes", "later"]}, ["fields"], {"fields": '"yes"'}, "yes"),
        ({"type": ["integer", "string"]}, ["text", "number", "json"], {"kind": "number", "number": "5"}, 5),
        (
            TREE,
            ["fields", "json"],
            {"fields.0": "a", "fields.1": ["", "0"], "fields.1.0.0": "b"},
            {"name": "a", "below": [{"name": "b"}]},
        ),
    ],
)
def test_a_questions_schema_decides_the_kinds_that_it_takes(case, owner, schema, kinds, form, value):
    run = case("meaning.asking", TRAIL, question="Go on?", schema=schema).wait("waiting")
    assert re.findall(r'name="kind" value="(.*?)"', owner.get(f"/approvals/{run.questions()[0]['id']}/").text) == kinds
    assert ascii(outcomes(owner, run, "respond", [form])) == ascii([value])
