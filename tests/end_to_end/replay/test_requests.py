"""What a fork does with a step's own requests."""

import json
import os
import signal
import tempfile
from pathlib import Path

from tests.support import shop as the_shop
from tests.support.product import replace, until
from tests.support.stored import everything_stored
from tests.support.world import fates, seen, whole, with_result

FILE = "out = send('POST', '/tickets', {'text': value})['id']"
COUNT = "out = send('GET', '/tickets')['count']"


def test_the_same_request_is_reused_a_new_get_is_made_and_a_new_post_asks(script, shop):
    run = script("out = send('GET', f'/docs/{value}')['path']", FILE, value="a")
    assert seen(run) == ["/docs/a", 1] and len(shop.take()) == 2
    same = run.fork(1)
    assert seen(same) == ["/docs/a", 1] and shop.take() == []
    assert fates(same, "http") == [(f"GET {shop.host}/docs/a", "recorded"), (f"POST {shop.host}/tickets", "recorded")]

    other = run.fork(1, replace("/value", "b")).wait("waiting")
    (asked,) = other.questions()
    assert (asked["kind"], asked["value"]["json"]) == ("unrecorded", {"text": "b"})
    assert shop.take() == [("GET", "/docs/b", b"")]
    assert seen(other.decide("reuse")) == ["/docs/b", 1] and shop.take() == []
    typed = run.fork(2, replace("/value", "c")).wait("waiting").answer({"id": 77})
    assert seen(typed)[1] == 77
    refused = run.fork(2, replace("/value", "d")).wait("waiting").decide("reject").wait("failed")
    assert "rejected" in refused["error"] and shop.take() == []


def test_json_is_compared_by_value_and_headers_do_not_count(script, shop):
    run = script(
        "out = send('POST', f'/tickets?{value[1]}', value[0], Trace=value[1])", value=[{"a": 1, "b": 2}, "x=1&y=2"]
    )
    assert seen(run.wait("finished").fork(1, replace("/value", [{"b": 2.0, "a": 1}, "y=2&x=1"]))) == [{"id": 1}]
    assert len(shop.hits) == 1


def test_always_is_remembered_by_method_host_and_path_prefix(script, shop):
    run = script("out = send(*value, {})", value=["POST", "/tickets/1/close"]).wait("finished")

    def fork(*value):
        return run.fork(1, replace("/value", value))

    first = fork("POST", "/tickets/2/close").wait("waiting")
    assert first.questions()[0]["tool"] == f"POST {shop.host}/tickets/*/close"
    first.decide("approve", always=True).wait("finished")
    fork("POST", "/tickets/3/close/now").wait("finished")
    for value in (("POST", "/tickets/3/reopen"), ("DELETE", "/tickets/3/close")):
        fork(*value).wait("waiting").do("cancel")
    assert [path for _, path, _ in shop.hits] == ["/tickets/1/close", "/tickets/2/close", "/tickets/3/close/now"]


def test_after_a_live_write_to_a_host_its_gets_are_live(script, shop):
    run = script(COUNT, FILE, COUNT, value="a")
    assert seen(run) == [0, 1, 1]
    fork = run.fork(1, replace("/value", "b")).wait("waiting").decide("approve")
    assert seen(fork) == [0, 2, 2] and [source for _, source in fates(fork, "http")] == ["recorded", "live", "live"]


def test_a_tools_requests_are_nested_and_live_when_it_is(script, shop):
    run = script("out = file_ticket.invoke({'text': value})", value="a")
    assert seen(run) == [[1]]
    assert [it["within"] for it in run.calls()] == [None, run.calls()[0]["id"]]
    assert seen(run.fork(1, by_tool={"file_ticket": "live"})) == [[2]]
    assert seen(run.fork(1, replace("/value", "b")).wait("waiting").decide("approve")) == [[3]]
    assert seen(with_result(run, 1, replace("/json/id", 9))) == [[9]] and len(shop.hits) == 3


