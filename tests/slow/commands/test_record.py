"""`forkpoint record`: the command behaves as it does alone, and its runs end up in a `serve`."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import sys
import time

import httpx
import psutil
import pytest

from tests.support.environments import environment_with
from tests.support.files import write
from tests.support.product import (
    CLIENT,
    FORKPOINT,
    PATIENCE,
    TOKEN,
    Product,
    copy_empty_database,
    environment,
    is_gone,
    until,
)

APP = """
    from typing import TypedDict
    from langgraph.graph import START, StateGraph
    class State(TypedDict):
        n: int
    doubler = StateGraph(State).add_node("twice", lambda state: {"n": 2 * state["n"]})
    doubler = doubler.add_edge(START, "twice").compile()
    if __name__ == "__main__":
        print(doubler.invoke({"n": 21}))
"""
LISTENER = """
    import signal, sys
    signal.pthread_sigmask(signal.SIG_BLOCK, heard := [signal.SIGINT, signal.SIGUSR1, signal.SIGTERM])
    print("listening", flush=True)
    while (number := signal.sigwait(heard)) != signal.SIGTERM:
        print(signal.Signals(number).name, flush=True)
    sys.exit(7)
"""


@pytest.fixture
def record(product, tmp_path):
    """With the `serve` that is running."""

    def start(*command, env=None, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        words = [*FORKPOINT, "record", f"--data={product.data}", "--", *map(str, command)]
        return subprocess.Popen(words, cwd=tmp_path, env=environment(**env or {}), text=True, **pipes | options)

    return start


def ended(process, typed=""):
    output, errors = process.communicate(typed, PATIENCE)
    return process.returncode, output, errors


def test_streams_and_the_exit_code_are_the_commands_own(record, product):
    code, output, errors = ended(record("sh", "-c", 'cat; echo "$@"; exit 3', "sh", "--data", "--"), "typed\n")
    assert (code, output) == (3, "typed\n--data --\n")
    assert product.link in errors and "Nothing was recorded. The command started no Python" in errors
    assert ended(record("sh", "-c", "kill -PIPE $$"))[0] == -signal.SIGPIPE


def test_what_cannot_be_run_is_refused_before_anything_starts(record):
    code, _, errors = ended(record("app.py"))
    assert code == 127 and "forkpoint record -- python app.py" in errors and "token" not in errors
    assert "give the command to run" in ended(record())[2]
    code, output, errors = ended(record("echo", "ran", env={"FORKPOINT_SAMPLE": "half"}))
    assert (code, output) == (1, "") and "FORKPOINT_SAMPLE must be a number" in errors


def test_a_signal_arrives_once_whether_it_is_sent_to_the_process_or_to_its_group(record, tmp_path):
    write(tmp_path, {"listener.py": LISTENER})
    process = record(sys.executable, "listener.py", start_new_session=True)
    assert process.stdout.readline() == "listening\n"
    for send, number in ((os.killpg, signal.SIGINT), (os.kill, signal.SIGUSR1), (os.kill, signal.SIGINT)):
        send(process.pid, number)
        assert process.stdout.readline() == f"{number.name}\n"
    process.terminate()
    assert ended(process)[:2] == (7, "")


def test_killing_it_kills_the_command(record):
    process = record("sh", "-c", "echo up; exec sleep 600")
    process.stdout.readline()
    children = psutil.Process(process.pid).children()
    process.kill()
    until(lambda: all(map(is_gone, children)))
    ended(process)


def test_a_shell_suspends_and_interrupts_it_as_usual(product, tmp_path):
    ours, theirs = pty.openpty()
    shell = subprocess.Popen(
        [sys.executable, "-c", "import os; os.login_tty(0); os.execvp('bash', ['bash', '--norc', '-i'])"],
        stdin=theirs,
        cwd=tmp_path,
        env=environment(HISTFILE=os.devnull),
    )
    os.close(theirs)

    def after(typed, wanted):
        os.write(ours, typed.encode())
        seen, deadline = "", time.monotonic() + PATIENCE
        while wanted not in seen:
            assert select.select([ours], [], [], max(deadline - time.monotonic(), 0))[0], seen
            seen += os.read(ours, 4096).decode()

    write(tmp_path, {"asks.py": "import os\nwhile True:\n    print(input(f'tty={os.isatty(0)}? ').upper())"})
    try:
        after(f"{' '.join(FORKPOINT)} record --data={product.data} -- {sys.executable} asks.py\n", "tty=True?")
        after("\x1a", "Stopped")
        after("fg\n", "asks.py")
        after("again\n", "AGAIN")
        after("\x03", "Nothing was recorded")
        after("echo code=$?\n", "code=130")
    finally:
        os.close(ours)
        shell.kill()
        shell.wait()


def test_a_python_with_no_agent_is_left_as_it_was(record, tmp_path):
    write(tmp_path, {"own/sitecustomize.py": "WORD = 'theirs'"})
    probe = "import sys, sitecustomize; print(repr([sitecustomize.WORD, sys.path, *sorted(sys.modules)]))"
    env = {"PYTHONPATH": tmp_path / "own"}
    bare = eval(subprocess.check_output([sys.executable, "-c", probe], env=environment(**env), cwd=tmp_path))
    _, output, errors = ended(record(sys.executable, "-c", probe, env=env))
    found = eval(output)
    assert found[:2] == bare[:2] and "imported LangGraph or smolagents" in errors
    added = {name.partition(".")[0] for name in found[2:] if name not in bare}
    assert added <= {"forkpoint", "__future__", "importlib", "warnings"}


def test_another_thread_may_be_importing_what_the_recorder_needs(record, tmp_path):
    program = """
        import sys, threading
        is_inside, may_go_on = threading.Event(), threading.Event()
        def stall(event, args):
            if event == "import" and args[0] == "heapq" and threading.current_thread().name == "other":
                is_inside.set()
                may_go_on.wait()
            elif event == "import" and args[0] == "forkpoint.errors":
                may_go_on.set()
        sys.addaudithook(stall)
        threading.Thread(target=__import__, args=["difflib"], name="other").start()
        assert is_inside.wait(60)
        import langgraph
    """
    write(tmp_path, {"both.py": program})
    assert ended(record(sys.executable, "both.py"))[0] == 0


def test_an_environment_without_forkpoints_packages_is_recorded_and_not_changed(record, product, tmp_path):
    before = environment_with(tmp_path / "env", "langgraph")
    hidden = "import importlib.util as it; print([it.find_spec(name) for name in ('django', 'debugger', 'runs')])"
    write(tmp_path, {"app.py": APP + f"        {hidden}"})
    code, output, errors = ended(record(tmp_path / "env/bin/python", "app.py"))
    assert (code, output) == (0, "{'n': 42}\n[None, None, None]\n"), errors
    key = re.search(r"Recorded 1 invocation of .*doubler: 1 finished. Open\s+\S+/recordings/([-\w]+)/", errors)[1]
    until(lambda: product.send("GET", f"/runs/{key}").json().get("output") == {"n": 42})
    assert sorted(it.name for it in tmp_path.glob("env/lib/*/site-packages/*.dist-info")) == before


@pytest.fixture
def alone(tmp_path):
    """Runs commands in a project that has no `serve`."""
    data = tmp_path / "data"
    copy_empty_database(data)

    def run(*words, **env):
        command = [*FORKPOINT, words[0], f"--data={data}", *words[1:]]
        return subprocess.run(command, cwd=tmp_path, env=environment(**env), capture_output=True, text=True)

    yield run
    run("stop")


def background_serve(data):
    return psutil.Process(next(json.loads(text) for it in data.glob("serve-*.json") if (text := it.read_text()))[0])


def test_it_starts_a_serve_that_outlives_the_command_and_gives_way_to_a_later_one(alone, tmp_path):
    write(tmp_path, {"app.py": APP})
    done = alone("record", "--", sys.executable, "app.py")
    assert done.stdout == "{'n': 42}\n" and "`forkpoint stop --data" in done.stderr
    address, started = re.search(rf"(http://\S+)/\?token={TOKEN}", done.stderr)[1], background_serve(tmp_path / "data")
    assert not {"PYTHONPATH", "FORKPOINT_SPOOL"} & (started.environ().keys() - environment().keys())
    with httpx.Client(base_url=f"{address}/api/v1", headers={"Authorization": f"Bearer {TOKEN}"}, **CLIENT) as api:
        until(lambda: [it["status"] for it in api.get("/runs").json()["items"]] == ["finished"])
        assert not any("counter" in it["name"] or "refund" in it["name"] for it in api.get("/agents").json()["items"])
    assert (tmp_path / "data/spool").stat().st_mode & 0o777 == 0o700
    assert (tmp_path / "data/spool/address").read_text() == address
    assert address in alone("record", "--", "true").stderr and background_serve(tmp_path / "data") == started

    with Product("--workers=0", data=tmp_path / "data") as later:
        assert is_gone(started) and len(later.items("/runs")) == 1
        assert "was started by hand" in alone("stop").stderr


def test_the_readmes_loop_works_with_no_pause_between_its_commands(alone, tmp_path):
    write(tmp_path, {"app.py": APP})
    alone("record", "--", sys.executable, "app.py")
    assert "n=42" in alone("show", "last").stdout
    write(tmp_path, {"app.py": APP.replace("2 * state", "3 * state")})
    forked = alone("fork", "last", "--at", "0")
    assert forked.returncode == 0 and "63" in forked.stdout, forked.stderr
    assert alone("save-test", "last", "my-fix").returncode == 0
    assert alone("replay", "tests").returncode == 0


def test_the_serve_in_the_background_ends_once_it_is_idle(alone, tmp_path):
    alone("record", "--", "true", FORKPOINT_KEEP_SERVING="0")
    started = background_serve(tmp_path / "data")
    until(lambda: is_gone(started))
    assert "with nothing to do" in (tmp_path / "data/serve.log").read_text()
    assert "No serve is running" in alone("stop").stdout
