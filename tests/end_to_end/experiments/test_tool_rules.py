"""One rule for each tool, for all the forks of an experiment."""

from tests.support.experiments import SAID, asked, outcomes, start, when
from tests.support.product import Run, replace


def test_reworded_calls_need_no_approval_and_nothing_runs_unasked(product, tmp_path):
    run = asked(product, tmp_path, "refund", approve={"tools": ["refund"]})
    run.decide("approve").rest().decide("approve").wait("finished")
    product.ask("POST", "/allowed-tools", allowed := {"agent": "comparing", "tool": "send"})
    at, audit = run.before("model"), len(product.items("/audit"))
    check = f'{SAID} == "refund done" && calls.exists(c, c.name == "refund")'
    found = when(product, start(run, 1, replace("/messages/0/content", "send"), at=at, check=check))
    product.ask("DELETE", "/allowed-tools?agent={agent}&tool={tool}".format(**allowed), expect=204)

    assert (outcomes(found["unedited"]), outcomes(found["edited"])) == (["passed"], ["unanswered"])
    assert found["edited"]["forks"][0]["detail"].startswith("It calls send(reason=")
    assert (found["edited"]["rate"], found["verdict"]) == (None, "open")
    assert (tmp_path / "sent").read_text() == "refund\n" and len(product.items("/audit")) == audit
    reused = Run(product, {"id": found["unedited"]["forks"][0]["run"]})
    assert "A rule chose the recorded result of refund(" in reused.logs("note")


def test_a_rule_stubs_a_tool_lets_it_run_or_ends_the_try(product, tmp_path):
    run = asked(product, tmp_path, "mail").wait("finished")
    at, edit = run.before("model"), replace("/messages/0/content", "send")
    rules = {"mail": {"stub": "queued"}, "*": "live"}
    found = when(product, start(run, 1, edit, at=at, check=f'{SAID} == "queued"', unrecorded=rules))
    assert (outcomes(found["unedited"]), outcomes(found["edited"])) == (["passed"], ["missed"])
    found = when(product, start(run, 1, at=at, check="true", unrecorded={"mail": "stop"}))
    assert (outcomes(found["edited"]), found["edited"]["rate"]) == (["stopped"], 0)
    assert (tmp_path / "sent").read_text().split() == ["mail", "send"]
    assert "Did you mean 'mail'?" in start(run, 1, check="true", unrecorded={"mial": "stop"}, expect=422)["detail"]
    assert "not nearest, live" in start(run, 1, check="true", unrecorded={"mail": "run"}, expect=422)["detail"]


def test_a_chat_that_asks_gets_the_answers_after_the_fork_point_and_is_checked_where_the_run_waits(product):
    run = product.start("comparing", config={"kind": "chatting"}).rest()
    for said in "abc":
        run.answer(said).wait("waiting")
    edit, check = replace("/trail/0", "z"), 'state.trail == ["z", "b", "c"]'
    found = when(product, start(run, 1, edit, at=run.before("listen", 1), check=check))
    assert (outcomes(found["edited"]), outcomes(found["unedited"])) == (["passed"], ["missed"])
    run.do("cancel")