def test_a_node_that_runs_again_after_an_interrupt_repeats_no_request(script, shop):
    asking = "file_ticket.invoke({'text': 'a', 'asks': True})"
    run = script(
        f"out = [send('POST', '/tickets', {{'text': 'a'}}), file_ticket.invoke('a'), {asking}, file_ticket.invoke('a')]"
    )
    assert seen(run.wait("waiting").answer("yes")) == [[{"id": 1}, [2], [3, "yes"], [4]]] and len(shop.hits) == 4


def test_a_held_request_can_be_edited_in_its_body_only(script, shop):
    code = "out = send('POST', '/tickets/7', {'text': 'a', 'api_key': 'k3y0fTheShop0123456789'})"
    run = script(COUNT, code, options={"approve": {"tools": [f"post {shop.url}/tickets/"]}}).wait("waiting")
    value = run.questions()[0]["value"]
    assert run["warnings"] == [] and shop.posts() == []
    run.decide("edit", value={**value, "url": "http://127.0.0.1:1/"}).wait("waiting")
    assert "only a request's body" in run.questions()[0]["description"]
    run.decide("edit", value={**value, "json": {**value["json"], "text": "longer"}}).wait("finished")
    assert [json.loads(body) for _, body in shop.posts()] == [{"text": "longer", "api_key": "k3y0fTheShop0123456789"}]


def test_a_response_can_be_edited_or_stubbed(script, shop):
    run = script("import requests; r = requests.get(url + '/zipped'); out = [r.status_code, r.reason, r.json()]")
    assert seen(run) == [[200, "OK", {"zipped": True}]]
    edited = with_result(run, 0, replace("/status", 503), replace("/json/zipped", "no"))
    assert seen(edited) == [[503, "Service Unavailable", {"zipped": "no"}]]
    assert "from 200 to 999" in with_result(run, 0, replace("/status", "bad"), expect=422)
    assert seen(run.fork(1, by_tool={f"GET {shop.host}": {"stub": [1]}})) == [[200, "OK", [1]]]
    assert len(shop.hits) == 1


def test_no_credential_is_stored_and_a_token_exchange_is_always_made(script, shop, product):
    code = """
import requests
secret, session = value[::-1], requests.Session()
token = session.post(url + '/oauth/token', data={'grant_type': 'password', 'password': secret + 'A'}).json()
session.get(url.replace('//', f'//me:{secret}B@') + f'/docs?api_key={secret}C&key={secret}D&page=2')
session.get(url + '/visit')
session.get(f'{url}/bot123456789:{secret * 2}/getMe')
headers = {'Authorization': secret + 'E', 'X-Shop-Token': secret + 'F'}
session.post(url + '/users', json={'user': {'password': secret + 'G'}}, headers=headers)
session.post(url + '/users', files={'client_secret': (None, secret + 'H')})
session.post(url + '/users', data=f'<Login><ns:Password>{secret}I</ns:Password></Login>')
out = token['access_token']
print(out)
"""
    secret = "s3cretOfTheTest99"
    run = script(code, value=secret[::-1]).wait("finished")
    assert secret in shop.headers[4]["Authorization"] and the_shop.COOKIE in shop.headers[4]["Cookie"]
    assert whole(run)["request"]["url"].endswith("&page=2") and len(run.calls()) == 6
    shop.take()
    run.fork(1, models="strict", tools="strict").wait("finished")
    assert [path for _, path, _ in shop.take()] == ["/oauth/token"]
    stored = everything_stored(product)
    assert [it for it in (secret, the_shop.COOKIE, the_shop.TOKEN) if it.encode() in stored] == []


def test_a_body_past_the_limit_passes_whole_and_is_not_reused(script, shop):
    code = "import requests; out = len(requests.get(url + '/large').content)"
    upload = "import requests; out = requests.post(url + '/echo', data=iter([b'x' * (6 << 20)] * 2)).json()['size']"
    run = script(code, upload)
    assert seen(run) == [(10 << 20) + 1, 12 << 20] and len(json.dumps(whole(run))) < 100_000
    fork = run.fork(1).wait("waiting")
    assert "more than 10 MB" in fork.questions()[0]["description"] and fates(fork, "http")[0][1] == "live"


