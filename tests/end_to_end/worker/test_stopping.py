"""Nothing that an agent does keeps its run, or a request, from ending."""

import psycopg
import pytest
from playwright.sync_api import expect

from tests.support.product import is_gone, until
from tests.support.site import lines, maker_of

_SESSION = """
select state, wait_event_type from pg_stat_activity join runs_run on right(application_name, 32) = holder where id = %s
"""


def hang_while_writing(case, folder, write):
    """Has the node hang while another thread of its process is writing to the run."""
    run = case("unruly.runaway", folder=str(folder))
    process, sql = maker_of(folder / "log"), run.product.sql
    with psycopg.connect(run.product.database) as blocker:
        blocker.execute("select from runs_run where id = %s for no key update", [run.id])
        (folder / write).touch()
        until(lambda: sql(_SESSION, run.id) == [("active", "Lock")])
        (folder / "hang").touch()
        until(lambda: len(lines(folder / "log")) == 2)
        spent = process.cpu_times().user
        until(lambda: process.cpu_times().user > spent + 0.1, "the regex to begin")
    until(lambda: sql(_SESSION, run.id)[0][0] != "active")
    return run, process


def test_a_node_that_prints_and_then_hangs_holds_no_lock_and_its_output_is_there(case, tmp_path):
    run, process = hang_while_writing(case, tmp_path, "print")
    try:
        assert run.product.sql(_SESSION, run.id)[0][0] == "idle" and "Matching" in run.logs()
        run.do("pause").fork(run.before("matching"), paused=True).wait("paused").do("cancel")
    finally:
        run.do("cancel")
    until(lambda: is_gone(process))


@pytest.mark.parametrize("method", ["POST", "DELETE"])
def test_a_process_that_hangs_with_its_run_locked_is_cancelled_or_deleted(case, tmp_path, method):
    run, process = hang_while_writing(case, tmp_path, "call")
    assert run.product.sql(_SESSION, run.id)[0][0] == "idle in transaction"
    if method == "POST":
        refusal = run.do("pause", expect=503)
        assert run.do("cancel").wait("cancelled") and "If a run is stuck, cancel it." in refusal
    else:
        run.product.ask("DELETE", run.path, expect=204)
        run.product.ask("GET", run.path, expect=404)
    until(lambda: is_gone(process))


@pytest.mark.parametrize(("reads", "hint"), [("breakpoint", "set a breakpoint on the node"), ("input", "interrupt()")])
def test_a_node_that_wants_a_terminal_fails_with_what_to_do_instead(case, reads, hint):
    run = case("unruly.prompting", reads=reads).wait("failed")
    assert hint in run["error"] and [hint in warning for warning in run["warnings"]] == [True]


def test_the_hint_is_shown_though_the_tools_error_is_caught(case):
    run = case("unruly.prompting", reads="tool").wait("finished")
    assert "interrupt()" in run.output["trail"][0] and run["warnings"] == run.output["trail"]


def restarted(run):
    """The steps that are marked, by their nodes."""
    query = """
    select array_to_string(next, ',') from runs_log as log join runs_checkpoint as row using (run_id)
    where run_id = %s and log.step = row.checkpoint_id and log.kind = 'restart' order by log.id
    """
    return [name for (name,) in run.product.sql(query, run.id)]


@pytest.mark.parametrize(
    ("options", "asks", "again"),
    [
        ({"approve": {"tools": ["pay"]}}, False, ["middle"]),
        ({}, True, ["middle"]),
        ({"breakpoints": ["deeper"]}, False, ["middle"]),
        ({"breakpoints": ["last"]}, False, []),
        ({"approve": {"nodes": ["last"]}}, False, []),
    ],
)
def test_a_step_is_marked_if_it_starts_again_after_its_process_went_at_rest(case, tmp_path, options, asks, again):
    run = case("unruly.counted", options=options, folder=str(tmp_path), asks=asks).rest()
    process = maker_of(tmp_path / "log")
    process.kill()
    until(lambda: not process.is_running())
    assert restarted(run) == []
    run.do("resume") if run["status"] == "paused" else run.answer("yes") if asks else run.decide("approve")
    assert restarted(run.wait("finished")) == again and len(lines(tmp_path / "log")) == 1 + len(again)


def test_the_timeline_shows_a_restart_while_the_step_runs_and_afterwards(case, page, tmp_path):
    run = case("unruly.counted", folder=str(tmp_path), gate=str(tmp_path / "gate"))
    page.goto(f"{run.path}/")
    maker_of(tmp_path / "log").kill()
    expect(page.locator(".row.open", has_text="restarted")).to_contain_text("middle")
    (tmp_path / "gate").touch()
    expect(page.locator("#outcome")).to_be_visible()
    marked = page.locator(".row", has_text="restarted")
    expect(marked).to_contain_text("middle")
    page.goto(f"{run.path}/?at={marked.get_attribute('data-checkpoint')}&tab=logs")
    expect(page.locator(".log.restart")).to_contain_text("ended by SIGKILL")
