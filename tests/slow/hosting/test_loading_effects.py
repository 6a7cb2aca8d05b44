"""What an agent does to the world on import, in its factory or at the top of its script is not repeated unasked."""

import subprocess

import pytest
from playwright.sync_api import expect

from tests.support import commands, files
from tests.support.product import Product, until
from tests.support.run_files import command, exported, outcome
from tests.support.shop import Shop

START = """
import os, subprocess
import httpx, psycopg
from langgraph.graph import START, StateGraph
from typing_extensions import TypedDict

SHOP, BOOK, DATABASE = os.environ["SHOP"], os.environ["BOOK"], os.environ["SHOP_DATABASE"]

class State(TypedDict, total=False):
    seen: list

def telling(*seen):
    return StateGraph(State).add_node("tell", lambda state: {"seen": list(seen)}).add_edge(START, "tell").compile()
"""
POSTING = """
tickets = [httpx.post(f"{SHOP}/tickets", json={}).json()["id"] for _ in "ab"]
lines = subprocess.check_output(f"echo ran >> {BOOK}; wc -l < {BOOK}", shell=True, text=True)
with psycopg.connect(DATABASE) as database:
    database.execute("create table if not exists visits (who text)")
"""
WRITING = """
try:
    with psycopg.connect(DATABASE) as database:
        database.execute("insert into visits values ('import')")
except Exception:
    pass
writing = telling("written")
"""
FACTORY = """
def make(config):
    thread = config["configurable"]["thread_id"]
    return telling(httpx.post(f"{SHOP}/tickets/new", json={"thread": thread}).json()["id"])
"""
THREAD = """
import queue, threading
jobs, results = queue.Queue(), queue.Queue()

def work():
    for job in iter(jobs.get, None):
        try:
            job()
            results.put("made")
        except PermissionError:
            results.put("refused")

def insert():
    with psycopg.connect(DATABASE) as database:
        database.execute("insert into visits values ('thread')")

def hand_over(state):
    every = [lambda: httpx.get(SHOP), lambda: httpx.post(SHOP), lambda: os.system(f"echo ran >> {BOOK}"), insert]
    return {"seen": [jobs.put(job) or results.get() for job in every]}

threading.Thread(target=work, daemon=True).start()
threaded = StateGraph(State).add_node(hand_over).add_edge(START, "hand_over").compile()
"""
AGENTS = {
    "threaded.py": START + THREAD,
    "posting.py": f"{START}{POSTING}posting = telling(*tickets, lines)",
    "script.py": f"{START}{POSTING}telling(*tickets, lines).invoke({{}})",
    "writing.py": START + WRITING,
    "factory.py": START + FACTORY,
}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder, book = tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("outside") / "book"
    files.write(folder, {**AGENTS, "pyproject.toml": ""})
    subprocess.run(["git", "init", "-q", folder], check=True)  # Forkpoint's own `git status` is not the agent's
    with Shop() as shop, Product("--workers=0", data=folder.parent / "other") as other:
        other.sql("create table visits (who text)")
        env = {"SHOP": shop.url, "BOOK": str(book), "SHOP_DATABASE": other.database}
        targets = ["posting.py:posting", "script.py", "writing.py:writing", "factory.py:make", "threaded.py:threaded"]
        with Product(*targets, data=folder.parent / "data", cwd=folder, env=env) as product:
            until(lambda: not any(it["is_loading"] for it in product.items("/agents")), "the agents to load")
            product.folder, product.env = folder, env
            product.effects = lambda: (len(shop.hits), book.read_text().count("ran"), len(other.sql("table visits")))
            yield product


@pytest.fixture
def made(served, monkeypatch):
    """How many requests, commands and rows there have been since it was last called."""
    counts = [served.effects()]
    for name, value in served.env.items():
        monkeypatch.setenv(name, value)

    def since():
        counts.append(served.effects())
        return tuple(now - before for before, now in zip(*counts[-2:], strict=True))

    yield since
    served.sql("delete from runs_allowedtool")


@pytest.mark.parametrize("agent", ["posting", "script"])
def test_a_fork_gets_what_its_own_parent_was_told_and_repeats_nothing(served, made, agent):
    run, later = served.finished(agent), served.finished(agent)
    assert made() == (4, 2, 0) and len({*run.output["seen"], *later.output["seen"]}) == 6
    run.preview(0)
    fork = run.fork(0).wait("finished")
    assert fork.output == fork.fork(0).wait("finished").output == run.output
    assert any("POST" in it and "was not made again" in it for it in fork["warnings"])
    assert commands.replay(run, served.data)[0] == 0
    assert made() == (0, 0, 0)
    assert run.fork(0, tools="live").wait("finished").output != run.output and made() == (2, 1, 0)


