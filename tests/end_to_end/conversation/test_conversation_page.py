"""The Conversation tab and the message box, in a browser."""

import io

from PIL import Image
from playwright.sync_api import expect

from tests.support.pages import HOSTILE, opened_run, press, row, say, start_fork

GIVE_FILE = """(box, kind) => {
    const data = new DataTransfer();
    data.items.add(new File([`from a ${kind}`], `${kind}.txt`));
    const [Kind, field] = kind === "paste" ? [ClipboardEvent, "clipboardData"] : [DragEvent, "dataTransfer"];
    box.dispatchEvent(new Kind(kind, { [field]: data, bubbles: true, cancelable: true }));
}"""


def messages(page, role):
    return page.locator(f"#transcript .from-{role}")


def test_a_message_is_edited_and_a_reply_retried_in_two_clicks_each(page, product, case):
    run = case("talking.desk", {"messages": [f"**one** {HOSTILE}"]}).wait("finished")
    run.do("continue", {"input": {"messages": ["two"]}}).wait("finished")
    page.goto(f"{run.path}/")
    first = messages(page, "user").first
    expect(first.locator("strong")).to_have_text("one")
    press(first, "raw")
    expect(first.locator(".written")).to_have_text(f"**one** {HOSTILE}")
    expect(page.locator("#injected")).to_have_count(0)

    press(messages(page, "user").last, "edit")
    expect(page.locator(".editor textarea")).to_be_focused()
    page.keyboard.press("Control+A")
    page.keyboard.type("other")
    expect(page.locator("#preview")).to_contain_text("other")
    start_fork(page)
    fork = opened_run(page, product).wait("finished")
    expect(messages(page, "model").last).to_contain_text("| other")
    expect(messages(page, "user").last.locator(".versions")).to_have_text("‹2/2›")

    press(messages(page, "model").last, "retry")
    expect(page.locator("#fork")).to_be_focused()
    start_fork(page)
    assert [it["source"] for it in opened_run(page, product).wait("finished").calls()] == ["live"]
    messages(page, "model").last.get_by_role("link", name="Previous version").click()
    page.wait_for_url(f"**{fork.path}/*")

    page.get_by_role("link", name="Changes").click()
    expect(page).to_have_url(f"{product.address}{fork.path}/?tab=changes")
    page.go_back()
    page.get_by_role("link", name="Edit the system prompt").click()
    expect(page.locator("textarea.text").first).to_have_value("Be brief.")


def test_a_reply_arrives_in_view_and_takes_neither_scroll_nor_typed_text(page, product, tmp_path):
    run = product.finished("chat", {"messages": [f"line {it}" for it in range(40)]})
    page.goto(f"{run.path}/?at=0")
    box, tab = page.get_by_role("textbox", name="Message", exact=True), page.locator("#tab")
    expect(page.locator("#turn-note")).to_contain_text("goes to the end of the run", use_inner_text=True)
    box.fill("first")
    page.keyboard.press("Shift+Enter")
    box.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    page.keyboard.type(f"wait@{tmp_path}/go")
    page.keyboard.press("Enter")
    expect(page.locator("#arriving")).to_contain_text("You said:")
    expect(page.locator("#arriving .message")).to_be_in_viewport()
    expect(messages(page, "user").last).to_contain_text(f"first\nwait@{tmp_path}/go", use_inner_text=True)

    page.keyboard.type("too soon")
    page.keyboard.press("Enter")
    expect(page.locator("#turn-note")).to_contain_text("The agent is working")
    tab.evaluate("it => (it.scrollTop = 0)")
    page.get_by_role("button", name="Show earlier messages").click()
    oldest = messages(page, "user").first
    expect(oldest).to_contain_text("line 0")
    box.focus()
    place = oldest.bounding_box()
    (tmp_path / "go").touch()
    expect(messages(page, "model")).to_have_count(2)
    expect(page.locator("#arriving .message")).to_have_count(0)
    expect(oldest).to_contain_text("line 0")
    assert oldest.bounding_box() == place
    expect(box).to_be_focused()
    expect(box).to_have_value("too soon")

    say(page, "last")
    expect(messages(page, "model").last).to_contain_text("| last")
    expect(messages(page, "model").last).to_be_in_viewport()
    expect(row(page, 8)).to_have_attribute("aria-current", "step")
    expect(box).to_have_value("")


def test_files_and_other_fields_are_sent_and_a_refusal_loses_nothing(page, case):
    run = case("talking.toned", {"messages": ["hi"]}).wait("finished")
    page.goto(f"{run.path}/")
    box = page.get_by_role("textbox", name="Message", exact=True)
    Image.new("RGB", (7, 5)).save(png := io.BytesIO(), "png")
    picked = {"a.png": png.getvalue(), "a.zip": b"PK\0\0"}
    page.locator("#files").set_input_files(
        [{"name": name, "mimeType": "a/b", "buffer": it} for name, it in picked.items()]
    )
    for kind in ("paste", "drop"):
        box.evaluate(GIVE_FILE, kind)
    say(page, "See")
    expect(page.locator("#turn-error")).to_contain_text("a.zip is not")
    expect(box).to_have_value("See")
    press(page, "Remove a.zip")
    page.keyboard.press("Enter")
    expect(messages(page, "user").last.locator("img")).to_have_js_property("naturalWidth", 7)
    blocks = run.wait("finished").output["messages"][2]["content"]
    assert [it.get("text") for it in blocks] == ["See", None, "paste.txt:\nfrom a paste", "drop.txt:\nfrom a drop"]
    expect(page.locator("#attached li")).to_have_count(0)

    page.locator("#other-input > summary").click()
    page.get_by_text("Input as raw JSON").click()
    page.get_by_label("Input as raw JSON").fill('{"messages": ["again"], "tone": "warm"}')
    press(page, "Send")
    expect(messages(page, "model").last).to_contain_text("warm: again")


def test_an_approval_is_answered_under_the_conversation(page, case):
    page.goto(f"{case('talking.desk', {'messages': ['look:a']}, **{'with': 'approve'}).wait('waiting').path}/")
    card = page.get_by_role("region", name="Inspector").locator(".approval")
    press(card, "Reject")
    card.get_by_role("textbox", name="Reason").fill("Not now")
    press(card, "Reject")
    expect(messages(page, "tool").locator(".tag")).to_have_text("rejected")
    expect(messages(page, "tool")).to_contain_text("Not now")


def test_a_run_without_messages_opens_on_its_changes_and_takes_a_turn_in_fields(page, product):
    run = product.finished("counter", {"to": 1})
    page.goto(f"{run.path}/")
    expect(page.locator(".tabs a").first).to_have_text("Changes")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".tabs [aria-current]")).to_have_text("State")
    page.get_by_text("Input for the next turn").click()
    page.locator("#other-input").get_by_role("textbox", name="to", exact=True).fill("3")
    press(page, "Send")
    expect(page.locator("#other-input")).not_to_have_attribute("open", "")
    assert run.wait("finished").output["to"] == 3
