"""The filters of the list of runs."""

import uuid
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect


def found(product, word, **filters):
    return {it["name"].split()[1] for it in product.items(f"/runs?{urlencode({'text': word, **filters})}")}


def named(product, **runs):
    word = uuid.uuid4().hex
    for name, run in runs.items():
        product.ask("PUT", f"{run.rest().path}/name", {"name": f"{word} {name}"})
    return word


def test_a_run_with_an_unknown_price_is_never_taken_for_cheap(product):
    """Each call of gpt-4o-mini costs $0.00018, and every run of `comparing` makes one to begin with."""
    models = {"two": ["gpt-4o-mini"], "three": ["gpt-4o-mini"] * 2, "unknown": ["my-model"]}
    runs = {name: product.start("comparing", {"models": it}) for name, it in models.items()}
    word = named(product, free=product.start("counter"), **runs)
    assert found(product, word, max_cost=1) == {"free", "two", "three"}
    assert found(product, word, max_cost=0) == {"free"}
    assert found(product, word, min_cost="$0.0001") == {"two", "three", "unknown"}
    assert found(product, word, min_cost=0.00036, max_cost=0.00036) == {"two"}
    assert found(product, word, unpriced="true") == {"unknown"}
    with product.signed_in() as pages:
        assert "1 run may be within that cost" in pages.get("/", params={"text": word, "min_cost": 0.0003}).text
        assert "may be within" not in pages.get("/", params={"text": word, "max_cost": 0.0001}).text


def test_errors_tools_and_threads(product, case, coder):
    ticket = {"messages": ["Order 1042 arrived broken."]}
    word = named(
        product,
        failed=case("noisy", {"other": 0}),
        recovered=coder("missing_name", "final_answer(1)"),
        paid=product.start("support-desk", ticket, config={"thread_id": "t1"}),
        refused=product.start("support-desk", ticket, approve={"tools": ["refund"]}, config={"thread_id": "t12"})
        .wait("waiting")
        .decide("reject"),
    )
    assert found(product, word, has_error="true") == {"failed", "recovered"}
    assert found(product, word, has_error="false") == {"paid", "refused"}
    assert found(product, word, error="zerodivision") == {"failed"}
    assert found(product, word, error="missing_name") == {"recovered"}
    assert found(product, word, tool="look_up_order") == {"paid", "refused"}
    assert found(product, word, tool="refund") == found(product, word, thread="t1") == {"paid"}


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("since=yesterday", "since is a time with its zone"),
        ("until=2030-03-25T14:30", "until is a time with its zone"),
        ("since=0001-01-01T00:00%2B05:00", "since is a time with its zone"),
        ("since=1h&until=2d", "since is later than until"),
        ("min_cost=nan", "min_cost is a number of US dollars"),
        ("max_cost=-1", "max_cost is a number of US dollars"),
        ("min_cost=2&max_cost=1", "min_cost is more than max_cost"),
        ("has_error=yes", "has_error is true or false"),
        ("status=done", "is not a status"),
        (f"tool={'x' * 1001}", "tool has more than 1,000 characters"),
    ],
    ids=lambda it: it[:20],
)
def test_a_bad_filter_is_named_by_the_api_and_the_page(product, owner, query, cause):
    assert cause in product.ask("GET", f"/runs?{query}", expect=422)["detail"]
    assert cause in owner.get(f"/?{query}").text


def test_odd_text_matches_nothing_and_a_misspelt_filter_is_refused(product):
    assert [product.items(f"/runs?{name}=%00%25'") for name in ("tool", "error", "thread")] == [[]] * 3
    assert "Did you mean 'tool'" in product.ask("GET", "/runs?tools=refund", expect=422)["detail"]


def test_times_are_typed_in_the_browsers_zone_and_the_filtered_list_is_live(product, chromium):
    runs = {name: product.start("counter") for name in ("early", "late")}
    word = named(product, **runs)
    for run, time in zip(runs.values(), ("2025-03-01T03:00Z", "2025-03-01T04:00Z"), strict=True):
        product.sql("update runs_run set created_at = %s where id = %s", time, run.id)
    assert found(product, word, since="2025-03-01T09:00+05:30") == found(product, word, since="2025-03-01T09:00 05:30")
    assert found(product, word, until="2025-03-01T04:00Z") == {"early"} and not found(product, word, since="7d")
    with chromium.new_context(base_url=product.address, timezone_id="Asia/Kolkata") as context:
        page = context.new_page()
        page.goto(product.link)
        page.goto(f"/?text={word}")
        page.click("#more-filters")
        page.get_by_label("Started").select_option("between")
        page.get_by_label("From").fill("2025-03-01T09:00")
        links = page.locator(".runs tbody a")
        expect(links).to_have_text([f"{word} late"], use_inner_text=True)
        expect(page).to_have_url(f"/?{urlencode({'text': word, 'since': '2025-03-01T03:30Z'})}")
        page.reload()
        expect(page.get_by_label("From")).to_have_value("2025-03-01T09:00")
        page.get_by_label("Least cost").fill("lots")
        expect(page.locator("#bad-filter")).to_contain_text("'lots'")
        page.get_by_label("Least cost").fill("")
        expect(links).to_have_count(1)
        product.ask("PUT", f"{product.finished('counter').path}/name", {"name": f"{word} new"})
        expect(links).to_have_text([f"{word} new", f"{word} late"], use_inner_text=True)
