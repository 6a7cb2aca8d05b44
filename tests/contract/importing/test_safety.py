"""An import runs nothing that its data names, repeats no call, keeps no secret and is stored whole or not at all."""

import json
import os
import pickle
import subprocess

import ormsgpack
import production

from tests.support.product import FORKPOINT, Run, environment, replace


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
