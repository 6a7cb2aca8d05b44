"""A run as a file: replayed elsewhere, updated, saved as a test and loaded."""

import base64
import contextlib
import json
import re
from xml.etree import ElementTree

from playwright.sync_api import expect

from forkpoint.hosting.file_replay.client import Interpreter
from forkpoint.testing.exact import ExactOptions
from forkpoint.testing.runner import Options, Runner
from forkpoint.values import blobs
from tests.support import shop as the_shop
from tests.support.product import ROOT, Run, replace, until
from tests.support.run_files import EXAMPLES, command, exported, loaded, outcome, under_pytest
from tests.support.samples import HELLO, said

TYPED = "typed-key-0123456789"
NEVER_REFUNDS = "!calls.exists(c, c.name == 'refund')"


def saved(owner, path, expect=201, **body):
    answer = owner.ask("POST", f"{path}/test", body, expect)
    return (owner.folder / answer["path"]).read_bytes() if expect == 201 else answer["detail"]


def test_turns_answers_the_store_and_a_fork_replay_elsewhere_with_no_secret_and_no_effect(served, checkout):
    served.finished("desk", HELLO)
    run = served.start("desk", HELLO, config={"api_key": TYPED}).wait("waiting").answer("yes").wait("finished")
    run.do("continue", {"input": HELLO}).wait("waiting").answer("again").wait("finished")
    fork = run.fork(run.before("think", 2), replace("/messages/0/content", "edited")).wait("finished")
    data = exported(fork)
    assert data == exported(fork) and TYPED not in (text := data.decode()) and "sealed:1." not in text
    assert str(served.folder) not in text and str(ROOT) not in text and "visit 2 in <forkpoint:project>" in text
    served.shop.take()
    checkout.add(data.replace(b"\n", b"\r\n"), "fork"), checkout.add(exported(run), "run")
    code, report = command("replay", "tests", cwd=checkout.folder, TZ="Pacific/Auckland")
    assert code == 0 and report.count("The same") == 2 and report.endswith("2 passed\n"), report
    assert served.shop.take() == [] and not (checkout.folder / "visits.txt").exists()


def test_what_an_agent_asks_for_as_it_loads_is_answered_from_the_file(served, checkout, monkeypatch):
    served.shop.take()
    _, run = served.finished("indexed", HELLO), served.finished("indexed", HELLO)  # the first leaves it a note
    path = checkout.add(data := exported(run))
    assert [it for it in (*served.keys.values(), the_shop.TOKEN, the_shop.COOKIE) if it.encode() in data] == []
    served.shop.take(), served.model.requests.clear()
    assert outcome(path, checkout.folder)[0] == "PASSED" and served.shop.take() == served.model.requests == []

    checkout.edit("/docs/first", "/docs/second", "indexed.py")
    verdict, report = outcome(path, checkout.folder)
    assert verdict == "FAILED" and "/docs/second" in report and "--update" in report and served.shop.take() == []
    monkeypatch.setenv("OPENAI_BASE_URL", served.model.url)
    assert outcome(path, checkout.folder, update=True)[0] == "PASSED" and b"You said: /docs/second" in path.read_bytes()
    assert "/register" not in dict(served.shop.posts())


def test_a_difference_is_a_diff_at_a_source_line_and_opens_at_its_step(served, checkout, chromium):
    path = checkout.add(exported(served.finished("desk", HELLO)))
    checkout.edit("You work at a desk.", "You work at a counter.")
    verdict, report = outcome(path, checkout.folder)
    line = next(
        at for at, it in enumerate((checkout.folder / "desk.py").read_text().splitlines(), 1) if "Model().in" in it
    )
    assert verdict == "FAILED" and "Different at step 3 (think). It calls Model with another prompt." in report
    assert f"desk.py:{line}\n" in report and "  -You work at a desk.\n  +You work at a counter.\n" in report

    page = chromium.new_page(base_url=served.address)
    page.goto(served.link)
    page.set_input_files("#run-file", re.search(r"forkpoint import (\S+)", report)[1])
    expect(page).to_have_url(re.compile(r"/runs/[\w-]+/\?at=2$"))
    expect(page.locator("#tail")).to_contain_text("another prompt")
    page.close()


