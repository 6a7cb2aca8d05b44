"""Delete and `prune` give space back, and harm nothing that is left. PRUNE_SECONDS makes the storm longer."""

import json
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from bulky import frame, text

from forkpoint.store.postgres.connection import Database
from tests.support.product import AGENTS, FORKPOINT, ROOT, Product, Run, environment, until

SWEEPER = """
import sys
from debugger.commands import startup
startup.open_database(sys.argv[1])
from runs.cleanup import unused_blobs
for _ in sys.stdin:
    print(unused_blobs.sweep().blobs, flush=True)
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Product(f"{AGENTS}/bulky.py:make", data=tmp_path_factory.mktemp("prune") / "data") as running:
        yield running
    assert "Traceback" not in running.printed, running.printed


@pytest.fixture(scope="module")
def sweep(server):
    """What `prune` does, without the start of a command each time."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SWEEPER, server.database], cwd=ROOT, **pipes) as process:

        def once():
            print(file=process.stdin, flush=True)
            return int(process.stdout.readline())

        yield once


def hoard(server, seed, paused=False, **input):
    return server.start("make", {"seed": seed, **input}, paused=paused)


def answer(seed, has_frame=False):
    return [text(seed)[-8:], float(frame(seed, 10_000).to_numpy().sum()) if has_frame else None, 80_000]


def prune(server, *flags):
    command = [*FORKPOINT, "prune", f"--data={server.data}", *flags]
    return subprocess.run(command, env=environment(), capture_output=True, text=True, check=True).stdout


def stored(server):
    return server.sql("select coalesce(sum(length(data)), 0) from runs_blob")[0][0]


def delete(*runs):
    for run in runs:
        run.product.ask("DELETE", run.path, expect=204)


def store(server, value):
    """The cell of a value that no row names, from a session that has ended."""
    database = Database(server.database)
    with database.connection, database.transaction():
        session, cell = database.connection.info.backend_pid, database.codec.encoder().exact(value)
    until(lambda: not server.sql("select 1 from pg_stat_activity where pid = %s", session))
    return cell


def test_a_fork_outlives_its_parent_and_deleting_both_leaves_no_value(server, sweep):
    parent = hoard(server, "a", kind="frame").wait("finished")
    fork = parent.fork(parent.before("count")).wait("finished")
    delete(parent, hoard(server, "b").wait("finished"))
    until(lambda: not server.sql("select 1 from runs_blob join pg_stat_activity on pid = session"))
    sweep()
    assert not server.sql("select 1 from runs_blob where data = %s", json.dumps(text("b")).encode())
    again = fork.fork(fork.before("count")).wait("finished")
    assert again.output["answer"] == answer("a", has_frame=True)
    with server.signed_in() as pages:
        state = pages.get(f"{fork.path}/", params={"at": 1, "tab": "state"}).text
        link = "/values/?" + state.split('hx-get="/values/?')[1].split('"')[0].replace("&amp;", "&")
        assert pages.get(link).status_code == 200
        delete(fork, again)
        until(lambda: stored(server) == 0, "the web server to sweep")
        assert pages.get(link).status_code == 404


@pytest.mark.parametrize("meeting", ["stores it first", "finds it stored", "reads it"])
def test_a_value_lasts_as_long_as_a_process_that_will_not_send_it_again(server, sweep, meeting):
    value, database = [text([meeting, n]) for n in range(40)], Database(server.database)
    with database.connection:
        if meeting != "stores it first":
            keeper = Database(server.database)
            with keeper.transaction():
                cell = keeper.codec.encoder().exact(value)
        with database.transaction():
            database.codec.decode(cell) if meeting == "reads it" else database.codec.encoder().exact(value)
        if meeting != "stores it first":
            session = keeper.connection.info.backend_pid
            keeper.connection.close()
            until(lambda: not server.sql("select 1 from pg_stat_activity where pid = %s", session))
        sweep()
        with database.transaction():
            assert database.codec.decode(database.codec.encoder().exact(value)) == value
    until(lambda: sweep() is not None and stored(server) == 0)
    assert server.sql("select relpersistence from pg_class where relname = 'runs_pin'") == [("u",)]


