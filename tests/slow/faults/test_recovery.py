"""Runs go on by themselves after a crash, and nothing happens twice unasked."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import httpx
import psycopg
import pytest
from playwright.sync_api import expect

from tests.support import network
from tests.support.commands import on_a_small_disk
from tests.support.faults import LEASE
from tests.support.product import FORKPOINT, Product, environment, is_gone, until
from tests.support.site import EFFECTS, RESULTS, TARGETS, Site, family, lines, maker_of, send, start, suspend
from tests.support.storm import Storm

HELD = {"tools": ["pay"]}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Only its second worker has `greedy`, and any limit."""
    running = Site(tmp_path_factory.mktemp("site"), FORKPOINT_LEASE=LEASE)
    try:
        yield running
    finally:
        running.stop()
    assert "Traceback" not in running.printed, running.printed


@pytest.fixture
def second(site):
    if not site.second:
        site.start_second(f"{EFFECTS}:greedy", FORKPOINT_MEMORY_LIMIT=600)
        until(lambda: "Worker ready" in site.printed)
    return site.second


def assert_each_call_was_made_once(run, folder):
    assert sorted(run.wait("finished").output["got"]) == RESULTS
    assert {name: len(lines(folder / name)) for name in RESULTS} == dict.fromkeys(RESULTS, 2)


@contextlib.contextmanager
def database_away(site):
    """`serve` starts it again at once, unless it cannot read its files."""
    control = site.product.data / "postgres/cluster/PG_VERSION"
    control.rename(control.with_name("aside"))
    try:
        send(family(site.postgres()[0]), signal.SIGKILL)
        until(lambda: not site.is_up())
        yield
    finally:
        control.with_name("aside").rename(control)
    until(site.is_up)


@contextlib.contextmanager
def stalled(site, write, condition, timing):
    """Holds a transaction at that write, or at its commit if the timing is `deferred`."""
    sql = site.product.sql
    sql(
        "create or replace function stall() returns trigger language plpgsql as"
        " $$ begin perform pg_advisory_xact_lock(7); return new; end $$;"
        f" create constraint trigger stall after {write} deferrable initially {timing} for each row"
        f" when ({condition}) execute function stall()"
    )
    with psycopg.connect(site.database) as blocker:
        blocker.execute("select pg_advisory_xact_lock(7)")
        yield lambda: sql("select pid from pg_locks where objid = 7 and not granted")
    sql("drop function stall cascade")


@pytest.mark.parametrize("agent", ["graph", "coder"])
def test_a_killed_process_repeats_no_finished_call_and_asks_about_the_one_cut_short(site, tmp_path, agent):
    run = start(site.product, agent, tmp_path, stay=["b1"])
    maker_of(tmp_path / "b1").kill()
    (doubt,) = run.wait("waiting").questions()
    assert (doubt["kind"], doubt["value"]) == ("in_doubt", {"label": str(tmp_path / "b1")})
    assert "ended by SIGKILL" in run.logs("restart")
    (tmp_path / "b1.stay").unlink()
    (tmp_path / "b1").unlink()
    assert_each_call_was_made_once(run.decide("approve"), tmp_path)


