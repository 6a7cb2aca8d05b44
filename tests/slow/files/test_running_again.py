"""Files where code runs again: in a new process, after an interrupt, around a fork point and in a replay."""

import subprocess
import sys

import pytest

from tests.support import commands, filing
from tests.support.filing import bare, contents, download, exactly, listed, start
from tests.support.product import AGENTS, replace, until

TWO = replace("/word", "two")
OLD = {"notes.txt": "old\n", "gone.txt": "gone\n"}


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    with filing.served(tmp_path_factory.mktemp("files")) as running:
        yield running


def crash_once(mark):
    return f"if not os.path.exists({str(mark)!r}): Path({str(mark)!r}).touch(); os._exit(9)"


def test_a_forks_files_are_there_in_its_next_turn(product):
    run = start(product, "append('notes.txt', word); see(look())", files=OLD).wait("finished")
    fork = run.fork(run.before("step0"), TWO).wait("finished")
    fork.do("continue", {"input": {"word": "three"}}).wait("finished")
    assert fork.output["seen"][-1]["notes.txt"] == "old\ntwo\nthree\n"
    assert contents(run.folder)["notes.txt"] == b"old\none\n"


def test_a_crash_loses_no_old_content_and_a_fork_repeats_no_write(product, tmp_path):
    code, mark = "append('log', 'tool')", tmp_path / "crashed"
    steps = (
        f"see(open('notes.txt').read()); append('log', word); run_code.invoke({code!r})\n"
        f"open('notes.txt', 'w').close()\n{crash_once(mark)}",
        "see(look())",
    )
    run = start(product, *steps, files=OLD)
    until(mark.exists)
    run.wait("finished")
    assert download(run, "notes.txt", original=True).text == "old\n"
    expected = bare(tmp_path / "bare", *steps, files=OLD, word="two")
    mark.unlink()
    fork = run.fork(run.before("step0"), TWO)
    until(mark.exists)
    assert fork.wait("finished").output["seen"] == expected


def test_a_tool_that_writes_while_the_database_is_away_still_ends_and_its_write_is_kept(product, tmp_path):
    code = f"Path({str(tmp_path / 'began')!r}).touch(); wait_for({str(tmp_path / 'go')!r}); append('notes.txt', 'tool')"
    run = start(product, f"run_code.invoke({code!r})", "see(look())", files=OLD)
    until((tmp_path / "began").exists)
    its_session = "runs_run, pg_stat_activity where id = %s and strpos(application_name, holder) > 0"
    assert product.sql(f"select pg_terminate_backend(pid, 5000) from {its_session}", run.id) == [(True,)]
    (tmp_path / "go").touch()
    assert run.wait("finished").output["seen"][0]["notes.txt"] == "old\ntool\n"
    assert run.fork(run.before("step0")).wait("finished").output == run.output


def test_a_fork_in_one_branch_has_what_the_branch_beside_it_wrote_later(product, tmp_path):
    passed = tmp_path / "passed"
    inner = ("append('a', 'first')", f"append('a', word); Path({str(passed)!r}).touch()")
    beside = ("append('b', 'early')", f"wait_for({str(passed)!r}); append('b', 'late')")
    steps = (
        [
            f"chain(*{inner!r}).invoke({{'word': word}})",
            f"wait_for({str(passed)!r}); append('c', 'late')",
            f"chain(*{beside!r}).invoke({{}})",
        ],
        "see(look())",
    )
    run = start(product, *steps).wait("finished")
    at = next(it["number"] for it in run.checkpoints() if it["scope"] == ["step0a"] and it["next"] == ["step1"])
    fork = run.fork(at, TWO).wait("finished")
    assert fork.output["seen"] == [{"a": "first\ntwo\n", "b": "early\nlate\n", "c": "late\n"}]
    assert fork.fork(at).wait("finished").output == fork.output


def test_a_fork_does_not_see_what_its_parent_writes_while_it_is_paused(product):
    steps = ("append('log', word)", "see(look())", "append('notes.txt', word); append('late', word)")
    run = start(product, *steps, files=OLD, breakpoints=["step2"]).wait("paused")
    fork = run.fork(run.before("step0"), TWO)
    fork.wait("paused")
    run.do("resume").wait("finished")
    fork.do("resume").wait("finished")
    assert download(fork, "notes.txt").text == "old\ntwo\n" and download(fork, "late").text == "two\n"


def test_a_replay_passes_and_changes_no_file(product):
    code = "append('notes.txt', 'tool')"
    run = start(product, f"os.mkdir('out'); run_code.invoke({code!r})", "see(look()); os.remove('gone.txt')", files=OLD)
    fork = run.wait("finished").fork(run.before("step1"), TWO).wait("finished")
    before = exactly(run.folder)
    status, printed = commands.replay(fork, product.data)
    assert status == 0, printed
    assert exactly(run.folder) == before


