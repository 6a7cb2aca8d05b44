"""Signed notices of new approvals and ended runs."""

import socket

import psycopg
import pytest

from debugger import address
from debugger.webhooks import receiver as posting
from forkpoint.errors import InvalidError
from tests.conftest import AGENTS
from tests.support.product import Product, until
from tests.support.receiver import SECRET, Receiver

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


def test_a_receiver_that_is_silent_or_down_is_a_failure_with_a_reason(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent, monkeypatch.context() as briefly:
        briefly.setattr(posting, "TIMEOUT", 0.2)
        target = posting.Receiver(f"http://127.0.0.1:{silent.getsockname()[1]}/", b"key")
        assert target.post("msg_1", b"{}") == "the receiver did not answer in 0.2 s"
    assert target.post("msg_1", b"{}").startswith("ConnectError")


def test_once_no_server_has_the_url_nothing_is_kept(product):
    product.sql("insert into webhooks_subscription values (1, now() - interval '31 seconds')")
    until(lambda: "FORKPOINT_WEBHOOK_URL is no longer set" in product.printed)
    product.finished("counter")
    assert product.sql("select from webhooks_event") == []


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("FORKPOINT_WEBHOOK_URL", "ftp://127.0.0.1/hunter2", "is not of the form"),
        ("FORKPOINT_WEBHOOK_URL", "http://127.0.0.1:99999/hunter2", "is not of the form"),
        ("FORKPOINT_WEBHOOK_SECRET", "", "needs FORKPOINT_WEBHOOK_SECRET"),
        ("FORKPOINT_WEBHOOK_SECRET", "hunter2", "24 bytes or more"),
        ("FORKPOINT_WEBHOOK_SECRET", "whsec_hunter2", "24 bytes or more"),
        ("FORKPOINT_URL", "https://forkpoint.example/hunter2", "can have no path"),
    ],
)
def test_a_wrong_setting_is_refused_and_not_quoted(monkeypatch, name, value, reason):
    monkeypatch.setenv("FORKPOINT_WEBHOOK_URL", "http://127.0.0.1/hook")
    monkeypatch.setenv("FORKPOINT_WEBHOOK_SECRET", SECRET)
    monkeypatch.setenv(name, value)
    with pytest.raises(InvalidError, match=reason) as refusal:
        posting.configured(), address.public()
    assert "hunter2" not in str(refusal.value)