def test_without_the_database_requests_get_503_and_then_runs_and_pages_go_on(site, chromium, tmp_path):
    product, folders = site.product, {agent: tmp_path / agent for agent in ("graph", "coder")}
    runs = {agent: start(product, agent, folder, stay=["b1"]) for agent, folder in folders.items()}
    held = start(product, "graph", tmp_path / "held", approve=HELD).wait("waiting")
    asked = held.questions()
    for folder in folders.values():
        maker_of(folder / "b1")
    with chromium.new_context() as context:
        page = context.new_page()
        page.goto(f"{product.address}/runs/{runs['graph'].id}/?token={product.token}")
        with database_away(site):
            assert "database does not answer" in product.ask("GET", "/runs", expect=503)["detail"]
            refused = httpx.get(f"{product.address}/approvals/")
            assert refused.status_code == 503 and "database does not answer" in refused.text
            expect(page.locator("#offline")).to_be_visible()
            for folder in folders.values():
                (folder / "b1.stay").unlink()
                until(lambda folder=folder: "ended" in lines(folder / "b1"))
        expect(page.locator("#outcome")).to_contain_text("Finished")
        expect(page.locator("#offline")).to_be_hidden()
        expect(page.locator("#rows [data-checkpoint]")).to_have_count(len(runs["graph"].checkpoints()))
    for agent, run in runs.items():
        assert_each_call_was_made_once(run, folders[agent])
    assert held.questions() == asked
    assert held.decide("approve").wait("waiting").questions()[0]["value"]["label"].endswith("pay1")
    held.do("cancel")


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ({"config": {"interrupt_before": ["held"]}}, "compiled with"),
        ({"breakpoints": ["held"]}, "breakpoint on held"),
        ({"break_when": "'held' in next"}, "turned true"),
    ],
)
def test_a_crash_between_a_checkpoint_and_its_breakpoint_still_stops_there(site, tmp_path, options, note):
    with stalled(
        site, "update on runs_run", "old.status = 'running' and new.status = 'paused'", "immediate"
    ) as reached:
        run = start(site.product, "graph", tmp_path, **options)
        until(reached)
        maker_of(tmp_path / "a0").kill()
    assert (
        note in run.wait("paused")["status_detail"] and "SIGKILL" in run.logs("note") and not lines(tmp_path / "pay0")
    )
    run.do("resume").wait("paused")
    assert len(lines(tmp_path / "pay0")) == 2 and not lines(tmp_path / "pay1")
    run.do("cancel")


def test_a_suspended_worker_loses_its_run_despite_a_lock_and_can_do_nothing_on_waking(site, second, tmp_path):
    """Its process is stopped inside the transaction that stores the result of b0."""
    sql, run = site.product.sql, start(site.product, "graph", tmp_path, stay=["b0"])
    process = maker_of(tmp_path / "b0")
    sleepers = next(found for found in map(family, site.workers()) if process in found)
    with psycopg.connect(site.database) as blocker:
        blocker.execute("select from runs_call where run_id = %s for update", [run.id])
        (tmp_path / "b0.stay").unlink()
        until(lambda: sql("select 1 from pg_locks where not granted"))
        suspend(sleepers)
    try:
        assert [doubt["kind"] for doubt in run.wait("waiting").questions()] == ["in_doubt"]
        assert_each_call_was_made_once(run.answer("b0"), tmp_path)
        before = run.stored()
    finally:
        send(sleepers, signal.SIGCONT)
    until(lambda: is_gone(process))
    until(lambda: sql("select count(*) from pg_locks where locktype = 'advisory' and objsubid = 2") == [(2,)])
    assert run.stored() == before
    assert_each_call_was_made_once(run, tmp_path)


def test_a_process_suspended_as_it_records_the_start_of_a_call_does_not_make_it_on_waking(site, second, tmp_path):
    run = start(site.product, "graph", tmp_path, stay=["a0"])
    process = maker_of(tmp_path / "a0")
    worker, *rest = next(found for found in map(family, site.workers()) if process in found)
    with stalled(site, "insert on runs_call", "true", "deferred") as reached:
        (tmp_path / "a0.stay").unlink()
        ((session,),) = until(reached)
        suspend([worker, *rest])
    try:
        assert_each_call_was_made_once(run.wait("waiting").decide("approve"), tmp_path)
        send(rest, signal.SIGCONT)  # without the worker, which would kill it before it could do anything
        asked_again = "select 1 from pg_stat_activity where pid = %s and state = 'idle' and query <> 'COMMIT'"
        until(lambda: site.product.sql(asked_again, session), "it to find that it has lost the run")
        assert_each_call_was_made_once(run, tmp_path)
    finally:
        send([worker, *rest], signal.SIGCONT)
    until(lambda: is_gone(process))


def test_a_run_past_the_memory_limit_fails_with_the_reason(site, second, tmp_path):
    greedy = start(site.product, "greedy", tmp_path, config={"megabytes": 600, "gate": str(tmp_path / "never")})
    assert "more than the 600 MB that FORKPOINT_MEMORY_LIMIT allows" in greedy.wait("failed")["error"]