def test_a_cell_keeps_its_value_in_any_column_of_any_table(server, sweep):
    values = [{"n": [text([kind, n]) for n in range(40)]} for kind in range(5)]
    database = Database(server.database)
    with database.connection, database.transaction():
        cells = [database.codec.encoder().exact(value) for value in values]
        twice = json.dumps({"replay": json.dumps({"result": cells[3]})})
        database.rows("create table later (a text, b bytea, c text[], d jsonb, e jsonb)")
        row = cells[0], cells[1].encode(), [cells[2]], twice, cells[4]
        database.rows("insert into later values (%s, %s, %s, %s, %s)", *row)
    unused = store(server, text("unused"))
    until(lambda: sweep() is not None and not server.sql("select 1 from runs_blob where digest = %s", unused[6:-2]))
    reader = Database(server.database)
    with reader.connection:
        assert [reader.codec.decode(cell) for cell in cells] == values
    server.sql("drop table later")


def test_prune_deletes_only_old_ended_runs_and_shrinks_the_files(server):
    old, named, young = (hoard(server, seed, size=size) for seed, size in (("c", 8 << 20), ("d", 9), ("e", 9)))
    paused = hoard(server, "f", paused=True).wait("paused")
    for run in (old, named, young):
        run.wait("finished")
    server.sql("update runs_run set created_at = created_at - interval '3 days', name = ''")
    server.sql("update runs_run set name = 'keep' where id = %s", named.id)
    server.sql("update runs_checkpoint set created_at = created_at - interval '3 days' where run_id <> %s", young.id)
    assert f"{old.id}\t" in prune(server, "--older-than=2d", "--dry-run") and old.state(1)["seed"] == "c"
    before = server.sql("select pg_total_relation_size('runs_blob')")[0][0]
    assert "Deleted 1 run." in prune(server, "--older-than=2d", "--shrink")
    assert {run["id"] for run in server.items("/runs")} == {named.id, young.id, paused.id}
    assert server.sql("select pg_total_relation_size('runs_blob')")[0][0] < before - (7 << 20)
    assert paused.do("resume").wait("finished").output["answer"] == answer("f")
    delete(named, young, paused)


def test_deleting_and_sweeping_at_random_under_going_runs_harms_nothing_that_is_left(server, sweep):
    deadline = time.monotonic() + float(os.environ.get("PRUNE_SECONDS", 2))

    def user(number):
        """Few seeds, so that one user's deleted values are what another's runs are about to find stored."""
        chance, mine, made = random.Random(number), [], 0
        while time.monotonic() < deadline or not made:
            parent = chance.choice(mine) if mine and chance.random() < 0.5 else None
            if parent:
                mine.append(parent.fork(chance.choice(parent.checkpoints())["number"]))
            else:
                mine.append(hoard(server, str(chance.randrange(4)), paused=chance.random() < 0.3))
            while len(mine) > chance.randint(1, 2):
                delete(mine.pop(chance.randrange(len(mine))))
            for run in mine:
                if run.rest()["status"] == "paused":
                    run.do("resume")
                assert run.wait("finished").output["answer"] == answer(run.output["seed"])
            made += 1
        return made

    with ThreadPoolExecutor() as pool:
        users, sweeps = [pool.submit(user, number) for number in range(3)], []
        while not all(it.done() for it in users):
            sweeps.append(sweep())
    print(f"{sum(it.result() for it in users)} runs, {len(sweeps)} sweeps, {sum(sweeps)} blobs removed")
    left = [Run(server, fields) for fields in server.items("/runs")]
    for run in left:
        assert all(run.state(row["number"])["seed"] for row in run.checkpoints())
        fork = run.fork(run.before("count")).wait("finished")
        assert fork.output["answer"] == answer(run.output["seed"])
        delete(fork, run)
    assert left and until(lambda: sweep() is not None and stored(server) == 0)
