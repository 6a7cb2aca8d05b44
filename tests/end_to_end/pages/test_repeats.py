"""One intention, one action: a form that is sent twice, a reload and a second tab."""

import base64
import re
import secrets
import zlib
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest
from playwright.sync_api import expect

from tests.support.commands import people
from tests.support.pages import edit, say, start_fork
from tests.support.people import PASSWORD, Visitor, join
from tests.support.product import PATIENCE, Product
from tests.support.samples import ONE_NODE


class Tab:
    """One load of a page, whose forms can be sent as often as one likes."""

    def __init__(self, visitor, path="/"):
        text = visitor.get(path).text
        self.visitor, self.key = visitor, re.search(r'name="page-key" content="(\w+)"', text)[1]
        self.csrf = re.search(r'name="csrf-token" content="(\w+)"', text)[1]

    def send(self, path, address=None, is_plain=False, **form):
        return httpx.post(
            (address or self.visitor.address) + path,
            data={**form, "once": self.key, "csrfmiddlewaretoken": self.csrf},
            headers={} if is_plain else {"HX-Request": "true"},
            cookies=dict(self.visitor.cookies),
            timeout=PATIENCE,
            verify=False,  # no TLS, so no certificates to load
        )

    def send_at_once(self, path, addresses=(None,) * 3, **form):
        """The one outcome that all of them get."""
        with ThreadPoolExecutor(len(addresses)) as pool:
            responses = list(pool.map(lambda address: self.send(path, address, **form), addresses))
        (outcome,) = {(it.status_code, it.headers.get("HX-Redirect") or it.headers.get("Location")) for it in responses}
        return outcome


def head_of(run):
    return run.checkpoints()[-1]["number"]


def forks_of(run):
    return run.product.sql("select count(*) from runs_run where parent_id = %s", run.id)[0][0]


def test_two_web_processes_start_one_run_and_one_fork_for_one_form(product, owner, tmp_path):
    settings, word = {"FORKPOINT_DATABASE_URL": product.database}, secrets.token_hex(8)
    with Product("--workers=0", data=tmp_path / "data", env=settings) as other:
        tab, both = Tab(owner), [product.address, other.address] * 2
        status, path = tab.send_at_once("/agents/start/", both, agent="chat", **{"input:chat:messages": word})
        assert status == 200 and [f"/runs/{it['id']}/" for it in product.items(f"/runs?text={word}")] == [path]
        run = product.finished("chat", {"messages": ["one"]})
        first = tab.send_at_once(f"{run.path}/fork/", both, at=1)
        assert first[0] == 200 and forks_of(run) == 1
        assert Tab(owner).send_at_once(f"{run.path}/fork/", both, at=1) != first and forks_of(run) == 2


def test_a_repeat_of_a_turn_an_experiment_or_a_deletion_gets_the_first_outcome(product, owner):
    run, tab = product.finished("chat", {"messages": ["one"]}), Tab(owner)
    turn = {"input:chat:messages": "two", "after": head_of(run)}
    assert tab.send_at_once(f"{run.path}/continue/", **turn) == (204, None)
    assert tab.send(f"{run.wait('finished').path}/continue/", **turn).status_code == 204
    assert run.wait("finished").output["messages"][-1]["content"] == "You said: one | two"
    status, path = tab.send_at_once(f"{run.path}/experiment/", at=1, n=1, check="true")
    assert status == 200 and product.sql("select count(*) from runs_experiment where run_id = %s", run.id) == [(1,)]
    assert tab.send_at_once(f"{path}delete/") == (200, f"{run.path}/")
    assert tab.send_at_once(f"{run.path}/delete/") == (200, "/")


def test_a_repeat_of_a_step_or_a_decision_does_nothing_more(product, case, owner):
    run, tab = product.start("counter", {"to": 5}, paused=True).wait("paused"), Tab(owner)
    before = head_of(run)
    for seen, steps in ((0, 1), (0, 1), (1, 2)):
        assert tab.send(f"{run.path}/steer/step/", seen=seen).status_code == 204
        assert head_of(run.wait("paused")) == before + steps
    run.do("cancel")
    run = case("meaning.deleting", {"trail": []}).wait("waiting")
    path = f"/approvals/{run.questions()[0]['id']}/"
    assert tab.send_at_once(path, decision="respond", kind="json", json="false") == (200, None)
    assert tab.send(path, decision="respond", kind="json", json="true").status_code == 409
    run.wait("finished")
    assert tab.send_at_once(f"{path}fork/")[0] == 200 and forks_of(run) == 1
    product.send("POST", f"/runs/{product.sql('select id from runs_run where parent_id = %s', run.id)[0][0]}/cancel")


