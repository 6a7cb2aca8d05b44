"""The real product in its own processes, and a client for its API."""

import contextlib
import json
import os
import re
import select
import signal
import ssl
import subprocess
import sys
import threading
import time
from pathlib import Path

import httpx
import psutil
import psycopg

from tests.support import api_document, clusters

ROOT = Path(__file__).resolve().parents[2]
FORKPOINT = (sys.executable, str(ROOT / "manage.py"))
AGENTS = ROOT / "tests/agents"
COUNTER = f"{AGENTS}/counter.py:graph"
TOKEN = "token-of-the-tests"
# The shared server has both in its environment.
API_KEY = "sk-live-0123456789abcdefSECRET"
PASTED_KEY = "sk-test-9876543210fedcbaPASTED"
PATIENCE = 90
AT_REST = ("finished", "failed", "cancelled", "paused", "waiting")
GOING = ([("queued",)], [("running",)])
# The server closes a connection that is idle for 5 s. A request that is sent at that moment would get no answer.
CLIENT = {"timeout": PATIENCE, "limits": httpx.Limits(keepalive_expiry=3), "verify": ssl.create_default_context()}


def until(condition, what="", patience=PATIENCE, longest_sleep=0.15):
    """Polls until the condition gives something true, and returns that. It slows down, to leave the cores free."""
    started = time.monotonic()
    while not (found := condition()):
        waited = time.monotonic() - started
        assert waited < patience, f"Gave up waiting for {what or condition}"
        time.sleep(min(0.02 + waited / 10, longest_sleep))
    return found


def environment(**extra):
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("FORKPOINT_", "OPENAI_", "VIRTUAL_ENV", "PYTHONDONTWRITEBYTECODE"))
    }
    merged = {**inherited, "FORKPOINT_TOKEN": TOKEN, "FORKPOINT_SECRET_KEY": "the secret key of the tests", **extra}
    return {name: str(value) for name, value in merged.items() if value is not None}


def replace(path, value):
    return {"op": "replace", "path": path, "value": value}


def add(path, value):
    return {"op": "add", "path": path, "value": value}


def remove(path):
    return {"op": "remove", "path": path}


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def copy_empty_database(data):
    clusters.copy_to(data, lambda folder: Product("--workers=0", data=folder, first_start=True).stop())


class Product:
    def __init__(
        self, *arguments, data, cwd=None, command=FORKPOINT, env=None, first_start=False, hear=None, **options
    ):
        """A new data folder gets a copy of an empty database, unless the test is about the first start."""
        self.data, self.lines, self._idle = Path(data), [], []
        self._elsewhere = (env or {}).get("FORKPOINT_DATABASE_URL")
        has_own_database = {"FORKPOINT_DATABASE_URL", "FORKPOINT_POSTGRES_BIN"} & set(env or {})
        if not (first_start or has_own_database or self.data.exists()):
            copy_empty_database(self.data)
        self.process = subprocess.Popen(
            [*command, "serve", "--port=0", "--no-browser", f"--data={data}", *map(str, arguments)],
            cwd=cwd or self.data.parent,
            env=environment(**(env or {})),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            **options,
        )
        threading.Thread(target=self._read, args=[hear], daemon=True).start()
        try:
            until(lambda: "?token=" in self.printed or self.process.poll() is not None, "the sign-in link", 600)
            link = re.search(r"(https?://\S+)/\?token=(\S+)", self.printed)
            assert link, self.printed
        except BaseException:
            self.stop()
            raise
        self.link, self.address, self.token = link[0], link[1], link[2]
        headers = {"Authorization": f"Bearer {self.token}"}
        self.client = httpx.Client(base_url=f"{self.address}/api/v1", headers=headers, **CLIENT)
        if "PYTEST_CURRENT_TEST" in os.environ:  # the benchmarks use this client too, and time it
            self.client.event_hooks["response"] = [api_document.checker_for(self.client)]

    def _read(self, hear):
        for line in self.process.stdout:
            self.lines.append(line)
            if hear:
                hear(line)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()

    @property
    def printed(self):
        return "".join(self.lines)

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def stop(self):
        """Ctrl-C, which a terminal sends to the whole foreground group."""
        while self._idle:
            self._idle.pop().close()
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGINT)
        return self.process.wait(PATIENCE)

    @property
    def database(self):
        if self._elsewhere:
            return self._elsewhere
        sockets = (self.data / "postgres/cluster/postmaster.pid").read_text().splitlines()[4]
        return f"host={sockets} user=forkpoint dbname=postgres"

    @contextlib.contextmanager
    def another_database(self, name):
        """An empty one in the same PostgreSQL, for FORKPOINT_DATABASE_URL."""
        self.sql(f"create database {name}")
        yield f"{self.database} dbname={name}"
        self.sql(f"drop database {name} with (force)")

    def sql(self, query, *params):
        connection = self._connection()
        try:
            cursor = connection.execute(query, params or None)
            return cursor.fetchall() if cursor.description else []
        finally:
            self._idle.append(connection)

    def _connection(self):
        """An idle one has nothing to read, unless the server has ended it."""
        with contextlib.suppress(IndexError):
            while connection := self._idle.pop():
                if not connection.closed and not select.select([connection], [], [], 0)[0]:
                    return connection
                connection.close()
        return psycopg.connect(self.database, autocommit=True)

    @contextlib.contextmanager
    def signed_in(self):
        """A client for the pages, with the cookie and the CSRF token that a browser would have."""
        with httpx.Client(base_url=self.address, follow_redirects=True, **CLIENT) as client:
            page = client.get("/", params={"token": self.token}).text
            client.headers["X-CSRFToken"] = re.search(r'name="csrf-token" content="(\w+)"', page)[1]
            yield client

    def send(self, method, path, body=None):
        # Our own dumps: httpx's would refuse a lone surrogate.
        return self.client.request(method, path, content=None if body is None else json.dumps(body))

    def ask(self, method, path, body=None, expect=200):
        response = self.send(method, path, body)
        assert response.status_code == expect, f"{response.status_code} {response.text}\n{self.printed[-3000:]}"
        return response.json() if response.content else None

    def items(self, path):
        return self.ask("GET", f"{path}{'&' if '?' in path else '?'}limit=1000")["items"]

    def agent(self, name):
        return next(agent for agent in self.items("/agents") if agent["name"] == name)

    def start(self, agent, input=None, **options):
        until(lambda: "still being imported" not in (self.agent(agent)["error"] or ""), f"{agent} to load")
        return Run(
            self, self.ask("POST", "/runs", {"agent": agent, "input": {} if input is None else input, **options}, 201)
        )

    def finished(self, agent, input=None, **options):
        return self.start(agent, input, **options).wait("finished")


