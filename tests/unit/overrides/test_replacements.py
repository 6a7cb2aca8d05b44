import pytest
from hypothesis import given
from hypothesis import strategies as st

from forkpoint.overrides.replacements import replaced, smallest

TEMPLATE = "You are curt. Today is {}.\nThe customer is {}. Look up the order, then refund the order."
TEXTS = st.lists(st.sampled_from(["a", "order", "the", " ", " ", "\n", ".", "12", "é", "[secret KEY]"]), max_size=40)


def applied(text, pairs):
    for old, new in pairs:
        text = replaced(text, old, new)
    return text


@pytest.mark.parametrize(
    ("old", "new", "pairs"),
    [
        ("curt", "warm", [("curt", "warm")]),
        ("refund the order", "refund the parcel", [("order.", "parcel.")]),
        ("is Ana. Look", "is Ana. Never guess. Look", [(" Look", " Never guess. Look")]),
    ],
)
def test_an_edit_fits_the_template_with_other_values(old, new, pairs):
    today, later = TEMPLATE.format("2026-01-05", "Ana"), TEMPLATE.format("2027-03-09", "Bo")
    found = smallest(today, today.replace(old, new))
    assert applied(later, found) == later.replace(old.replace("Ana", "Bo"), new.replace("Ana", "Bo"))
    assert [(it.strip(), other.strip()) for it, other in found] == [(it.strip(), other.strip()) for it, other in pairs]


@pytest.mark.parametrize(
    ("old", "new"),
    [("Make them happy.", "Make them happy. Never refund."), ("This is very good", "This is very very good")],
)
def test_an_edit_is_not_made_twice_once_the_source_has_it(old, new):
    pairs = smallest(old, new)
    assert applied(old, pairs) == applied(new, pairs) == new


def test_edits_on_either_side_of_a_changing_part_leave_that_out():
    today = TEMPLATE.format("2026-01-05", "Ana")
    assert smallest(today, today.replace("curt", "warm").replace("Look up", "Find")) == [
        ("curt", "warm"),
        ("Look up", "Find"),
    ]


def test_it_spares_other_texts_but_not_copies_of_this_one():
    about, other = "Pays an order.", "Finds an order. Or not."
    pairs = smallest(about, "Pays an invoice.", [other, f"Tools: {about}"])
    assert [applied(it, pairs) for it in (other, f"Tools: {about}")] == [other, "Tools: Pays an invoice."]


@given(TEXTS.map("".join).filter(bool), TEXTS.map("".join))
def test_the_replacements_make_the_edit(old, new):
    pairs = smallest(old, new)
    assert applied(old, pairs) == new and all(it and it != other for it, other in pairs)


def test_a_long_text_that_repeats_itself():
    old = "Be brief. " * 20_000
    new = f"{old[:100_000]}Be kind. {old[100_000:]}"
    assert applied(old, smallest(old, new)) == new
