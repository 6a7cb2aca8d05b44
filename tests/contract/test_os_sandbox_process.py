"""The OS sandbox needs no privilege and no namespace, and does not start where it cannot be confined."""

import os
import subprocess
import sys

import pytest

from tests.support.product import ROOT

PROGRAM = """
import errno, os, sys, tempfile
import pyseccomp
from forkpoint.hosting import sandbox_setting
from forkpoint.integrations.os_sandbox.process import Access, SandboxProcess

denied = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
for name in sys.argv[1:]:
    denied.add_rule(pyseccomp.ERRNO(errno.EPERM), name)
denied.add_rule(pyseccomp.ERRNO(errno.EPERM), "clone", pyseccomp.Arg(0, pyseccomp.MASKED_EQ, 1 << 28, 1 << 28))
denied.load()
print(sandbox_setting.problem("os"))
with tempfile.TemporaryDirectory() as project, tempfile.TemporaryDirectory() as folder:
    with open(private := f"{project}/private", "w") as file:
        file.write("for no model")
    process = SandboxProcess(Access(project, folder, ()))
    for code in ("import os; os.getuid() > 0, open('own', 'w').write('a')", f"open({private!r})"):
        process.allow(60)
        print(process.ask(["run", code, []])[0])
    process.close()
"""


def run_with_denied(*calls):
    user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    options = {"cwd": ROOT, "env": {"HOME": "/nonexistent"}, "capture_output": True, "text": True, "check": False}
    try:
        subprocess.run([sys.executable, "-c", "import forkpoint"], **{**options, "check": True}, **user)
    except (PermissionError, subprocess.CalledProcessError):
        pytest.skip("Only root can read this checkout or its Python.")
    return subprocess.run([sys.executable, "-c", PROGRAM, *calls], **options, **user)


def test_it_confines_a_user_who_is_not_root_and_may_make_no_user_namespace():
    done = run_with_denied("unshare", "setns")
    assert done.returncode == 0, done.stderr
    problem, own, private = done.stdout.splitlines()
    assert (problem, own) == ("None", "['done', ['tuple', True, 1]]") and "PermissionError" in private


@pytest.mark.parametrize("call", ["landlock_create_ruleset", "landlock_restrict_self", "capset"])
def test_where_a_part_of_the_confinement_is_denied_no_code_runs(call):
    done = run_with_denied(call)
    assert "The sandbox could not be confined, so no code was run" in done.stderr and "done" not in done.stdout
    assert ("with Landlock switched on" in done.stdout) == (call == "landlock_create_ruleset")