class Run:
    def __init__(self, product, fields):
        self.product, self.fields, self.id = product, fields, fields["id"]
        self.path = f"/runs/{self.id}"

    def __getitem__(self, name):
        return self.fields[name]

    @property
    def output(self):
        return self["output"]

    def read(self):
        self.fields = self.product.ask("GET", self.path)
        return self

    def rest(self):
        until(lambda: not self._is_going(), f"run {self.id} to come to rest", longest_sleep=0.02)
        until(lambda: not self._is_going() and self.read()["status"] in AT_REST, f"run {self.id} to come to rest")
        return self

    def _is_going(self):
        """Far cheaper than asking the API, which still has the last word."""
        try:
            return self.product.sql("select status from runs_run where id = %s", self.id) in GOING
        except (OSError, IndexError, psycopg.Error):  # the database is elsewhere, or down
            return False

    def wait(self, status):
        self.rest()
        assert self["status"] == status, f"{self['status']}: {self['error']}\n{self.logs('traceback')[-4000:]}"
        return self

    def do(self, verb, body=None, expect=200):
        answer = self.product.ask("POST", f"{self.path}/{verb}", body, expect)
        return self if expect == 200 else answer["detail"]

    def checkpoints(self):
        return self.product.items(f"{self.path}/checkpoints")

    def steps(self):
        """What ran, as `scope/node`, leaving out inherited steps and inputs."""
        own = [row for row in self.checkpoints() if not row["inherited"]]
        return [
            "/".join([*row["scope"], name])
            for row in own[bool(self["parent"]) :]
            for name in row["ran"]
            if name != "__start__"
        ]

    def checkpoint(self, number):
        return self.product.ask("GET", f"{self.path}/checkpoints/{number}")

    def state(self, number):
        return self.checkpoint(number)["state"]

    def before(self, node, nth=0):
        return [row["number"] for row in self.checkpoints() if node in row["next"]][nth]

    def calls(self):
        return self.product.items(f"{self.path}/calls")

    def logs(self, kind="output"):
        return "".join(
            text
            for (text,) in self.product.sql(
                "select text from runs_log where run_id = %s and kind = %s order by id", self.id, kind
            )
        )

    def questions(self):
        return self.product.items(f"/approvals?run={self.id}&status=pending")

    def answer(self, value, nth=0):
        return self.decide("respond", nth, value=value)

    def decide(self, decision, nth=0, expect=200, **body):
        path = f"/approvals/{self.questions()[nth]['id']}"
        answer = self.product.ask("POST", path, {"decision": decision, **body}, expect)
        return self if expect == 200 else answer["detail"]

    def fork(self, number, *edits, **options):
        return Run(
            self.product,
            self.product.ask("POST", f"{self.path}/checkpoints/{number}/fork", {"edits": edits, **options}, 201),
        )

    def preview(self, number, *edits, **options):
        return self.product.ask("POST", f"{self.path}/checkpoints/{number}/preview", {"edits": edits, **options})

    def refusal(self, number, *edits, expect=422, **options):
        return self.product.ask("POST", f"{self.path}/checkpoints/{number}/fork", {"edits": edits, **options}, expect)[
            "detail"
        ]

    def stored(self):
        """Every row that the run has in the database."""
        tables = {
            "checkpoints": "thread_id",
            "checkpoint_writes": "thread_id",
            "runs_checkpoint": "run_id",
            "runs_call": "run_id",
            "runs_run": "id",
        }
        return {
            name: self.product.sql(f"select t::text from {name} t where {key} = %s order by 1", self.id)
            for name, key in tables.items()
        }