def test_a_refused_form_can_be_sent_again_and_one_that_was_cut_short_warns_first(product, owner, tmp_path):
    run, tab = product.start("chat", {"messages": [f"wait@{tmp_path}/go"]}), Tab(owner)
    path, turn = f"{run.path}/continue/", {"input:chat:messages": "two"}
    assert tab.send(path, **turn).status_code == 409
    (tmp_path / "go").touch()
    run.wait("finished")
    with psycopg.connect(product.database) as other:
        other.execute("select from runs_run where id = %s for update", [run.id])
        assert tab.send(path, **turn).status_code == 503
    assert tab.send(path, **turn).status_code == 204
    head = head_of(run.wait("finished"))
    # As a web process leaves it that is killed before it has stored the outcome.
    last = "select key from runs_submission order by due_at desc limit 1"
    product.sql(f"update runs_submission set outcome = 'null', due_at = now() where key = ({last})")
    assert "may have happened" in tab.send(path, **turn).json()["detail"] and head_of(run.wait("finished")) == head
    assert tab.send(path, **turn).status_code == 204 and head_of(run.wait("finished")) > head


def test_an_empty_turn_is_refused_and_the_same_words_make_a_second_turn_on_purpose(product, page):
    run = product.finished("chat", {"messages": ["one"]})
    page.goto(f"{run.path}/")
    for said in ("one | yes", "one | yes | yes"):
        head = head_of(run)
        say(page, " ")
        expect(page.locator("#turn-error")).to_contain_text("Type the next turn's input")
        assert head_of(run) == head
        page.get_by_role("textbox", name="Message", exact=True).fill("yes")
        page.locator("#message-box").evaluate("form => [form.requestSubmit(), form.requestSubmit()]")
        expect(page.locator("#outcome .said")).to_have_text(f"You said: {said}")


def test_ctrl_enter_twice_starts_one_fork_and_back_allows_a_second(product, page):
    run = product.finished("chat", {"messages": ["one"]})
    for count in (1, 2):
        page.goto(f"{run.path}/?at=1&tab=state") if count == 1 else page.go_back()
        edit(page, "/messages/0/content", "two")
        expect(page.locator("#preview ins")).to_have_text('"two"')
        expect(page.locator("#start-fork")).to_be_enabled()
        for _ in "ab":
            page.keyboard.press("Control+Enter")
        expect(page.locator("#outcome .said")).to_have_text("You said: two")
        assert forks_of(run) == count


def test_a_fork_waits_for_its_check_and_for_a_new_warning_to_be_seen(case, page):
    run, held = case("routed", {"value": 1}).wait("finished"), []
    page.goto(f"{run.path}/?at=2&tab=state")
    page.keyboard.press("f")
    expect(page.locator("#start-fork")).to_be_enabled()
    page.route(re.compile("preview"), lambda route: held.append(route))
    edit(page, "/value", "99")
    expect(page.locator("#start-fork")).to_be_disabled()
    page.keyboard.press("Control+Enter")
    page.unroute_all()
    expect(page.locator("#fork-busy")).to_contain_text("not started")
    expect(page.get_by_label(re.compile("Route again"))).to_be_visible()
    assert forks_of(run) == 0
    start_fork(page)


@pytest.mark.parametrize("height", [800, 640])
def test_on_a_phone_a_warning_is_in_sight_when_the_fork_can_start(case, page, height):
    run = case("routed", {"value": 1}).wait("finished")
    page.set_viewport_size({"width": 390, "height": height})
    page.goto(f"{run.path}/?at=2&tab=state")
    edit(page, "/value", "99")
    expect(page.locator("#preview .reroute")).to_be_in_viewport(ratio=0.9)
    expect(page.get_by_label("New value for /value")).to_be_in_viewport()
    page.get_by_role("button", name="Discard").click()
    expect(page.locator("#timeline")).to_be_visible()


def test_on_a_phone_the_fork_panels_choices_fit_its_width(product, page):
    run = product.finished("chat", {"messages": ["one"]})
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{run.path}/?at=1")
    page.keyboard.press("f")
    expect(page.locator("#start-fork")).to_be_enabled()
    assert page.locator("#fork .scroll").evaluate("it => it.scrollWidth <= it.clientWidth")


