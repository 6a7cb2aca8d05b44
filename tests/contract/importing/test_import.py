"""Threads that the stock savers write are imported, inspected and forked."""

import asyncio
import json
import os
import pickle
import subprocess
import sys
from collections import Counter
from contextlib import closing

import graph_shapes
import ormsgpack
import production
import pytest
from langchain_core.messages import BaseMessage
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from tests.support.people import join, owner_of
from tests.support.product import FORKPOINT, ROOT, Run, add, environment, replace

CHAT = {"messages": [{"role": "user", "content": "hi"}]}
CHATS = ("tool_node", "agent_with_middleware", "subgraph_in_a_tool", "asking_in_a_tool")
USUAL = (
    *("delta_channel", "nested_twice", "built_in_the_node", "subgraph_with_memory"),
    *("sends_to_subgraphs", "functional", "subgraph_in_a_tool", "error_handler"),
)
# With IMPORT_EVERYTHING=1, every checkpoint of every shape is forked, from both savers. That takes minutes.
EVERYTHING = "IMPORT_EVERYTHING" in os.environ
# They keep state that no stock saver has.
BEYOND_THE_THREAD = ("with_a_store", "agent_kept_between_nodes", "untracked_channel")
KINDS = ("postgres", "sqlite")
CASES = (
    [(kind, shape) for shape in graph_shapes.SHAPES if shape not in BEYOND_THE_THREAD for kind in KINDS]
    if EVERYTHING
    else [(KINDS[at % 2], shape) for at, shape in enumerate(USUAL)]
)


class Stock:
    """One thread of a stock saver."""

    def __init__(self, product, importer, source, saver, shape, name):
        self.product, self.importer, self.source, self.saver, self.shape = product, importer, source, saver, shape
        graph = production.make({"configurable": {"shape": shape}})
        self.graph = (graph.compile() if hasattr(graph, "compile") else graph).copy({"checkpointer": saver})
        self.name, self.config = name, {"configurable": {"thread_id": name}}

    def invoke(self, given=None, config=None):
        # Unless it waits for each write, a stock saver may store a channel as a later step left it.
        options = {} if self.shape == "unrecorded_subgraph" else {"durability": "sync"}
        if self.shape in ("asynchronous", "gathered"):
            return asyncio.run(self.graph.ainvoke(given, config or self.config, **options))
        return self.graph.invoke(given, config or self.config, **options)

    def start(self):
        return self.invoke(CHAT if self.shape in CHATS else {"trail": ["start"]})

    def history(self):
        return list(self.graph.get_state_history(self.config))[::-1]

    def imported(self, shape=None, agent="production"):
        """The runs, or the refusal."""
        order = [self.source, self.name, agent, {"shape": shape or self.shape}]
        print(json.dumps(order), file=self.importer.stdin, flush=True)
        answer = json.loads(self.importer.stdout.readline())
        return answer if isinstance(answer, str) else [Run(self.product, {"id": key}).read() for key in answer]


def in_threads(kind):
    """The saver, with the async methods that it lacks."""

    def method(name):
        return lambda self, *args, **kwargs: asyncio.to_thread(getattr(self, name), *args, **kwargs)

    return type(kind.__name__, (kind,), {f"a{name}": method(name) for name in ("get_tuple", "put", "put_writes")})


@pytest.fixture(scope="module")
def sources(product, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("source") / "état #1?.db")
    with (
        product.another_database("production") as address,
        in_threads(PostgresSaver).from_conn_string(address) as postgres,
        in_threads(SqliteSaver).from_conn_string(path) as sqlite,
    ):
        postgres.setup()
        yield {"postgres": (address, postgres), "sqlite": (path, sqlite)}


@pytest.fixture(scope="module")
def importer(product):
    command, pipe = [sys.executable, "-m", "tests.support.imports", product.data], subprocess.PIPE
    with subprocess.Popen(command, cwd=ROOT, env=environment(), stdin=pipe, stdout=pipe, text=True) as process:
        yield process


@pytest.fixture
def stock(product, importer, sources, request):
    return lambda shape, kind="sqlite": Stock(product, importer, *sources[kind], shape, f"{request.node.name} {shape}")


def plain(value):
    """Messages by what they say, whether live or as the API shows them."""
    if isinstance(value, BaseMessage):
        return [value.type, value.content]
    if isinstance(value, dict):
        return [value["type"], value["content"]] if "$type" in value else {k: plain(v) for k, v in value.items()}
    return [plain(item) for item in value] if isinstance(value, list) else value


