"""A run keeps its source, shows it, compares it with today's, and forks on it."""

import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support.pages import opened_run, press, row, start_fork, text_of
from tests.support.product import AGENTS, Product, Run, environment, replace, until

KEY = "zq81-kept-in-the-source"
THEN = {"amount": 4, "said": f"You are curt. Hello {len(KEY)}", "price": 5.0}


def git(folder, *words):
    named = ["git", "-c", "user.name=Ann", "-c", "user.email=ann@example.com", *words]
    return subprocess.run(named, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("source") / "project"
    shutil.copytree(AGENTS / "sourced_project", made, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(AGENTS / "fakes.py", made)
    (made / ".gitignore").write_text("__pycache__\n")
    git(made, "init"), git(made, "add", "."), git(made, "commit", "-m", "Start")
    return made


@pytest.fixture(scope="module")
def product(folder):
    with Product("--no-examples", folder, data=folder.parent / "data") as running:
        yield running
    assert "Traceback" not in running.printed, running.printed


@pytest.fixture(scope="module")
def parent(product):
    return product.finished("desk", {"amount": 4})


@pytest.fixture
def edit(folder, product):
    def change(name, old, new):
        text = (folder / name).read_text()
        assert old in text
        (folder / name).write_text(text.replace(old, new))

    yield change
    git(folder, "checkout", ".")


def record(product, folder, *arguments, **env):
    known = product.sql("select id::text from runs_run")
    env = environment(FORKPOINT_SPOOL=product.data / "spool", **env)
    subprocess.run([sys.executable, *arguments], cwd=folder, env=env, check=True)
    query = "select id::text from runs_run where status = 'finished' order by created_at"
    until(lambda: not list((product.data / "spool").glob("*/*.spool")), "the spool to be loaded")
    return [Run(product, {"id": key}).read() for (key,) in product.sql(query) if (key,) not in known]


def shown(run, number):
    return {(it["role"], it["name"]): it for it in run.product.items(f"{run.path}/checkpoints/{number}/source")}


def changes(run):
    return {it["path"]: it for it in run.product.items(f"{run.path}/source/changes")}


def test_a_run_keeps_what_it_loaded_with_its_commit_and_without_its_key(product, parent, folder):
    kept = product.ask("GET", f"{parent.path}/source")
    assert kept["files"] == ["desk.py", "helpers/rates.py", "prompts/system.md"]
    assert (kept["commit"], kept["dirty"]) == (git(folder, "rev-parse", "HEAD"), False)
    assert (
        'SHOP_API_KEY = "[secret SHOP_API_KEY #'
        in product.ask("GET", f"{parent.path}/source/file?path=desk.py")["text"]
    )
    assert product.sql("select 1 from runs_blob where position(%s::bytea in data) > 0", KEY.encode()) == []
    assert "Did you mean" in product.ask("GET", f"{parent.path}/source/file?path=dsk.py", expect=404)["detail"]
    step = shown(parent, 2)
    assert list(step) == [("node", "greet"), ("router", "greet")]
    assert step["router", "greet"]["text"] == 'def route(state):\n    return "price" if "amount" in state else END'
    assert changes(parent) == {}


def test_a_fork_runs_the_recorded_files_though_todays_are_broken_or_gone(product, parent, folder, edit):
    (
        edit("prompts/system.md", "curt", "warm"),
        edit("helpers/rates.py", "2", "3"),
        edit("desk.py", KEY, "zq82-another-one"),
    )
    today = parent.fork(1).wait("finished")
    assert today.output == {"amount": 4, "said": "You are warm. Hello 16", "price": 7.5}
    assert product.ask("GET", f"{today.path}/source")["dirty"] is True
    found = changes(parent)
    assert "-RATE = 2\n+RATE = 3\n" in found["helpers/rates.py"]["diff"] and "zq8" not in str(found)

    edit("desk.py", "def greet", "def def"), shutil.rmtree(folder / "helpers"), shutil.rmtree(folder / "prompts")
    before = git(folder, "status", "--porcelain")
    assert "SyntaxError" in parent.refusal(1) and changes(parent)["prompts/system.md"]["change"] == "deleted"
    assert parent.preview(1, code="recorded")["warnings"] == []
    old = parent.fork(1, code="recorded").wait("finished")
    assert (old.output, old["code"], old["warnings"]) == (THEN, "recorded", [])
    assert today.fork(1, code="recorded").wait("finished").output == today.output
    assert "SyntaxError" in old.refusal(1, code="today")
    until(lambda: product.agent("desk")["error"])
    assert old.do("continue", {"input": {"amount": 5}}).wait("finished").output["price"] == 4.0
    assert git(folder, "status", "--porcelain") == before

    (folder / "desk.py").unlink()
    killing = old.fork(2, {"op": "add", "path": "/kills_once", "value": str(folder.parent / "killed")}, tools="live")
    assert killing.wait("finished").output["price"] == 5.0 and (folder.parent / "killed").exists()


def test_a_fork_says_which_file_the_recorded_run_had_not_loaded(product, edit):
    until(lambda: not product.agent("desk")["error"])
    short = product.finished("desk")
    edit("helpers/rates.py", "2", "3")
    fork = short.fork(1, {"op": "add", "path": "/amount", "value": 1}, code="recorded").wait("finished")
    assert fork.output["price"] == 30
    assert fork["warnings"] == ["helpers/rates.py is not among the recorded files, so this fork has today's."]


def test_the_tab_shows_tools_middleware_and_failures_in_both_styles(product, parent):
    failed = parent.fork(2, replace("/amount", 0)).wait("failed")
    step = shown(failed, 2)
    assert step["failure", "share"]["failures"] == [{"line": 26, "error": "ZeroDivisionError: division by zero"}]
    assert step["node", "price"]["failures"] == [{"line": 35, "error": None}]

    stock = product.finished("stock", {"messages": ["hi"]})
    assert "def count(" in shown(stock, stock.before("model"))["node", "count.before_model"]["text"]
    model = shown(stock, stock.before("tools"))
    assert "package langchain" in model["node", "model"]["note"] and "counter" in model["agent", "create_agent"]["text"]
    assert shown(stock, after := stock.before("tools") + 1)["tool", "refund"]["text"].startswith("@tool\ndef refund")
    assert "did not run" in shown(stock.fork(1).wait("finished"), after)["tool", "refund"]["note"]

    smol = product.finished("smol", {"task": "Count."})
    assert shown(smol, 2)["tool", "stock_of"]["failures"] == [{"line": 17, "error": "KeyError: 'pear'"}]


def test_a_forks_overrides_come_as_a_patch_that_has_their_effect(product, folder, edit):
    overrides = [{"replace": {"old": "counter. Never", "new": 'desk.\n"Always"'}}, {"model": "big-2"}]
    fork = product.finished("stock", {"messages": ["hi"]}).fork(1, overrides=overrides).wait("finished")
    found = product.ask("GET", f"{fork.path}/source/edits")
    assert [(it["path"], it["line"]) for item in found["items"] for it in item["places"]] == [
        ("stock.py", 21),
        ("stock.py", 19),
    ]
    assert git(folder, "status", "--porcelain") == ""
    subprocess.run(["git", "apply"], cwd=found["folder"], input=found["patch"].encode(), check=True)
    fixed = product.finished("stock", {"messages": ["hi"]})
    assert fixed.output["messages"][-1]["content"] == fork.output["messages"][-1]["content"]
    assert fixed.calls()[0]["name"] == "big-2"
    with product.signed_in() as pages:
        assert "has only the new text, at stock.py:21" in text_of(pages.get(f"{fork.path}/?tab=source"))


def test_a_run_with_no_source_says_so(product):
    run = product.finished("desk")
    product.sql("update runs_run set sources = '[]' where id = %s", run.id)
    assert "earlier Forkpoint" in run.refusal(1, code="recorded")
    with product.signed_in() as pages:
        for page in ("?at=2&tab=source", "source/changes/"):
            assert "earlier Forkpoint, which kept no source" in text_of(pages.get(f"{run.path}/{page}"))


def test_a_program_keeps_what_it_loaded_and_not_a_later_edit(product, folder, edit):
    program = (
        "import forkpoint, pathlib; forkpoint.record(); import desk;"
        " pathlib.Path('desk.py').write_text(pathlib.Path('desk.py').read_text().replace('Hello', 'Bye'));"
        " desk.graph.invoke({'amount': 4}); forkpoint.record().stop(); desk.graph.invoke({'amount': 4})"
    )
    first, second = record(product, folder, "-c", program)
    assert "Hello" in shown(second, 2)["node", "greet"]["text"] and list(changes(first)) == ["desk.py"]
    assert product.ask("GET", f"{first.path}/source")["commit"] is None
    assert "Bye" in second.fork(1).wait("finished").output["said"]
    assert second.fork(1, code="recorded").wait("finished").output == THEN


def test_a_large_program_sends_its_files_once_and_none_with_a_hidden_value(product, tmp_path):
    shutil.copytree(AGENTS / "sourced_project", folder := tmp_path / "project")
    (tmp_path / "beside").mkdir()
    for name in "abc":
        (tmp_path / f"beside/{name}.py").write_text(f"NAME = {name * 300_000!r}\n")
    (folder / "people.py").write_text("ANN = {'kills_once': '/'}\n")
    (folder / "helpers/rates.py").write_text("import a, b, c\nRATE = len(c.NAME)\n")
    program = (
        "import forkpoint; forkpoint.record(hide='kills_once'); import people, desk"
        + "; desk.graph.invoke({'amount': 10})" * 2
    )
    first, run = record(product, folder, "-c", program, PYTHONPATH=tmp_path / "beside")
    kept = product.ask("GET", f"{run.path}/source")
    assert kept["left_out"] == [{"path": "people.py", "reason": "it holds a hidden value"}]
    assert "../beside/c.py" in kept["files"]
    batches = "select sequence + 1 from runs_recording where run_id = any(%s::uuid[])"
    assert sorted(it for (it,) in product.sql(batches, [first.id, run.id])) == [1, 4]
    shutil.rmtree(tmp_path / "beside")
    assert run.fork(1, code="recorded").wait("finished").output["price"] == 300_000


def test_the_page_leads_from_the_tag_to_the_diff_and_forks_on_the_recorded_code(page, product, parent, edit):
    edit("desk.py", "Hello", "<i>Bye</i>")
    page.goto(f"{parent.path}/?at=1")
    page.get_by_role("link", name="code changed since").click()
    expect(page.locator(".is-new")).to_contain_text("<i>Bye</i>")
    page.go_back()
    press(page, "Fork from here")
    expect(page.locator("#preview")).to_contain_text("greet, on today's code")
    page.locator("#fork-options summary").click()
    page.get_by_label("Code", exact=True).select_option("recorded")
    expect(page.locator("#preview")).to_contain_text("greet, on the recorded code")
    page.reload()
    expect(page.locator("#preview")).to_contain_text("greet, on the recorded code")
    start_fork(page)
    assert opened_run(page, product).wait("finished").output == THEN
    expect(page.locator("#heading")).to_contain_text("fork at 1: recorded code")
    row(page, 2).click()
    page.get_by_role("link", name="Source", exact=True).click()
    page.get_by_role("link", name="desk.py:21").click()
    expect(page.locator("#L22")).to_contain_text("Hello")
