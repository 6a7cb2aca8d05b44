"""Runs the commands that work on runs."""

import re
import shlex
import subprocess

from tests.support.product import FORKPOINT, environment


def forkpoint(product, *arguments, exits=0, cwd=None, **env):
    """What it prints. With a product, it is given that one's data folder."""
    words = [*map(str, arguments), *([f"--data={product.data}"] if product else [])]
    done = subprocess.run([*FORKPOINT, *words], cwd=cwd, env=environment(**env), capture_output=True, text=True)
    assert done.returncode == exits, done.stdout + done.stderr
    assert exits or not done.stderr
    return done.stdout or done.stderr


def outline(run, **query):
    answer = run.product.client.get(f"/outlines{run.path}", params=query)
    assert answer.status_code == 200, answer.text
    return answer.json()["text"]


def offered(text, flag):
    """The arguments of the first command with that flag which the text offers."""
    return shlex.split(re.search(rf"`forkpoint ([^`]*{flag}[^`]*)`", text)[1])