def test_what_a_reused_command_had_left_in_a_new_folder_is_found_there(product):
    command = "import subprocess; subprocess.run('echo 1 > out/kept; echo 2 > out/dropped', shell=True)"
    steps = (f"see(os.listdir()); os.mkdir('out'); {command}; see(look()); os.remove('out/dropped')", "see(look())")
    run = start(product, *steps).wait("finished")
    assert run.output["seen"] == [[], {"out/dropped": "2\n", "out/kept": "1\n"}, {"out/kept": "1\n"}]
    assert run.fork(run.before("step0")).wait("finished").output == run.output


def test_a_held_nodes_writes_are_made_in_a_replay(product):
    run = start(product, "append('a', word)", "see(look())").wait("finished")
    status, printed = commands.replay(run, product.data, "--hold", "step0")
    assert status == 0, printed


def test_tools_that_append_at_once_and_through_an_open_file_are_each_made_once(product, tmp_path):
    lines = [f"append('log', {it}); kept.write('{it}')" for it in range(4)]
    steps = (
        "import builtins; builtins.kept = open('kept', 'a'); kept.write(word)",
        f"run_code.batch({lines!r})",
        "kept.flush(); see({name: sorted(text) for name, text in look().items()})",
    )
    run = start(product, *steps).wait("finished")
    fork = run.fork(run.before("step0"), TWO).wait("finished")
    assert {it["source"] for it in fork.calls()} == {"recorded"}
    assert fork.output["seen"] == bare(tmp_path, *steps, word="two")


def test_a_failed_steps_writes_are_listed_after_its_last_checkpoint(product):
    run = start(product, "append('half', word); 1 / 0").wait("failed")
    assert listed(run) == {} and download(run, "half", run.before("step0") + 1).text == "one\n"


def test_a_node_that_runs_again_after_an_interrupt_has_a_finished_calls_write_once(product):
    code = "append('a.txt', 'tool'); append('b.txt', 'tool')"
    run = start(product, f"open('a.txt', 'w').close(); run_code.invoke({code!r}); interrupt('Go on?'); see(look())")
    seen = run.wait("waiting").answer("yes").wait("finished").output["seen"]
    assert seen == [{"a.txt": "tool\n", "b.txt": "tool\n"}]
    assert run.fork(run.before("step0")).wait("waiting").answer("yes").wait("finished").output["seen"] == seen


def test_code_around_a_fork_point_finds_its_files_as_it_first_did(product, tmp_path):
    inner = ("append('out/log', 'first')", "append('out/log', word)")
    steps = (
        f"os.mkdir('out'); os.remove('gone.txt'); append('out/log', 'before'); in_a_task('append(\"t\", 1)').result()\n"
        f"chain(*{inner!r}).invoke({{'word': word}}); append('out/log', 'after'); see(look())",
    )
    run = start(product, *steps, files=OLD).wait("finished")
    fork = run.fork(run.before("step1"), TWO).wait("finished")
    assert fork.output["seen"] == bare(tmp_path, *steps, files=OLD, word="two")
    assert fork.fork(run.before("step1") + 1).wait("finished").output == fork.output


def test_the_content_goes_with_its_run(product):
    run, other = (start(product, f"append('a', {word!r} * 50)").wait("finished") for word in ("dropped", "stays"))
    product.ask("DELETE", run.path, expect=204)
    until(lambda: not product.sql("select from runs_blob where data = %s", b"dropped" * 50 + b"\n"), "the sweep")
    assert download(other, "a").text == "stays" * 50 + "\n"


def test_an_analyst_gives_the_bare_answer_and_files_and_its_forks_change_none(product, tmp_path):
    sales = (product.project / "sales.csv").read_bytes()
    (tmp_path / "sales.csv").write_bytes(sales)
    code, env = (
        "import analyst; print(analyst.make().run('Analyse.'))",
        {"PYTHONPATH": str(AGENTS), "MPLBACKEND": "Agg"},
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=env, text=True)
    run = product.finished("analyst", {"task": "Analyse."})
    assert run.output == printed.splitlines()[-1] and set(listed(run)) == {"chart.png", "report.md", "totals.csv"}
    for name in listed(run):
        assert (product.project / name).read_bytes() == (tmp_path / name).read_bytes() == download(run, name).content
    before = exactly(product.project)
    inside_the_writer = [row["number"] for row in run.checkpoints() if row["scope"]][-2]
    for number in (run.before("act"), inside_the_writer):
        fork = run.fork(number).wait("finished")
        assert fork.output == run.output and download(fork, "report.md").text == (tmp_path / "report.md").read_text()
    assert exactly(product.project) == before
