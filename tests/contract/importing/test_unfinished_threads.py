"""An imported thread that was waiting or had failed goes on from there."""

from contextlib import closing

import pytest
from langgraph.types import Command

from tests.support.people import join, owner_of


def test_a_pending_question_waits_in_the_inbox_and_sends_no_webhook(stock, product):
    thread = stock("questions", "postgres")
    thread.start()
    thread.invoke(Command(resume="in"))
    thread.invoke(Command(resume="one"))
    product.sql("insert into webhooks_subscription (id, renewed_at) values (99, now())")
    (run,) = thread.imported()
    events = product.sql("delete from webhooks_event where run ->> 'id' = %s returning id", run.id)
    product.sql("delete from webhooks_subscription where id = 99")
    assert (run["status"], events) == ("waiting", [])
    assert [(it["origin"], it["value"]) for it in run.questions()] == [("import", "second?")]
    with product.signed_in() as client:
        assert "from an import" in client.get(f"/runs/{run.id}/").text
    with closing(owner_of(product)) as owner, closing(join(owner, product, "import-approver", "approver")) as approver:
        shown = [run.questions()[0]["id"] in approver.get(path).text for path in ("/approvals/", "/approvals/?forks")]
        owner.submit("/people/", do="remove", name="import-approver")
    assert shown == [False, True]
    assert run.answer("two").wait("finished").output == thread.invoke(Command(resume="two"))


def test_a_question_on_a_later_turn_is_headed_by_that_turns_request(stock, product):
    thread = stock("questions")
    thread.start()
    for answer in "abc":
        thread.invoke(Command(resume=answer))
    thread.invoke({"trail": ["the second turn"]})
    (run,) = thread.imported()
    run.answer("in").do("cancel")
    assert [line["request"] for line in product.items(f"/audit?run={run.id}")] == ['trail: ["the second turn"]']


def test_a_question_from_inside_a_task_is_answered_once(stock):
    thread = stock("asking_in_a_task")
    thread.start()
    (run,) = thread.imported()
    assert run.answer("yes").wait("finished").output == {"trail": ["start", "yes"]}


def test_a_question_from_inside_a_tool_is_answered_once(stock):
    thread = stock("asking_in_a_tool")
    thread.start()
    (run,) = thread.imported()
    assert "refunded 5: yes" in run.answer("yes").wait("finished").output["messages"][-1]["content"]


def test_a_failed_thread_shows_its_error_and_one_cut_short_keeps_what_finished(stock, monkeypatch):
    thread = stock("failing")
    monkeypatch.setenv("IN_PRODUCTION", "1")
    with pytest.raises(ValueError, match="out of stock"):
        thread.invoke({"trail": []}, {**thread.config, "max_concurrency": 1})
    (failed,) = thread.imported()
    assert failed["status"] == "failed" and "out of stock" in failed["error"]
    with thread.saver.cursor() as cursor:
        cursor.execute("delete from writes where channel like '__error%'")
    (paused,) = thread.imported()
    assert paused["status"] == "paused"
    assert paused.do("resume").wait("finished").output == {"trail": ["done", "flaky"]}
    assert paused.logs() == ""


def test_a_subgraph_whose_task_had_an_older_id_goes_on_where_it_was(stock):
    thread = stock("questions", "postgres")
    thread.start()
    thread.invoke(Command(resume="in"))
    for change in (
        "checkpoints set checkpoint = checkpoint || '{\"v\": 1}'",  # whose ids are hashed in another way
        "checkpoint_writes set task_path = ''",
    ):
        thread.saver.conn.execute(f"update {change} where thread_id = %s", [thread.name])
    (run,) = thread.imported()
    output = run.answer("one").wait("waiting").answer("two").wait("finished").output
    assert output == {"trail": ["start", "in", "b", "stamped asking", "one", "two", "z"]}
    assert "ran b" not in run.logs()