def test_an_update_uses_recorded_tools_and_stops_at_a_new_call(served, checkout):
    run = served.finished("desk", HELLO)
    path, _ = checkout.add(exported(run)), served.shop.take()
    checkout.edit("at a desk", "at a counter")
    verdict, report = outcome(path, checkout.folder, update=True)
    assert verdict == "PASSED" and "+You work at a counter." in report and served.shop.take() == []
    checkout.edit('f"refund {', 'f"paid {')  # its request came along, so its new code can be tried
    assert f'now:      "paid {said(run).split()[1]}"' in outcome(path, checkout.folder)[1]

    checkout.edit("Use refund", "Use escalate")
    before, (verdict, report) = path.read_bytes(), outcome(path, checkout.folder, update=True)
    assert verdict == "FAILED" and "--allow-tool escalate" in report and path.read_bytes() == before
    assert served.shop.take() == []
    verdict, report = outcome(path, checkout.folder, update=True, allowed=["escalate"])
    assert verdict == "PASSED" and '+  calls escalate(why="broken")' in report and len(served.shop.take()) == 1
    checkout.edit("ticket {", "case {")
    verdict, report = outcome(path, checkout.folder)
    assert verdict == "FAILED" and "escalate has changed" in report and "--update --allow-tool escalate" in report
    assert outcome(path, checkout.folder, update=True)[0] == "FAILED" and served.shop.take() == []
    assert said(loaded(served, path.read_bytes())).startswith("ticket")

    elsewhere = checkout.add(re.sub(rb'~3\.\d+"', b'~3.9"', path.read_bytes()), "elsewhere")
    verdict, report = outcome(elsewhere, checkout.folder)
    assert verdict == "PASSED" and "a change to escalate would not be noticed" in report
    assert outcome(path, checkout.folder, update=True, allowed=["escalate"])[0] == "PASSED"
    assert outcome(path, checkout.folder)[0] == "PASSED" and len(served.shop.take()) == 1


def test_a_question_that_is_no_longer_asked_and_another_file_are_differences(served, checkout):
    run = served.start("desk", HELLO, config={"api_key": TYPED}).wait("waiting")
    waiting, answered = (
        checkout.add(exported(run), "waiting"),
        checkout.add(exported(run.answer("yes").wait("finished"))),
    )
    assert outcome(waiting, checkout.folder)[0] == "PASSED"
    checkout.edit("write_text(str(visits))", "write_text('broken')")
    assert 'now:      "broken"' in outcome(answered, checkout.folder)[1]
    assert outcome(answered, checkout.folder, exact=ExactOptions(ignore=["/files/*.txt"]))[0] == "PASSED"
    checkout.edit("Sure?", "Really?")
    assert outcome(waiting, checkout.folder, update=True)[0] == "PASSED" and b"Really?" in waiting.read_bytes()
    checkout.edit('interrupt("Really?")', '"yes"')
    assert 'The recording asks a person "Really?", and this step does not' in outcome(waiting, checkout.folder)[1]


def test_an_update_keeps_a_hold_and_its_edit_and_never_lets_a_new_held_call_run(served, checkout):
    run = served.start("desk", HELLO, approve={"tools": ["refund"]}).wait("waiting")
    path, _ = checkout.add(exported(run.decide("edit", value={"why": "less"}).wait("finished"))), served.shop.take()
    checkout.edit("at a desk", "at a counter")
    assert outcome(path, checkout.folder, update=True)[0] == "PASSED"
    (decided,) = served.items(f"/approvals?run={loaded(served, path.read_bytes()).id}")
    checkout.edit("why: broken", "why: late")
    assert "--allow-tool refund" in outcome(path, checkout.folder, update=True)[1]
    assert decided["decision"] == "edit" and served.shop.take() == []


