"""Starting `serve` and `worker`, and what they refuse."""

import signal
import subprocess

import httpx
import pytest

from tests.support.commands import refusal
from tests.support.product import COUNTER, FORKPOINT, Product, environment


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
