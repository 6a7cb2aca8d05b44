"""What makes two requests the same, which are token exchanges, and a response's way to the store and back."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forkpoint.integrations.http import framing, responses
from forkpoint.integrations.http.exchanges import Exchange
from forkpoint.integrations.http.outgoing import Outgoing
from forkpoint.masking import SECRETS
from forkpoint.masking.keys import Key


@pytest.fixture(autouse=True)
def keyed(monkeypatch):
    for name, value in vars(type(SECRETS)([Key(b"k" * 32)])).items():
        monkeypatch.setattr(SECRETS, name, value)


def post(target, body=None, **headers):
    data = json.dumps(body).encode() if isinstance(body, dict) else body or b""
    return Outgoing("POST", f"https://shop.example{target}", list(headers.items()), data)


@pytest.mark.parametrize(
    ("one", "other", "are_same"),
    [
        (post("/a?api_key=k3yNumberOne11"), post("/a?api_key=k3yNumberTwo22"), True),
        (post("/a", Authorization="one"), post("/a", Authorization="two"), True),
        (post("/a?key=user1234567890a"), post("/a?key=user1234567890b"), False),
        (post("/a", {"password": "0ldPassword"}), post("/a", {"password": "n3wPassword"}), False),
        (post("/a", {"pageToken": "p4geNumberOne"}), post("/a", {"pageToken": "p4geNumberTwo"}), False),
        (post("/", **{"X-Amz-Target": "GetItem"}), post("/", **{"X-Amz-Target": "DeleteItem"}), False),
        (post("/a", {"idempotency_key": "8f2a"}), post("/a", {"idempotency_key": "c471"}), True),
        (post("/a", **{"X-Tenant-Id": "north"}), post("/a", **{"X-Tenant-Id": "south"}), False),
        (post("/a", **{"Stripe-Account": "acct_1"}), post("/a", **{"Stripe-Account": "acct_2"}), False),
        (post("/a", **{"Accept-Language": "en"}), post("/a", **{"Accept-Language": "fr"}), False),
        (post("/a", **{"User-Agent": "shop/1"}), post("/a", **{"User-Agent": "shop/2"}), True),
        (post("/a?id=1&id=2"), post("/a?id=2&id=1"), False),
    ],
)
def test_who_asks_does_not_count_and_what_is_asked_does(one, other, are_same):
    assert (one.as_call().identity == other.as_call().identity) is are_same


@pytest.mark.parametrize(
    ("request_", "gets_token"),
    [
        (post("/connect", b"grant_type=client_credentials&client_id=a"), True),
        (post("/api/login", {"user": "me", "password": "x"}), True),
        (post("/token", Authorization="Basic bWU6eA=="), True),
        (post("/v1/checkout/sessions", b"amount=40", Authorization="Basic bWU6eA=="), False),
        (post("/token", {"scope": "orders", "expires_in": 60}, Authorization="Basic bWU6eA=="), True),
        (post("/payments/auth", {"amount": 40, "user": "me"}, Authorization="Basic bWU6eA=="), False),
        (post("/users", {"user": "me", "password": "x"}), False),
        (post("/token", {"name": "a coin"}), False),
    ],
)
def test_a_token_exchange(request_, gets_token):
    assert request_.gets_token() is gets_token


def test_a_key_into_a_table_is_no_credential():
    assert post("/a", {"key": "customer-2-record"}).as_call().content["json"] == {"key": "customer-2-record"}


JSON = st.recursive(st.none() | st.integers() | st.text(max_size=5), lambda it: st.lists(it, max_size=3), max_leaves=5)
BODIES = st.binary(max_size=30) | st.builds(json.dumps, JSON, indent=st.sampled_from([None, 1, 2])).map(str.encode)


@given(BODIES, st.integers(1, 9))
def test_a_response_comes_back_in_its_bytes_and_chunks_however_the_socket_cuts_it(body, size):
    chunks = [body[at : at + 7] for at in range(0, len(body), 7)]
    sent = b"".join(b"%x;note\r\n%b\r\n" % (len(it), it) for it in [*chunks, b""])
    exchange = Exchange()
    exchange.head(200, "Fine", [("Transfer-Encoding", "chunked"), ("Link", "a"), ("Link", "b")])
    reader = framing.BodyFraming(exchange, "GET")
    for at in range(0, len(sent), size):
        reader.feed(sent[at : at + size])
    assert (exchange.response.chunks, exchange.response.is_cut) == (chunks, False)
    assert responses.from_stored(responses.to_stored(exchange.response)) == exchange.response
