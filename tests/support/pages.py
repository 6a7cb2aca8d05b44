"""Finds and uses the parts of a page."""

import html
import json
import re

from playwright.sync_api import expect

from tests.support.product import Run

HOSTILE = (
    """<img src=x onerror="document.title='run'"><b hx-get="/healthz" hx-trigger="load" id="injected">"""
    "{{ 7|add:7 }}</b></hx-partial>'"
)


def value_at(page, path):
    return page.locator(f"[data-path={json.dumps(json.dumps(path))}]").first


def edit(page, path, text):
    value_at(page, path).locator("[data-act=edit]").first.click()
    page.get_by_label(f"New value for {path}").fill(text)


def row(page, number):
    return page.locator(f'[data-checkpoint="{number}"]')


def opened_run(page, product):
    page.wait_for_url(re.compile("/runs/"))
    return Run(product, {"id": re.search(r"/runs/([^/]+)", page.url)[1]})


def start_fork(page):
    before = page.url.partition("?")[0]
    page.get_by_role("button", name="Start fork").click()
    page.wait_for_url(lambda url: not url.startswith(before))


def say(page, text):
    """Sends the next turn from the message box."""
    expect(page.locator("#send")).to_have_attribute("aria-disabled", "false")
    page.get_by_role("textbox", name="Message", exact=True).fill(text)
    page.keyboard.press("Enter")


def card_of(page, run):
    return page.locator(f'[data-approval="{run.questions()[0]["id"]}"]')


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def box(card, name):
    return card.get_by_role("textbox", name=name)


def radio(card, name):
    return card.get_by_role("radio", name=name, exact=True)


def text_of(response):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", response.text)).split())