def test_a_short_storm_loses_repeats_and_strands_nothing(site, second):
    storm = Storm(site, seed=1)
    storm.blow(["kill_agent", "cut_connections", "suspend_agent", "kill_database", "runaway_node", "restart_database"])
    storm.check()
    assert storm.decided and storm.checkpoints


def test_a_run_whose_only_worker_dies_says_so_and_the_time_limit_leaves_out_waiting(site, second, tmp_path):
    product, gate = site.product, {"gate": str(tmp_path / "never")}
    run = start(product, "greedy", tmp_path / "one", config=gate)
    patient = start(product, "greedy", tmp_path / "two", approve=HELD).wait("waiting")
    until(lambda: "ended" in lines(tmp_path / "one/pay"))
    until(lambda: [call["status"] for call in run.calls()] == ["finished"])
    second.kill()
    until(lambda: run.read()["status_detail"] == "No worker has greedy. The run goes on when one does.")
    later = start(product, "greedy", tmp_path / "three")
    assert later["status_detail"] == "No worker has greedy. The run starts when one does."
    with product.signed_in() as client:
        assert "No worker has greedy" in client.get(f"/runs/{run.id}/").text
    site.start_second(f"{EFFECTS}:greedy", FORKPOINT_TIME_LIMIT=2)
    assert "longer than the 2 s that FORKPOINT_TIME_LIMIT allows" in run.wait("failed")["error"]
    assert later.wait("finished")["status_detail"] is None
    assert patient.decide("approve").wait("finished") and len(lines(tmp_path / "one/pay")) == 2


def test_a_worker_that_is_cut_off_loses_its_run_and_takes_new_ones_when_the_network_is_back(site, tmp_path):
    """Only it has `greedy`, so the run waits for it."""
    try:
        site.add_a_host()
    except network.NotAllowedError as error:
        pytest.skip(f"This machine does not let a process make network namespaces. {error}")
    if site.second:
        site.second.terminate()
        site.second.wait()
    ready = site.printed.count("Worker ready")
    site.start_second(f"{EFFECTS}:greedy")
    until(lambda: site.printed.count("Worker ready") > ready)
    run = start(site.product, "greedy", tmp_path, stay=["pay"])
    process = maker_of(tmp_path / "pay")
    site.link.cut()
    try:
        (tmp_path / "pay.stay").unlink()
        until(lambda: run.read()["status"] == "queued" and "ended" in lines(tmp_path / "pay"))
    finally:
        site.link.mend()
    assert [doubt["kind"] for doubt in run.wait("waiting").questions()] == ["in_doubt"]
    until(lambda: is_gone(process))
    assert "worker was lost" in run.answer("pay").wait("finished").logs("restart") and len(lines(tmp_path / "pay")) == 2


def test_a_limit_that_is_no_number_gets_one_line(site):
    env = environment(FORKPOINT_DATABASE_URL=site.database, FORKPOINT_MEMORY_LIMIT="2GB")
    done = subprocess.run([*FORKPOINT, "worker", *TARGETS], env=env, capture_output=True, text=True, timeout=90)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "MEMORY_LIMIT must be a number" in done.stderr


def test_on_a_full_disk_a_run_stops_with_a_logged_reason_and_goes_on_once_there_is_space(tmp_path):
    disk, calls = tmp_path / "disk", tmp_path / "calls"
    disk.mkdir()
    command = (*on_a_small_disk(disk), *FORKPOINT)
    with Product(TARGETS[0], data=disk / "data", command=command, first_start=True) as product:
        inside = Path(f"/proc/{product.process.pid}/root{disk}")
        product.data = inside / "data"
        run = start(product, "graph", calls, stay=["a0"])
        maker_of(calls / "a0")
        with (inside / "filler").open("wb") as filler:
            os.posix_fallocate(filler.fileno(), 0, shutil.disk_usage(inside).free)
        (calls / "a0.stay").unlink()
        until(lambda: f"Run {run.id} has stopped" in product.printed and "No space left" in product.printed)
        assert not lines(calls / "c2")
        (inside / "filler").unlink()
        assert_each_call_was_made_once(run, calls)
