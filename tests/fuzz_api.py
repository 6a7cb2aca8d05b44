"""Fuzzes the API of a server of its own: `python -m tests.fuzz_api [PATH-TO-ST [ITS OPTIONS]]`.

With a path it runs schemathesis, which checks each answer against the OpenAPI document. Many fields take any JSON,
which the schema cannot guide it through, so without one it spoils valid requests, one place at a time.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path
from urllib.parse import urlencode

from tests.support import schemathesis_rounds
from tests.support.product import COUNTER, Product

_EXPERIMENT = {"n": 1, "check": "true", "edits": [{"op": "add", "path": "/to", "value": 2}]}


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
        command, project, limit = sys.argv[1:], Path(name) / "project", {"FORKPOINT_TIME_LIMIT": 10}
        agent = schemathesis_rounds.write_agent(project) if command else COUNTER
        with Product(agent, "--workers=2", data=Path(name) / "data", env=limit) as server:
            has_failed = schemathesis_rounds.Rounds(server, project, command).run() if command else spoil(server)
        print(server.printed)
    sys.exit(has_failed or "Traceback" in server.printed)
