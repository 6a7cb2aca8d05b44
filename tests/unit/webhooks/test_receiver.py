"""The settings of a webhook, and a receiver that fails."""

import socket

import pytest

from debugger import address
from debugger.webhooks import receiver as posting
from forkpoint.errors import InvalidError
from tests.support.receiver import SECRET


def test_a_receiver_that_is_silent_or_down_is_a_failure_with_a_reason(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent, monkeypatch.context() as briefly:
        briefly.setattr(posting, "TIMEOUT", 0.2)
        target = posting.Receiver(f"http://127.0.0.1:{silent.getsockname()[1]}/", b"key")
        assert target.post("msg_1", b"{}") == "the receiver did not answer in 0.2 s"
    assert target.post("msg_1", b"{}").startswith("ConnectError")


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
