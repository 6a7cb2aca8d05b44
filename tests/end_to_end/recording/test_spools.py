"""Batches that come late, twice, damaged or from a stranger."""

import fcntl
import json
import uuid
from dataclasses import replace

import psycopg
import pytest
from playwright.sync_api import expect

from forkpoint.store.files import FileChange, FileState
from forkpoint.store.run_file.records import SavedApproval, SavedWrites
from forkpoint.store.spool.batches import Gap, Origin, StreamedText
from forkpoint.values import blobs
from tests.support import pages
from tests.support.batches import Recording, now
from tests.support.front_desk import delete_recorded
from tests.support.product import AGENTS, Run, until

LONG = "long " * 100


@pytest.fixture(scope="module", autouse=True)
def tidy(product):
    yield
    delete_recorded(product)


@pytest.fixture
def process(product):
    """Makes the folder of a process that lives until its `alive` is closed."""

    class Process:
        def __init__(self):
            hidden = product.data / "spool" / f".{uuid.uuid4().hex}"
            hidden.mkdir(parents=True)
            self.alive = (hidden / "alive").open("w")
            fcntl.flock(self.alive, fcntl.LOCK_EX)
            self.folder = hidden.rename(hidden.with_name(hidden.name[1:]))
            made.append(self)

        def write(self, *batches, part=0):
            with (self.folder / f"{part}.spool").open("ab") as file:
                file.write(b"".join(batches))

        def end(self):
            self.alive.close()
            until(lambda: not self.folder.exists(), "its folder to go")

    made = []
    yield Process
    for it in made:
        it.end()


def send(product, *batches, process="one"):
    """As another machine. It gives the reasons for those that were refused."""
    answer = product.client.post(f"/recordings?process={process}&state=ending", content=b"".join(batches)).json()
    assert answer["taken"] == len(batches), answer
    return answer["refused"]


def run_of(product, recording):
    query = "select run_id::text from runs_recording where id = %s and sequence = %s"
    ((key,),) = until(lambda: product.sql(query, recording.id, recording.sequence - 1), "the batch to be loaded")
    return Run(product, {"id": key}).read()


def test_each_batch_is_loaded_once_and_only_when_it_is_whole(product, process, page):
    one, made = process(), Recording().step().call(1)
    page.goto(f"/recordings/{made.id}/")
    expect(page.get_by_text("has not been loaded yet")).to_be_visible()
    first, second = made.take(), made.add(StreamedText(1, "so far")).take()
    one.write(first, first, b"nonsense\nend {}\n", second[:-5])
    page.wait_for_url(f"**/runs/{made.id}/")
    one.write(second[-5:])
    expect(page.locator(".stream")).to_have_text("so far")
    one.write(first, made.call(1, status="finished", result="1").step().end(output=5).take(), second, part=1)
    expect(page.locator("#status")).to_have_text("finished")
    run = run_of(product, made)
    assert run.output == 5 and len(run.checkpoints()) == 2 and [it["status"] for it in run.calls()] == ["finished"]
    until(lambda: [it.name for it in one.folder.glob("*.spool")] == ["1.spool"], "the first part to go")


def test_a_turn_waits_for_the_one_before_it_from_another_process(product, process):
    one, other = process(), process()
    first = Recording().step().step().end()
    second = Recording(follows=first.last, input={"n": 7}).step().step()
    beside = Recording().step().end()
    one.write(second.take(), beside.take(), second.end(output="second").take())
    assert run_of(product, beside)["status"] == "finished"
    other.write(first.take())
    run = run_of(product, second)
    assert run.id == first.id and run.output == "second" and len(run.checkpoints()) == 4

    from_the_past, of_another_agent = Recording(follows=first.last), Recording("other", follows=second.last)
    one.write(*(it.step().end().take() for it in (from_the_past, of_another_agent)))
    assert [run_of(product, it).id for it in (from_the_past, of_another_agent)] == [
        from_the_past.id,
        of_another_agent.id,
    ]


