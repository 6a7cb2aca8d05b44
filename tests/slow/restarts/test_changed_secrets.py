"""Forks of runs whose secrets, or the key to them, have changed since."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.product import Product, replace
from tests.support.secret_keeping import key, seen
from tests.support.stored import everything_stored

DESK = """
import os
from typing import TypedDict
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

class State(TypedDict, total=False):
    said: str
    url: str
    log: str
    seen: list

def connect(state):
    url = os.environ["DATABASE_URL"]
    return {"url": url, "log": f"Connected to {url}."}

def report(state):
    if state["said"].startswith("wait"):
        interrupt("Go on?")
    return {"seen": [state[key][::-1] for key in ("said", "url", "log")]}

graph = StateGraph(State).add_sequence([connect, report]).add_edge(START, "connect")
"""


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """Starts a server for a project with a .env, again and again on the same data."""
    folder = tmp_path_factory.mktemp("desk")
    (folder / "desk.py").write_text(DESK)
    (folder / "langgraph.json").write_text('{"graphs": {"desk": "./desk.py:graph"}, "env": ".env"}')

    def serve(password, **env):
        (folder / ".env").write_text(f"DATABASE_URL=postgresql://app:{password}@db/app\n")
        env = {"FORKPOINT_SECRET_KEY": None, "XDG_CONFIG_HOME": folder / "first", **env}
        return Product(folder, data=folder / "data", env=env)

    serve.folder = folder
    return serve


def test_after_a_password_has_changed_a_fork_asks_and_never_guesses(desk, chromium):
    with desk("password") as product:
        run = product.finished("desk", {"said": "I forgot my password"})
        assert run.state(2)["said"] == "I forgot my password" and "[secret DATABASE_URL]" in run.state(2)["url"]
        assert product.ask("GET", f"{run.path}/checkpoints?text=password")["count"] > 0
        (desk.folder / ".env").write_text("DATABASE_URL=postgresql://app:N3w-one!@db/app\n")

        today = "postgresql://app:N3w-one!@db/app"
        (missing,) = run.preview(2)["missing_secrets"]
        assert (missing["name"], missing["choices"]) == ("DATABASE_URL", ["today", "mask"])
        assert "DATABASE_URL. Its value has changed" in run.refusal(2)
        assert "has changed" in run.refusal(2, replace("/log", run.state(2)["log"] + " Again."))
        assert seen(run.fork(2, replace("/log", "gone"))) == ["I forgot my password", today, "gone"]
        assert seen(run.fork(2, secrets={"DATABASE_URL": "today"}))[2] == f"Connected to {today}."
        assert "secrets says what to use" in run.refusal(2, secrets={"DATABASE_URL": "guess"})

        with chromium.new_context(base_url=product.address) as context:
            page = context.new_page()
            page.goto(product.link)
            page.goto(f"{run.path}/?at=2")
            page.get_by_role("button", name="Fork from here").click()
            with page.expect_response("**/preview/"):  # a check goes out though nothing is chosen yet
                expect(page.locator(".missing-secret")).to_contain_text("has changed")
                page.locator("#fork-options summary").click()
                page.get_by_label("Tools", exact=False).first.select_option("reuse")
            page.get_by_label("The text [secret DATABASE_URL]").check()
            expect(page.get_by_label("The text [secret DATABASE_URL]")).to_be_checked()
            page.get_by_role("button", name="Start fork").click()
            page.wait_for_url(lambda url: run.id not in url)
            fork = type(run)(product, product.ask("GET", re.search(r"/runs/[\w-]+", page.url)[0]))
        assert seen(fork)[2] == run.state(2)["log"]
        assert b"N3w-one!" not in everything_stored(product)


def test_a_worker_without_the_key_refuses_only_the_runs_that_need_it(desk):
    with desk("password") as product:
        plain, keyed = (product.finished("desk", {"said": said}) for said in ("hello", key("typed")))
        waiting = product.start("desk", {"said": f"wait {key('typed')}"}).wait("waiting")
    made = desk.folder / "first/forkpoint/secret-key"
    assert made.stat().st_mode & 0o777 == 0o600

    with desk("password", XDG_CONFIG_HOME=desk.folder / "second") as product:
        plain.product = keyed.product = waiting.product = product
        assert seen(plain.fork(1))[0] == "hello"
        assert "FORKPOINT_SECRET_KEY" in keyed.refusal(1)
        assert "FORKPOINT_SECRET_KEY" in waiting.answer("yes").wait("paused")["status_detail"]

    with desk("password", XDG_CONFIG_HOME=desk.folder / "second", FORKPOINT_SECRET_KEY=made.read_text()) as product:
        keyed.product = waiting.product = product
        assert seen(keyed.fork(1))[0] == key("typed")
        assert seen(waiting.do("resume"))[0] == f"wait {key('typed')}"
