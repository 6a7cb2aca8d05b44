import gc
import os
import sys

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import expect, sync_playwright

from tests.support import browser, clusters
from tests.support.people import owner_of, remove_everyone
from tests.support.product import AGENTS, API_KEY, PASTED_KEY, PATIENCE, ROOT, Product
from tests.support.world import script, shop  # noqa: F401

# These two are set here so that the benchmarks, which share tests/support, measure the defaults.
clusters.SETTINGS.append("fsync = off")  # tests kill processes, never the machine
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its other threads spin in each process that imports numpy

sys.path.append(str(AGENTS))
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
expect.set_options(timeout=PATIENCE * 1000 / 3)

# These take a minute or more. One that started last would leave the other workers idle.
LONGEST_FIRST = (
    *("test_mcp2.py", "test_fork_contract.py", "test_versions.py", "test_generated.py", "test_recovery.py"),
    *("test_run_files.py", "test_file_store.py"),
    *("test_pages.py", "test_providers.py", "test_libraries.py", "test_install.py", "test_waking.py"),
    *("test_running_again.py", "test_loading.py", "test_dropped_processes.py", "test_serve.py", "test_together.py"),
)


def pytest_collection_modifyitems(items):
    """Puts the longest and the slow files first, and the unit tests last. The tests of a file keep their order."""
    ranks = {name: rank for rank, name in enumerate(LONGEST_FIRST)}
    tiers = {"slow": 0, "contract": 1, "end_to_end": 1, "unit": 2}
    items.sort(key=lambda item: (ranks.get(item.path.name, len(ranks)), tiers.get(item.nodeid.split("/")[1], 1)))


def pytest_collection_finish():
    gc.freeze()  # the libraries that the tests import, which every full collection would scan


@pytest.fixture(scope="session")
def product(tmp_path_factory):
    """One server for most tests, with the test agents and the bundled examples."""
    data = tmp_path_factory.mktemp("shared") / "data"
    keys = {"SERVICE_API_KEY": API_KEY, "PASTED_API_KEY": PASTED_KEY}
    command = (sys.executable, "-m", "tests.support.quick_passwords")
    with Product(AGENTS, ROOT / "examples", data=data, env=keys, command=command) as running:
        yield running
    assert "Traceback" not in running.printed, running.printed


@pytest.fixture
def owner(product):
    """The owner's browser. Whoever the test added is removed after it, since the server is shared."""
    with_cookie = owner_of(product)
    yield with_cookie
    remove_everyone(with_cookie)


@pytest.fixture
def case(product):
    """Starts one of the graphs in graph_cases.py."""

    def start(name, input=None, options=None, **settings):
        return product.start("case", input, config={"case": name, **settings}, **(options or {}))

    return start


@pytest.fixture
def coder(product):
    """Starts a CodeAgent whose model writes these blocks of code."""

    def start(*code, task="Work.", **options):
        return product.start("smol", {"task": task}, config={"code": code, "options": options})

    return start


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield browser.launch(playwright, (browser.SHELL, *browser.NAMES))


@pytest.fixture
def page(chromium, product):
    """Signed in. A script error or a breach of the content security policy fails the test."""
    context = chromium.new_context(base_url=product.address, viewport={"width": 1440, "height": 900})
    errors = []
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
    opened = context.new_page()
    opened.goto(product.link)
    yield opened
    context.close()
    assert errors == []
