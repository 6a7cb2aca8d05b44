"""A recorded program's runs have their files, and a fork starts with those of its checkpoint."""

import shutil

import pytest

from tests.support.files import write
from tests.support.filing import download, exactly, listed
from tests.support.product import AGENTS, Product, replace
from tests.support.programs import Programs
from tests.support.run_files import exported, loaded, outcome

WRITTEN = ("report.md", "journal.txt", "table.csv", "orders.db", "own.db")


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    """One run of two turns, with another request between them and one after."""
    base = tmp_path_factory.mktemp("office")
    (base / "served").mkdir()
    with Product("--no-examples", data=base / "data", cwd=base / "served") as product:
        programs = Programs(product, base / "project", {})
        shutil.copy(AGENTS / "filing_program/office.py", programs.folder)
        write(programs.folder, {"inbox.txt": "unread"})
        programs.record("office.py", "0:old")
        write(programs.folder, {"inbox.txt": "unread"})
        programs.answers, (programs.run, *_) = programs.record("office.py", "1:one", "2:other", "1:two", "3:later")
        yield programs
    assert "Traceback" not in product.printed, product.printed


def with_word(seen, old, new):
    return {name: [new if it == old else it for it in words] for name, words in seen.items()}


def test_the_run_lists_what_each_step_wrote(office):
    run = office.run
    assert listed(run, run.before("first")) == {}
    changes = {name: it["change"] for name, it in listed(run, run.before("second")).items()}
    assert changes == {**dict.fromkeys((*WRITTEN, "out/last.txt"), "changed"), "inbox.txt": "deleted"}
    for name in WRITTEN[:3]:
        assert download(run, name, run.before("second")).text == "old\ntool\none\n"
        assert download(run, name, run.before("look")).text.split() == office.answers[0][name]


@pytest.mark.parametrize(("node", "turn"), [("first", 0), ("second", 0), ("look", 0), ("first", 1), ("second", 1)])
def test_a_fork_sees_what_the_program_saw_and_changes_no_real_file(office, node, turn):
    before = exactly(office.folder)
    fork = office.run.fork(office.run.before(node, turn)).wait("finished")
    assert fork.output["seen"] == office.answers[2 * turn] and fork["warnings"] == [] and not fork.questions()
    assert exactly(office.folder) == before


def test_a_reused_call_adds_to_the_forks_own_files_also_after_an_export(office, tmp_path):
    with office.product.another_database("elsewhere") as database:
        env = {"FORKPOINT_DATABASE_URL": database}
        with Product("office.py:graph", data=tmp_path / "data", cwd=office.folder, env=env) as other:
            for run in (office.run, loaded(other, exported(office.run), trust=True)):
                fork = run.fork(run.before("first"), replace("/word", "new")).wait("finished")
                assert fork.output["seen"] == with_word(office.answers[0], "one", "new")
                assert [it["source"] for it in fork.calls()] == ["recorded"]


def test_a_replay_starts_each_turn_with_the_files_that_it_had(office):
    (file := office.folder / "run.forkpoint").write_bytes(exported(office.run))
    status, report = outcome(file, office.folder)
    assert status == "PASSED", report


def test_a_fork_refuses_a_database_that_was_not_stored_until_that_is_shared(office, tmp_path):
    programs = Programs(office.product, tmp_path / "project", {"FORKPOINT_FILE_MB": "0.001"})
    shutil.copy(AGENTS / "filing_program/office.py", programs.folder)
    answers, (run, _) = programs.record("office.py", "1:one", "2:later")
    fork = run.fork(run.before("look")).wait("failed")
    assert any("orders.db, because it is larger" in it for it in fork["warnings"])

    write(programs.folder, {".env": "FORKPOINT_SHARED_PATHS=own.db,orders.db,report.md"})
    on_import = 'database.execute("pragma journal_mode = wal")\ndatabase.execute("create'
    with programs.edited("office.py", on_import, 'str("'):  # a write to a shared file would need permission
        seen = run.fork(run.before("look")).wait("finished").output["seen"]
    assert seen == answers[1] | {name: answers[0][name] for name in ("journal.txt", "table.csv")}
