"""A program sends its spool to another machine's Forkpoint, with a token that can only record."""

import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from debugger.accounts import recording_rate
from debugger.commands import data
from forkpoint.guest import sender
from forkpoint.store.spool import batches, folders
from forkpoint.store.spool.appender import Appender
from tests.support.batches import Recording
from tests.support.commands import people
from tests.support.files import write
from tests.support.people import owner_of
from tests.support.product import CLIENT, FORKPOINT, environment, until

APP = """
    import os, sys
    from typing import TypedDict
    from langgraph.graph import START, StateGraph
    class State(TypedDict):
        n: int
    remote_doubler = StateGraph(State).add_node("twice", lambda state: {"n": 2 * state["n"]})
    remote_doubler = remote_doubler.add_edge(START, "twice").compile()
    print(remote_doubler.invoke({"n": int(sys.argv[1])}), flush=True)
    if sys.argv[1] == "2":
        __import__("forkpoint").record().stop()  # it is on disk now
        os.kill(os.getpid(), 9)
"""


@pytest.fixture(scope="module")
def token(product):
    assert people("add", "staging", "--role=recorder", data=product.data)[0] == 0
    yield people("token", "staging", data=product.data)[1].strip()
    owner_of(product).submit("/people/", do="remove", name="staging")


class Proxy(ThreadingHTTPServer):
    """Gives each of `answers` once, and then passes requests on to the product, unless they are over `largest`."""

    def __init__(self, product, *answers, largest=1 << 30):
        super().__init__(("127.0.0.1", 0), Passing)
        self.client, self.answers, self.largest = httpx.Client(base_url=product.address, **CLIENT), [*answers], largest
        self.address, self.paths = f"http://127.0.0.1:{self.server_port}", []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
        self.client.close()


class Passing(BaseHTTPRequestHandler):
    def do_POST(self):
        proxy, body, said = self.server, self.rfile.read(int(self.headers["content-length"] or 0)), b""
        proxy.paths.append(self.path)
        status, headers = proxy.answers.pop(0) if proxy.answers else (413 if len(body) > proxy.largest else 200, {})
        if status in (200, 502):  # with 502, the answer is what gets lost
            passed = {"Authorization": self.headers["Authorization"]}
            said = proxy.client.post(self.path, content=body, headers=passed).content
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(said)

    do_GET = do_POST

    def log_message(self, *arguments):
        pass


@pytest.fixture
def send(token, tmp_path, monkeypatch):
    """Writes batches as a process that then dies, and has a later one send them."""

    def run(address, *written):
        monkeypatch.setenv("FORKPOINT_SERVER", address)
        monkeypatch.setenv("FORKPOINT_RECORD_TOKEN", token)
        dead = Appender(tmp_path)
        for batch in written:
            dead.append(batch, None)
        dead.let_go()
        sender.start(tmp_path, tmp_path / "own")
        return dead.folder

    yield run
    sender.finish(0)


def run_of(product, recording):
    return product.send("GET", f"/runs/{recording.id}").json()


def test_a_run_that_could_not_be_sent_goes_with_the_next_process_and_is_not_trusted(product, token, tmp_path):
    write(tmp_path, {"app.py": APP})

    def record(number, token):
        command = [*FORKPOINT, "record", "--", sys.executable, "app.py", number]
        env = environment(FORKPOINT_SERVER=product.address, FORKPOINT_TOKEN=token, XDG_DATA_HOME=tmp_path / "share")
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    done = record("1", "wrong")
    assert done.stdout == "{'n': 2}\n" and done.stderr.count("refused the token") == 1
    assert "Not all has reached" in done.stderr
    done = record("2", token)
    assert f"Open {product.address}/recordings/" in done.stderr and token not in done.stderr
    runs = [it for it in product.items("/runs") if "remote_doubler" in it["agent"]]
    assert sorted(product.ask("GET", f"/runs/{it['id']}")["output"]["n"] for it in runs) == [2, 4]
    assert product.sql("select distinct is_trusted from runs_run where agent like '%%remote_doubler'") == [(False,)]
    assert {it.name for it in (tmp_path / "share").rglob("*") if it.is_file()} <= {"writers"}  # that has only locks


def test_batches_survive_a_busy_server_and_a_lost_answer_and_what_a_dead_process_left_open_is_cut_short(product, send):
    whole, unended = Recording().step(), Recording().step()
    with Proxy(product, (429, {"Retry-After": "1"}), (502, {})) as proxy:
        folder = send(proxy.address, whole.take(), unended.take(), whole.step().end().take())
        until(lambda: not folder.exists())
    assert run_of(product, whole)["status"] == "finished" and len(product.items(f"/runs/{whole.id}/checkpoints")) == 2
    assert run_of(product, unended)["status"] == "cancelled"


def test_a_batch_that_is_too_large_or_damaged_holds_up_no_other(product, send, capsys):
    large, other = Recording().step(), Recording().step().end()
    written = [large.take(), large.step({"text": "x" * 50_000}).take(), large.end().take(), b"junk" + batches.END]
    with Proxy(product, largest=20_000) as proxy:
        folder = send(proxy.address, *written, other.take())
        until(lambda: not folder.exists())
    assert run_of(product, other)["status"] == "finished"
    assert "more data than the server takes" in product.sql("select note from runs_run where id = %s", large.id)[0][0]
    assert "could not store a recording" in capsys.readouterr().err


def test_a_redirect_is_not_followed(product, send, capsys):
    with Proxy(product, *[(302, {"Location": "/elsewhere"})] * 9) as proxy:
        folder = send(proxy.address, Recording().step().take())
        until(lambda: proxy.paths)
        sender.finish(5)
    assert "/elsewhere" not in proxy.paths and folders.parts(folder)
    assert capsys.readouterr().err.count("redirect, which is never followed") == 1


def test_a_program_ends_though_the_server_never_answers(token, tmp_path, monkeypatch, capsys):
    with ThreadingHTTPServer(("127.0.0.1", 0), Passing) as silent:
        monkeypatch.setenv("FORKPOINT_SERVER", f"http://127.0.0.1:{silent.server_port}")
        monkeypatch.setenv("FORKPOINT_RECORD_TOKEN", token)
        (own := Appender(tmp_path)).append(Recording().step().take(), None)
        sender.start(tmp_path, own.folder)
        sender.finish(0.1)
    assert folders.parts(own.folder) and "for the next process to send" in capsys.readouterr().err


def test_the_route_takes_only_whole_batches_and_only_from_whoever_began_them(product, token):
    def post(body, token=token):
        return product.client.post("/recordings", content=body, headers={"Authorization": f"Bearer {token}"})

    first = (recording := Recording().step()).take()
    assert post(first[:-1]).status_code == 422
    assert post(first).json() == post(first).json() == {"taken": 1, "refused": []}
    assert "Someone else" in post(last := recording.end().take(), product.token).json()["refused"][0]
    assert post(last).json()["refused"] == [] and run_of(product, recording)["status"] == "finished"


def test_each_person_may_send_a_minutes_worth_at_once(monkeypatch):
    monkeypatch.setenv("FORKPOINT_RECORD_LIMIT", "1")
    waits = [recording_rate.wait_after("busy", 600_000, 1) for _ in range(3)]
    assert waits[:2] == [0, 0] and 0 < waits[2] < 9 and not recording_rate.wait_after("quiet", 1, 1)


def test_a_recorders_token_never_becomes_an_owners(token, monkeypatch):
    monkeypatch.setenv("FORKPOINT_TOKEN", token)
    assert data.given_token() == ""
