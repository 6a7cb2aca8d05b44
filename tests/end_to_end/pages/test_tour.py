"""The tour's first journey, word for word: from a wrong answer to the right one."""

import re

from playwright.sync_api import expect

from tests.support.pages import edit, row, start_fork, value_at


def test_search_blame_fork_and_compare_lead_from_the_wrong_refund_to_the_right_one(page, product):
    product.start("support-desk", {"messages": "Hello."}).rest()  # the form remembers the last run's holds
    page.goto("/agents/?agent=support-desk")
    page.get_by_role("textbox", name="message", exact=True).fill("Order 1042 arrived broken. Can I get a refund?")
    page.get_by_role("button", name="Start run").click()
    expect(page.locator("#outcome")).to_contain_text("Refunded $120")

    page.keyboard.press("/")
    page.keyboard.type("state.order.amount > 100")
    page.keyboard.press("Enter")
    expect(page.locator(".scrubber")).to_contain_text("true at 5 checkpoints")
    page.keyboard.press("Escape")
    expect(page.locator("#find")).to_have_value("state.order.amount > 100")

    row(page, 7).click()
    page.locator("a[data-tab=state]").click()
    expect(page.locator(".frame")).to_have_id("shown-7-state")
    value_at(page, "/order/amount").get_by_role("button", name="blame").click()
    page.locator("#blame").get_by_role("link", name=re.compile("read_order")).click()
    expect(page.locator(".frame")).to_have_id("shown-5-state")
    expect(value_at(page, "/record/paid")).to_contain_text("40")

    edit(page, "/order/amount", "40")
    expect(page.locator("#by-tool")).to_contain_text("refund(order=1042, amount=120)")
    start_fork(page)
    page.get_by_role("button", name="Run it").click()
    expect(page.locator("#outcome")).to_contain_text("Refunded $40")

    page.get_by_role("link", name="Compare with parent").click()
    expect(page.locator("main")).to_contain_text(re.compile(r"Refunded \$120.*Refunded \$40", re.S))
    expect(page.locator("main")).to_contain_text(re.compile(r"order\.amount\s*A\s*120\s*B\s*40"))
