"""Suspended processes: all of them, as in a closed laptop, or one web process. And what /healthz says meanwhile."""

import contextlib
import signal
import time

import httpx
import psycopg
import pytest

from tests.support.product import Product, until
from tests.support.receiver import Receiver
from tests.support.site import UNRULY, children, family, lines, maker_of, send, suspend

LEASE = 1
_LEASES = "select pid from pg_locks where locktype = 'advisory' and objsubid = 2"
_SLOW = """
import os, time
while not os.path.exists(__file__ + ".go"):
    time.sleep(0.05)
raise RuntimeError("It cannot load.")
"""


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as listening:
        yield listening


@pytest.fixture(scope="module")
def laptop(tmp_path_factory, receiver):
    folder = tmp_path_factory.mktemp("laptop")
    (folder / "slow.py").write_text(_SLOW)
    (folder / "slow.py.go").touch()
    env = {"FORKPOINT_LEASE": LEASE, **receiver.settings}
    with Product(f"{UNRULY}:make", f"{UNRULY}:coder", "slow.py:graph", data=folder / "data", env=env) as running:
        yield running
    assert "Traceback" not in running.printed, running.printed


def parts_of(product):
    """The web process, PostgreSQL, and the worker with all that it started."""
    web = product.descendants()[0].parent()
    named = {child.name().lower()[:6]: family(child) for child in children(web)}
    return {"web": [web], "database": named["postgr"], "worker": named["python"]}


@pytest.mark.parametrize("order", [("database", "web", "worker"), ("worker", "web", "database")])
def test_after_everything_was_suspended_each_run_goes_on_in_its_own_process(laptop, tmp_path, order):
    def start(name, options, **settings):
        (tmp_path / name).mkdir()
        return laptop.start("make", config={"folder": str(tmp_path / name), **settings}, **options)

    held = {"approve": {"tools": ["pay"]}}
    runs = {
        "running": start("running", {}, gate=str(tmp_path / "gate")),
        "paused": start("paused", {"breakpoints": ["deeper"]}).wait("paused"),
        "waiting": start("waiting", held).wait("waiting"),
    }
    coder = laptop.start("coder", {"task": "Work."}, **held).wait("waiting")
    maker_of(tmp_path / "running/log")
    lease, parts = until(lambda: laptop.sql(_LEASES)), parts_of(laptop)
    try:
        for processes in parts.values():
            send(processes, signal.SIGSTOP)
        time.sleep(3 * LEASE)
    finally:
        for name in order:
            send(parts[name], signal.SIGCONT)
            time.sleep(LEASE / 2)
    until(lambda: laptop.sql(_LEASES) not in ([], lease), "the worker to lose its lease and take it again")
    laptop.finished("make", config={"folder": str(tmp_path)})  # so it has caught up
    (tmp_path / "gate").touch()
    runs["paused"].do("resume")
    runs["waiting"].decide("approve")
    assert coder.decide("approve").wait("finished").output == 42
    for name, run in runs.items():
        assert not run.wait("finished").logs("restart") and len(lines(tmp_path / name / "log")) == 1, name


def test_a_suspended_web_process_loses_its_locks_on_a_run_an_experiment_and_a_webhook(laptop, receiver, tmp_path):
    """Each of the three is stopped while it waits for a lock that the test holds."""
    sql, config = laptop.sql, {"folder": str(tmp_path)}
    waiting = laptop.start("make", config=config, approve={"tools": ["pay"]}, breakpoints=["middle"]).wait("paused")
    parent = laptop.finished("make", config=config)
    receiver.deliveries("run.ended", parent.id)
    until(lambda: not sql("select 1 from webhooks_event"), "the outbox to be empty")
    web, tables = parts_of(laptop)["web"], ("webhooks_event", "runs_check", "runs_run")
    of_web = (
        "select pid from pg_stat_activity"
        " where application_name = 'forkpoint web' and wait_event = 'advisory' and query ilike %s"
    )
    sql(
        "create function stall() returns trigger language plpgsql set lock_timeout = 0 as"
        " $$ begin perform pg_advisory_xact_lock_shared(7); return null; end $$;"
        " create trigger stall after delete on webhooks_event for each row execute function stall();"
        " create trigger stall after delete on runs_check for each row when (old.order::json ->> 'status' is not null)"
        " execute function stall();"
        " create trigger stall after update on runs_run for each row when (new.breakpoints = '{last}')"
        " execute function stall()"
    )
    try:
        with psycopg.connect(laptop.database) as blocker:
            blocker.execute("select pg_advisory_xact_lock(7)")
            ended = laptop.finished("make", config=config)
            receiver.deliveries("run.ended", ended.id)
            experiment = laptop.ask("POST", f"{parent.path}/checkpoints/0/experiment", {"n": 1, "check": "true"}, 201)
            with pytest.raises(httpx.ReadTimeout):
                laptop.client.put(
                    f"{waiting.path}/breakpoints", json={"breakpoints": ["last"]}, timeout=httpx.Timeout(30, read=0.2)
                )
            stuck = [until(lambda table=table: sql(of_web, f"%{table}%"), table)[0] for table in tables]
            suspend(web)
        pids = [pid for (pid,) in stuck]
        until(lambda: not sql("select 1 from pg_locks where pid = any(%s)", pids), "its locks to go")
    finally:
        send(web, signal.SIGCONT)
        sql("drop function stall cascade")
    receiver.deliveries("run.ended", ended.id, count=2)
    until(lambda: laptop.ask("GET", f"/experiments/{experiment['id']}")["status"] == "finished")
    waiting.do("cancel")


def test_a_session_that_stops_reading_loses_its_locks_but_one_that_waits_for_a_webhook_does_not(
    laptop, receiver, tmp_path
):
    receiver.answers.clear()
    try:
        run = laptop.finished("make", config={"folder": str(tmp_path)})
        receiver.deliveries("run.ended", run.id)
        of_outbox = "select pid from pg_locks where relation = 'webhooks_event'::regclass and mode = 'RowShareLock'"
        with contextlib.closing(psycopg.connect(laptop.database, application_name="forkpoint web")) as unread:
            unread.execute("select from runs_run where id = %s for update", [run.id])
            unread.pgconn.send_query(b"select repeat('x', 20000000)")
            pid = unread.info.backend_pid
            until(lambda: not laptop.sql("select 1 from pg_locks where pid = %s", pid), "its locks to go")
        assert laptop.sql(of_outbox)
    finally:
        receiver.answers.set()


def test_healthz_fails_while_an_agent_is_loading_and_counts_those_that_failed(laptop):
    def health():
        response = httpx.get(f"{laptop.address}/healthz")
        return response.status_code, response.text

    failed = 200, "ok\n1 agent of 3 failed to load. The Agents page says why.\n"
    assert health() == failed
    go = laptop.data.parent / "slow.py.go"
    go.unlink()
    send(parts_of(laptop)["worker"][:1], signal.SIGKILL)
    until(lambda: "still being imported" in (laptop.agent("graph")["error"] or ""))
    assert "still loading" in laptop.ask("POST", "/runs", {"agent": "graph", "input": {}}, 503)["detail"]
    assert health() == (503, "The agents are loading.\n")
    go.touch()
    until(lambda: health() == failed)