def to_the_end(run):
    while run.rest()["status"] == "waiting":
        asked = run.questions()[0]
        run.decide("approve") if asked["kind"] == "unrecorded" else run.answer(f"answer to {asked['value']}")
    return run.wait("finished")


def rows_by_id(run):
    query = "select checkpoint_id, number from runs_checkpoint where run_id = %s"
    return {key: run.checkpoint(number) for key, number in run.product.sql(query, run.id)}


def assert_shows_the_history(thread, runs):
    shown = {key: row for run in runs for key, row in rows_by_id(run).items()}
    for snapshot in thread.history():
        row = shown[snapshot.config["configurable"]["checkpoint_id"]]
        assert row["next"] == list(snapshot.next)
        if snapshot.metadata.get("source") != "input" and thread.shape != "functional":  # we show an input as state
            assert plain({key: row["state"][key] for key in snapshot.values}) == plain(snapshot.values)
    for saved in thread.saver.list(thread.config):
        if saved.config["configurable"]["checkpoint_ns"] and saved.metadata["source"] == "loop":
            assert shown[saved.checkpoint["id"]]["state"]["trail"] == saved.checkpoint["channel_values"]["trail"]


@pytest.mark.parametrize(("kind", "shape"), CASES)
def test_a_thread_shows_its_history_and_its_forks_end_as_it_did(stock, kind, shape):
    thread = stock(shape, kind)
    output = thread.start()
    while "__interrupt__" in output:
        output = thread.invoke(Command(resume=f"answer to {output['__interrupt__'][0].value}"))
    (run,) = thread.imported()
    assert (run["status"], plain(run.output)) == ("finished", plain(output))
    assert_shows_the_history(thread, [run])

    rows = run.checkpoints()
    inner = [row for row in rows if row["scope"] and row["next"]]
    for row in rows if EVERYTHING else [inner[-1] if inner else rows[-2]]:
        fork = to_the_end(run.fork(row["number"]))
        later = rows[row["number"] + 1 :]
        left = Counter("/".join([*it["scope"], name]) for it in later for name in it["ran"] if name != "__start__")
        assert plain(fork.output) == plain(output), row
        ran = Counter(step for step in fork.steps() if step.rpartition("/")[2] not in ("think", "act", "finish"))
        assert ran <= left if shape in graph_shapes.PARALLEL else ran == left, row
        if EVERYTHING and "trail" in run.state(row["number"]):
            assert "EDITED" in json.dumps(to_the_end(run.fork(row["number"], add("/trail/-", "EDITED"))).output), row


def test_branches_become_forks_and_the_newest_is_last(stock):
    thread = stock("nested_twice", "postgres")
    thread.start()
    thread.invoke({"trail": ["again"]})
    point = thread.history()[2]
    travelled = thread.invoke(None, point.config)
    edited = thread.invoke(None, thread.graph.update_state(point.config, {"trail": ["edited"]}))
    original, again, newest = runs = thread.imported()
    assert again["parent"] == newest["parent"] == {"run": original.id, "checkpoint": 2}
    assert (original.output["trail"][0], again.output, newest.output) == ("again", travelled, edited)
    assert newest.state(2) == {"trail": ["edited"]}
    assert_shows_the_history(thread, runs)
    assert newest.fork(newest.before("c")).wait("finished").output == edited
    assert [run.id for run in thread.imported()] == [run.id for run in runs]


def test_an_update_and_steps_that_were_not_saved_have_rows_that_say_so(stock):
    thread = stock("delta_channel")
    thread.graph.invoke({"trail": ["start"]}, thread.config, durability="exit")
    thread.graph.update_state(thread.config, {"trail": ["more"]}, as_node="b")
    (run,) = thread.imported()
    assert [row["ran"] for row in run.checkpoints()][-2:] == [["steps not saved"], ["update_state"]]
    assert_shows_the_history(thread, [run])
    assert run.do("resume").wait("finished").output == thread.invoke()


def test_a_join_that_was_stored_as_due_too_early_is_not_shown_as_run(stock):
    thread = stock("branches_and_join", "postgres")
    thread.start()
    query = "update checkpoint_blobs set blob = %s where thread_id = %s and starts_with(channel, 'join:')"
    query += " and position('left' in blob) > 0"
    thread.saver.conn.execute(query, [thread.saver.serde.dumps_typed({"left", "later"})[1], thread.name])
    (run,) = thread.imported()
    assert run.steps() == ["left", "right", "later", "join"]
    assert "Checkpoint 2 was stored with join to run next" in str(run.stored())


