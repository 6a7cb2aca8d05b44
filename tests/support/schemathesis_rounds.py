"""Runs schemathesis on the API, with real ids and valid examples, so that each operation gets a 2xx to check."""

import json
import re
import shutil
import subprocess
from collections import Counter
from urllib.parse import urlsplit

from tests.support import api_document
from tests.support.product import ROOT, until
from tests.support.run_files import exported

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
AGENT = """
import time
from pathlib import Path
from typing import TypedDict

from example_models import Reply, chat_model
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph

model = chat_model(lambda prompt: Reply("Hello."))


class State(TypedDict, total=False):
    said: str


@tool(description="Gives a greeting.")
def greet() -> str:
    return "Greet me."


def ask(state):
    while Path(__file__).with_name("hold").exists():
        time.sleep(0.1)
    Path("notes.txt").write_text("Asked.")
    return {"said": model.invoke(greet.invoke({})).content}


graph = StateGraph(State).add_node(ask).add_edge(START, "ask").compile()
"""
_EXPERIMENT = {"n": 1, "check": "true", "overrides": [{"replace": {"old": "Greet", "new": "Thank"}}]}
_BISECT = {"check": "output.said == 'Bye.'", "budget": {"forks": 2}}


def write_agent(folder):
    """Its target. The API saves tests beside it, so it is not in the repository."""
    folder.mkdir()
    shutil.copy(ROOT / "examples/example_models.py", folder)
    (folder / "greeter.py").write_text(AGENT)
    return f"{folder}/greeter.py:graph"


