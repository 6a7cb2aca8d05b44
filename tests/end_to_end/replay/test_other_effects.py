"""Databases, mail and raw sockets cannot be replayed, so they are noted, and a fork asks before it writes."""

import socketserver
import threading

import psycopg
import pytest

from tests.support.product import replace
from tests.support.world import seen

SQL = """
import psycopg
with psycopg.connect(database) as connection:
    cursor = connection.execute(value, ['a value'])
    out = cursor.fetchone()[0]
"""
INSERT, SELECT = "insert into notes values (%s) returning text", "select count(*) from notes where text = %s"


@pytest.fixture
def notes(product):
    with product.another_database("notes") as address, psycopg.connect(address, autocommit=True) as connection:
        connection.execute("create table notes (text text)")
        yield address, lambda: connection.execute("select count(*) from notes").fetchone()[0]


def test_a_step_that_wrote_to_a_database_asks_before_it_runs_again(script, notes):
    address, count = notes
    run = script(SQL, value=INSERT, database=address)
    assert seen(run) == ["a value"] and count() == 1
    target, statement = run.logs("write").split("\n")
    assert target.startswith("PostgreSQL at ") and statement == INSERT

    fork = run.fork(1).wait("waiting")
    (asked,) = fork.questions()
    assert (asked["kind"], asked["tool"]) == ("node", "step0") and target in asked["description"] and count() == 1
    assert seen(fork.decide("approve")) == ["a value"] and count() == 2
    assert seen(run.fork(1, models="strict", tools="strict")) == ["a value"] and count() == 2
    assert seen(run.fork(1, tools="live")) == ["a value"] and count() == 3


def test_a_step_that_only_read_runs_and_asks_just_before_a_new_write(script, notes):
    address, count = notes
    run = script(SQL, value=SELECT, database=address)
    assert seen(run) == [0] and run.logs("read").endswith(SELECT) and seen(run.fork(1)) == [0]
    writing = run.fork(1, replace("/value", INSERT)).wait("waiting")
    assert writing.questions()[0]["value"] == INSERT
    assert "rejected the write to PostgreSQL" in writing.decide("reject").wait("failed")["error"] and count() == 0
    run.fork(1, replace("/value", INSERT)).wait("waiting").decide("approve", always=True).wait("finished")
    assert seen(run.fork(1, replace("/value", INSERT))) == ["a value"] and count() == 2


class _Mailbox(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            self.server.lines.append(line)
            self.wfile.write(b"250 ok\r\n")


@pytest.mark.parametrize(
    ("code", "target"),
    [
        ("import smtplib; smtplib.SMTP('127.0.0.1', port, 'here').mail('a@example.com')", "SMTP"),
        (
            "import socket; s = socket.create_connection(('127.0.0.1', port)); s.sendall(b'hi\\n'); s.recv(99)",
            "the socket",
        ),
    ],
)
def test_mail_and_raw_sockets_are_noted_and_ask(script, code, target):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Mailbox) as server:
        server.lines, server.daemon_threads, port = [], True, server.server_address[1]
        server.handle_error = lambda *args: None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        run = script(code, port=port).wait("finished")
        assert run.logs("write").startswith(f"{target} at 127.0.0.1:{port}\n")
        assert [it["kind"] for it in run.fork(1).wait("waiting").questions()] == ["node"]
        server.shutdown()


@pytest.mark.parametrize(
    "start",
    [
        "import os; os.spawnlp(os.P_WAIT, 'mktemp', 'mktemp', '-p', value)",
        "import multiprocessing, tempfile\n"
        "child = multiprocessing.get_context('fork').Process(target=tempfile.mkstemp, kwargs={'dir': value})\n"
        "child.start(); child.join()",
    ],
)
def test_a_process_that_is_no_command_is_noted_and_asks(script, tmp_path, start):
    run = script(start, value=str(tmp_path)).wait("finished")
    assert "child process" in run.logs("write") and len(list(tmp_path.iterdir())) == 1
    assert [it["kind"] for it in run.fork(1).wait("waiting").questions()] == ["node"]
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("kind", ["store", "async_store"])
def test_a_fork_asks_before_it_writes_to_a_store_with_a_database(case, product, kind):
    with product.another_database("memories") as address, psycopg.connect(address, autocommit=True) as connection:
        run = case(f"world.with_{kind}", {"value": "first"}, database=address).wait("finished")
        fork = run.fork(1, replace("/value", "second")).wait("waiting")
        assert connection.execute("select value from store").fetchall() == [({"said": "first"},)]
        fork.decide("approve").wait("finished")
        assert connection.execute("select value from store").fetchall() == [({"said": "second"},)]


CRASH = """
import os
if not os.path.exists(mark):
    os.mkdir(mark)
    os.kill(os.getpid(), 9)
"""


@pytest.mark.parametrize(
    ("decision", "rows"), [({"decision": "approve"}, 2), ({"decision": "respond", "value": {}}, 1)]
)
def test_a_node_that_wrote_before_a_crash_asks_before_it_starts_again(script, notes, tmp_path, decision, rows):
    address, count = notes
    run = script(SQL + CRASH, value=INSERT, database=address, mark=str(tmp_path / "crashed")).wait("waiting")
    (asked,) = run.questions()
    assert (asked["kind"], asked["tool"]) == ("in_doubt", "step0") and "PostgreSQL" in asked["description"]
    assert count() == 1 and run.decide(**decision).wait("finished") and count() == rows
