"""Commands and the files that a run writes."""

import json

import pytest

from tests.support.product import AGENTS, Product, replace
from tests.support.world import seen

RUN = "import os, subprocess; sh = lambda line: subprocess.run(line, shell=True, capture_output=True, text=True).stdout"


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """Runs code in a working folder of its own."""
    folder = tmp_path_factory.mktemp("commands") / "project"
    folder.mkdir()
    factory = "def make(config):\n    return script({'steps': 1, **config['configurable']})"
    (folder / "world.py").write_text((AGENTS / "world.py").read_text() + factory)
    (folder / "langgraph.json").write_text(json.dumps({"graphs": {"script": "./world.py:make"}}))
    with Product(folder, data=folder.parent / "data") as product:
        yield lambda *code, value=None: product.finished(
            "script", {"code": [f"{RUN}\n{it}" for it in code], "value": value}, config={"steps": len(code)}
        )


@pytest.mark.parametrize("line", ["sh one.sh", "sh *.sh"])
def test_a_command_is_not_reused_for_a_script_that_the_fork_has_changed(start, line):
    run = start(f"open('one.sh', 'w').write(f'echo {{value}}'); out = sh({line!r})", value=1)
    assert seen(run) == seen(run.fork(1)) == ["1\n"]
    fork = run.fork(1, replace("/value", 2)).wait("waiting")
    assert "different in this fork: one.sh" in fork.questions()[0]["description"]
    assert "not the fork's own one.sh" in fork.decide("approve").wait("finished")["warnings"][0]


@pytest.mark.parametrize("mode", ["w", "a"])
def test_output_that_goes_to_a_file_is_written_once(start, mode):
    writing = f"with open('log-{mode}', {mode!r}) as file: subprocess.run(['echo', 'hello'], stdout=file)"
    run = start(writing, f"out = open('log-{mode}').read()")
    assert seen(run) == seen(run.fork(1)) == seen(run.fork(2)) == [None, "hello\n"]


def test_a_file_that_a_command_names_is_one_of_the_runs(start):
    run = start(
        "open('made', 'w').close(); sh('echo one > made; echo two > new')",
        "out = open('made').read() + open('new').read()",
    )
    start("sh('echo later | tee made > new')")
    assert seen(run) == seen(run.fork(1)) == seen(run.fork(2)) == [None, "one\ntwo\n"]


def test_a_temporary_name_does_not_count_and_what_is_under_it_does(start):
    code = """
import tempfile
with tempfile.TemporaryDirectory() as folder:
    with open(f'{folder}/a.sh', 'w') as file: file.write(f'echo {value} > $(dirname $0)/out')
    subprocess.run(['sh', f'{folder}/a.sh'])
    out = open(f'{folder}/out').read()
"""
    run = start(code, value=1)
    fork = run.fork(1)
    assert seen(run) == seen(fork) == ["1\n"] and [it["source"] for it in fork.calls()] == ["recorded"]
    assert seen(run.fork(1, replace("/value", 2)).wait("waiting").decide("approve")) == ["2\n"]


def test_the_approval_names_what_differs_and_the_fork_gets_what_the_command_wrote(start):
    run = start(
        "open('own', 'w').write(str(value)); sh(f'echo {value} > result')", "out = open('result').read()", value=1
    )
    fork = run.fork(1, replace("/value", 2)).wait("waiting")
    about = fork.questions()[0]["description"]
    assert "A command sees the real folder" in about and "different there: own, result." in about
    assert seen(fork.decide("approve")) == seen(fork.fork(2)) == [None, "2\n"]


def test_the_approval_of_a_tool_that_ran_a_command_says_so(start):
    code = """
from langchain_core.tools import tool
out = tool("shell", description="Runs it.")(lambda line, sh=sh: sh(line)).invoke({"line": f"echo {value}"})
"""
    fork = start(code, value=1).fork(1, replace("/value", 2)).wait("waiting")
    assert "A command sees the real folder" in fork.questions()[0]["description"]


@pytest.mark.parametrize(("method", "is_real"), [("spawn", True), ("fork", False)])
def test_a_spawned_process_is_said_to_see_the_real_folder(start, method, is_real):
    code = f"""
import multiprocessing
open('given', 'w').write('x' * value)
with multiprocessing.get_context({method!r}).Pool(1) as pool: out = pool.apply(os.path.getsize, ['given'])
"""
    fork = start(code, value=1).fork(1, replace("/value", 2)).wait("waiting")
    told = []
    while fork["status"] == "waiting":
        told.append(fork.questions()[0]["description"])
        fork.decide("approve").rest()
    assert seen(fork) == [1 if is_real else 2]
    assert ("not the fork's own given" in str(fork["warnings"])) == is_real
    assert "A spawned process sees the real folder" in told[0]


def test_langchains_shell_is_said_to_see_the_real_folder(start):
    code = """
import pathlib
from langchain.agents.middleware.shell_tool import HostExecutionPolicy, ShellSession
open('told', 'w').write(str(value))
(shell := ShellSession(pathlib.Path.cwd(), HostExecutionPolicy(), ('sh',), {})).start()
out = shell.execute('cat told; echo', timeout=60).output.strip()
shell.stop(60)
"""
    fork = start(code, value=1).fork(1, replace("/value", 2))
    assert seen(fork) == ["1"] and "not the fork's own told" in fork["warnings"][0]
