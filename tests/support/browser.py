"""Finds Chromium. Run as a module, it exits 0 if there is one that starts."""

import os
import shutil
import sys

from playwright.sync_api import Error, sync_playwright

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
# The same engine without the browser's own windows, each of which costs a second to open.
SHELL = "chromium-headless-shell"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def launch(playwright, names=NAMES):
    """The machine's own, or else the one that Playwright has downloaded."""
    own = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
    try:
        return playwright.chromium.launch(executable_path=own, args=QUIET)
    except Error:
        return playwright.chromium.launch(args=QUIET)


if __name__ == "__main__":
    with sync_playwright() as started:
        try:
            launch(started).close()
        except Error:
            sys.exit(1)
