"""What each release stored still opens, whole, and can be forked."""

import gzip
import json
import re
import subprocess
import sys
import uuid

import psycopg
import pytest

from tests.releases.keep import HERE, answers, named
from tests.support.families import described
from tests.support.people import Visitor
from tests.support.product import FORKPOINT, Product, Run, environment, replace, until
from tests.support.run_files import exported, loaded, outcome
from tests.support.stored import everything_stored

RELEASES = sorted(HERE.glob("*.json.gz"))


def as_far_as(now, then):
    """A later release may add fields."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_far_as(item, then[key]) for key, item in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_far_as, now, then))
    return now


def spooled(product, path):
    """The run that a program left in its spool before the upgrade."""
    batches = path.read_text().replace("<python>", sys.executable).replace("<folder>", str(HERE))
    (draft := product.data / "spool" / f".{path.stem}").mkdir()
    (draft / "1.spool").write_text(batches)
    (draft / "alive").touch()
    draft.rename(draft.with_name(path.stem))
    query = "select id from runs_run where id = %s and status = 'finished'"
    key = re.search('"recording":"(.*?)"', batches)[1]
    until(lambda: product.sql(query, key), "the spool to be loaded")
    return Run(product, product.ask("GET", f"/runs/{key}"))


@pytest.mark.parametrize("file", RELEASES, ids=[file.name.removesuffix(".json.gz") for file in RELEASES])
def test_a_releases_data_opens_and_forks_and_a_newer_ones_is_refused(product, tmp_path, file):
    kept, name = json.loads(gzip.decompress(file.read_bytes())), f"release_{RELEASES.index(file)}"
    product.sql(f"create database {name}")
    env = {"FORKPOINT_DATABASE_URL": product.database.replace("dbname=postgres", f"dbname={name}")}
    with psycopg.connect(env["FORKPOINT_DATABASE_URL"]) as connection:
        connection.execute(kept["sql"])

    with Product(HERE, data=tmp_path / "data", env=env) as opened:
        assert as_far_as(answers(opened), kept["answers"]) == kept["answers"]
        assert Visitor(opened).sign_in("the-viewer").status_code == 302
        first, fork, waiting, coder = (named(opened, it) for it in ("first", "fork", "waiting", "coder"))
        name_of_fork, ending = described(opened, fork)
        assert 'order.amount.value "3.10" → "5.00"' in name_of_fork and 'paid "paid 3.10' in ending, ending
        assert waiting.decide("approve").rest().output["paid"] == first.output["paid"]
        again = fork.fork(fork.before("settle")).rest().decide("approve").rest()
        assert again.output["paid"] == fork.output["paid"] and [it["source"] for it in again.calls()] == ["recorded"]
        assert coder.fork(coder.before("think", 2), replace("/variables/rate", 3)).rest().output == 30
        for run in (fork, coder):
            moved = loaded(product, exported(run))
            assert (moved.output, moved.checkpoints()) == (run.output, run.checkpoints())
        if (run_file := file.with_name(file.name.replace("json.gz", "forkpoint"))).exists():
            for filer in (named(opened, "filer"), loaded(product, run_file.read_bytes())):
                assert filer["sandbox"] == "os" and filer.state(2)["variables"] == {"rates": {"EUR": 2}}
            assert named(opened, "filer").fork(2, replace("/variables/rates/EUR", 3)).rest().output == 30
            assert outcome(run_file, HERE)[0] == "PASSED"
        from_files = [loaded(opened, path.read_bytes(), trust=True) for path in HERE.glob("format-*.forkpoint")]
        for kept_fork in (*from_files, *(spooled(opened, path) for path in HERE.glob("*.spool"))):
            again = kept_fork.fork(kept_fork.before("settle")).rest()
            again, same = (again, first) if kept_fork["recorded"] else (again.decide("approve").rest(), fork)
            assert again.output["paid"] == same.output["paid"] and again.calls()[0]["source"] == "recorded"

    with psycopg.connect(env["FORKPOINT_DATABASE_URL"]) as connection:
        connection.execute("insert into django_migrations (app, name, applied) values ('runs', '9999_later', now())")
    command = [*FORKPOINT, "serve", "--port=0", "--no-browser", "--workers=0", f"--data={tmp_path}/data"]
    refused = subprocess.run(command, env=environment(**env), capture_output=True, text=True, timeout=90)
    assert refused.returncode == 1 and "A newer Forkpoint" in refused.stderr


def test_the_secrets_that_the_first_release_stored_as_typed_are_sealed(product, tmp_path):
    kept, pasted, key = json.loads(gzip.decompress(RELEASES[0].read_bytes())), "pasted-00001", "sk-" + "Ab1" * 9
    with product.another_database("first_secrets") as database:
        with psycopg.connect(database) as connection:
            connection.execute(kept["sql"])
            connection.execute(
                "update public.runs_run set config = %s, pasted = %s, title = %s",
                [json.dumps({"configurable": {"api_key": "typed-00002"}}), json.dumps({"A_TOKEN": pasted}), pasted],
            )
            connection.execute("update public.runs_approval set reason = %s where decision is not null", [key])
            connection.execute("set session_replication_role = replica")
            connection.execute("update public.runs_decision set reason = %s", [key])
        with Product(HERE, data=tmp_path / "data", env={"FORKPOINT_DATABASE_URL": database}) as opened:
            stored, first = everything_stored(opened), named(opened, "first")
            assert [it for it in (pasted, key, "typed-00002") if it.encode() in stored] == []
            assert first["config"] == {"configurable": {"api_key": "••••••••"}}
            assert first.fork(first.checkpoints()[-1]["number"]).wait("finished").output == first.output
            with pytest.raises(psycopg.Error, match="cannot be changed"):
                opened.sql("delete from runs_decision")


def test_an_experiment_of_the_first_release_keeps_its_results_and_goes_on(product, tmp_path):
    kept, key = json.loads(gzip.decompress(RELEASES[0].read_bytes())), uuid.uuid4()
    replay = {"models": "live", "tools": "strict", "by_tool": {}, "allow_network": False}
    changes = {"edits": [replace("/variables/rate", 3)], "replay": replay}
    with product.another_database("first_experiment") as database:
        with psycopg.connect(database) as connection:
            connection.execute(kept["sql"])
            connection.execute(
                "insert into public.runs_experiment (id, run_id, checkpoint, size, condition, changes, edit, status)"
                " select %s, run.id, max(number), 2, 'output == 30', %s, 'rate: 3', 'running' from public.runs_run run"
                " join public.runs_checkpoint on run_id = run.id where name = 'coder' and next = '{think}' group by 2",
                [key, json.dumps(changes)],
            )
            for trial in ((True, "failed"), (False, "check_error"), (True, None), (False, None)):
                query = "insert into public.runs_trial (experiment_id, is_edited, outcome, detail) values (%s,%s,%s,'')"
                connection.execute(query, [key, *trial])
        with Product(HERE, data=tmp_path / "data", env={"FORKPOINT_DATABASE_URL": database}) as opened:
            found = until(lambda: (it := opened.ask("GET", f"/experiments/{key}"))["status"] != "running" and it)
            assert (found["status"], found["n"], found["check"]) == ("finished", 2, "output == 30")
            assert [it["outcome"] for it in found["edited"]["forks"]] == ["failed", "passed"]
            assert [it["outcome"] for it in found["unedited"]["forks"]] == ["check_error", "missed"]


def test_there_is_a_release_to_open():
    assert RELEASES
