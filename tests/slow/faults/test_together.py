"""Two web processes, and two workers with different agents, on one database."""

import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from tests.support.people import Visitor, closing_code, join, owner_of
from tests.support.product import AGENTS, FORKPOINT, PATIENCE, Product, Run, environment
from tests.support.receiver import Receiver

TARGETS = {"graph": f"{AGENTS}/counter.py:graph", "make": f"{AGENTS}/graph_cases.py:make"}


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as listening:
        yield listening


@pytest.fixture(scope="module")
def settings(product, receiver):
    with product.another_database("together") as database:
        yield {"FORKPOINT_DATABASE_URL": database, "FORKPOINT_TOKEN": None, **receiver.settings}


@pytest.fixture(scope="module")
def webs(settings, tmp_path_factory):
    """All four start at once, on a database with no tables."""
    folder = tmp_path_factory.mktemp("together")
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        workers = {}
        for name, target in TARGETS.items():
            options = {"cwd": folder, "env": environment(**settings), "stdout": subprocess.PIPE}
            workers[name] = stack.enter_context(subprocess.Popen([*FORKPOINT, "worker", target], text=True, **options))
            stack.callback(workers[name].send_signal, signal.SIGINT)
        started = list(pool.map(lambda _: stack.enter_context(Product("--workers=0", data=folder, env=settings)), "ab"))
        for name, worker in workers.items():
            assert worker.stdout.readline() == f"Worker ready for {name}.\n"
        yield started
    assert not any("Traceback" in web.printed for web in started)


def test_each_run_goes_to_the_worker_that_has_its_agent_and_is_announced_once(webs, receiver):
    first, second = webs
    assert first.token == second.token and {agent["name"] for agent in second.items("/agents")} == set(TARGETS)
    counting = [web.start("graph", {"to": 2}) for web in webs]
    asking = first.start("make", config={"case": "asking"}).wait("waiting")
    Run(second, asking.fields).answer("yes")
    assert [run.wait("finished").output["n"] for run in counting] == [2, 2]
    assert asking.wait("finished").output["seen"] == ["yes"]
    assert Run(second, counting[0].fields).fork(1).wait("finished").output["n"] == 2
    for run in (*counting, asking):
        assert len(receiver.deliveries("run.ended", run.id)) == 1


def test_a_sign_in_live_updates_and_a_removal_reach_the_other_web_process(webs):
    first, second = webs
    owner = owner_of(first)
    person = join(owner, first, "roaming", "viewer")
    assert person.get(f"{second.address}/account/").status_code == 200
    with person.socket("/ws/runs/", at=second.address) as live:
        live.recv(PATIENCE)
        run = first.start("graph")
        while run.id not in live.recv(PATIENCE):
            pass
        owner.submit("/people/", do="remove", name="roaming")
        assert closing_code(live) == 4001


def test_the_people_command_does_not_fall_back_on_a_private_database(webs):
    command = [*FORKPOINT, "people", "list", f"--data={webs[0].data}"]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 1 and "has FORKPOINT_DATABASE_URL set" in done.stderr


def test_behind_a_proxy_the_public_address_is_the_origin_and_cookies_are_secure(webs, settings):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    public = "https://forkpoint.example"
    env = {**settings, "FORKPOINT_URL": public}
    with Product("--workers=0", f"--port={port}", data=webs[0].data, env=env) as web:
        assert web.address == public
        web.address = f"http://127.0.0.1:{port}"
        proxy = Visitor(web)
        cookies = proxy.get("/", params={"token": web.token}).headers.get_list("set-cookie")
        assert len(cookies) == 2 and all("; Secure" in cookie for cookie in cookies)
        values = dict(sorted(cookie.partition(";")[0].split("=") for cookie in cookies))
        headers = {
            "Host": "forkpoint.example",
            "Cookie": "; ".join(map("=".join, values.items())),
            "X-CSRFToken": list(values.values())[1],
        }
        for origin, status in (("http://forkpoint.example", 403), (public, 302)):
            assert httpx.post(f"{web.address}/sign-out/", headers={**headers, "Origin": origin}).status_code == status