def test_a_pending_question_waits_in_the_inbox_and_sends_no_webhook(stock, product):
    thread = stock("questions", "postgres")
    thread.start()
    thread.invoke(Command(resume="in"))
    thread.invoke(Command(resume="one"))
    product.sql("insert into webhooks_subscription (id, renewed_at) values (99, now())")
    (run,) = thread.imported()
    events = product.sql("delete from webhooks_event where run ->> 'id' = %s returning id", run.id)
    product.sql("delete from webhooks_subscription where id = 99")
    assert (run["status"], events) == ("waiting", [])
    assert [(it["origin"], it["value"]) for it in run.questions()] == [("import", "second?")]
    with product.signed_in() as client:
        assert "from an import" in client.get(f"/runs/{run.id}/").text
    with closing(owner_of(product)) as owner, closing(join(owner, product, "import-approver", "approver")) as approver:
        shown = [run.questions()[0]["id"] in approver.get(path).text for path in ("/approvals/", "/approvals/?forks")]
        owner.submit("/people/", do="remove", name="import-approver")
    assert shown == [False, True]
    assert run.answer("two").wait("finished").output == thread.invoke(Command(resume="two"))


def test_a_question_on_a_later_turn_is_headed_by_that_turns_request(stock, product):
    thread = stock("questions")
    thread.start()
    for answer in "abc":
        thread.invoke(Command(resume=answer))
    thread.invoke({"trail": ["the second turn"]})
    (run,) = thread.imported()
    run.answer("in").do("cancel")
    assert [line["request"] for line in product.items(f"/audit?run={run.id}")] == ['trail: ["the second turn"]']


def test_a_question_from_inside_a_task_is_answered_once(stock):
    thread = stock("asking_in_a_task")
    thread.start()
    (run,) = thread.imported()
    assert run.answer("yes").wait("finished").output == {"trail": ["start", "yes"]}


def test_a_question_from_inside_a_tool_is_answered_once(stock):
    thread = stock("asking_in_a_tool")
    thread.start()
    (run,) = thread.imported()
    assert "refunded 5: yes" in run.answer("yes").wait("finished").output["messages"][-1]["content"]


def test_a_failed_thread_shows_its_error_and_one_cut_short_keeps_what_finished(stock, monkeypatch):
    thread = stock("failing")
    monkeypatch.setenv("IN_PRODUCTION", "1")
    with pytest.raises(ValueError, match="out of stock"):
        thread.invoke({"trail": []}, {**thread.config, "max_concurrency": 1})
    (failed,) = thread.imported()
    assert failed["status"] == "failed" and "out of stock" in failed["error"]
    with thread.saver.cursor() as cursor:
        cursor.execute("delete from writes where channel like '__error%'")
    (paused,) = thread.imported()
    assert paused["status"] == "paused"
    assert paused.do("resume").wait("finished").output == {"trail": ["done", "flaky"]}
    assert paused.logs() == ""


def test_a_tool_call_that_the_thread_made_is_not_repeated_unasked(stock, product):
    thread = stock("tool_node")
    thread.start()
    (run,) = thread.imported()
    number = run.before("tools")
    same = run.fork(number).wait("waiting")
    assert [(it["kind"], it["tool"]) for it in same.questions()] == [("unrecorded", "stamp")] and same.logs() == ""
    other = run.fork(number, replace("/messages/1/tool_calls/0/args/text", "two"), tools="reuse").wait("finished")
    assert other.logs() == "ran stamp two\n"
    with product.signed_in() as client:
        assert "was imported" in client.get(f"/runs/{run.id}/?at=2&tab=calls").text
        form = {"at": number, "config-json": json.dumps(run["config"])}
        assert "no recorded calls" in client.post(f"/runs/{run.id}/preview/", data=form).text
    same.do("cancel")


def test_values_keep_their_types(stock):
    thread = stock("holding", "postgres")
    output = thread.invoke({"held": production.assortment()})
    (run,) = thread.imported()
    assert run.fork(1).wait("finished").output["seen"] == output["seen"]


