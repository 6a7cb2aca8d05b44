"""Fuzzes the API of a server of its own: `python -m tests.fuzz_api [PATH-TO-ST [ITS OPTIONS]]`.

With a path it runs schemathesis. Many fields take any JSON, which the schema cannot guide it through, so without
one it spoils valid requests, one place at a time.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from urllib.parse import urlencode

from tests.support.product import ROOT, Product


def real_ids(product):
    """Made-up ids would stop nearly every request at a 404."""
    run = product.finished("graph")
    fork, held = run.fork(1).wait("finished"), product.start("graph", approve={"nodes": ["count"]}).wait("waiting")
    experiment = product.ask("POST", f"{run.path}/checkpoints/1/experiment", _EXPERIMENT, 201)
    return {
        "^/api/v1/runs/": {"path.key": run.id, "path.number": 1},
        "^/api/v1/runs$": {"body.agent": "graph"},
        "^/api/v1/compare": {"query.a": run.id, "query.b": fork.id},
        "^/api/v1/approvals/": {"path.key": held.questions()[0]["id"]},
        "^/api/v1/experiments/": {"path.key": experiment["id"]},
    }


_EXPERIMENT = {"n": 1, "check": "true", "edits": [{"op": "add", "path": "/to", "value": 2}]}


def fuzz(product, folder, command, ids):
    tables = [
        f"[[operations]]\ninclude-path-regex = '{paths}'\nparameters = {{ "
        + ", ".join(f'"{name}" = {json.dumps(value)}' for name, value in given.items())
        + " }\n"
        for paths, given in ids.items()
    ]
    (folder / "schemathesis.toml").write_text("\n".join(tables))
    options = ["--checks=not_a_server_error", "--request-timeout=30", f"--header=Authorization: Bearer {product.token}"]
    options += ["--exclude-method=DELETE"] if ids else []
    schema = f"{product.address}/api/v1/openapi.json"
    return subprocess.run([command[0], "run", schema, *options, *command[1:]], cwd=folder).returncode


ODD = ["\0", "\ud800", "", "x" * 70_000, -1, 2**70, 1.5, True, None, [[]], ["\0"], {"\0\ud800": {}}, {"$env": []}]


def spoilt(value):
    """The value, with each part in turn replaced by each odd one."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        for part in (*ODD, *spoilt(value[key])):
            yield {**value, key: part} if isinstance(value, dict) else [*value[:key], part, *value[key + 1 :]]


def spoilt_requests(product):
    run = product.finished("graph")
    at, edit = f"{run.path}/checkpoints/1", {"op": "copy", "path": "/to", "from": "", "value": 2}
    shared = {"config": {"tags": ["a"], "recursion_limit": 9, "configurable": {"a": 1}}, "context": {"a": 1}}
    shared |= {"approve": {"nodes": ["done"], "tools": [], "code": False}}
    fork = {"edits": [{**edit, "op": "add"}], "by_tool": {}, "models": "live", **shared}
    start = {"agent": "graph", "input": {"to": 1}, "breakpoints": ["done"], "paused": True, **shared}
    for method, path, body in [
        ("POST", "/runs", start),
        ("POST", "/runs", {"agent": "graph", "input": {}, "key": "a", "break_when": "false"}),
        ("POST", f"{at}/preview", fork),
        ("POST", f"{at}/estimate", {"n": 1, "check": "true", "call": None, **fork}),
        ("POST", f"{at}/experiment", {"call": 1, **_EXPERIMENT}),
        ("POST", f"{run.path}/bisect", {"check": "true", "budget": {"forks": 1, "dollars": 1}, "unrecorded": {}}),
        ("POST", f"{at}/fork", {"edits": [edit], "context": 1, "break_when": "", "paused": True}),
        ("PUT", f"{at}/note", {"text": "a"}),
        ("PUT", f"{run.path}/name", {"name": "a"}),
        ("PUT", f"{run.path}/breakpoints", {"nodes": ["done"], "break_when": ""}),
    ]:
        yield from ((method, path, it) for it in spoilt(body))
    for body in spoilt({"decision": "edit", "value": {"n": 1}, "reason": "a"}):
        held = product.start("graph", {"n": 0}, approve={"nodes": ["count"]}).wait("waiting")
        yield "POST", f"/approvals/{held.questions()[0]['id']}", body
    names = ("agent", "text", "status", "experiment", "run", "where", "path", "format", "a", "limit")
    reads = ["/runs", "/approvals", "/audit", "/experiments", "/compare", f"{at}/changes", f"{run.path}/checkpoints"]
    for odd in ("\0", "/\0", "/~", "/" + "9" * 5000, "%\\", "9" * 30, "-1"):
        yield from (("GET", f"{path}?{urlencode({name: odd})}", None) for path in reads for name in names)
    for number in ("-1", "9" * 10, "9" * 30):
        for path in (f"checkpoints/{number}", f"checkpoints/{number}/changes?path=", f"calls/{number}"):
            yield "GET", f"{run.path}/{path}", None
        yield "PUT", f"{run.path}/checkpoints/{number}/note", {"text": "a"}
        yield "GET", f"/compare/rows/{number}?a={run.id}&b={run.id}", None


def spoil(product):
    statuses = Counter()
    for method, path, body in spoilt_requests(product):
        statuses[status := product.send(method, path, body).status_code] += 1
        if status >= 500:
            print(status, method, path[:200], ascii(body).replace("x" * 69_990, ""), flush=True)
    print(statuses)
    return max(statuses) >= 500


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        agent, limit = f"{ROOT}/tests/agents/counter.py:graph", {"FORKPOINT_TIME_LIMIT": 10}
        with Product(agent, "--workers=2", data=Path(name) / "data", env=limit) as server:
            rounds = (real_ids(server), {}) if sys.argv[1:] else ()
            failures = [fuzz(server, Path(name), sys.argv[1:], ids) for ids in rounds] or [spoil(server)]
        print(server.printed)
    sys.exit(any(failures) or "Traceback" in server.printed)
