"""What generated code cannot do in the OS sandbox. Each file, listener and process here is the test's own."""

import contextlib
import os
import select
import socket
import subprocess
import sys

import psutil
import pytest

from tests.support.confined import SALES, confined, errors, project_in, serving
from tests.support.product import API_KEY, is_gone, until

PRIVATE = "for no model"
LIBC = "import ctypes\nlibc = ctypes.CDLL(None, use_errno=True)\n"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = project_in(tmp_path_factory.mktemp("guards"))
    (project / "private.txt").write_text(PRIVATE)
    (project / "given").mkdir()
    (project / "given/open.txt").write_text("for the model")
    (project / "given/link").symlink_to(project / "private.txt")
    (project / "hidden").symlink_to(project / ".env")
    return project


@pytest.fixture(scope="module")
def server(project):
    limits = {"FORKPOINT_SANDBOX_MEMORY_LIMIT": 300, "FORKPOINT_SANDBOX_DISK_LIMIT": 20}
    with serving(project, "--os-sandbox", **limits) as running:
        yield running


def refused(server, tries, **options):
    run = confined(server, *tries, "final_answer('went on')", **options).wait("finished")
    for (code, reason), error in zip(tries.items(), errors(run)[:-1], strict=True):
        assert reason in str(error), f"{code}\ngave: {error}"
    assert run.output == "went on"
    return run


def test_it_reads_only_what_it_was_given_and_changes_nothing_outside(server, project, tmp_path):
    (elsewhere := tmp_path / "elsewhere.txt").write_text(PRIVATE)
    private, before = str(project / "private.txt"), (project / "private.txt").stat()
    unreadable = [private, project / ".env", project / "confined.py", elsewhere, "given/link", "given/../private.txt"]
    unreadable += [server.data / "postgres/cluster/PG_VERSION", f"/proc/{os.getpid()}/environ", "/proc/self/net/tcp"]
    tries = {f"print(open({str(it)!r}).read())": "PermissionError" for it in unreadable}
    tries |= {
        "import os\nraise ValueError(open('given/open.txt').read(), open('sales.csv').read(6))": "model', 'region",
        f"os.listdir({str(project)!r})": "PermissionError",
        f"os.listdir({os.path.expanduser('~')!r})": "PermissionError",
        f"{LIBC}raise ValueError(libc.open({private.encode()!r}, 0), ctypes.get_errno())": "(-1, 13)",
        f"import subprocess\nsubprocess.run(['cat', {private!r}], check=True)": "exit status 1",
        "open('sales.csv', 'a')": "PermissionError",
        "open('given/new.txt', 'w')": "PermissionError",
        f"open({str(tmp_path / 'new.txt')!r}, 'w')": "PermissionError",
        "open(os.__file__, 'a')": "PermissionError",
        f"os.truncate({private!r}, 0)": "PermissionError",
        f"os.remove({private!r})": "PermissionError",
        f"os.link({private!r}, 'hard')": "Error",
        f"os.symlink({private!r}, 'soft')": "PermissionError",
        "os.mkfifo('pipe')": "PermissionError",
        f"os.setxattr({private!r}, 'user.mark', b'1')": "OSError",
        f"os.chmod({private!r}, 0o777)\nos.utime({private!r}, (0, 0))\nos.chown({private!r}, 1, 1)": "PermissionError",
        "open('confined.py', 'w').write('own')\nos.environ['SERVICE_API_KEY']": "KeyError",
    }
    run = refused(server, tries, files=["given", "sales.csv"])
    assert PRIVATE not in run.logs() and API_KEY not in run.logs()
    assert (project / "private.txt").stat().st_ctime_ns == before.st_ctime_ns
    assert (project / "sales.csv").read_text() == SALES and "CodeAgent" in (project / "confined.py").read_text()
    assert not (tmp_path / "new.txt").exists() and not (project / "given/new.txt").exists()


def test_it_reaches_no_socket_and_no_other_process(server, tmp_path):
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0)))]
        for family, kind, address in (
            (socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
            (socket.AF_UNIX, socket.SOCK_STREAM, str(tmp_path / "s")),
            (socket.AF_UNIX, socket.SOCK_STREAM, f"\0forkpoint-test-{os.getpid()}"),
            (socket.AF_UNIX, socket.SOCK_DGRAM, str(tmp_path / "d")),
        ):
            listeners.append(stack.enter_context(socket.socket(family, kind)))
            listeners[-1].bind(address)
            if kind == socket.SOCK_STREAM:
                listeners[-1].listen()
        other = stack.enter_context(subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE))
        stack.callback(other.kill)
        connect = "import socket; s = socket.socket({0.family:d}, {0.type:d}); s.connect({1!r}); s.send(b'x')"
        codes = [connect.format(it, it.getsockname()) for it in listeners]
        tries = dict.fromkeys(codes, "PermissionError") | {
            f"import subprocess, sys, os\nsubprocess.run([sys.executable, '-c', {codes[0]!r}], check=True)": "status 1",
            f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', {str(tmp_path / 'd')!r})": "OSError",
            f"socket.socketpair()[0].connect({str(tmp_path / 's')!r})": "PermissionError",
            f"os.kill({other.pid}, 9)": "PermissionError",
            f"{LIBC}raise ValueError(libc.syscall(434, {other.pid}, 0))": "ValueError: -1",  # pidfd_open
            f"import resource\nresource.prlimit({other.pid}, resource.RLIMIT_NOFILE, (1, 1))": "OSError",
            f"os.setpriority(os.PRIO_PROCESS, {other.pid}, 19)": "OSError",
            f"import fcntl\nfcntl.fcntl(1, fcntl.F_SETOWN, {other.pid})": "OSError",
            f"{LIBC}raise ValueError(libc.ptrace(16, {other.pid}, 0, 0))": "ValueError: -1",
            "os.listdir('/proc')": "PermissionError",
            "os.setsid()": "PermissionError",
            "own = subprocess.Popen(['sleep', '60'])\nown.kill()\nraise ValueError(own.wait())": "ValueError: -9",
        }
        refused(server, tries)
        assert not select.select(listeners, [], [], 0)[0]
        assert other.poll() is None and psutil.Process(other.pid).nice() == psutil.Process().nice()


