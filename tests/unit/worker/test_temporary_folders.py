"""Temporary folders go when their process does."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from runs import temporary_folders
from tests.support.product import ROOT, until

_KEEPS_A_FOLDER = """
import sys, time
from runs import temporary_folders
with temporary_folders.folder(sys.argv[1]) as path:
    print(path, flush=True)
    time.sleep(100)
"""


@pytest.mark.parametrize("with_its_children", [False, True])
def test_a_killed_process_leaves_no_temporary_folder(tmp_path, with_its_children):
    with psutil.Popen([sys.executable, "-c", _KEEPS_A_FOLDER, tmp_path], cwd=ROOT, stdout=subprocess.PIPE) as process:
        path = process.stdout.readline().strip()
        with temporary_folders.folder(tmp_path):
            assert os.path.isdir(path), "a folder that is in use was removed"
        for victim in [*(process.children() if with_its_children else ()), process]:
            victim.send_signal(signal.SIGKILL)
    if with_its_children:
        with temporary_folders.folder(tmp_path):
            pass
    until(lambda: not list(tmp_path.iterdir()))