def test_the_fork_panel_checks_again_when_the_file_is_fixed(chromium, tmp_path):
    (flow := tmp_path / "flow.py").write_text(ONE_NODE.format("first"))
    with Product("flow.py:graph", data=tmp_path / "data") as product, chromium.new_context() as context:
        run, page = product.finished("graph", {"messages": ["one"]}), context.new_page()
        page.goto(product.link)
        page.goto(f"{product.address}{run.path}/?at=1")
        page.keyboard.press("f")
        expect(page.locator("#start-fork")).to_be_enabled()
        flow.write_text("graph = (")
        expect(page.locator("#fork [data-error]")).to_contain_text("SyntaxError")
        expect(page.locator("#start-fork")).to_be_disabled()
        flow.write_text(ONE_NODE.format("first"))
        expect(page.locator("#fork [data-error]")).to_be_hidden()
        start_fork(page)


def test_a_repeat_adds_one_person_and_makes_one_token_that_is_stored_nowhere(product, owner):
    form = {"do": "add", "name": "twice", "role": "viewer", "password": PASSWORD}
    assert Tab(owner).send_at_once("/people/", is_plain=True, **form) == (303, "/people/")
    assert "twice can now sign in" in owner.get("/people/").text
    person = Visitor(product)
    person.sign_in("twice")
    tab = Tab(person)
    first, second = (tab.send("/account/", is_plain=True, do="token", name="ci") for _ in "ab")
    (token,) = {it.cookies["forkpoint_new_token"] for it in (first, second)}
    sessions = [data for (data,) in product.sql("select session_data from django_session")]
    stored = str([product.sql(f"select * from {name}") for name in ("runs_submission", "accounts_token")])
    assert token not in stored and tab.key not in stored and not any(token in unpacked(it) for it in sessions)
    person.token = token
    assert person.api("GET", "/runs").status_code == 200 and person.get("/account/").text.count("Revoke ci") == 1


def unpacked(session):
    data = base64.urlsafe_b64decode(session.partition(":")[0].lstrip(".") + "==")
    return (zlib.decompress(data) if session.startswith(".") else data).decode()


@pytest.mark.parametrize("way", ["page", "command"])
def test_the_owners_reset_of_a_password_revokes_that_persons_tokens(product, owner, way):
    person, new = join(owner, product, "reset", "viewer"), "another way round"
    if way == "page":
        person.submit("/account/", do="password", current=PASSWORD, password=new, again=new)
        assert person.api("GET", "/runs").status_code == 200  # their own change keeps them
        said = owner.submit("/people/", do="password", name="reset", password=PASSWORD).text
    else:
        said = people("password", "reset", data=product.data, typed=new)[1]
    assert "Their API token is revoked." in said and person.api("GET", "/runs").status_code == 401


def test_a_second_tab_and_a_reload_end_on_a_page_and_send_nothing_again(chromium, product, owner):
    owner.submit("/people/", do="add", name="tabs", role="approver", password=PASSWORD)
    with chromium.new_context(base_url=product.address) as context:
        first, second = tabs = context.new_page(), context.new_page()
        for tab in tabs:
            tab.goto("/account/")
        for tab in tabs:
            tab.get_by_label("Name").fill("tabs")
            tab.get_by_label("Password").fill(PASSWORD)
            tab.get_by_role("button", name="Sign in").click()
            expect(tab.get_by_role("heading", level=1)).to_have_text("tabs approver")

        first.get_by_label("Token name").fill("nightly")
        first.get_by_role("button", name="Make token").click()
        expect(first.locator("#new-token")).to_contain_text("fp_")
        assert first.reload().request.method == "GET"
        expect(first.locator("#new-token, .problem:visible")).to_have_count(0)

        first.get_by_label("Current password").fill(PASSWORD)
        for label in ("New password", "Repeat it"):
            first.get_by_label(label).fill("another way round")
        first.get_by_role("button", name="Change password").dblclick()
        expect(first.get_by_text("Your password is changed")).to_be_visible()
        assert first.reload().status == 200

        second.get_by_label("Token name").fill("late")
        second.get_by_role("button", name="Make token").click()
        expect(second.get_by_role("heading", level=1)).to_contain_text("Nothing was done")
        second.get_by_role("link", name="Open the page again").click()
        expect(second.locator("form.token")).to_have_count(1)


def test_no_refusal_of_a_page_is_raw_json(owner):
    refused = [
        owner.post("/sign-out/"),
        owner.post("/sign-in/", data={"name": "someone-else", "password": PASSWORD}),
        owner.post("/people/", headers={"Origin": "null"}),
        owner.get("/", headers={"Host": "elsewhere.example"}),
    ]
    assert [it.status_code for it in refused] == [403, 403, 403, 400]
    assert all(it.headers["content-type"].startswith("text/html") for it in refused)
    assert "Reload the page" in owner.post("/agents/start/", headers={"HX-Request": "true"}).json()["detail"]