def test_nothing_that_the_data_names_is_run(stock, tmp_path):
    path = str(tmp_path / "made")

    class Pickled:
        def __reduce__(self):
            return production.touch, (path,)

    def extension(code, *parts):
        return ormsgpack.Ext(code, ormsgpack.packb(parts))

    held = [
        extension(0, "production", "touch", path),
        extension(1, "production", "Toucher", [path]),
        extension(3, "production", "Toucher", path, "__init__"),
        extension(5, "production", "touch", {"path": path}),
        extension(2, "production", "Checked", {"path": path}),
    ]
    envelope = {"lc": 2, "type": "constructor", "id": ["production", "touch"], "args": [path]}
    thread = stock("holding", "postgres")
    thread.invoke({"held": ["placeholder"]})

    def store(kind, blob):
        query = "update checkpoint_blobs set type = %s, blob = %s where thread_id = %s and channel = 'held'"
        thread.saver.conn.execute(query, [kind, blob, thread.name])
        thread.name, name = f"{thread.name}+", thread.name
        for table in ("checkpoints", "checkpoint_blobs", "checkpoint_writes"):
            thread.saver.conn.execute(f"update {table} set thread_id = %s where thread_id = %s", [thread.name, name])
        return thread.imported()

    (run,) = store("msgpack", ormsgpack.packb(held))
    shown = run.state(1)["held"]
    assert (shown[0]["$type"], shown[0]["data"], shown[4]["path"]) == ("touch", path, path)
    assert [it["path"] for it in run.preview(1)["lost"]] == [f"/held/{at}" for at in range(4)]
    assert "<lost touch>" in run.fork(1).wait("finished").output["seen"]
    for stored in (("pickle", pickle.dumps(Pickled())), ("json", json.dumps(envelope).encode())):
        assert "$not_restored" in store(*stored)[0].state(1)["held"]
    assert "is encrypted" in store("msgpack+aes", b"\1\2")
    assert not os.path.exists(path)


def test_a_thread_from_an_older_langgraph_forks(stock):
    thread = stock("tool_node")
    said = {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", "HumanMessage"]}
    checkpoint = {
        "v": 1,
        "ts": "2024-08-27T20:22:52+00:00",
        "channel_values": {"messages": [{**said, "kwargs": {"content": "old"}}], "start:model": "__start__"},
        "channel_versions": {"messages": "0002.ab", "start:model": "0002.cd", "__start__": "0002."},
        "versions_seen": {"__start__": {"__start__": "0001.ef"}},
        "pending_sends": [],
    }
    row = thread.name, "1ef64b22-315d-6eae-8000-000000000000", json.dumps(checkpoint), '{"source": "loop", "step": 0}'
    with thread.saver.cursor() as cursor:
        cursor.execute("insert into checkpoints values (?, '', ?, null, 'json', ?, ?)", row)
    (run,) = thread.imported()
    fork = run.fork(0, tools="reuse").wait("finished")
    assert fork.output["messages"][-1]["content"] == "You said: old | stamped one"


def test_a_subgraph_whose_task_had_an_older_id_goes_on_where_it_was(stock):
    thread = stock("questions", "postgres")
    thread.start()
    thread.invoke(Command(resume="in"))
    for change in (
        "checkpoints set checkpoint = checkpoint || '{\"v\": 1}'",  # whose ids are hashed in another way
        "checkpoint_writes set task_path = ''",
    ):
        thread.saver.conn.execute(f"update {change} where thread_id = %s", [thread.name])
    (run,) = thread.imported()
    output = run.answer("one").wait("waiting").answer("two").wait("finished").output
    assert output == {"trail": ["start", "in", "b", "stamped asking", "one", "two", "z"]}
    assert "ran b" not in run.logs()


def test_a_thread_that_does_not_fit_is_refused_whole(stock, product):
    thread = stock("nested_twice")
    thread.start()
    assert "has the node 'outer', which the graph does not" in thread.imported("linear")
    assert product.sql("select id from runs_run where imported ->> 'thread' = %s", thread.name) == []


def test_the_command_keeps_the_password_and_the_configs_values_to_itself(stock, product, tmp_path):
    thread, password, seen = stock("linear", "postgres"), "pass-0f-the-source", tmp_path / "environment"
    thread.invoke({"trail": []}, {"configurable": {"thread_id": thread.name, "user_key": "key-of-production"}})
    source, config = f"{thread.source} password={password}", json.dumps({"environment_to": str(seen)})
    arguments = ["import", source, "--thread", thread.name, "--agent=production", "--config", config]
    done = subprocess.run(
        [*FORKPOINT, *arguments, f"--data={product.data}"],
        env=environment(PGPASSWORD=password, DATABASE_URL=source),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    run = Run(product, {"id": done.stdout.splitlines()[-1]}).read()
    assert run.output == {"trail": ["a", "b"]} and "user_key" in done.stdout
    everything = f"{done.stdout} {done.stderr} {run.stored()} {seen.read_text()}"
    assert password not in everything and "key-of-production" not in everything
    replay = [*FORKPOINT, "replay", run.id, f"--data={product.data}"]
    refused = subprocess.run(replay, env=environment(), capture_output=True, text=True)
    assert refused.returncode == 1 and "no recorded calls" in refused.stdout
