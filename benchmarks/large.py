"""Opens large values in every tab, and prints the slowest pages: `python -m benchmarks.large [KIND:SIZE...]`."""

import resource
import sys
import tempfile
import threading
import time
from pathlib import Path

import httpx
import psutil
from playwright.sync_api import Page, sync_playwright

from tests.support import browser
from tests.support.product import ROOT, Product

CASES = ["text:50000000", "bytes:50000000", "frame:50000000", "list:100000"]
TABS = ("changes", "state", "calls", "logs", "approvals")


def cap() -> None:
    """For each of the product's processes."""
    resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))


def watch(product: Product, waits: list[float], done: threading.Event) -> None:
    """How long the web process keeps another request waiting."""
    with httpx.Client(timeout=60) as client:
        while not done.wait(0.02):
            waits.append(client.get(f"{product.address}/healthz").elapsed.total_seconds())


def visit(page: Page, web: psutil.Process, address: str) -> tuple[float, str]:
    started, used = time.monotonic(), sum(web.cpu_times()[:2])
    response = page.goto(address)
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    assert response and response.ok, address
    seconds, used = time.monotonic() - started, sum(web.cpu_times()[:2]) - used
    return seconds, f"{seconds:.2f} s, {used:.2f} s of the web process, {len(response.body()) >> 10} KB: {address}"


def measure(product: Product, page: Page, kind: str, size: int) -> None:
    web = psutil.Process(product.process.pid)
    run = product.start("make", {"kind": kind, "size": size}, config={"shape": "huge"})
    while not (asked := product.sql("select id from runs_approval where run_id = %s", run.id)):
        assert product.sql("select error from runs_run where id = %s", run.id) == [(None,)], run.read()["error"]
        time.sleep(0.1)
    waits, done, question = [], threading.Event(), f"/approvals/{asked[0][0]}"
    threading.Thread(target=watch, args=[product, waits, done], daemon=True).start()
    times = [visit(page, web, it) for it in ("/approvals/", f"{question}/", f"{run.path}/")]
    product.ask("POST", question, {"decision": "respond", "value": "fail"})
    run.wait("failed")
    tabs = [f"{run.path}/?at={row['number']}&tab={tab}" for row in run.checkpoints() for tab in TABS]
    times += [visit(page, web, it) for it in (*tabs, "/", "/approvals/audit/", f"/compare/?a={run.id}&b={run.id}")]
    done.set()
    memory = web.memory_info().rss >> 20
    print(f"{kind} {size}: {len(times)} pages, longest wait of /healthz {max(waits):.2f} s, web process {memory} MB")
    print(*(line for _, line in sorted(times, reverse=True)[:5]), sep="\n", flush=True)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        Product(f"{ROOT}/tests/agents/bulky.py:make", data=Path(folder) / "data", preexec_fn=cap) as product,
        sync_playwright() as playwright,
    ):
        page = browser.launch(playwright).new_context(base_url=product.address).new_page()
        page.goto(product.link)
        for kind, size in (case.split(":") for case in sys.argv[1:] or CASES):
            measure(product, page, kind, int(size))
