"""Signing in, API tokens, the People page and the `people` command."""

import re
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.support.commands import people
from tests.support.people import PASSWORD, Visitor, closing_code, join, problem
from tests.support.product import copy_empty_database, until

SIGNED_OUT, NEW_ROLE = 4001, 4002


@contextmanager
def connecting(page):
    """Waits until the next page has had its first message."""
    heard = []
    page.once("websocket", lambda socket: socket.once("framereceived", lambda frame: heard.append(frame)))
    yield
    until(lambda: page.wait_for_timeout(1) or heard, "the page's socket")  # Playwright hears only during a call


def test_a_wrong_name_role_or_password_is_refused_with_the_reason(owner):
    for change, reason in [
        ({"name": " Owner"}, "reserved"),
        ({"name": "forkpoint"}, "reserved"),
        ({"name": "оwner"}, "ASCII"),
        ({"name": "a\0b"}, "ASCII"),
        ({"role": "admin"}, "is not a role"),
        ({"password": "short"}, "at least 10"),
        ({"password": "password123"}, "too common"),
    ]:
        form = {"name": "new", "role": "viewer", "password": PASSWORD, **change}
        status, said = problem(owner.submit("/people/", do="add", **form))
        assert status == 422 and reason in said
    assert problem(owner.submit("/people/", do="remove", name="a\0b"))[0] == 404
    assert "Nobody else" in owner.get("/people/").text


def test_a_change_of_access_holds_at_once_on_open_sockets_too(product, owner):
    person, start = join(owner, product, "changing", "developer"), {"agent": "none", "input": {}}
    assert person.api("POST", "/runs", start).status_code == 404
    assert person.token not in str(product.sql("select * from accounts_token"))
    with person.socket("/ws/agents/") as socket:
        assert "/agents/start/" in socket.recv(30)
        owner.submit("/people/", do="role", name="changing", role="viewer")
        assert person.api("POST", "/runs", start).status_code == 403
        assert closing_code(socket) == NEW_ROLE

    with person.socket("/ws/agents/") as by_cookie, person.socket("/ws/agents/", by_token=True) as by_token:
        assert "/agents/start/" not in by_cookie.recv(30)
        person.submit(
            "/account/", do="revoke", token=re.search(r'"token" value="(\d+)', person.get("/account/").text)[1]
        )
        assert person.api("GET", "/runs").status_code == 401 and closing_code(by_token) == SIGNED_OUT
        person.make_token()
        assert person.api("GET", "/runs").status_code == 200 and by_cookie.ping().wait(30)

        owner.submit("/people/", do="remove", name="changing")
        assert person.get("/").status_code == person.api("GET", "/runs").status_code == 401
        assert closing_code(by_cookie) == SIGNED_OUT


def test_a_new_password_or_signing_out_ends_the_old_cookie(product, owner):
    person, elsewhere, new = join(owner, product, "moving", "viewer"), Visitor(product), "another way round"
    assert elsewhere.sign_in("Moving ", next="//elsewhere.example/").headers["location"] == "/"
    with elsewhere.socket("/ws/runs/") as socket:
        assert person.submit("/account/", do="password", current=PASSWORD, password=new, again=new).status_code == 200
        assert closing_code(socket) == SIGNED_OUT
    assert (person.get("/").status_code, elsewhere.get("/").status_code) == (200, 401)
    elsewhere.cookies = dict(person.cookies)
    assert elsewhere.get("/").status_code == 200
    person.submit("/sign-out/")
    assert elsewhere.get("/").status_code == 401


def test_after_ten_wrong_passwords_even_the_right_one_must_wait(product, owner):
    owner.submit("/people/", do="add", name="guessed", role="approver", password=PASSWORD)
    guesser = Visitor(product)
    assert problem(guesser.sign_in("guessed", "wrong")) == problem(guesser.sign_in("no\0body", "wr\0ng"))
    product.sql("update accounts_guesses set count = count + 8")  # each real guess costs a slow hash
    assert guesser.sign_in("guessed", "wrong").status_code == 401
    assert guesser.sign_in("GUESSED").status_code == 429
    product.sql("update accounts_guesses set since = since - interval '15 minutes'")
    assert guesser.sign_in("guessed").headers["location"] == "/approvals/"


def test_the_command_works_while_serve_runs(product, owner):
    added = people("add", "typed", "--role=viewer", data=product.data, typed=f"{PASSWORD}\n")
    assert added == (0, "typed can now sign in.\n")
    person = Visitor(product)
    person.sign_in("typed")
    with person.socket("/ws/runs/") as socket:
        assert people("remove", "typed", data=product.data) == (0, "typed is removed.\n")
        assert closing_code(socket) == SIGNED_OUT


def test_the_command_works_with_no_serve_and_leaves_nothing_running(tmp_path):
    data = tmp_path / "data"
    status, said = people("list", data=data)
    assert status == 1 and "There is no data in" in said and not data.exists()
    copy_empty_database(data)
    assert people("add", "early", "--role=approver", data=data, typed=PASSWORD)[0] == 0
    assert people("list", data=data) == (0, "early\tapprover\n")
    assert not (data / "postgres/cluster/postmaster.pid").exists()


def test_a_person_is_added_signs_in_gets_a_new_role_and_is_cut_off_in_the_browser(page, chromium, product, owner):
    page.get_by_role("button", name="Account: owner").click()
    page.get_by_role("link", name="People").click()
    page.locator("#add").get_by_label("Name").fill("clicking")
    page.get_by_label("First password").fill(PASSWORD)
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_text("clicking can now sign in.")).to_be_visible()

    with chromium.new_context(base_url=product.address) as context:
        theirs = context.new_page()
        theirs.goto("/account/")
        theirs.get_by_label("Name").fill("clicking")
        theirs.get_by_label("Password").fill(PASSWORD)
        theirs.get_by_role("button", name="Sign in").click()
        theirs.get_by_label("Token name").fill("nightly")
        with connecting(theirs):
            theirs.get_by_role("button", name="Make token").click()
        expect(theirs.locator("#new-token")).to_contain_text("fp_")

        page.locator("[data-person=clicking] summary").click()
        page.get_by_label("Role of clicking").select_option("approver")
        with connecting(theirs):
            page.get_by_role("button", name="Change role").click()
        expect(theirs.get_by_role("heading", level=1)).to_have_text("clicking approver")

        page.locator("[data-person=clicking] summary").click()
        page.get_by_label("End their access").check()
        page.get_by_role("button", name="Remove").click()
        expect(theirs.get_by_text("Signed out. Reload the page.")).to_be_visible()