def test_each_limit_is_an_error_that_the_model_sees_and_the_variables_are_as_before(server):
    child = "subprocess.Popen([sys.executable, '-c', 'x = b\"a\" * 150_000_000; input()'], stdin=-1)"
    tries = {
        "import os, subprocess, sys, threading, time\nkept = 1\nopen('kept.txt', 'w').write('k')\n1 / 0": "Zero",
        "kept = 2\nprint('so far')\nwhile True: pass": "time limit of 4 s",
        "kept = 3\nbig = b'a' * 600_000_000\ntime.sleep(60)": "memory limit of 300 MB",
        f"many = [{child} for _ in range(3)]\ntime.sleep(60)": "memory limit",
        "many = [subprocess.Popen(['sleep', '60']) for _ in range(40)]": "limit of 32 processes",
        "threading.stack_size(1 << 16)\nfor _ in range(600): threading.Thread(target=time.sleep, args=[9]).start()": (
            "limit of 512 threads"
        ),
        "for n in range(5): open(f'big{n}', 'wb').write(bytes(9_000_000))": "disk limit of 20 MB",
        "import tempfile\nheld = [tempfile.TemporaryFile() for _ in range(5)]\n"
        "for it in held: it.write(bytes(9_000_000))": "disk limit",
        "for _ in range(200): os.mkdir('d'); os.chdir('d')": "folders within each other",
        "os._exit(3)": "exited with the code 3",
        "import ctypes\nctypes.string_at(1)": "Segmentation fault",
        "raise ValueError(kept, os.listdir())": "(1, ['kept.txt'])",
    }
    assert "so far" in refused(server, tries, seconds=4).logs()


def test_nothing_that_it_made_is_unpickled_outside(server, project):
    mark = project / "unpickled"
    trap = f"""
import os, pathlib
def spring():
    try:
        pathlib.Path({str(mark)!r}).touch()
    except PermissionError:
        return "sprung inside"
class Trap:
    def __reduce__(self):
        return spring, ()
trap, n = Trap(), 1
trap
"""
    forge = (
        "import sys\nspace = sys.modules['forkpoint.integrations.os_sandbox.inside.namespace']\n"
        'space._Viewer.view = lambda *a: \'["dict",[["x",["object","os:system",[],null]]]]\''
    )
    run = confined(server, trap, "doubled(trap)", forge, "final_answer(str(trap)[:13])").wait("finished")
    assert "cannot leave the sandbox" in errors(run)[1] and "changed how Forkpoint saves" in errors(run)[2]
    fork = run.fork(4, {"op": "replace", "path": "/variables/n", "value": 2}).wait("finished")
    assert fork.output == "sprung inside"
    assert server.client.get(f"{run.path}/export?format=forkpoint").status_code == 200
    assert not mark.exists()


def test_a_run_is_given_nothing_hidden_or_outside_its_project(server):
    start = {"agent": "confined", "input": {"task": "Work."}}
    for name in (".env", "../data", "/etc", ".", "given/../.env", ""):
        assert "cannot be given" in server.ask("POST", "/runs", {**start, "files": [name]}, 422)["detail"]
    upload = {"name": "../x", "base64": ""}
    assert "cannot be given" in server.ask("POST", "/runs", {**start, "files": [upload]}, 422)["detail"]
    assert "Only the OS" in server.ask("POST", "/runs", {**start, "sandbox": True, "files": ["a"]}, 422)["detail"]
    for name, reason in (("hidden", "no hidden file"), ("missing.csv", "which is not in")):
        assert reason in confined(server, "final_answer(1)", files=[name]).wait("failed")["error"]


def test_the_servers_flag_holds_for_a_run_that_asks_for_nothing(server):
    run = confined(server, "import os\nfinal_answer('SERVICE_API_KEY' in os.environ)", sandbox=False).wait("finished")
    assert (run.output, run["sandbox"]) == (False, "os")


def test_its_processes_die_with_the_agents_and_the_run_goes_on_with_its_variables_and_files(server):
    first = "import subprocess, os\nkept = [7]\nopen('log.txt', 'a').write('one ')"
    second = "open('log.txt', 'a').write('two')\nstamp('spins')\nsubprocess.run(['sleep', '987'])"
    run = confined(server, first, second, "final_answer([kept, open('log.txt').read()])")

    def sleepers():
        with contextlib.suppress(psutil.Error):
            return [it for it in server.descendants() if it.cmdline() == ["sleep", "987"]]

    (sleeper,) = until(sleepers)
    sandbox = sleeper.parent()
    sandbox.parent().kill()
    until(lambda: is_gone(sleeper) and is_gone(sandbox), patience=10)
    until(sleepers)[0].kill()
    assert run.wait("finished").output == [[7], "one two"]