def test_an_update_of_a_fork_keeps_its_edit(served, checkout):
    run = served.finished("desk", HELLO)
    path = checkout.add(exported(run.fork(2, replace("/messages/0/content", "EDITED")).wait("finished")))
    checkout.edit("at a desk", "at a counter")
    assert outcome(path, checkout.folder, update=True)[0] == outcome(path, checkout.folder)[0] == "PASSED"
    assert loaded(served, path.read_bytes()).output["messages"][0]["content"] == "EDITED"


def test_a_behaviour_test_follows_its_rules_and_tests_the_source(served, checkout):
    run = served.finished("desk", HELLO)
    plan = {"strength": "behaviour", "checks": [NEVER_REFUNDS], "tries": 3, "must_pass": 2}
    path = checkout.add(saved(served, run.path, name="never", unrecorded={"escalate": {"stub": "ok"}}, **plan))
    served.shop.take()
    assert outcome(path, checkout.folder)[0] == "SKIPPED"
    checkout.edit("why: broken", "why: late")  # the nearest recorded refund answers
    verdict, report = outcome(path, checkout.folder, behaviour=True)
    assert verdict == "FAILED" and "0 of 2 passed" in report and f"{NEVER_REFUNDS} is false" in report
    tried = loaded(served, (checkout.folder / re.search(r"forkpoint import (\S+)", report)[1]).read_bytes())
    assert [(it["name"], it["source"]) for it in tried.calls()][:2] == [("Model", "live"), ("refund", "recorded")]
    checkout.edit("Use refund", "Use escalate")
    assert "2 of 2 passed" in outcome(path, checkout.folder, behaviour=True)[1]
    path.write_text(path.read_text().replace('{"stub":"ok"}', '"stop"'))
    assert "ended early. It calls escalate" in outcome(path, checkout.folder, behaviour=True)[1]
    checkout.edit("refund", "pay_back")
    assert "names the tool 'refund', which the agent does not have" in outcome(path, checkout.folder, behaviour=True)[1]
    assert served.shop.take() == []


def test_a_test_from_an_experiment_has_the_passing_forks_calls_and_not_the_edit(served, checkout, chromium):
    run, check = served.finished("desk", HELLO), 'output.messages[3].content.startsWith("ticket")'
    edit = replace("/messages/2/tool_calls/0/name", "escalate")
    body = {"n": 1, "check": check, "edits": [edit], "by_tool": {"escalate": "live"}}
    key = served.ask("POST", f"{run.path}/checkpoints/3/experiment", body, 201)["id"]
    until(lambda: served.ask("GET", f"/experiments/{key}")["status"] == "finished")
    page = chromium.new_page(base_url=served.address)
    page.goto(served.link), page.goto(f"/experiments/{key}/"), page.click("#as-test")
    expect(page.locator("[name=checks]")).to_have_value(check)
    page.fill("[name=name]", "../out"), page.click("#save-test")
    expect(page.locator("#test-form .problem")).to_contain_text("no folder")
    for name, value in {"name": "escalates", "tries": "1", "must_pass": "1"}.items():
        page.fill(f"[name={name}]", value)
    page.click("#save-test")
    expect(page.locator("#test-saved")).to_contain_text("pytest tests/escalates.forkpoint --forkpoint-behaviour")
    page.close()

    path, _ = checkout.add((served.folder / "tests/escalates.forkpoint").read_bytes()), served.shop.take()
    assert outcome(path, checkout.folder, behaviour=True)[0] == "FAILED"
    checkout.edit("Use refund", "Use escalate")
    assert outcome(path, checkout.folder, behaviour=True)[0] == "PASSED" and served.shop.take() == []


def test_pytest_collects_files_with_no_conftest(served, checkout):
    run = served.finished("desk", HELLO)
    data = saved(served, run.path, name="same")
    assert "is there already" in saved(served, served.finished("desk", HELLO).path, 409, name="same")
    checkout.add(data, "same"), checkout.add(data[:-2000], "cut"), checkout.add(data, "unwanted")
    checkout.add(saved(served, run.path, name="live", strength="behaviour", checks=["true"]), "live")
    code, printed = under_pytest("-n2", "-k", "not unwanted", "--junitxml=report.xml", cwd=checkout.folder)
    cases = ElementTree.parse(checkout.folder / "report.xml").iter("testcase")
    assert {it.get("name"): [part.tag for part in it] for it in cases} == {
        "same": [],
        "cut": ["failure"],
        "live": ["skipped"],
    }
    assert code == 1 and "it is cut short" in printed