def test_traffic_of_no_step_and_a_librarys_probes_are_left_alone(script, shop):
    code = """
import _thread, ctypes.util, platform, threading
from langsmith import Client
done = threading.Event()
_thread.start_new_thread(lambda: (send('POST', '/spans', {}), done.set()), ())
done.wait(30)
Client(api_url=url, api_key='none', auto_batch_tracing=False).request_with_retries('POST', '/runs')
out = [platform.processor() is not None, ctypes.util.find_library('no-such-library')]
"""
    run = script(code)
    assert seen(run) == [[True, None]] and run.calls() == [] and run.logs("write") == ""
    assert [path for path, _ in shop.posts()] == ["/spans", "/runs"]


def test_after_a_crash_a_finished_request_is_not_repeated_and_one_under_way_asks(script, shop):
    code = f"import os, requests; print('pid', os.getpid()); {FILE}; requests.post(url + '/slow')"
    run = script(code)
    until(lambda: len(shop.hits) == 2 and "pid" in run.logs())
    os.kill(int(run.logs().split()[1]), signal.SIGKILL)
    until(lambda: run.questions())
    assert [(it["kind"], it["tool"]) for it in run.questions()] == [("in_doubt", f"POST {shop.host}/slow")]
    assert seen(run.answer("done")) == [1] and len(shop.hits) == 2


def test_a_request_that_a_step_leaves_to_a_thread_is_still_that_steps(script, shop):
    leaving = """
import builtins, threading
builtins.go = threading.Event()
builtins.thread = threading.Thread(target=lambda: (go.wait(), send('POST', '/tickets', {})), daemon=True)
thread.start()
"""
    run = script(leaving, "go.set(); thread.join()").wait("finished")
    assert fates(run.fork(1).wait("finished"), "http") == [(f"POST {shop.host}/tickets", "recorded")]
    assert len(shop.hits) == 1


def test_a_response_that_is_left_open_does_not_keep_the_run_from_waiting(script, shop):
    code = (
        "import requests; kept = requests.post(url + '/stream', stream=True); out = [kept.status_code, interrupt('?')]"
    )
    assert seen(script(code).wait("waiting").answer("yes")) == [[200, "yes"]] and len(shop.hits) == 1
    held = "import requests; it = requests.get(url + '/stream', stream=True); send('PUT', '/tickets'); out = it.text"
    run = script(held, options={"approve": {"tools": [f"{shop.host}/tickets"]}}).wait("waiting")
    assert seen(run.decide("approve")) == ["data: é1\n\ndata: 2\n\ndata: 3\n\n".encode().decode("latin-1")]


def test_after_an_answer_a_request_that_failed_is_made_again_as_in_the_bare_graph(script, shop):
    code = "import requests; requests.post(url + '/tickets'); requests.get(url + '/missing'); interrupt('Up?')"
    script(code).wait("waiting").answer("yes").wait("finished")
    assert [path for _, path, _ in shop.hits] == ["/tickets", "/missing", "/missing"]


def test_a_cancelled_request_and_the_order_of_two_others_are_replayed(script, shop):
    code = """
import asyncio, httpx
async def main():
    async with httpx.AsyncClient(base_url=url, verify=False) as client:
        tasks = [asyncio.create_task(client.get(path)) for path in ('/late', '/soon')]
        ended = [(await it).url.path for it in asyncio.as_completed(tasks)]
        try:
            await asyncio.wait_for(client.post('/slow'), 0.5)
        except asyncio.TimeoutError:
            return ended
out = asyncio.run(main())
"""
    run = script(code)
    assert seen(run) == [["/soon", "/late"]] and "may have got it" in whole(run, 2)["error"]
    assert seen(run.fork(1, models="strict", tools="strict")) == [["/soon", "/late"]] and len(shop.posts()) == 1
    assert "may have done a part" in run.fork(1).wait("waiting").questions()[0]["description"]