def test_a_gap_is_marked_and_a_deleted_run_stays_deleted(product, process, owner):
    one, gapped, deleted = process(), Recording().step().call(1), Recording().step()
    one.write(gapped.take(), gapped.add(Gap("The disk was full.")).take(), start := deleted.take())
    product.ask("DELETE", run_of(product, deleted).path, expect=204)
    one.write(start, deleted.step().end().take())
    one.end()
    run = run_of(product, gapped)
    assert (run["status"], run["recorded"]["cut_short"]) == ("cancelled", "The disk was full.")
    assert [it["status"] for it in run.calls()] == ["stopped"]
    assert product.sql("select from runs_run where id = %s", deleted.id) == []
    assert "has been deleted" in pages.text_of(owner.get(f"/recordings/{deleted.id}/"))


def test_a_blob_that_no_record_names_yet_outlasts_a_sweep(product):
    made, swept = Recording().step(), Recording().step(unused := f"{LONG}{uuid.uuid4()}").end()
    cell, gone = made.cell(text := f"{LONG}{made.id}"), json.loads(swept.cell(unused))["#"]
    assert send(product, made.take(), swept.take()) == []
    product.ask("DELETE", f"/runs/{swept.id}", expect=204)
    until(lambda: not product.sql("select from runs_blob where digest = %s", gone), "a sweep")
    assert send(product, made.step(cell=cell).end().take()) == []
    assert run_of(product, made).state(1) == text


def test_a_recording_is_of_the_served_agent_only_if_it_is_the_same_one(product):
    def agent_of(name, file):
        origin = Origin(python="", folder=str(AGENTS), file=str(AGENTS / file), attribute="graph")
        made = Recording(name, origin=origin).step().end()
        (folder := product.data / "spool" / made.id).mkdir(parents=True)
        (folder / "0.spool").write_bytes(made.take())
        (folder / "alive").touch()
        return run_of(product, made)["agent"]

    assert (agent_of("any name", "counter.py"), agent_of("counter", "elsewhere.py")) == ("counter", "counter-2")


def test_another_machine_gets_no_trust_no_target_and_no_run_but_its_own(product, process, owner):
    local = Recording().step().end()
    process().write(first := local.take())
    before = run_of(product, local).stored()
    origin = Origin(follows=local.last, python="/tmp/python", folder="/tmp", paths=["/tmp"], file="/tmp/a.py")
    joiner, named = Recording(origin=origin).step().end(), Recording(f"far-{local.id}", origin=origin).step()
    assert "Someone else" in send(product, first, joiner.take(), named.take())[0]
    assert run_of(product, local).stored() == before and run_of(product, joiner).id == joiner.id
    assert "/tmp" not in product.sql("select target from runs_agent where name = %s", named.run.agent)[0][0]

    run = run_of(product, named)
    assert "another machine" in run.refusal(0, expect=403) and "still recording" in run.do("trust", expect=409)
    assert "sent by another machine" in pages.text_of(owner.get(f"/runs/{run.id}/"))
    assert "Someone else" in send(product, end := named.end().take(), process="two")[0]
    second = Recording(named.run.agent, follows=named.last).step().end()
    assert send(product, end, second.take()) == [] and run_of(product, second).id == run.id
    assert not run.read()["trusted"] and run.do("trust").read()["trusted"]
    third = Recording(named.run.agent, follows=second.last).step().end()
    assert send(product, third.take()) == [] and not run_of(product, third)["trusted"]
    assert len(run.checkpoints()) == 2


def test_what_a_sender_says_about_other_runs_is_not_taken(product):
    other = Recording().step().call(1, status="finished", result="1").end()
    send(product, other.take())
    before, made = run_of(product, other).stored(), Recording()
    made.add(replace(made.run, family=other.id, parent=other.id, inherits=[(other.id, 0, 0)], store_view=[("x", 9)]))
    call = run_of(product, other).calls()[0]["id"]
    made.step(run=other.id, recorded_by=other.id).call(call, run=other.id, original=call)
    assert send(product, made.add(StreamedText(call, "changed")).take()) == []
    assert run_of(product, other).stored() == before and run_of(product, made)["parent"] is None
    query = "select family::text, inherits, store_view from runs_run where id = %s"
    assert product.sql(query, made.id) == [(made.id, "[]", "[]")]


