"""Every way to name an agent. One server loads them all, so each broken one has the others for company."""

import json

import pytest

from tests.support.files import write
from tests.support.product import AGENTS, Product, replace, until

GRAPH = """
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict, total=False):
    n: int
    said: object

def build(say, **options):
    return StateGraph(State, **options).add_node("say", lambda state: {"said": say()}).add_edge(START, "say")
"""
FILES = {
    "kit.py": GRAPH,
    "src/pack/__init__.py": "from .graph import graph  # hides its own module",
    "src/pack/words.py": "WORD = 'relative'",
    "src/pack/graph.py": "from kit import build\nfrom .words import WORD\ngraph = build(lambda: WORD).compile()",
    "loose/helper.py": "WORD = 'no init'",
    "loose/flow.py": "from kit import build\nfrom .helper import WORD\ngraph = build(lambda: WORD)",
    "side by side/sibling.py": "WORD = 'sibling'",
    "side by side/my-agent.py": "from kit import build\nfrom sibling import WORD\ngraph = build(lambda: WORD)",
    "email.py": "from kit import build\ngraph = build(lambda: 'named like a library')",
    "runs/__init__.py": "WORD = 'own runs'",
    "debugger/__init__.py": "WORD = 'own debugger'",
    "clash.py": "import runs, debugger, kit\ngraph = kit.build(lambda: [runs.WORD, debugger.WORD])",
    "variables.py": "import os, kit\nWORD = os.environ['FROM_FILE']\ngraph = kit.build(lambda: WORD)",
    "database.py": """
        import sqlite3, kit
        connection = sqlite3.connect(":memory:")
        inner = kit.build(lambda: connection.execute("select 'same thread'").fetchone()[0]).compile()
        graph = kit.build(lambda: inner.invoke({})["said"])
    """,
    "factories.py": """
        from __future__ import annotations
        import contextlib, kit
        def plain():
            return kit.build(lambda: "plain")
        def configured(config: NotImported):
            return kit.build(lambda: config["configurable"].get("word")).compile()
        async def awaited(runtime: ServerRuntime[NotImported]):
            return kit.build(lambda: runtime.execution_runtime.context["word"])
        @contextlib.contextmanager
        def managed(cfg):
            is_open = [True]
            yield kit.build(lambda: is_open[0])
            is_open[0] = False
        @contextlib.asynccontextmanager
        async def both():
            yield kit.build(lambda: "async with")
    """,
    "top_level.py": """
        import pandas
        from agent_shapes import coder
        agent = coder("total = int(table['a'].sum())", "final_answer(total)")
        print(agent.run("Add it up.", additional_args={"table": pandas.DataFrame({"a": [1, 2]})}))
        open("ran past the call", "w")
    """,
    "in_main.py": """
        import sqlite3, contextlib, dataclasses
        from langgraph.runtime import get_runtime
        import kit
        @dataclasses.dataclass
        class Context:
            client: object
        def main():
            with contextlib.closing(sqlite3.connect(":memory:")) as client:
                say = lambda: get_runtime().context.client.execute("select 'still open'").fetchone()[0]
                kit.build(say, context_schema=Context).compile().invoke({"n": 7}, context=Context(client))
        if __name__ == "__main__":
            main()
    """,
    "keyed.py": """
        import kit
        from langgraph.runtime import get_runtime
        say = lambda: [key := get_runtime().context["api_key"], len(key)]
        kit.build(say).compile().invoke({"n": 1}, context={"api_key": "typed-in-the-script"})
    """,
    "in_asyncio.py": """
        import asyncio, kit
        from langgraph.graph import START, StateGraph
        async def main():
            loop = asyncio.get_running_loop()
            async def say(state):
                return {"said": asyncio.get_running_loop() is loop}
            async for _ in StateGraph(kit.State).add_node(say).add_edge(START, "say").compile().astream({"n": 1}):
                pass
        asyncio.run(main())
    """,
    "with_gradio.py": """
        from smolagents import GradioUI
        from agent_shapes import coder
        GradioUI(coder("final_answer('no gradio')"), file_upload_folder="uploads").launch(share=True)
    """,
    "chat_loop.py": """
        import kit
        graph = kit.build(lambda: "no terminal").compile()
        while True:
            print(graph.invoke({"n": int(input("> "))}))
    """,
    "service.py": """
        async def app(scope, receive, send):
            raise NotImplementedError
        def make_site():
            return lambda environ, start_response: []
        if __name__ == "__main__":
            import uvicorn
            uvicorn.run(app, port=0)
    """,
    "test_things.py": """
        import kit
        def test_it():
            assert 1
        def test_made():
            return kit.build(lambda: "made")
    """,
    "beside_a_server.py": """
        import asyncio, http.server, threading, uvicorn, kit, service
        stand_in = http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler)
        threading.Thread(target=stand_in.serve_forever, daemon=True).start()
        async def main():
            server = uvicorn.Server(uvicorn.Config(service.app, port=0))
            task = asyncio.create_task(server.serve())
            while not server.started:
                await asyncio.sleep(0.01)
            await kit.build(lambda: "beside").compile().ainvoke({})
        asyncio.run(main())
    """,
    "no_package.py": "import not_installed_anywhere",
    "no_key.py": "from langchain_openai import ChatOpenAI\nmodel = ChatOpenAI()",
    "bad_syntax.py": "graph = (",
    "exits.py": "import argparse\nwords = argparse.ArgumentParser()\nwords.add_argument('x')\nwords.parse_args()",
    "crashes.py": "import os\nos.abort()",
    "not_an_agent.py": "graph = 5",
    "changing.py": "import kit\nclass Note:\n    pass\ngraph = kit.build(lambda: [1, Note()])",
    "prompted.py": "import kit\nPROMPT = open('prompt.txt').read()\ngraph = kit.build(lambda: PROMPT)",
    "prompt.txt": "first",
    ".env": "\ufeff# keys\r\n\r\nexport FROM_FILE='from the file'\r\n",
}
GRAPHS = {
    "src layout": "./src/pack/graph.py:graph",
    "no init": ".\\loose\\flow.py:graph",
    "siblings": {"path": "./side by side/my-agent.py:graph", "description": "Beside its helper."},
    "library's name": "email.py:graph",
    "own packages": "clash:graph",
    "variables": "./variables.py:graph",
    "sqlite": "./database.py:graph",
    **{name: f"./factories.py:{name}" for name in ("plain", "configured", "awaited", "managed", "both")},
    "unguarded": "./top_level.py:agent",
    **{name: f"./service.py:{name}" for name in ("app", "make_site")},
    **{name: f"./test_things.py:{name}" for name in ("test_it", "test_made")},
    "javascript": "./agent.ts:graph",
    "wrong name": "./variables.py:grph",
    "wrong file": "./missing.py:graph",
    **{
        name: f"./{name}.py:graph"
        for name in ("no_package", "no_key", "bad_syntax", "crashes", "not_an_agent", "changing", "prompted")
    },
}
SCRIPTS = ("top_level.py", "in_main.py", "keyed.py", "in_asyncio.py", "with_gradio.py", "chat_loop.py", "exits.py")
SCRIPTS += ("service.py", "test_things.py", "beside_a_server.py")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my project")
    write(folder, {**FILES, "langgraph.json": json.dumps({"graphs": GRAPHS, "env": ".env", "unknown": 1})})
    write(folder, {name: (AGENTS / name).read_text() for name in ("agent_shapes.py", "fakes.py")})
    return folder


