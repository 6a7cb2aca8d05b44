"""A run as Markdown: what it says, and that it keeps to its size."""

import json
import re

from playwright.sync_api import expect

from tests.support.pages import press
from tests.support.product import API_KEY, replace
from tests.support.terminal import forkpoint, offered, outline

LIMIT = 20_000


def test_a_long_run_is_folded_and_each_step_can_still_be_reached(product):
    run = product.finished("counter", {"to": 1100}, config={"recursion_limit": 2000})
    text = outline(run)
    assert len(text) < 3000 and "- 2 `count` → `n=1`" in text and "- 1101 `count` → `n=1100`" in text
    shown = {int(it) for it in re.findall(r"^- (\d+) ", text, re.M)}
    folded = [range(int(first), int(last) + 1) for first, last in re.findall(r"^- (\d+)-(\d+): ", text, re.M)]
    assert sorted([*shown, *(it for span in folded for it in span)]) == [0, *range(2, 1103)]

    first = outline(run, steps="0-1102")
    rest = forkpoint(product, *offered(first, "--steps"))
    numbers = [int(it) for it in re.findall(r"^- (\d+) ", first + rest, re.M)]
    assert max(len(first), len(rest)) <= LIMIT and numbers == list(range(1103))
    assert "- 1101 " in outline(run, steps="0-1102", max_chars=100_000)


def test_large_values_keep_to_the_size_and_a_text_can_be_read_whole_in_parts(product):
    text = "".join(f"line {it}\x1b[2J ```\n" for it in range(2500))
    messages = [{"role": "user", "content": f"{it} " + "word " * 400} for it in range(120)]
    run = product.finished("chat", {"messages": [*messages, {"role": "user", "content": text}, "Hi"]})
    last, call = run.checkpoints()[-1]["number"], run.calls()[0]["id"]
    parts = {}, {"at": 0}, {"at": last}, {"call": call}, {"path": "/messages"}, {"path": ""}, {"call": call, "path": ""}
    assert all(len(it := outline(run, **part)) <= LIMIT and "\x1b" not in it for part in parts)

    read, offset = "", 0
    while offset is not None:
        page = outline(run, path="/messages/120/content", offset=offset)
        read += re.search(r"````\n(.*)\n````", page, re.S)[1]
        offset = (more := re.search(r"--offset (\d+)", page)) and more[1]
    assert read == text.replace("\x1b", "\\x1b")


def test_an_error_has_its_source_line_and_no_secret_shows(product, coder):
    failed = product.start("counter", {"n": f"one {API_KEY}"}).wait("failed")
    text = outline(failed)
    assert 'n = state.get("n", 0) + 1' in text and "TypeError" in text and "It failed in `count`" in text
    views = text + outline(failed, at=0) + outline(failed, at=0, path="/n") + forkpoint(product, "runs", "--limit=1")
    assert API_KEY not in views and "sealed:" not in views and "[secret SERVICE_API_KEY]" in text

    text = outline(coder("x = 1 / 0", "final_answer(2)").wait("finished"))
    assert "x = 1 / 0" in text and "[ERROR]" in text and "ZeroDivisionError" in text.partition("## Errors")[2]


def test_a_comparison_names_the_edit_and_both_ends(product):
    run = product.finished("counter", {"to": 3})
    fork = run.fork(2, replace("/to", 5)).wait("finished")
    text = forkpoint(product, "compare", fork.id[:8])
    assert "- `/to` `3` → `5`" in text and "The outputs differ." in text and "- `n`: `5`" in text
    assert json.loads(forkpoint(product, "compare", run.id, fork.id, "--json"))["same_output"] is False


def test_the_page_copies_the_same_outline(product, page):
    run = product.finished("counter", {"to": 2})
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(f"/runs/{run.id}/")
    press(page, "Copy as Markdown")
    expect(page.locator("#copy-outline")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == outline(run)
