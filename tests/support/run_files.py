"""Exports runs as files, and replays those."""

import contextlib
import subprocess
import sys

from forkpoint.hosting.file_replay.client import Interpreter
from forkpoint.testing.runner import Options, Runner
from tests.support.product import FORKPOINT, ROOT, Run, environment

EXAMPLES = ROOT / "tests/slow/examples"


def exported(run, family=False):
    answer = run.product.send("GET", f"{run.path}/export?format=forkpoint&family={str(family).lower()}")
    assert answer.status_code == 200, answer.text
    return answer.content


def loaded(product, data, expect=201, trust=False):
    answer = product.client.post(f"/imports?trust={str(trust).lower()}", content=data)
    assert answer.status_code == expect, answer.text
    return Run(product, answer.json()) if expect < 300 else answer.json()["detail"]


def outcome(path, folder, **options):
    with contextlib.closing(Runner(Options(folder, **options), Interpreter())) as runner:
        found = runner.run(path)
    return found.verdict.name, f"{found.report}\n{found.warning}"


def command(*arguments, cwd, program=FORKPOINT, **env):
    """With no secret key, as on another machine."""
    variables = environment(**{"FORKPOINT_SECRET_KEY": None, **env})
    done = subprocess.run([*program, *map(str, arguments)], cwd=cwd, env=variables, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def under_pytest(*arguments, cwd, python=sys.executable, **env):
    return command("-m", "pytest", "-p", "no:cacheprovider", *arguments, cwd=cwd, program=[python], **env)
