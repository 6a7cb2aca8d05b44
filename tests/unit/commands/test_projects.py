"""Which data folder a project gets after it was renamed, moved or copied."""

import dataclasses
import json
import os
import shutil

import pytest

from debugger.commands import projects
from tests.support.files import counter_project, named_as_by_0_1_0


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


def test_data_follows_a_move_and_is_not_given_to_the_next_project_in_that_place(tmp_path, visit):
    old = counter_project(tmp_path / "old")
    (data := named_as_by_0_1_0(tmp_path / "share", old)).joinpath("postgres").mkdir(parents=True)
    assert visit(old) == data
    new = old.rename(tmp_path / "new")
    assert visit(new) == data and sorted(os.listdir(new)) == ["counter.py", "fakes.py"]
    other = visit(counter_project(old))
    assert other != data and (visit(old), visit(new)) == (other, data)


def test_a_command_from_elsewhere_does_not_claim_a_projects_data(tmp_path, visit, monkeypatch):
    old = counter_project(tmp_path / "old")
    (data := named_as_by_0_1_0(tmp_path / "share", old)).joinpath("postgres").mkdir(parents=True)
    for _ in ("with no record", "with one"):
        monkeypatch.chdir(tmp_path)
        projects.follow(data)
        assert visit(old) == data and visit(tmp_path) != data


def test_a_copy_gets_no_data_even_after_the_original_has_moved(tmp_path, visit, capsys):
    data = visit(old := counter_project(tmp_path / "old"))
    first, second = shutil.copytree(old, tmp_path / "first"), shutil.copytree(old, tmp_path / "second")
    assert visit(first) != data and capsys.readouterr().err == ""
    new = old.rename(tmp_path / "new")
    assert visit(second) != data and f"--data {data}" in capsys.readouterr().err
    assert visit(new) == data


def test_a_new_folder_does_not_get_the_data_of_a_deleted_one_with_its_inode(tmp_path, visit):
    data = visit(old := counter_project(tmp_path / "old"))
    shutil.rmtree(old)
    (tmp_path / "new").mkdir()
    record = json.loads((data / "project.json").read_text())
    (data / "project.json").write_text(
        json.dumps({**record, "inode": (tmp_path / "new").stat().st_ino, "created": "1"})
    )
    assert visit(tmp_path / "new") != data


def test_a_move_to_another_disk_is_known_by_its_files(tmp_path, visit):
    before = projects.Project.of(visit(old := counter_project(tmp_path / "old")))
    after = dataclasses.replace(before, path="/elsewhere", device=before.device + 1, inode=7, created="9")
    assert not before.has_left_for(after)
    shutil.rmtree(old)
    assert before.has_left_for(after) and not before.has_left_for(dataclasses.replace(after, files=["counter.py 1 2"]))
