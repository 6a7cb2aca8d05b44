"""Virtual environments with other versions of the libraries."""

import contextlib
import importlib.util
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from uv import find_uv_bin

EVERY_SHAPE = os.environ.get("EVERY_SHAPE") == "1"
_INSTALLED = [Path(sysconfig.get_path("purelib"))]  # the packages of the tests, and of each environment that they made


def uv(*arguments):
    return subprocess.run(
        [find_uv_bin(), *map(str, arguments), "--quiet"], check=True, text=True, stdout=subprocess.PIPE
    ).stdout


def environment_with(folder, *packages):
    uv("venv", "--python", sys.executable, folder)
    uv("pip", "install", "--python", folder, *packages)
    (installed,) = folder.glob("lib/*/site-packages")
    _share_bytecode(installed)
    return sorted(path.name for path in installed.glob("*.dist-info"))


def _share_bytecode(installed):
    """uv links each file from its cache, so another environment may have compiled the very same one."""
    for release in installed.glob("*.dist-info"):
        others = [other for other in _INSTALLED if (other / release.name).is_dir()]
        for line in (release / "RECORD").read_text().splitlines() if others else ():
            if (source := line.partition(",")[0]).endswith(".py"):
                _link_bytecode(source, installed, others)
    _INSTALLED.append(installed)


def _link_bytecode(source, installed, others):
    compiled = importlib.util.cache_from_source(source)
    for other in others:
        with contextlib.suppress(OSError):  # Python compiles what it does not find
            if (other / compiled).is_file() and (other / source).samefile(installed / source):
                (installed / compiled).parent.mkdir(exist_ok=True)
                os.link(other / compiled, installed / compiled)
                return