def test_a_write_that_cannot_be_replayed_needs_a_permission_of_its_own(served, made):
    run = served.finished("writing")
    assert made() == (0, 0, 1)
    said = run.refusal(0)
    assert "insert into visits" in said and "writing.py, line 17" in said
    name = said.split('"')[-2]
    served.ask("POST", "/allowed-tools", {"agent": "writing", "tool": name.removeprefix("on loading: ")})
    assert run.refusal(0) == said and name in commands.replay(run, served.data)[1] and made() == (0, 0, 0)
    served.ask("POST", "/allowed-tools", {"agent": "writing", "tool": name})
    assert run.fork(0).wait("finished").output == run.output and made() == (0, 0, 1)


def test_a_factorys_request_is_answered_only_if_it_is_the_same(served, made):
    run = served.finished("make")
    assert made() == (1, 0, 0)
    assert run.fork(0).wait("finished").output == run.output
    other = {"configurable": {"thread_id": "another"}}
    assert '"on loading: POST 127.0.0.1' in run.refusal(0, config=other) and made() == (0, 0, 0)


def test_a_thread_that_was_started_on_import_only_reads_in_a_fork(served, made):
    run = served.finished("threaded")
    assert run.output["seen"] == ["made"] * 4 and made() == (2, 1, 1)
    fork = run.fork(0).wait("finished")
    assert fork.output["seen"] == ["made", *["refused"] * 3] and made() == (1, 0, 0)
    for warning in fork["warnings"]:
        served.ask("POST", "/allowed-tools", {"agent": "threaded", "tool": warning.split('"')[1]})
    assert run.fork(0).wait("finished").output == run.output and made() == (2, 1, 1)


def test_the_fork_panel_offers_the_permission(served, made, chromium):
    run, _ = served.finished("writing"), made()
    with chromium.new_context() as context:
        (page := context.new_page()).goto(served.link)
        page.goto(f"{served.address}/runs/{run.id}/?at=0")
        page.click("#fork-here")
        expect(page.locator("#fork [data-error]")).to_contain_text("insert into visits")
        assert made() == (0, 0, 0)
        page.get_by_role("button", name="Always allow this on loading").click()
        expect(page.locator("#start-fork")).to_be_enabled()
        expect(page.locator("#permission")).to_be_hidden()


def test_saving_a_file_repeats_nothing_until_someone_asks(served, made, chromium):
    served.finished("posting"), made()
    for name in ("posting.py", "writing.py"):
        files.write(served.folder, {name: f"{AGENTS[name]}\n__forkpoint_label__ = 'edited'"})
    until(lambda: served.sql("select label from runs_agent where name = 'posting'") == [("edited",)], "the new label")
    with chromium.new_context() as context:
        (page := context.new_page()).goto(served.link)
        page.goto(f"{served.address}/agents/?agent=writing")
        expect(page.locator(".start .caution")).to_contain_text("as it was before your last edit")
        assert made() == (0, 0, 0)
        page.get_by_role("button", name="Load it anyway").click()
        expect(page.locator("h1 .tag")).to_have_text("edited")
    assert made() == (0, 0, 1)


def test_a_test_file_answers_them_too(served, made):
    posting, writing = served.folder / "posting.forkpoint", served.folder / "writing.forkpoint"
    posting.write_bytes(exported(served.finished("posting")))
    writing.write_bytes(exported(served.finished("writing")))
    made()
    assert outcome(posting, served.folder)[0] == "PASSED"
    verdict, report = outcome(writing, served.folder)
    assert verdict == "FAILED" and "--allow-tool 'on loading: write to" in report and made() == (0, 0, 0)
    allowing = f"--allow-tool={report.split('allow-tool ')[1].split(chr(39))[1]}"
    assert command("replay", writing, allowing, cwd=served.folder)[0] == 0 and made() == (0, 0, 1)

    source = served.folder / "posting.py"
    source.write_text(source.read_text().replace("echo ran", "echo ran again"))
    report = outcome(posting, served.folder, update=True)[1]
    assert "$ echo ran again" in report and made() == (0, 0, 0)
    allowed = [report.split("allow-tool ")[1].split("'")[1]]
    assert outcome(posting, served.folder, update=True, allowed=allowed)[0] == "PASSED" and made()[1]
    assert outcome(posting, served.folder)[0] == "PASSED" and made() == (0, 0, 0)
