"""Projects and data folders that were renamed, moved or copied."""

import dataclasses
import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from debugger.commands import projects
from debugger.postgres import lock_file, server
from tests.support import clusters
from tests.support.product import AGENTS, FORKPOINT, Product, environment


@pytest.fixture
def visit(tmp_path, monkeypatch):
    """Does in a folder what a command does, short of starting a database, and gives the data folder."""
    monkeypatch.setattr(projects.platformdirs, "user_data_path", lambda name: tmp_path / "share" / name)
    monkeypatch.setattr(projects, "_move_targets", lambda old, new: None)

    def visit(folder):
        monkeypatch.chdir(folder)
        data = projects.data_folder()
        (data / "postgres").mkdir(parents=True, exist_ok=True)
        projects.follow(data)
        return data

    return visit


def project(folder):
    folder.mkdir()
    for name in ("counter.py", "fakes.py"):
        shutil.copy(AGENTS / name, folder)
    return folder


def named_as_by_0_1_0(share, folder):
    return share / "forkpoint" / f"{folder.name}-{hashlib.sha256(bytes(folder)).hexdigest()[:10]}"


def test_data_follows_a_move_and_is_not_given_to_the_next_project_in_that_place(tmp_path, visit):
    old = project(tmp_path / "old")
    (data := named_as_by_0_1_0(tmp_path / "share", old)).joinpath("postgres").mkdir(parents=True)
    assert visit(old) == data
    new = old.rename(tmp_path / "new")
    assert visit(new) == data and sorted(os.listdir(new)) == ["counter.py", "fakes.py"]
    other = visit(project(old))
    assert other != data and (visit(old), visit(new)) == (other, data)


def test_a_command_from_elsewhere_does_not_claim_a_projects_data(tmp_path, visit, monkeypatch):
    old = project(tmp_path / "old")
    (data := named_as_by_0_1_0(tmp_path / "share", old)).joinpath("postgres").mkdir(parents=True)
    for _ in ("with no record", "with one"):
        monkeypatch.chdir(tmp_path)
        projects.follow(data)
        assert visit(old) == data and visit(tmp_path) != data


def test_a_copy_gets_no_data_even_after_the_original_has_moved(tmp_path, visit, capsys):
    data = visit(old := project(tmp_path / "old"))
    first, second = shutil.copytree(old, tmp_path / "first"), shutil.copytree(old, tmp_path / "second")
    assert visit(first) != data and capsys.readouterr().err == ""
    new = old.rename(tmp_path / "new")
    assert visit(second) != data and f"--data {data}" in capsys.readouterr().err
    assert visit(new) == data


def test_a_new_folder_does_not_get_the_data_of_a_deleted_one_with_its_inode(tmp_path, visit):
    data = visit(old := project(tmp_path / "old"))
    shutil.rmtree(old)
    (tmp_path / "new").mkdir()
    record = json.loads((data / "project.json").read_text())
    (data / "project.json").write_text(
        json.dumps({**record, "inode": (tmp_path / "new").stat().st_ino, "created": "1"})
    )
    assert visit(tmp_path / "new") != data


def test_a_move_to_another_disk_is_known_by_its_files(tmp_path, visit):
    before = projects.Project.of(visit(old := project(tmp_path / "old")))
    after = dataclasses.replace(before, path="/elsewhere", device=before.device + 1, inode=7, created="9")
    assert not before.has_left_for(after)
    shutil.rmtree(old)
    assert before.has_left_for(after) and not before.has_left_for(dataclasses.replace(after, files=["counter.py 1 2"]))


def test_the_runs_of_a_moved_project_replay_and_fork_from_the_new_place(tmp_path):
    old, env = project(tmp_path / "old"), {"XDG_DATA_HOME": tmp_path / "share"}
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
    clusters.copy_to(tmp_path / "data", lambda data: Product("--workers=0", data=data, first_start=True).stop())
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
