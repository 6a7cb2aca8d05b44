"""Signed notices of new approvals and ended runs."""

import psycopg
import pytest

from tests.support.product import AGENTS, Product, until
from tests.support.receiver import Receiver

CASES = f"{AGENTS}/graph_cases.py:make"


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as listening:
        yield listening


@pytest.fixture(scope="module")
def settings(product, receiver):
    with product.another_database("webhooks") as database:
        yield {"FORKPOINT_DATABASE_URL": database, **receiver.settings}


@pytest.fixture(scope="module")
def sender(settings, tmp_path_factory):
    with Product(CASES, data=tmp_path_factory.mktemp("webhooks"), env=settings) as running:
        yield running


def asking(product, question="May I?"):
    run = product.start("make", {"value": question}, config={"case": "asking"}).wait("waiting")
    return run, run.questions()[0]


def test_a_new_approval_and_an_ended_run_arrive_signed_as_the_api_shows_them(sender, receiver):
    run, approval = asking(sender, "Nul \0, half \ud800, ünï?")
    [created] = receiver.deliveries("approval.created", approval["id"])
    assert created["data"] == approval and created["link"] == f"{sender.address}/approvals/{approval['id']}/"
    run.answer("yes").wait("finished")
    [ended] = receiver.deliveries("run.ended", run.id)
    assert ended["data"] == run.fields and ended["link"] == f"{sender.address}{run.path}/"

    prying = {"case": "settings_seen", "api_key": {"$env": "FORKPOINT_WEBHOOK_SECRET"}}
    failed = sender.start("make", config=prying).wait("failed")
    assert "names the variable FORKPOINT_WEBHOOK_SECRET" in failed["error"]
    assert receiver.deliveries("run.ended", failed.id)[0]["data"] == failed.fields


def test_an_event_commits_with_its_cause_or_not_at_all(sender, receiver):
    run, _ = asking(sender)
    with psycopg.connect(sender.database) as connection:
        connection.execute("update runs_run set status = 'failed' where id = %s", [run.id])
        assert connection.execute("select from webhooks_event where type = 'run.ended'").rowcount == 1
        connection.rollback()
    run.do("cancel")
    assert [event["data"]["status"] for event in receiver.deliveries("run.ended", run.id)] == ["cancelled"]


def test_an_event_that_fails_for_a_day_is_given_up_and_no_redirect_is_followed(sender, receiver):
    receiver.status = 307
    _, approval = asking(sender)
    receiver.deliveries("approval.created", approval["id"], answered=307)
    sender.sql("update webhooks_event set created_at = now() - interval '25 hours', due_at = now()")
    until(lambda: "is given up: the receiver answered 307" in sender.printed)
    assert {event["path"] for event in receiver.taken} == {"/hook"}


def test_retries_survive_kill_9_and_the_deletion_of_the_run(sender, receiver, settings):
    receiver.status = 500
    run, approval = asking(sender)
    failures = receiver.deliveries("approval.created", approval["id"], answered=500, count=2)
    sender.ask("DELETE", run.path, expect=204)
    sender.process.kill()
    sender.process.wait()

    receiver.status = 204
    with Product("--workers=0", data=sender.data, env=settings) as again:
        [created] = receiver.deliveries("approval.created", approval["id"])
        assert created["data"] == approval and {event["id"] for event in failures} == {created["id"]}
        assert receiver.deliveries("run.ended", run.id)[0]["data"]["status"] == "cancelled"
        until(lambda: not again.sql("select from webhooks_event"))
    assert "Traceback" not in sender.printed + again.printed


def test_once_no_server_has_the_url_nothing_is_kept(product):
    product.sql("insert into webhooks_subscription values (1, now() - interval '31 seconds')")
    until(lambda: "FORKPOINT_WEBHOOK_URL is no longer set" in product.printed)
    product.finished("counter")
    assert product.sql("select from webhooks_event") == []
