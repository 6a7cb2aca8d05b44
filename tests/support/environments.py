"""Virtual environments with other versions of the libraries."""

import os
import subprocess
import sys

from uv import find_uv_bin

EVERY_SHAPE = os.environ.get("EVERY_SHAPE") == "1"


def uv(*arguments):
    return subprocess.run(
        [find_uv_bin(), *map(str, arguments), "--quiet"], check=True, text=True, stdout=subprocess.PIPE
    ).stdout


def environment_with(folder, *packages):
    uv("venv", "--python", sys.executable, folder)
    uv("pip", "install", "--python", folder, *packages)
    return sorted(path.name for path in folder.glob("lib/*/site-packages/*.dist-info"))
