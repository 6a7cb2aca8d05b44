"""Runs `forkpoint` commands to their end."""

import shutil
import subprocess

import pytest

from tests.support.product import FORKPOINT, environment


def refusal(*arguments, cwd, **env):
    done = subprocess.run(
        [*FORKPOINT, *map(str, arguments)], cwd=cwd, env=environment(**env), capture_output=True, text=True, timeout=90
    )
    assert done.returncode == 1 and done.stderr.count("\n") == 1, done.stderr
    return done.stderr


def replay(run, data, *options):
    command = [*FORKPOINT, "replay", run.id, *options, f"--data={data}"]
    done = subprocess.run(command, env=environment(), cwd=data.parent, capture_output=True, text=True, timeout=180)
    return done.returncode, done.stdout + done.stderr


def people(*arguments, data, typed=""):
    command = [*FORKPOINT, "people", *arguments, f"--data={data}"]
    done = subprocess.run(command, input=typed, env=environment(), capture_output=True, text=True, timeout=90)
    return done.returncode, done.stdout + done.stderr


def on_a_small_disk(folder):
    """A command prefix: a tmpfs that only the command sees, and a user that PostgreSQL accepts."""
    script = 'mount -t tmpfs -o size=96m none "$0" && exec unshare --map-user=1000 --map-group=1000 "$@"'
    prefix = ("unshare", "--map-root-user", "--mount", "sh", "-c", script, str(folder))
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("This machine does not let a process mount a filesystem of its own.")
    return prefix
