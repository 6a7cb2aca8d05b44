"""Writes a project for a test."""

import hashlib
import shutil
import textwrap

from tests.support.product import AGENTS


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(textwrap.dedent(text).encode() if name.endswith(".py") else text.encode())


def counter_project(folder):
    folder.mkdir()
    for name in ("counter.py", "fakes.py"):
        shutil.copy(AGENTS / name, folder)
    return folder


def named_as_by_0_1_0(share, folder):
    return share / "forkpoint" / f"{folder.name}-{hashlib.sha256(bytes(folder)).hexdigest()[:10]}"
