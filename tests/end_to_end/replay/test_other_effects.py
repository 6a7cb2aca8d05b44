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
