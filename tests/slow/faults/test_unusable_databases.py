"""A database that cannot be used gets one sentence, with the cause and the remedy."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from debugger.postgres import requirements
from forkpoint.errors import ForkpointError
from runs import connections
from tests.support.commands import on_a_small_disk, refusal
from tests.support.product import COUNTER, FORKPOINT, Product, environment, until


@contextlib.contextmanager
def own_database(product, options="", role="", is_owner=True):
    """Yields the address of a new database, for a new role that is no superuser."""
    product.sql(f"create role plain login {role}")
    product.sql(f"create database unusable {'owner plain' if is_owner else ''} {options}")
    try:
        yield f"{product.database} dbname=unusable user=plain"
    finally:
        product.sql("drop database unusable with (force)")
        product.sql("drop role plain")


def complaint(address, needed=connections.COMMAND):
    try:
        with requirements.connect(address) as session:
            requirements.check(session, address, needed)
    except ForkpointError as error:
        return str(error)
    return None


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_an_encoding_other_than_utf8_is_refused(product, encoding):
    with own_database(product, f"encoding '{encoding}' template template0") as address:
        assert f"encoding is {encoding}" in complaint(address) and "--encoding=UTF8" in complaint(address)


def test_a_read_only_database_is_refused(product):
    with own_database(product) as address:
        assert complaint(address) is None
        product.sql("alter database unusable set default_transaction_read_only = on")
        assert "read-only" in complaint(address)


def test_a_role_that_may_not_create_tables_is_told_the_grant(product, tmp_path):
    with own_database(product, is_owner=False) as address:
        with psycopg.connect(f"{address} user=forkpoint", autocommit=True) as owner:
            owner.execute("revoke create on schema public from public")  # PostgreSQL 14 grants it
        said = refusal("people", "list", cwd=tmp_path, FORKPOINT_DATABASE_URL=address)
        assert "may not create tables" in said and "GRANT USAGE, CREATE ON SCHEMA public TO plain" in said


@pytest.mark.parametrize(
    ("holder", "limits"), [("role", ("", "connection limit 4")), ("database", ("connection limit 4", ""))]
)
def test_too_few_connections_are_counted(product, holder, limits):
    with own_database(product, *limits) as address, contextlib.ExitStack() as others:
        others.enter_context(psycopg.connect(address))
        assert complaint(address, needed=4) == (
            "The database has 3 free of its 4 connections, and this command needs 4:"
            f" raise the {holder}'s CONNECTION LIMIT, or close other clients."
        )
        product.sql(f"alter {holder} {'plain' if holder == 'role' else 'unusable'} connection limit 1")
        assert "has no connection left" in complaint(address)


def test_the_fewest_connections_are_enough_and_a_run_that_gets_none_says_so(product, tmp_path):
    least = connections.WEB + connections.for_worker(agents=1)
    with own_database(product, role=f"connection limit {least - 1}") as address:
        for command in (["serve", "--port=0", f"--data={tmp_path}/data"], ["worker"]):
            needed = least if command[0] == "serve" else least - connections.WEB
            product.sql(f"alter role plain connection limit {needed - 1}")
            assert f"needs {needed}:" in refusal(*command, COUNTER, cwd=tmp_path, FORKPOINT_DATABASE_URL=address)
        product.sql(f"alter role plain connection limit {least}")
        with Product(COUNTER, data=tmp_path / "data", env={"FORKPOINT_DATABASE_URL": address}) as own:
            own._elsewhere = f"{address} user=forkpoint"  # the test's own queries must not count
            assert own.finished("graph").output == {"n": 3}
            held = "select count(*) from pg_stat_activity where usename = 'plain'"
            until(lambda: product.sql(held)[0][0] <= 7, "an idle serve to give its connections back")

            product.sql("alter role plain connection limit 1")
            runs = [own.start("graph") for _ in range(3)]  # more than there are spare processes
            until(lambda: any("no connection left" in (run.read()["status_detail"] or "") for run in runs))
            product.sql(f"alter role plain connection limit {least}")
            assert [run.wait("finished").output for run in runs] == [{"n": 3}] * 3
        assert "Traceback" not in own.printed and "The database was lost" not in own.printed


@pytest.mark.skipif(not shutil.which("pgbouncer"), reason="pgbouncer is not installed")
@pytest.mark.parametrize("mode", ["transaction", "statement", "session"])
def test_a_pooler_is_refused_unless_it_keeps_sessions(product, mode):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        server = conninfo_to_dict(product.database)["host"]
        Path(folder, "users").write_text('"forkpoint" ""\n')
        Path(folder, "ini").write_text(
            f"[databases]\npostgres = host={server}\n[pgbouncer]\nunix_socket_dir = {folder}\nlisten_port = 5432\n"
            f"auth_type = trust\nauth_file = {folder}/users\npool_mode = {mode}\n"
        )
        user = os.stat(server).st_uid if os.geteuid() == 0 else None  # it refuses to run as root
        with subprocess.Popen(["pgbouncer", "-q", f"{folder}/ini"], user=user) as pooler:
            try:
                until(Path(folder, ".s.PGSQL.5432").exists)
                said = complaint(f"{product.database} host={folder}")
            finally:
                pooler.kill()
    assert said is None if mode == "session" else "pooler in transaction mode" in said


@pytest.mark.parametrize("free", ["0", "20M"])
def test_a_first_start_on_a_full_disk_says_so(tmp_path, free):
    fill = f"fallocate -l $((32 - {free.rstrip('M')}))M $0/filler"
    script = f'mount -t tmpfs -o size=32m none "$0" && {fill} && exec unshare --map-user=1000 --map-group=1000 "$@"'
    prefix = ("unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path)
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("This machine does not let a process mount a filesystem of its own.")
    command = [*prefix, *FORKPOINT, "serve", "--port=0", "--workers=0", f"--data={tmp_path}/data"]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=90)
    remedy = "free some space, or choose another folder with --data"
    assert done.stderr == f"forkpoint: The disk of {tmp_path}/data is full: {remedy}.\n"


def test_a_run_on_a_full_disk_names_the_cause(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    with Product(COUNTER, data=disk / "data", command=(*on_a_small_disk(disk), *FORKPOINT), first_start=True) as own:
        inside = Path(f"/proc/{own.process.pid}/root{disk}")
        own.data = inside / "data"
        run = own.start("graph", {"to": 1, "gates": str(tmp_path)})
        until(lambda: "counting 1" in run.logs())
        with (inside / "filler").open("wb") as filler:
            os.posix_fallocate(filler.fileno(), 0, shutil.disk_usage(inside).free)
        until(lambda: "disk is full" in own.send("GET", run.path).text)
        (tmp_path / "1").touch()
        (inside / "filler").unlink()
        until(lambda: own.send("GET", run.path).json().get("status") == "finished")
    assert "Traceback" not in own.printed and "The database was lost" not in own.printed, own.printed
