"""Starting and stopping, and what outlives that."""

import os
import signal
import subprocess

import httpx
import psutil
import pytest

from tests.support.commands import refusal
from tests.support.product import COUNTER, FORKPOINT, Product, environment, is_gone, until


def test_ctrl_c_leaves_nothing_behind_and_a_restart_has_everything(tmp_path):
    data = tmp_path / "a folder" / "with spaces"
    with Product(COUNTER, data=data, cwd=tmp_path, env={"FORKPOINT_TOKEN": None}, first_start=True) as first:
        done, going = first.finished("graph"), first.start("graph", {"to": 1, "gates": str(tmp_path)})
        until(lambda: "counting 1" in going.logs())
        processes = first.descendants()
        assert first.stop() == 0
    assert all(map(is_gone, processes)) and "Traceback" not in first.printed and "lost" not in first.printed

    (tmp_path / "1").touch()
    with Product(COUNTER, data=data, cwd=tmp_path, env={"FORKPOINT_TOKEN": None}) as second:
        done.product = going.product = second
        assert second.token == first.token and len(second.token) > 30
        assert going.read()["status"] == "paused"
        assert going.do("resume").wait("finished").output["n"] == 1
        assert done.fork(2).wait("finished").output == done.output


def test_after_kill_9_nothing_stays_and_a_run_goes_on_by_itself(tmp_path):
    with Product(COUNTER, data=tmp_path / "data") as first:
        going = first.start("graph", {"to": 1, "gates": str(tmp_path)})
        until(lambda: "counting 1" in going.logs())
        processes = first.descendants()
        first.process.kill()
    with Product(COUNTER, data=tmp_path / "data") as going.product:
        until(lambda: all(map(is_gone, processes)), patience=15)
        (tmp_path / "1").touch()
        assert going.wait("finished").output["n"] == 1


def test_a_second_serve_or_a_port_in_use_gets_one_line(product, tmp_path):
    assert "Another serve" in refusal("serve", "--port=0", f"--data={product.data}", cwd=tmp_path)
    port = product.address.rpartition(":")[2]
    assert f"Port {port} is in use" in refusal("serve", f"--port={port}", f"--data={tmp_path}/data", cwd=tmp_path)


@pytest.mark.parametrize(
    ("arguments", "env", "reason"),
    [
        (["serve", "missing.py:graph"], {}, "There is no file"),
        (["serve", "."], {}, "has no langgraph.json"),
        (["serve", "what"], {}, "does not name an agent"),
        (["serve", "--python=/no/such/python"], {}, "is not a Python interpreter"),
        (["worker"], {}, "needs FORKPOINT_DATABASE_URL"),
        (["worker"], {"FORKPOINT_DATABASE_URL": "hunter2"}, "is not of the form"),
        (["worker"], {"FORKPOINT_DATABASE_URL": "postgresql:///none?host=/no/such/folder"}, "does not answer"),
    ],
)
def test_a_wrong_command_gets_one_line(tmp_path, arguments, env, reason):
    said = refusal(*arguments, cwd=tmp_path, **env)
    assert reason in said and "hunter2" not in said


def test_a_web_server_and_a_worker_can_run_apart(tmp_path):
    with Product("--workers=0", data=tmp_path / "data") as web:
        assert httpx.get(f"{web.address}/healthz").status_code == 200 and web.items("/agents") == []
        command, env = [*FORKPOINT, "worker", COUNTER], environment(FORKPOINT_DATABASE_URL=web.database)
        with subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True) as worker:
            try:
                assert worker.stdout.readline() == "Worker ready for graph.\n"
                run = web.finished("graph")
            finally:
                worker.send_signal(signal.SIGINT)
        assert worker.returncode == 0
        assert "No worker has the agent" in run.refusal(1, expect=503)
        waiting = web.start("graph").read()
        assert (waiting["status"], waiting["status_detail"]) == (
            "queued",
            "No worker has graph. The run starts when one does.",
        )


def test_without_postgresql_on_the_machine_it_comes_from_conda_forge(tmp_path):
    with Product(COUNTER, data=tmp_path / "data", env={"FORKPOINT_POSTGRES_BIN": "conda-forge"}) as product:
        assert product.finished("graph").output == {"n": 3}
        server = next(child for child in psutil.Process(product.process.pid).children() if child.name() == "postgres")
        assert (
            "forkpoint/postgresql-18" in server.cmdline()[0]
            and server.uids().real == (os.getuid() or server.uids().real) != 0
        )