@pytest.fixture(scope="module")
def served(project):
    with Product(".", *SCRIPTS, data=project / ".data") as product:
        until(lambda: not any("still being" in (agent["error"] or "") for agent in product.items("/agents")))
        yield product


def suggested(product, name):
    return json.loads(product.sql("select description from runs_agent where name = %s", name)[0][0])["suggested"]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("src layout", "relative"),
        ("no init", "no init"),
        ("test_made", "made"),
        ("beside_a_server", "beside"),
        ("siblings", "sibling"),
        ("library's name", "named like a library"),
        ("own packages", ["own runs", "own debugger"]),
        ("variables", "from the file"),
        ("sqlite", "same thread"),
        ("plain", "plain"),
        ("configured", "from config"),
        ("awaited", "from context"),
        ("managed", True),
        ("both", "async with"),
        ("in_asyncio", True),
        ("chat_loop", "no terminal"),
    ],
)
def test_it_loads_runs_and_forks(served, name, said):
    run = served.finished(name, {"n": 1}, config={"word": "from config"}, context={"word": "from context"})
    assert run.output["said"] == run.fork(1).wait("finished").output["said"] == said


@pytest.mark.parametrize(
    ("name", "reasons"),
    [
        ("wrong name", ["has no 'grph'", "Did you mean 'graph'?"]),
        ("wrong file", ["There is no file", "missing.py"]),
        ("no_package", ["No module named 'not_installed_anywhere'", "no_package.py, line 1", "Install the package"]),
        ("no_key", ["OPENAI_API_KEY", "no_key.py, line 2", ".env"]),
        ("bad_syntax", ["bad_syntax.py", "line 1", "SyntaxError"]),
        ("exits", ["SystemExit", "Name the agent"]),
        ("crashes", ["SIGABRT"]),
        ("not_an_agent", ["leads to a value of type int"]),
        ("service", ["starts a server", "forkpoint record -- python service.py"]),
        ("app", ["is a web application", "forkpoint record -- uvicorn service:app"]),
        ("make_site", ["forkpoint record -- gunicorn 'service:make_site()'"]),
        ("test_things", ["is a test file", "forkpoint record -- pytest test_things.py"]),
        ("test_it", ["is a test", "forkpoint record -- pytest test_things.py"]),
    ],
)
def test_a_broken_agent_shows_its_cause_and_remedy(served, name, reasons):
    error = served.agent(name)["error"]
    assert [reason for reason in reasons if reason not in error] == [], error
    assert "does not load" in served.ask("POST", "/runs", {"agent": name, "input": {}}, 422)["detail"]