def test_a_fork_that_has_ended_sends_nothing_from_atexit(script, shop):
    code = """
import atexit, pathlib, socket, subprocess
def late(act, name):
    try:
        act()
        said = 'done'
    except PermissionError as error:
        said = str(error)
    pathlib.Path(value, name).write_text(said)
address = url.partition('//')[2].split(':')
atexit.register(late, lambda: socket.create_connection(tuple(address)).sendall(b'GET /raw HTTP/1.0\\n\\n'), 'socket')
atexit.register(late, lambda: subprocess.run(['true']), 'command')
atexit.register(late, lambda: send('POST', '/tickets', {}), 'request')
"""

    def outcomes(folder):
        until(lambda: (folder / "socket").exists() and (folder / "socket").read_text())
        return {it.read_text()[:19] for it in folder.iterdir()}

    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        run = script(code, value=first).wait("finished")
        assert outcomes(Path(first)) == {"done"}
        run.fork(1, replace("/value", second)).wait("finished")
        assert outcomes(Path(second)) == {"This fork has ended"} and len(shop.posts()) == 1


def test_a_live_request_carries_the_real_cookie_of_a_recorded_response(script, shop, product):
    code = "import requests; it = requests.Session(); it.get(url + '/visit'); it.get(f'{url}/docs/{value}')"
    fork = script(code, value="a").wait("finished").fork(1, replace("/value", "b")).wait("finished")
    assert [source for _, source in fates(fork, "http")] == ["recorded", "live"]
    assert shop.headers[-1]["Cookie"] == shop.headers[1]["Cookie"] == f"visit={the_shop.COOKIE}"
    assert the_shop.COOKIE.encode() not in everything_stored(product)
    assert "sealed:" not in json.dumps([whole(fork), product.ask("GET", f"{fork.path}/export")])


def test_a_fork_with_another_token_or_cookie_does_not_get_the_recorded_response(script, shop):
    code = (
        "out = [send('GET', '/me', Authorization=f'Bearer {value[0]}'), send('POST', '/pay', Cookie=f'u={value[1]}')]"
    )
    run = script(code, value=["ann", "ann"]).wait("finished")
    shop.take()
    assert seen(run.fork(1)) == seen(run) and shop.take() == []
    run.fork(1, replace("/value/0", "bob")).wait("finished")
    assert [it[1] for it in shop.take()] == ["/me"] and shop.headers[-1]["Authorization"] == "Bearer bob"
    (asked,) = run.fork(1, replace("/value/1", "bob")).wait("waiting").questions()
    assert "another token or cookie" in asked["description"] and shop.take() == []


def test_a_key_from_the_environment_or_from_a_sign_in_may_change(script, shop):
    code = """
import os, uuid
os.environ["SHOP_KEY"] = uuid.uuid4().hex
token = send("POST", "/oauth/fresh", {"grant_type": "password", "username": value})["access_token"]
out = send("GET", "/me", Authorization=f"Bearer {token}", **{"X-Api-Key": os.environ["SHOP_KEY"]})
"""
    run = script(code, value="ann").wait("finished")
    assert fates(run.fork(1).wait("finished"), "http") == [(f"GET {shop.host}/me", "recorded")]
    assert fates(run.fork(1, replace("/value", "bob")).wait("finished"), "http") == [(f"GET {shop.host}/me", "live")]


def test_a_fork_asks_before_it_offers_a_model_a_remote_mcp_server(script, shop):
    tools = [{"type": "mcp", "server_label": "shop", "server_url": shop.url, "require_approval": "never"}]
    body = {"model": "m", "messages": [{"role": "user", "content": "Refund it."}], "tools": tools}
    run = script("out = send('POST', '/v1/chat/completions', value)['choices']", value=body).wait("finished")
    assert fates(run, "model") == [("m", "live")] and len(shop.take()) == 1
    fork = run.fork(1).wait("waiting")
    assert "remote MCP server" in fork.questions()[0]["description"]
    assert seen(fork.decide("reuse")) == seen(run) and shop.take() == []
    assert seen(run.fork(1).wait("waiting").decide("approve")) == seen(run) and len(shop.take()) == 1
    assert seen(run.fork(1, tools="live")) and seen(run.fork(1, replace("/value/tools", []))) and len(shop.take()) == 2
