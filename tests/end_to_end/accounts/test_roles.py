"""Who may do what. A new route or socket is walked with no change here, unless it is an exception to the rule."""

import json
import re
import subprocess
import sys

import pytest
from websockets.exceptions import InvalidStatus

from tests.support.people import Visitor, join, owner_of, remove_everyone
from tests.support.product import ROOT, environment, replace

RANKS = ["nobody", "viewer", "approver", "developer", "owner"]
EXCEPTIONS = {
    r"\w+ /(healthz|sign-in/)": "nobody",
    r"\w+ /(account|sign-out)/": "viewer",
    r"\w+ /people/": "owner",
    r"POST /approvals/[-\d]+/(form/)?|POST /api/v1/approvals/0": "approver",
}


def least_rank(method, path):
    named = (rank for pattern, rank in EXCEPTIONS.items() if re.fullmatch(pattern, f"{method} {path}"))
    return next(named, "viewer" if method == "GET" else "developer")


@pytest.fixture(scope="module")
def configured():
    command = [sys.executable, "-m", "tests.support.routes"]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=environment()))


@pytest.fixture(scope="module")
def team(product):
    owner = owner_of(product)
    people = {role: join(owner, product, f"the-{role}", role) for role in RANKS[1:-1]}
    yield {"nobody": Visitor(product), **people, "owner": owner}
    remove_everyone(owner)


def outcome(response):
    if response.status_code == 403 and re.search("This needs the|Only the owner", response.text):
        return "refused"
    return {401: "asked to sign in", 500: "failed"}.get(response.status_code, "let in")


@pytest.mark.parametrize("rank", RANKS)
def test_every_route_lets_in_exactly_those_who_may(product, configured, team, rank):
    """With no CSRF token and no real id, a request that is let in changes nothing."""
    described = product.ask("GET", "/openapi.json")["paths"]
    requests = {(method, path) for path in [*configured["routes"], "/not/yet/"] for method in ("GET", "POST")}
    requests |= {(method.upper(), re.sub(r"\{\w+\}", "0", path)) for path in described for method in described[path]}
    assert {path for _, path in requests} == {*configured["routes"], "/not/yet/"} and len(requests) > 80
    visitor, turned_away = team[rank], "asked to sign in" if rank == "nobody" else "refused"
    found, expected = {}, {}
    for method, path in sorted(requests):
        found[method, path] = outcome(visitor.request(method, path, headers={**visitor.bearer, "HX-Request": "true"}))
        may = RANKS.index(rank) >= RANKS.index(least_rank(method, path))
        expected[method, path] = "let in" if may else turned_away
    assert found == expected


def test_a_recorder_reads_nothing_and_may_only_record(product, configured, team):
    recorder = join(team["owner"], product, "the-recorder", "recorder")
    let_in = {
        (method, path)
        for path in configured["routes"]
        for method in ("GET", "POST")
        if least_rank(method, path) != "nobody"
        if outcome(recorder.request(method, path, headers={**recorder.bearer, "HX-Request": "true"})) != "refused"
    }
    assert {it for it in let_in if it[1] not in ("/account/", "/sign-out/")} == {("POST", "/api/v1/recordings")}
    assert not any(opens(recorder, path, by_token) for path in configured["sockets"] for by_token in (False, True))
    assert "Approvals" not in recorder.get("/account/").text


def opens(visitor, path, by_token):
    try:
        with visitor.socket(path, by_token):
            return True
    except InvalidStatus as refusal:
        assert refusal.response.status_code == 403
        return False


def test_every_socket_opens_for_each_role_and_not_for_nobody(configured, team):
    assert len(configured["sockets"]) > 5
    for path in configured["sockets"]:
        admitted = [rank for rank in RANKS for by_token in (False, True) if opens(team[rank], path, by_token)]
        assert admitted == ([] if path == "/" else [rank for rank in RANKS[1:] for _ in range(2)]), path


def test_a_developer_starts_and_an_approver_decides_under_their_own_names(product, team):
    viewer, approver, developer = (team[role] for role in RANKS[1:-1])
    options = {"config": {"code": ["x = 1", "y = 2", "final_answer(x + y)"]}, "approve": {"code": True}}
    run = product.start("smol", {"task": "Add."}, **options).wait("waiting")

    def asked():
        return f"/approvals/{run.wait('waiting').questions()[0]['id']}"

    edit = {"decision": "edit", "value": "x = 40"}
    assert viewer.api("POST", asked(), {"decision": "approve"}).status_code == 403
    assert "Waiting for an approver" in viewer.get(f"{asked()}/").text
    assert "Only a developer may edit code" in approver.api("POST", asked(), edit).json()["detail"]
    assert developer.api("POST", asked(), edit).status_code == 200
    assert approver.submit(f"{asked()}/fork/").status_code == 403
    assert approver.submit(f"{asked()}/", decision="approve").status_code == 200
    assert team["owner"].api("POST", asked(), {"decision": "approve"}).status_code == 200
    assert run.wait("finished").output == 42
    trail = viewer.api("GET", f"/audit?run={run.id}").json()["items"]
    assert [line["decided_by"] for line in trail] == ["the-developer", "the-approver", "owner"]
    run = run.fork(0, replace("/task", "Subtract."), models="strict")
    reply = {"decision": "respond", "value": "<code>final_answer(0)</code>"}
    assert "Only a developer may answer in a model's place" in approver.api("POST", asked(), reply).json()["detail"]
    assert developer.api("POST", asked(), reply).status_code == 200
    run.do("cancel")
    assert developer.api("POST", "/runs", {"agent": "counter", "input": {}}).status_code == 201


def test_pages_offer_nothing_that_the_role_may_not_do(product, team):
    run = product.finished("counter")
    for role in RANKS[1:-1]:
        pages = "".join(team[role].get(path).text for path in ("/", "/agents/?agent=counter", f"{run.path}/"))
        offered = [word in pages for word in ("New run", "/agents/start/", 'id="fork-here"', 'id="delete"')]
        assert offered == [role == "developer"] * 4
