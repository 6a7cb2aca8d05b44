"""Projects and data folders that were renamed, moved or copied."""

import os
import subprocess
from pathlib import Path

from debugger.postgres import lock_file, server
from tests.support.files import counter_project, named_as_by_0_1_0
from tests.support.product import FORKPOINT, Product, copy_empty_database, environment


def test_the_runs_of_a_moved_project_replay_and_fork_from_the_new_place(tmp_path):
    old, env = counter_project(tmp_path / "old"), {"XDG_DATA_HOME": tmp_path / "share"}
    data = named_as_by_0_1_0(tmp_path / "share", old)
    with Product("counter.py:graph", data=data, cwd=old) as first:
        run = first.finished("graph")
    new = old.rename(tmp_path / "new")
    done = subprocess.run(
        [*FORKPOINT, "replay", run.id], cwd=new, env=environment(**env), capture_output=True, text=True
    )
    assert done.returncode == 0 and f"was at {old}. Its runs have followed it." in done.stderr, done
    with Product("counter.py:graph", "--data=", data=data, cwd=new, env=env) as run.product:
        assert run.fork(2).wait("finished").output == run.output


def test_a_lock_file_that_names_another_live_process_is_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("_FORKPOINT_DATA", "")
    copy_empty_database(tmp_path / "data")
    cluster = tmp_path / "data/postgres/cluster"
    user = cluster.stat().st_uid if os.geteuid() == 0 else None  # PostgreSQL ignores the processes of other users
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=user, cwd="/") as bystander:
        (cluster / lock_file.NAME).write_text(f"{bystander.pid}\n{cluster}\n1\n5432\n/nowhere\n\n1 1\nready\n")
        with server.private_server(tmp_path / "data") as address:
            assert server.running_server(tmp_path / "data") == address
        assert bystander.poll() is None


def test_a_copy_of_a_running_data_folder_starts_and_is_a_database_of_its_own(tmp_path):
    with Product("--workers=0", data=tmp_path / "data") as original:
        subprocess.run(["cp", "-r", original.data, tmp_path / "copy"], check=True)
        assert server.running_server(original.data) and server.running_server(tmp_path / "copy") is None
        command = [*FORKPOINT, "people", "add", "ann", "--role=viewer", f"--data={tmp_path}/copy"]
        done = subprocess.run(command, input="a long password", env=environment(), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert original.sql("select from auth_user where username = 'ann'") == []
        assert lock_file.holder(Path(original.data, "postgres/cluster"))
