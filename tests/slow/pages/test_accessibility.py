"""Every screen passes axe-core in both themes, and the main journeys need no mouse."""

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

from tests.support.pages import edit, row, value_at
from tests.support.product import replace

BROKEN = {"messages": ["Order 1042 arrived broken. Can I get a refund?"]}
SERIOUS = """async (options) => (await axe.run({...options, resultTypes: ["violations"]})).violations
    .filter((rule) => ["serious", "critical"].includes(rule.impact))
    .flatMap((rule) => rule.nodes.map((node) => `${rule.id}: ${node.html.slice(0, 160)} ${node.failureSummary}`))"""
# Only colours differ between the themes.
THEMES = {"light": {}, "dark": {"runOnly": ["color-contrast", "link-in-text-block"]}}


@pytest.fixture
def held(product):
    run = product.start("support-desk", BROKEN, approve={"tools": ["refund"]}).wait("waiting")
    yield run
    product.send("POST", f"{run.path}/cancel")
    product.finished("support-desk", BROKEN)  # the start form remembers the last run's holds


def screens(page, product, held, folder):
    """Shows each screen in turn, and gives its name."""
    run = product.finished("support-desk", BROKEN)
    fork = run.fork(5, replace("/order/amount", 40)).wait("waiting")
    page.goto(f"{fork.path}/")
    yield "a call that is not in the recording"
    fork.decide("approve").wait("finished")
    trial = {"n": 1, "check": "true", "edits": [replace("/order/amount", 40)]}
    experiment = product.ask("POST", f"{run.path}/checkpoints/{run.checkpoints()[-2]['number']}/experiment", trial, 201)

    page.goto(f"{run.path}/?at=7")
    yield "changes"
    for tab in ("calls", "prompt", "logs", "state"):
        page.click(f"a[data-tab={tab}]")
        expect(page.locator(".frame")).to_have_id(f"shown-7-{tab}")
        yield tab
    page.fill("#find", "state.order.amount > 100")
    page.press("#find", "Enter")
    expect(page.locator("#find-count")).to_contain_text("true at 5")
    expect(page.locator(".frame")).to_have_id("shown-5-state")
    value_at(page, "/order/amount").get_by_role("button", name="blame").click()
    expect(page.locator("#blame")).to_contain_text("read_order")
    yield "search and blame"
    page.goto(f"{run.path}/?at=5&tab=state")
    edit(page, "/order/amount", "40")
    expect(page.locator("#preview ins")).to_have_text("40")
    yield "fork panel"

    for name, path in {
        "waiting run": f"{held.path}/",
        "runs": "/?agent=support-desk&since=2020-01-01T00:00Z",
        "agents": "/agents/?agent=support-desk",
        "inbox": "/approvals/",
        "audit": "/approvals/audit/",
        "compare": f"/compare/?a={run.id}&b={fork.id}",
        "conversations": f"/compare/?a={run.id}&b={fork.id}&view=conversations",
        "experiment": f"/experiments/{experiment['id']}/",
        "prompt editor": f"{run.path}/calls/{run.calls()[2]['id']}/",
        "people": "/people/",
        "error": "/nowhere/",
    }.items():
        assert page.goto(path).status == (404 if name == "error" else 200), name
        yield name

    page.goto(f"/?text={fork.id}")
    page.check(f"#pick-{fork.id}")
    yield "selection"
    page.click("#delete-selected")
    expect(page.locator("#delete-dialog")).to_be_visible()
    yield "deleting"

    (folder / "run.html").write_bytes(page.request.get(f"{fork.path}/export/?format=html&family=true").body())
    page.context.clear_cookies()
    page.goto("/sign-in/")
    yield "sign-in"
    page.goto((folder / "run.html").as_uri())
    yield "exported file"


def serious_faults(page):
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_SCRIPT)
    for theme, options in THEMES.items():
        page.emulate_media(color_scheme=theme)
        yield from (f"{theme}: {fault}" for fault in page.evaluate(SERIOUS, {**options, "preload": False}))


def test_axe_finds_nothing_serious_on_any_screen(page, product, held, tmp_path):
    faults = [f"{name}, {fault}" for name in screens(page, product, held, tmp_path) for fault in serious_faults(page)]
    assert faults == []


def tab_to(page, target):
    expect(target).to_be_attached()
    element = target.element_handle()
    for _ in range(80):
        if element.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab does not reach {target}")


def test_an_approval_is_decided_and_a_fork_is_made_with_the_keyboard_alone(page, held):
    keys = page.keyboard
    page.goto(f"{held.path}/")
    card = page.locator(f'[data-approval="{held.questions()[0]["id"]}"]').first
    tab_to(page, card.get_by_role("button", name="Edit", exact=True))
    keys.press("Enter")
    expect(card.get_by_label("order")).to_be_focused()
    tab_to(page, card.get_by_label("amount"))
    keys.type("75")
    keys.press("Control+Enter")
    expect(page.locator("#outcome")).to_contain_text("Refunded $75")

    for key in ("Home", *"jjjj", "z"):
        keys.press(key)
    expect(row(page, 4)).to_be_hidden()
    for key in "zjjf":
        keys.press(key)
    expect(page.locator(".frame")).to_have_id("shown-5-state")
    tab_to(page, value_at(page, "/order/amount").locator("[data-act=edit]"))
    keys.press("Enter")
    expect(page.get_by_label("New value for /order/amount")).to_be_focused()
    expect(page.locator("#start-fork")).to_be_enabled()
    keys.type("40")
    keys.press("Control+Enter")
    page.wait_for_url(lambda url: held.id not in url)
    expect(page.locator(".heading .tag.fork")).to_contain_text("order.amount 120 → 40")
    tab_to(page, page.get_by_role("button", name="Approve", exact=True))
    keys.press("Enter")
    expect(page.locator("#outcome")).to_contain_text("Refunded $40")
