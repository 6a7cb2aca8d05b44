"""No secret is readable in what is stored or shown, and an agent gets the very one that was taken out."""

import json
import re

from tests.support.product import API_KEY, add, replace, until
from tests.support.secret_keeping import key, seen
from tests.support.stored import everything_stored

FINGERPRINT = re.compile(r"sealed:|\b1\.[0-9a-f]{8}\.[0-9a-f]{24}")
MASK = "[secret SERVICE_API_KEY]"


def everything_shown(product, run):
    paths = ["/", "/agents/?agent=case", "/approvals/", "/approvals/audit/"]
    paths += [f"{run.path}/?tab={tab}&at=1" for tab in ("state", "changes", "calls", "logs")]
    paths += [f"/api/v1{it}" for it in (run.path, f"{run.path}/export?family=true", f"/approvals?run={run.id}")]
    with product.signed_in() as pages:
        return "".join(pages.get(path, headers=product.client.headers).raise_for_status().text for path in paths)


def test_a_key_that_is_typed_anywhere_is_stored_nowhere_and_reaches_the_agent(case, product):
    options = {"context": {"note": f"with {key('context')}"}}
    run = case("secret_keeping.asking", {"value": f"use {key('input')}"}, options, api_key="typed-config-0001")
    assert seen(run.wait("waiting").decide("respond", value=key("answer"), reason=key("reason"))) == [key("answer")]
    run.do("continue", {"input": {"value": key("turn")}}).wait("waiting").answer("no").wait("finished")
    product.ask("PUT", f"{run.path}/name", {"name": f"{key('name')} {API_KEY}"})
    product.ask("PUT", f"{run.path}/checkpoints/1/note", {"text": f"{key('note')} typed-config-0001"})
    fork = run.fork(1, replace("/value", key("edit")), break_when=f"state.value == '{key('when')}'").wait("waiting")
    assert fork.state(1)["value"] != run.state(1)["value"].removeprefix("use ")
    trying = {"edits": [replace("/value", key("trial"))], "n": 1, "check": "true", "config": {"token": "trial-00002"}}
    experiment = product.ask("POST", f"{run.path}/checkpoints/1/experiment", trying, 201)
    product.ask("POST", f"/experiments/{experiment['id']}/cancel")
    fork.do("cancel")

    stored, shown = everything_stored(product), everything_shown(product, run)
    for secret in ("0123456789abcdefXYZ", "typed-config-0001", "trial-00002", API_KEY):
        assert secret.encode() not in stored and secret not in shown
    assert not FINGERPRINT.search(shown)
    export = json.dumps(product.ask("GET", f"{run.path}/export?family=true"))
    assert "[secret key 2]" in export and not re.search(r"\[secret [^]]*#", export)


def test_a_key_from_no_variable_is_stored_encrypted_and_a_fork_has_it(case, product):
    parent = case("secret_keeping.fetching", backwards=key("fetched")[::-1]).wait("finished")
    assert re.fullmatch(r"Bearer \[secret \w+ #\w{6}\]", parent.state(2)["value"]) and "[secret" in parent.logs()
    assert seen(parent.fork(2)) == [f"Bearer {key('fetched')}"]
    assert key("fetched").encode() not in everything_stored(product)


def test_so_is_one_from_a_variable_that_a_step_set(case, product):
    parent = case("secret_keeping.exporting", backwards="30000-noisses").wait("finished")
    assert seen(parent.fork(2)) == ["session-00003"] and b"session-00003" not in everything_stored(product)


def test_a_key_in_a_bytearray_or_an_array_is_not_stored_and_a_fork_has_it(case, product):
    parent = case("secret_keeping.in_memory").wait("finished")
    assert parent.fork(2).wait("finished").output["seen"] == parent.output["seen"] == [[True] * 6, "bytearray", True]
    stored = everything_stored(product)
    assert API_KEY.encode() not in stored and API_KEY.encode("utf-32-le") not in stored
    assert str(list(API_KEY.encode()))[1:40] not in json.dumps(parent.state(2))


def test_an_edit_keeps_the_secrets_whose_masks_it_leaves_in(case):
    parent = case("secret_keeping.echoing", {"value": f"a {API_KEY} b {key('edited')}"}).wait("finished")
    shown = parent.state(2)["value"]
    assert seen(parent.fork(2, replace("/value", shown + " c"))) == [f"a {API_KEY} b {key('edited')} c"]
    moved = parent.fork(2, replace("/value", ""), add("/value", {MASK: [f"{MASK} [secret sauce]"]}))
    assert seen(moved) == [repr({API_KEY: [f"{API_KEY} [secret sauce]"]})]
    assert "stands for nothing" in parent.refusal(2, replace("/value", "[secret PASTED_API_KEY]"))


def test_the_start_form_offers_the_last_input_and_keeps_its_secrets(page, product):
    product.start("sharing", {"text": f"use {key('again')}"}, config={"note": f"with {key('config')}"}).rest()
    page.goto("/agents/?agent=sharing")
    assert key("again") not in page.content() and not FINGERPRINT.search(page.content())
    page.get_by_role("button", name="Start", exact=False).first.click()
    page.wait_for_url("**/runs/**")
    query = "select input, config from runs_run where agent = 'sharing' order by created_at desc limit 2"
    again, first = ((dict(json.loads(cell)[1])["text"], config) for cell, config in product.sql(query))
    assert again == first
    ((text,),) = product.sql("select data from runs_blob where digest = %s", again[0]["#"])
    assert FINGERPRINT.search(text.decode()) and FINGERPRINT.search(again[1])


def test_an_approvers_edit_or_answer_keeps_a_secret_and_cannot_fetch_one(case):
    given, held = {"value": f"use {API_KEY}"}, {"approve": {"tools": ["send"]}}
    run = case("secret_keeping.sending", given, held).wait("waiting")
    run.decide("edit", value={"body": "[secret PASTED_API_KEY]"})
    assert "stands for nothing" in until(run.wait("waiting").questions)[0]["description"]
    assert seen(run.decide("edit", value={"body": f"now use {MASK}"})) == [f"now use {API_KEY}"]
    assert seen(case("secret_keeping.asking", given).wait("waiting").answer(f"yes, {MASK}")) == [f"yes, {API_KEY}"]
