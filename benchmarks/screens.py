"""Signed-in pages in Chromium."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from playwright.sync_api import BrowserContext, sync_playwright

from tests.support import browser


@contextmanager
def signed_in(product: Any) -> Iterator[BrowserContext]:
    with sync_playwright() as playwright:
        context = browser.launch(playwright).new_context(
            base_url=product.address, viewport={"width": 1440, "height": 900}
        )
        context.set_default_timeout(120_000)
        page = context.new_page()
        page.goto(product.link)
        page.close()
        yield context


def opening(context: BrowserContext, address: str) -> float:
    """Milliseconds from asking for the page until it has loaded and is painted."""
    page = context.new_page()
    page.goto(address)
    painted = page.evaluate("new Promise(done => requestAnimationFrame(() => done(performance.now())))")
    page.close()
    return float(painted)
