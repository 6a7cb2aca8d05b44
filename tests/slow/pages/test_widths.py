"""Every page but a run's fits a phone, and its main action can be reached there."""

from playwright.sync_api import expect

from tests.support.pages import edit, press
from tests.support.people import PASSWORD, join
from tests.support.product import replace, until

WIDTH = 390
TICKET = {"messages": [f"Order 1042 arrived broken. Can I get a refund? See https://shop.example/{'orders/' * 20}"]}
# What sticks out of the window, unless something around it scrolls sideways or cuts it with an ellipsis.
STICKING_OUT = """() => {
    const isHeld = (part) => part && part.tagName !== "MAIN" && (
        ["auto", "scroll"].includes(getComputedStyle(part).overflowX) && !part.matches(".scroll, section, dialog")
        || getComputedStyle(part).textOverflow === "ellipsis" || part.matches("svg") || isHeld(part.parentElement));
    const within = document.querySelector("dialog[open]") ?? document.body;
    const out = [within, ...within.querySelectorAll("*")].filter((it) => {
        const { left, right, width } = it.getBoundingClientRect();
        return it.checkVisibility() && width > 1 && (left < 0 || right > innerWidth) && !isHeld(it.parentElement);
    });
    const isWider = within === document.body && document.documentElement.scrollWidth > innerWidth;
    return [...out.slice(0, 3).map((it) => it.outerHTML.slice(0, 100)), ...(isWider ? ["the page"] : [])];
}"""


def screens(page, product, owner, folder):
    """Shows each screen in turn, and gives its name and its main action."""

    def button(name):
        return page.get_by_role("button", name=name, exact=True).first

    def link(name):
        return page.get_by_role("link", name=name).first

    run = product.finished("support-desk", TICKET)
    fork = run.fork(5, replace("/order/amount", 40)).wait("waiting")
    page.goto("/approvals/?forks")
    yield "approvals", page.locator(".approval .choices button").first
    page.locator(f'[data-approval="{fork.questions()[0]["id"]}"] .choices button').first.press("Space")
    expect(page.locator(".approval:focus, .approval :focus")).to_contain_text("approved by")
    fork.wait("finished")
    page.goto("/approvals/audit/")
    yield "audit", link("Export as JSON Lines")

    page.goto("/?agent=support-desk&since=2020-01-01T00:00Z")
    yield "runs", page.locator(f"#run-{fork.id} a")
    for it in (run, fork):
        page.check(f"#pick-{it.id}")
    yield "selection", button("Compare")
    for opener, action in (("Export…", "JSON"), ("Delete…", "Delete 2 runs")):
        press(page, opener)
        yield f"{opener} dialog", button(action)
        page.keyboard.press("Escape")

    page.goto("/agents/?agent=support-desk")
    page.get_by_label("Name to save this form under").fill("a broken order, with a name that is long enough to be cut")
    press(page, "Save")
    expect(page.locator(".saved")).to_be_visible()
    yield "agents", button("Start run")
    assert page.get_by_role("textbox", name="message", exact=True).bounding_box()["width"] > 300
    product.sql("delete from runs_savedinput")

    pair = f"/compare/?a={run.id}&b={fork.id}"
    page.goto(f"/compare/?a={run.id}")
    yield "choosing a run", page.locator(f"#run-{fork.id} a")
    page.goto(pair)
    yield "compare", link("Open B at")
    page.goto(f"{pair}&view=conversations")
    yield "conversations", link("Swap sides")

    page.goto(f"{run.path}/calls/{run.calls()[2]['id']}/")
    yield "prompt editor", button("Try")
    press(page, "Try")
    yield "tries", page.locator("#tries").get_by_role("button", name="Continue").first
    page.locator("#tries").get_by_role("button", name="Delete").press("Space")
    expect(page.locator("#tries:focus")).not_to_contain_text("Reply 1")
    page.goto(f"{run.path}/source/?file=support_desk.py")
    yield "source", page.locator(".source-page a").first
    page.goto(f"{run.path}/source/changes/")
    yield "source changes", page.locator(".source-page a").first

    trial = {"n": 1, "check": "true", "edits": [replace("/order/amount", 40)]}
    experiment = product.ask("POST", f"{run.path}/checkpoints/8/experiment", trial, 201)
    page.goto(f"/experiments/{experiment['id']}/")
    yield "experiment", button("Save as test")
    press(page, "Save as test")
    yield "test dialog", button("Save")
    search = product.ask("POST", f"{run.path}/bisect", {"check": "false", "budget": {"forks": 2}}, 201)
    until(lambda: product.ask("GET", f"/bisects/{search['id']}")["finding"])
    page.goto(f"/bisects/{search['id']}/")
    yield "bisect", button("Delete")
    page.goto(f"{run.path}/?at=5&tab=state")
    page.locator("#open-bisect").dispatch_event("click")
    yield "bisect dialog", button("Start the search")
    page.keyboard.press("Escape")
    edit(page, "/order/amount", "40")
    page.click("#open-experiment")
    yield "experiment dialog", button("Start the forks")

    (folder / "run.html").write_bytes(page.request.get(f"{fork.path}/export/?format=html&family=true").body())
    page.goto(f"/runs/{'0' * 8}-0000-0000-0000-{'0' * 12}/")
    yield "error", page.locator("main a").first
    join(owner, product, "someone-with-a-rather-long-name", "developer")
    page.goto("/people/")
    yield "people", button("Add")
    page.context.clear_cookies()
    page.goto("/sign-in/")
    yield "sign-in", button("Sign in")
    page.fill("[name=name]", "someone-with-a-rather-long-name")
    page.fill("[name=password]", PASSWORD)
    press(page, "Sign in")
    expect(page.locator(".who")).to_be_visible()
    page.goto("/account/")
    yield "account", button("Make token")
    page.get_by_label("Token name").fill("a phone")
    press(page, "Make token")
    expect(page.locator(":focus")).to_contain_text("Copy this token now")
    yield "a new token", page.locator("#new-token")
    page.goto((folder / "run.html").as_uri())
    yield "exported file", page.locator("#rows button").last


def test_every_page_fits_a_phone(page, product, owner, tmp_path):
    page.set_viewport_size({"width": WIDTH, "height": 800})
    faults = []
    for name, action in screens(page, product, owner, tmp_path):
        action.click(trial=True)  # it is in view after scrolling, and nothing covers it
        box = action.bounding_box()
        faults += [f"{name}: {it}" for it in page.evaluate(STICKING_OUT)]
        faults += [f"{name}: its action is at {box}"] * (box["x"] + box["width"] > WIDTH or box["width"] < 24)
    assert faults == []