class Rounds:
    def __init__(self, product, project, command):
        self._product, self._project, self._command = product, project, command
        self._document = api_document.closed(product.ask("GET", "/openapi.json"))
        self._operations = {
            (method.upper(), path): operation
            for path, methods in self._document["paths"].items()
            for method, operation in methods.items()
        }
        self._answers, self._failures = Counter(), 0

    def run(self):
        """Whether anything failed. Cancelling and deleting come apart, since they use up what the others need."""
        product, run = self._product, self._product.finished("graph")
        self._add_examples(run)
        ids = self._real_ids(run)
        self._round(ids, "--exclude-method=DELETE", "--exclude-path-regex=^/api/v1/(experiments|bisects)/.*/cancel")
        (hold := self._project / "hold").touch()
        going = {
            "^/api/v1/experiments/": self._start(run, "checkpoints/1/experiment", {**_EXPERIMENT, "n": 20}),
            "^/api/v1/bisects/": self._start(run, "bisect", {**_BISECT, "budget": {"forks": 40}}),
        }
        self._round(going, "--include-path-regex=^/api/v1/(experiments|bisects)/.*/cancel")
        hold.unlink()
        product.ask("POST", "/allowed-tools", {"agent": "graph", "tool": "greet"})
        self._round({**ids, "/runs/": {"path.key": product.finished("graph").id}}, "--include-method=DELETE")
        self._round({})
        self._report()
        return bool(self._failures)

    def _start(self, run, route, body):
        return {"path.key": self._product.ask("POST", f"{run.path}/{route}", body, 201)["id"]}

    def _real_ids(self, run):
        """The parameters for the paths that match each pattern. The first match counts."""
        product, call = self._product, run.calls()[-1]["id"]
        fork = run.fork(1, overrides=_EXPERIMENT["overrides"]).wait("finished")
        held = product.start("graph", approve={"nodes": ["ask"]}).wait("waiting")
        tried = self._start(run, f"calls/{call}/try", {})
        until(lambda: product.ask("GET", f"/tries/{tried['path.key']}")["status"] == "finished")
        source = product.ask("GET", f"{run.path}/source")["files"][0]
        paused = {
            f"^/api/v1/runs/.*/{verb}$": {"path.key": product.start("graph", paused=True).wait("paused").id}
            for verb in ("pause", "step", "resume", "cancel")
        }
        return {
            **paused,
            "/continue$": {"path.key": product.finished("graph").id},
            "/calls/": {"path.key": run.id, "path.number": call},
            "/source/file$": {"path.key": run.id, "query.path": source, "query.at": 2},
            "/source/edits$": {"path.key": fork.id},
            "/file$": {"path.key": run.id, "path.number": 2, "query.path": "notes.txt"},
            "/checkpoints/.*/changes$": {"path.key": run.id, "path.number": 2, "query.path": "/said"},
            "/(files|source)$": {"path.key": run.id, "path.number": 2},
            "/runs/": {"path.key": run.id, "path.number": 1},
            "/run-id$": {"query.name": run.id},
            "/compare": {"query.a": run.id, "query.b": fork.id, "path.number": 2},
            "/approvals/": {"path.key": held.questions()[0]["id"]},
            "/allowed-tools$": {"query.agent": "graph", "query.tool": "greet"},
            "/experiments/": self._start(run, "checkpoints/1/experiment", _EXPERIMENT),
            "/bisects/": self._start(run, "bisect", _BISECT),
            "/tries/": {**tried, "path.number": 1},
        }

    def _add_examples(self, run):
        """Many fields take any JSON, so the schema alone seldom leads to a body that is accepted."""
        examples = {
            "/v1/runs$": {"agent": "graph", "input": {}},
            "/continue$": {"input": {}},
            "/calls/.*/fork$": {"edits": [{"op": "replace", "path": "/content", "value": "Bye."}]},
            "/(fork|preview|try)$": {},
            "/breakpoints$": {"breakpoints": []},
            "/bisect(/estimate)?$": _BISECT,
            "/experiments(/estimate)?$": {**_EXPERIMENT, "runs": [run.id]},
            "/(experiment|estimate)$": _EXPERIMENT,
            "/runs/.*/test$": {"name": "of-a-run"},
            "/test$": {"name": "of-an-experiment"},
            "/approvals/": {"decision": "approve"},
            "/allowed-tools$": {"agent": "graph", "tool": "greet"},
            "/recordings$": "",
            "/imports$": exported(run).decode(),
        }
        for (_, path), operation in self._operations.items():
            for content in operation.get("requestBody", {}).get("content", {}).values():
                if (example := _first_match(examples, path)) is not None:
                    content["example"] = example

    def _round(self, ids, *options):
        folder, tables = self._project.parent, []
        for (method, path), operation in self._operations.items():
            names = {f"{it['in']}.{it['name']}" for it in operation["parameters"]}
            wanted = (_first_match(ids, path) or {}).items()
            if given := ", ".join(f'"{name}" = {json.dumps(it)}' for name, it in wanted if name in names):
                tables.append(f"[[operations]]\ninclude-name = '{method} {path}'\nparameters = {{ {given} }}\n")
        (folder / "schemathesis.toml").write_text("\n".join(tables))
        (folder / "openapi.json").write_text(json.dumps(self._document))
        program, *more = self._command
        options += (f"--url={self._product.address}", f"--header=Authorization: Bearer {self._product.token}")
        options += (f"--checks={CHECKS}", "--request-timeout=30", "--report=har", "--report-har-path=cases.har")
        self._failures += bool(subprocess.run([program, "run", "openapi.json", *options, *more], cwd=folder).returncode)
        for case in json.loads((folder / "cases.har").read_text())["log"]["entries"]:
            self._answers[self._operation_of(case["request"]), case["response"]["status"]] += 1

    def _operation_of(self, request):
        method, path = request["method"], urlsplit(request["url"]).path
        fitting = (it for it in self._operations if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", it[1]), path))
        return next((it for it in fitting if it[0] == method), None)

    def _report(self):
        statuses = Counter()
        for (_, status), count in self._answers.items():
            statuses[status] += count
        missed = self._operations.keys() - {it for it, status in self._answers if 200 <= status < 300}
        print(f"{len(self._operations)} operations, {len(self._operations) - len(missed)} with a 2xx.")
        print(*(f"No 2xx: {method} {path}\n" for method, path in sorted(missed)), sep="", end="")
        print(f"{statuses.total()} cases: {dict(sorted(statuses.items()))}. {self._failures} rounds failed.")


def _first_match(by_pattern, path):
    return next((it for pattern, it in by_pattern.items() if re.search(pattern, path)), None)