def test_a_file_from_outside_needs_trust_and_cannot_make_a_tool_live(served, checkout, tmp_path):
    run = served.finished("desk", HELLO)
    (outside := tmp_path / "theirs.forkpoint").write_bytes(
        exported(run.fork(2, tools="live", allow_network=True).wait("finished"))
    )
    served.shop.take()
    assert "add --trust" in outcome(outside, checkout.folder)[1]
    assert outcome(outside, checkout.folder, trust=True)[0] == "PASSED" and served.shop.take() == []


def everything(run):
    calls = [run.product.ask("GET", f"{run.path}/calls/{it['id']}") for it in run.calls()]
    parts = [f"checkpoints/{it['number']}{part}" for it in run.checkpoints() for part in ("", "/store", "/files")]
    found = [run.product.ask("GET", f"{run.path}/{it}") for it in ("notes", *parts)]
    approvals = run.product.items(f"/approvals?run={run.id}")
    return [run.output, run["usage"], [{**it, "id": 0, "within": bool(it["within"])} for it in calls], found, approvals]


def test_a_loaded_family_is_whole_is_loaded_once_and_forks_only_when_trusted(served):
    run = served.start("desk", HELLO, approve={"tools": ["refund"]}).wait("waiting").decide("approve").wait("finished")
    served.ask("PUT", f"{run.path}/checkpoints/2/note", {"text": "Here."})
    fork = run.fork(4, replace("/messages/0/content", "edited")).wait("finished")
    waiting = run.fork(1).wait("waiting")
    data, first, before = exported(run, family=True), exported(run), list(map(everything, (run, fork)))
    for it in (waiting, fork, run):
        served.ask("DELETE", it.path, expect=204)
    shared = served.sql("select count(*) from runs_storewrite where owner = 'agent desk'")
    assert "cut short" in loaded(served, data[:-50], 422) and served.send("GET", run.path).status_code == 404

    assert loaded(served, first)["trusted"] is False and loaded(served, data).id == loaded(served, data, 200).id
    assert [everything(it.read()) for it in (run, fork)] == before and exported(run) == first
    assert waiting.read()["status"] == "waiting" and served.items("/approvals?status=pending") == []
    assert "trust" in fork.refusal(4, expect=403) and "trust" in saved(served, fork.path, 403, name="x")
    served.ask("POST", f"{fork.path}/trust"), served.shop.take()
    again = fork.fork(1).wait("waiting").decide("approve")
    assert said(again) == said(fork) and again.output["messages"][1]["content"] == fork.output["messages"][1]["content"]
    assert served.shop.take() == []
    served.ask("POST", f"{waiting.path}/trust")
    answer = served.ask("POST", f"/approvals/{waiting.questions()[0]['id']}", {"decision": "approve"}, 201)
    assert said(Run(served, {"id": answer["run"]})) == said(run) and waiting.read()["status"] == "waiting"
    turn = Run(served, served.ask("POST", f"{run.path}/continue", {"input": HELLO}, 201)).rest()
    assert turn["parent"]["run"] == run.id and turn.steps() and run.read()["status"] == "finished"
    assert served.sql("select count(*) from runs_storewrite where owner = 'agent desk'") == shared
    assert b'"store_view"' in exported(again)


