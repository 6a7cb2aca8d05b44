"""Sign-in, Host, Origin, CSRF, the content security policy, and API keys."""

import uuid

import httpx
import psutil
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support.product import API_KEY, replace
from tests.support.stored import everything_stored

ELSEWHERE = "http://elsewhere.example"


def test_a_wrong_token_signs_nobody_in(product):
    assert httpx.get(product.address, params={"token": "wrong"}).status_code == 401


def test_signing_in_trades_the_token_for_a_cookie(product):
    response = httpx.get(f"{product.address}//elsewhere.example/", params={"token": product.token, "at": "2"})
    assert response.headers["location"] == "/elsewhere.example/?at=2"
    assert "HttpOnly" in response.headers["set-cookie"] and product.token not in response.headers["set-cookie"]


def test_it_listens_on_loopback_and_nothing_else_listens(product):
    processes = [psutil.Process(product.process.pid), *product.descendants()]
    pids = {process.pid for process in processes}
    listening = [it.laddr.ip for it in psutil.net_connections("tcp") if it.pid in pids and it.status == "LISTEN"]
    assert listening == ["127.0.0.1"]


def test_another_host_or_origin_is_refused(product):
    assert product.client.get("/runs", headers={"Host": "elsewhere.example"}).status_code == 400
    for origin in (ELSEWHERE, "http://127.0.0.1:1", "null"):
        assert product.client.get("/runs", headers={"Origin": origin}).status_code == 403


def test_a_cookie_alone_changes_nothing(product):
    with product.signed_in() as pages:
        assert pages.post("/agents/start/", data={"agent": "counter"}).status_code == 200
        assert pages.post("/agents/start/", data={"agent": "counter"}, headers={"Origin": ELSEWHERE}).status_code == 403
        assert pages.post("/api/v1/runs", json={"agent": "counter", "input": {}}).status_code == 401
        del pages.headers["X-CSRFToken"]
        assert pages.post("/agents/start/", data={"agent": "counter"}).status_code == 403


@pytest.mark.parametrize("path", ["/ws/runs/", "/ws/agents/", f"/ws/runs/{uuid.UUID(int=1)}/"])
def test_a_socket_needs_the_cookie_and_our_own_origin(product, path):
    address = product.address.replace("http", "ws") + path
    with product.signed_in() as pages:
        cookie = {"Cookie": "; ".join(f"{name}={value}" for name, value in pages.cookies.items())}
    with connect(address, origin=product.address, additional_headers=cookie) as socket:
        assert "<hx-partial" in socket.recv(30)
    for origin, headers in ((product.address, {}), (ELSEWHERE, cookie)):
        with pytest.raises(InvalidStatus, match="403"):
            connect(address, origin=origin, additional_headers=headers)


def test_the_policy_allows_no_other_host_and_no_inline_script(product):
    with product.signed_in() as pages:
        policy = pages.get("/").headers["Content-Security-Policy"]
    assert "default-src 'self';" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy and "http" not in policy and "*" not in policy


def test_a_key_in_the_environment_is_never_stored_yet_a_fork_has_it(case, product, coder):
    parent = case("leaky").wait("finished")
    failed = parent.fork(2, replace("/other", "fail")).wait("failed")
    agent = coder("import os\nkey = os.environ['SERVICE_API_KEY']\nprint(key)", "final_answer(len(key))").wait(
        "finished"
    )

    assert parent.state(2)["value"]["header"] == "Bearer [secret SERVICE_API_KEY]"
    assert (
        "printed [secret SERVICE_API_KEY]\n" in parent.logs()
        and "[secret SERVICE_API_KEY] was refused" in failed["error"]
    )
    assert parent.fork(2).wait("finished").output["seen"] == [True, True, False]
    assert agent.fork(2).wait("finished").output == len(API_KEY)
    assert API_KEY[:16].encode() not in everything_stored(product)


def test_a_key_typed_into_config_is_masked_everywhere_and_still_works(case, product):
    key = "typed-key-0123456789"
    run = case("settings_seen", options={"context": {"api_key": key}}, api_key=key).wait("finished")
    fork = run.fork(1, config=run["config"], context=run["context"]).wait("finished")  # sent back as they were shown
    assert fork.output["seen"][3] == len(key)
    assert run["config"]["configurable"]["api_key"] == run["context"]["api_key"] == "••••••••"
    with product.signed_in() as pages:
        shown = [
            pages.get(path).text
            for path in ("/", "/agents/?agent=case", f"{run.path}/?tab=logs", f"{fork.path}/?tab=logs")
        ]
    assert "key is [secret" in shown[-1] and not any(key in page for page in shown)


def test_config_can_name_a_variable_in_place_of_a_key(case):
    run = case("settings_seen", api_key={"$env": "SERVICE_API_KEY"}).wait("finished")
    assert run.output["seen"][3] == len(API_KEY) and run["config"]["configurable"]["api_key"] == {
        "$env": "SERVICE_API_KEY"
    }
    assert "names the variable NOT_SET" in case("settings_seen", api_key={"$env": "NOT_SET"}).wait("failed")["error"]
