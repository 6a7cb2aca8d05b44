"""A fork goes into a tool that ran an agent, unless that could repeat the tool's own effects."""

import pytest

from tests.support.product import replace
from tests.support.samples import HELLO, STRICT, ran, said


@pytest.fixture
def fixed(case, tmp_path):
    """A finished run whose subagent's prompt has been changed since, and the effects of its tool."""

    def start(tool):
        prompt, log = tmp_path / "prompt", tmp_path / "log"
        prompt.write_text("Be curt.")
        log.touch()
        run = case("reading.delegates", HELLO, tool=tool, prompt=str(prompt), log=str(log)).wait("finished")
        assert said(run) == "Be curt. | stamped inner"
        prompt.write_text("Be warm.")
        return run, lambda: log.read_text().split()

    return start


@pytest.mark.parametrize("tool", ["plain", "awaited"])
def test_a_fix_to_a_subagents_prompt_takes_effect_and_its_calls_are_reused(fixed, tool):
    run, _ = fixed(tool)
    for mode in ("guarded", "reuse"):
        fork = run.fork(0, tools=mode).wait("finished")
        assert (said(fork), ran(fork)) == ("Be warm. | stamped inner", [])
    strict = run.fork(0, **STRICT).wait("waiting")
    assert [strict["departure"][side] for side in ("recorded", "now")] == ["Be curt.", "Be warm."]
    strict.do("cancel")


@pytest.mark.parametrize("tool", ["acting", "in_a_node"])
def test_a_tool_with_effects_of_its_own_asks_before_it_is_entered(fixed, tool):
    run, effects = fixed(tool)
    fork = run.fork(0).wait("waiting")
    assert "may repeat its own effects" in fork.questions()[0]["description"]
    assert said(fork.decide("reuse").wait("finished")) == said(run) and effects() == ["acted"]
    assert "reused whole" in run.fork(0, **STRICT).wait("finished").logs("note") and effects() == ["acted"]
    fork = run.fork(0).wait("waiting").decide("approve").wait("finished")
    assert (said(fork), ran(fork), effects()) == ("Be warm. | stamped inner", [], ["acted", "acted"])


def test_an_effect_that_the_recording_never_reached_asks_before_it_happens(fixed):
    run, effects = fixed("sometimes")
    fork = run.fork(0).wait("waiting")
    assert "about to call open" in fork.questions()[0]["description"]
    assert "Not now." in fork.decide("reject", reason="Not now.").wait("failed")["error"] and effects() == []
    assert run.fork(0).wait("waiting").decide("approve").wait("finished") and effects() == ["acted"]


def test_a_fork_from_inside_a_tool_asks_before_the_tool_acts_again(fixed):
    run, effects = fixed("acting")
    inside = next(row["number"] for row in run.checkpoints() if row["scope"])
    fork = run.fork(inside).wait("waiting")
    assert effects() == ["acted"] and said(fork.decide("approve")) == "Be warm. | stamped inner"
    run, effects = fixed("plain")
    assert ran(run.fork(inside).wait("finished")) == []


def test_a_call_recorded_with_no_note_of_its_graph_asks(fixed, product):
    run, _ = fixed("plain")
    query = "update runs_call set reads = null, ran_graph = null, only_delegated = false where run_id = %s"
    product.sql(query, run.id)
    assert said(run.fork(0).wait("waiting").decide("approve").wait("finished")) == "Be warm. | stamped inner"


def test_a_deep_agents_files_and_subagents_follow_the_fork(case):
    run = case("reading.deep", HELLO).wait("finished")
    same = run.fork(run.before("tools")).wait("finished")
    assert same.output["files"] == run.output["files"] and run.output["files"]["/a.md"]["content"] == "hello"
    assert (same.output["todos"], said(same), ran(same)) == (run.output["todos"], said(run), [])

    edit = replace("/files/~1a.md/content", "changed")
    fork = run.fork(run.before("tools", 2), edit, config={"prompt": "Be warm."}).wait("finished")
    results = [it["content"] for it in fork.output["messages"] if it["type"] == "tool"]
    assert "changed" in results[2] and results[3].startswith("Be warm.") and ran(fork) == []


def test_a_deep_agents_new_calls_ask_only_if_they_leave_the_state(case, tmp_path):
    run = case("reading.deep", HELLO, rewords=True, folder=str(tmp_path)).wait("finished")
    fork = run.fork(0).wait("finished")
    assert fork.output["files"]["/a.md"]["content"] != run.output["files"]["/a.md"]["content"]
    fork = run.fork(0, config={"file": "/disk/a.md"}).wait("waiting")
    assert fork.questions()[0]["tool"] == "write_file" and list(tmp_path.iterdir()) == []
    fork.do("cancel")