def test_a_graph_in_another_language_is_left_out(served):
    assert "javascript" not in {agent["name"] for agent in served.items("/agents")}


@pytest.mark.parametrize("name", ["top_level", "unguarded"])
def test_a_scripts_own_call_is_the_suggested_input_and_its_objects_reach_the_run(served, project, name):
    given = suggested(served, name)["input"]
    assert given == {"task": "Add it up.", "additional_args": {"table": {"$script": "DataFrame"}}}
    run = served.finished(name, {**given, "task": "Another task."})
    assert run.output == 3 and run.fork(0, replace("/variables/table/rows/0/0", 10)).wait("finished").output == 12
    assert not (project / "ran past the call").exists()


def test_a_scripts_with_block_stays_open_and_its_context_is_live(served):
    assert suggested(served, "in_main") == {"input": {"n": 7}, "context": {"$script": "Context"}}
    for options in ({}, {"context": {"$script": "Context"}}):
        run = served.finished("in_main", {"n": 1}, **options)
        assert run.output["said"] == run.fork(1).wait("finished").output["said"] == "still open"


def test_a_key_in_a_scripts_context_reaches_the_run_and_no_page(served):
    context = suggested(served, "keyed")["context"]
    assert context == {"api_key": {"$script": "str"}}
    assert served.finished("keyed", context=context).output["said"] == ["[secret script.context.api_key]", 19]


def test_a_script_that_ends_in_gradio_loads_without_it(served):
    assert served.finished("with_gradio", {"task": "Go."}).output == "no gradio"


def test_a_fork_runs_todays_code_and_says_what_is_gone(served, project):
    source, parent = (project / "changing.py").read_text(), served.finished("changing")
    (project / "changing.py").write_text(source.replace("[1,", "[2,"))
    assert parent.fork(1).wait("finished").output["said"][0] == 2
    with served.signed_in() as pages:
        until(lambda: "code changed since" in pages.get(f"{parent.path}/").text)

    (project / "changing.py").write_text(source.replace("Note", "Memo"))
    assert parent.state(2)["said"][1]["$type"] == "Note"
    assert "changing.Note, which no longer imports" in parent.refusal(2)

    (project / "changing.py").write_text(
        source + ".add_node('other', lambda state: {})\ndel graph.nodes['say']\ngraph.edges = {('__start__', 'other')}"
    )
    assert "The node 'say' was to run next" in parent.refusal(1)

    (project / "changing.py").write_text("graph = (")
    assert "SyntaxError" in parent.refusal(1)
    until(lambda: served.agent("changing")["error"])
    (project / "changing.py").write_text(source)
    until(lambda: served.agent("changing")["error"] is None)


def test_a_file_that_is_read_on_import_and_the_env_file_count_as_code(served, project):
    assert served.finished("prompted").output["said"] == "first"
    (project / "prompt.txt").write_text("second")
    assert served.finished("prompted").output["said"] == "second"
    (project / ".env").write_text("FROM_FILE=changed")
    assert served.finished("variables").output["said"] == "changed"


def test_a_django_project_gets_its_own_models_and_a_hanging_import_only_its_own_error(tmp_path):
    files = {
        "kit.py": GRAPH,
        "manage.py": 'import os\nos.environ.setdefault("DJANGO_SETTINGS_MODULE", "site_settings")',
        "site_settings.py": "INSTALLED_APPS = ['runs']",
        "runs/__init__.py": "",
        "runs/models.py": "from django.db import models\nclass Race(models.Model):\n    pass",
        "flow.py": "import kit\nfrom runs.models import Race\ngraph = kit.build(lambda: Race._meta.label)",
        "hangs.py": "import threading\nthreading.Event().wait()",
    }
    write(tmp_path, files)
    with Product("flow:graph", "hangs.py", data=tmp_path / "data", env={"FORKPOINT_LOAD_TIMEOUT": "10"}) as product:
        assert product.finished("graph").output["said"] == "runs.Race"
        assert "did not finish within 10 s" in product.agent("hangs")["error"]


def test_setup_runs_before_the_import_and_a_missing_env_file_is_a_warning(tmp_path):
    files = {
        "kit.py": GRAPH,
        "start.py": "import os\ndef up():\n    os.environ['SET_UP'] = 'yes'",
        "flow.py": "import kit, os\nWORD = os.environ['SET_UP']\ngraph = kit.build(lambda: WORD)",
        "langgraph.json": '{"graphs": {"flow": "./flow.py:graph"}, "env": "../.env"}',
    }
    write(tmp_path / "app", files)
    with (
        Product("--setup=start:up", data=tmp_path / "data", cwd=tmp_path / "app") as product,
        product.signed_in() as pages,
    ):
        assert product.finished("flow").output["said"] == "yes"
        assert ".env, which does not exist" in pages.get("/agents/").text
