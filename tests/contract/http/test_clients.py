"""Each HTTP client and each way to run a command gives what it gives without Forkpoint, recorded and replayed."""

import re

import commands_run
import pytest
from http_clients import CLIENTS

from tests.support.product import until
from tests.support.world import seen


def plain(hits):
    """Without the boundaries that a client draws, and in an order that concurrent requests do not change."""
    return sorted((method, path, re.sub(rb"[0-9a-f]{32}", b"", body)) for method, path, body in hits)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_sends_and_gets_the_same_and_a_replay_sends_nothing(script, shop, client):
    bare, sent = CLIENTS[client](shop.url), plain(shop.take())
    run = script(f"import http_clients; out = http_clients.with_{client}(url)")
    assert seen(run) == [bare] and plain(shop.take()) == sent
    calls = run.calls()
    assert len(calls) == len(sent) and {it["kind"] for it in calls} == {"http"}
    assert run.logs("write") == ""
    replay = run.fork(1, models="strict", tools="strict")
    assert seen(replay) == [bare] and shop.take() == [] and replay["departure"] is None


@pytest.mark.parametrize(
    "reading",
    [
        "import httpx\nwith httpx.stream('GET', at) as r:\n    for it in r.iter_raw(): print('got', it)",
        "import requests\nfor it in requests.get(at, stream=True).iter_content(None): print('got', it)",
    ],
)
def test_a_stream_passes_through_as_it_arrives(script, shop, reading):
    run = script(f"at = url + '/stream?gated'\n{reading}")
    until(lambda: "got" in run.logs())
    assert run.read()["status"] == "running"
    shop.gate.set()
    assert run.wait("finished").logs().count("got") == 3


def test_a_command_gives_the_same_and_a_fork_does_not_run_it(script, tmp_path):
    log = tmp_path / "log"
    bare, lines = commands_run.each_way(str(log)), log.read_text()
    run = script("import commands_run; out = commands_run.each_way(log)", log=str(log))
    assert seen(run) == [bare] and log.read_text() == lines * 2
    assert [it["kind"] for it in run.calls()] == ["command"] * 10
    replay = run.fork(1, models="strict", tools="strict")
    assert seen(replay) == [bare] and log.read_text() == lines * 2 and replay["departure"] is None
