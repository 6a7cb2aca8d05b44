"""Signed-in pages in Chromium."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from playwright.sync_api import BrowserContext, Page, ViewportSize, sync_playwright

from benchmarks.figures import Figure
from tests.support import browser

_SIZE = ViewportSize(width=1440, height=900)


@contextmanager
def signed_in(product: Any) -> Iterator[BrowserContext]:
    with sync_playwright() as playwright:
        context = browser.launch(playwright).new_context(base_url=product.address, viewport=_SIZE)
        context.set_default_timeout(120_000)
        page = context.new_page()
        page.goto(product.link)
        page.close()
        yield context


def window_like(context: BrowserContext, product: Any) -> Page:
    """The pages of one context are tabs of one window."""
    assert context.browser
    return context.browser.new_page(base_url=product.address, viewport=_SIZE, storage_state=context.storage_state())


def opening(context: BrowserContext, name: str, address: str) -> list[Figure]:
    """Medians of five. A new tab also waits for the browser to start a process."""
    in_new_tab, from_another_page = [], []
    for _ in range(5):
        page = context.new_page()
        in_new_tab.append(_painted(page, address))
        _painted(page, "/approvals/audit/")
        page.wait_for_timeout(1000)  # as a person would, while the browser finishes starting
        from_another_page.append(_painted(page, address))
        page.close()
    return [
        Figure(f"{name} opens, from another page", statistics.median(from_another_page), "ms"),
        Figure(f"{name} opens, in a new tab", statistics.median(in_new_tab), "ms"),
    ]


def _painted(page: Page, address: str) -> float:
    """Milliseconds from asking for the page until it has loaded and is painted."""
    page.goto(address)
    return float(
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))")
    )