def test_a_pickle_in_a_loaded_file_is_shown_and_never_restored(served, tmp_path):
    bomb = f"cos\nmkdir\n(V{tmp_path}/ran\ntR.".encode()
    blob = {"digest": (name := blobs.digest(bomb)), "base64": base64.urlsafe_b64encode(bomb).decode()}
    text = (EXAMPLES / "support-desk.forkpoint").read_text().replace("\n\n", f"\nblob {json.dumps(blob)}\n", 1)
    (path := tmp_path / "bug.forkpoint").write_text(
        text.replace('"topic":"refund"', f'"topic":{{"$pickle":["{name}"],"shown":"x"}}')
    )
    code, printed = command("import", path, f"--data={served.data}", cwd=served.folder)
    run = Run(served, {"id": printed.split()[-1]}).read()
    with served.signed_in() as pages:
        tabs = [f"{run.path}/?at={at}&tab={tab}" for at in (2, 8) for tab in ("state", "changes", "calls", "prompt")]
        assert {pages.get(it).status_code for it in tabs} == {200}
    assert code == 0 and run.state(2)["topic"] == "x" and not (tmp_path / "ran").exists()


def test_a_replay_that_is_killed_fails_alone(served, checkout):
    path = checkout.add(exported(served.finished("desk", HELLO)))
    checkout.edit("    visits = ", "    if os.path.exists('crash'):\n        os.kill(os.getpid(), 9)\n    visits = ")
    with contextlib.closing(Runner(Options(checkout.folder), Interpreter())) as runner:
        assert runner.run(path).verdict.name == "PASSED"
        (checkout.folder / "crash").touch()
        assert "SIGKILL" in runner.run(path).report
        (checkout.folder / "crash").unlink()
        assert runner.run(path).verdict.name == "PASSED"


def test_a_replay_starts_when_the_one_before_has_let_go_of_its_locks(served, checkout, tmp_path):
    path, lock = checkout.add(exported(served.finished("desk", HELLO))), tmp_path / "lock"
    lock.touch()
    takes_lock = f"""    if not hasattr(os, "held"):
        import fcntl, posix
        os.held = posix.open({str(lock)!r}, os.O_RDONLY), b"x" * (200 << 20)  # it is slow to exit with so much
        fcntl.flock(os.held[0], fcntl.LOCK_EX | fcntl.LOCK_NB)
"""
    checkout.edit("    visits = ", f"{takes_lock}    visits = ")
    with contextlib.closing(Runner(Options(checkout.folder), Interpreter())) as runner:
        assert [runner.run(path).verdict.name for _ in range(4)] == ["PASSED"] * 4


def test_a_change_to_the_source_is_measured_against_the_recorded_code_and_kept_with_a_function_as_its_check(
    served, checkout, chromium
):
    run, source = served.finished("desk", HELLO), served.folder / "desk.py"
    before, _ = source.read_text(), served.shop.take()
    for folder in (served.folder, checkout.folder):
        (folder / "checks.py").write_text(
            "def is_new(calls, original):\n"
            "    now, then = ([it['name'] for it in made] for made in (calls, original['calls']))\n"
            "    return now != then, 'It does as before.'\n"
        )
    page = chromium.new_page(base_url=served.address)
    try:
        source.write_text(before.replace("Use refund", "Use escalate"))
        page.goto(served.link), page.goto(f"{run.path}/"), page.click("#code-changed"), page.click("#measure")
        expect(page.locator("#sides")).to_contain_text("today's code against recorded code")
        page.check("[name=check-kind][value=function]"), page.fill("[name=check-function]", "checks.py:is_new")
        page.select_option("[name='rule:escalate']", "stub"), page.fill("[name='rule-stub:escalate']", "ok")
        page.fill("[name=n]", "1"), page.click("#start-experiment")
        expect(page.locator("#experiment #status")).to_have_text("finished")
    finally:
        source.write_text(before), page.close()
    (found,) = served.items(f"/experiments?run={run.id}")
    assert (found["baseline"]["rate"], found["variants"][0]["rate"]) == (0, 1)

    path = checkout.add(saved(served, f"/experiments/{found['id']}", name="measured", tries=1))
    assert "checks.py:is_new is false: It does as before" in outcome(path, checkout.folder, behaviour=True)[1]
    checkout.edit("Use refund", "Use escalate")
    assert outcome(path, checkout.folder, behaviour=True)[0] == "PASSED" and served.shop.take() == []