def test_a_recorded_run_and_its_question_send_no_webhook(product):
    made = Recording().step()
    place = {"checkpoint": 0, "head": 0, "step": made.last, "task": "", "key": "", "position": 0}
    question = {"kind": "question", "tool": None, "form": "plain", "value": "1", "allows": ["respond"]}
    undecided = {"status": "pending", "decision": None, "decided_by": "", "decided_at": None}
    asked = SavedApproval(id="1", created_at=now(), **place, **question, **undecided)
    assert send(product, made.add(asked).end("waiting").take()) == []
    with psycopg.connect(product.database) as session, session.transaction(force_rollback=True):
        session.execute("insert into webhooks_subscription (renewed_at) values (now())")
        session.execute("create temporary table asked as select * from runs_approval where run_id = %s", [made.id])
        session.execute("update asked set id = gen_random_uuid(); insert into runs_approval select * from asked")
        session.execute("update runs_run set status = 'finished' where id = %s", [made.id])
        assert session.execute("select from webhooks_event").fetchall() == []
        session.execute("update runs_run set status = 'running', recorded = null where id = %s", [made.id])
        session.execute("update runs_run set status = 'finished' where id = %s", [made.id])
        assert session.execute("select type from webhooks_event").fetchall() == [("run.ended",)]


def doubled(made):
    cell = made.cell(LONG)
    for _ in range(30):
        text = f'["list",[{cell},{cell}]]'.encode()
        made.blobs[digest := blobs.digest(text)] = text
        cell = f'{{"#":"{digest}"}}'
    return made.step(cell=cell)


def filed(made, path="a.txt", **state):
    return made.add(FileChange(path=json.dumps(path), before=None, after=FileState("file", **state)))


DAMAGE = {
    "'../a' leads out": lambda it: filed(it, "../a"),
    "'/a' leads out": lambda it: filed(it, "/a"),
    "no known encoding": lambda it: filed(it, encoding="rot13"),
    "no possible size": lambda it: filed(it, chunks=("0" * 32,) * 2000),
    "was never sent": lambda it: filed(it, chunks=("0" * 32,)),
    "never sent": lambda it: it.step(cell=json.dumps({"#": "0" * 32})),
    "of no known form": lambda it: it.step(cell='["what"]'),
    "not finite": lambda it: it.step(cell="NaN"),
    "items of a value": lambda it: it.step(cell='["dict",[[1,2]]]'),
    "nested too deep": lambda it: it.step(cell='["held",' * 300 + "1" + "]" * 300),
    "more than 64 MB": doubled,
    "has no checkpoint": lambda it: it.step(number=5),
    "names step 9": lambda it: it.call(2, checkpoint=9),
    "within no earlier call": lambda it: it.call(2, within=3),
    "has no result": lambda it: it.call(2, status="finished"),
    "Unicode escape": lambda it: it.step(gist="\0"),
    "index row": lambda it: it.step(step="".join(uuid.uuid4().hex for _ in range(400))),
    "namespace": lambda it: it.add(SavedWrites(namespace="__cache__", checkpoint="", task="", values=[(0, "", "1")])),
    "batch 1 never came": lambda it: it.take() and it.step(),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_batch_that_cannot_be_stored_marks_a_gap_and_holds_up_no_other(product, owner, cause):
    made, after = Recording().step().call(1), Recording().step().end()
    (refusal,) = send(product, made.take(), DAMAGE[cause](made).take(), made.end().take(), after.take())
    run = Run(product, {"id": made.id}).read()
    assert cause in refusal and run["recorded"]["cut_short"] == refusal and len(run.checkpoints()) == 1
    assert "cut short" in owner.get(f"/runs/{run.id}/").text and run_of(product, after)["status"] == "finished"


def test_a_first_batch_that_cannot_be_stored_says_why_at_its_address(product, owner):
    made = Recording(agent=" ").step()
    assert len(send(product, made.take(), made.end().take())) == 1
    assert "its agent has no name" in pages.text_of(owner.get(f"/recordings/{made.id}/"))
