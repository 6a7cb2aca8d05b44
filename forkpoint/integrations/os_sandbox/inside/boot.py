"""The script that a sandbox starts with. It loads Forkpoint by its path, since the folder around that is private."""

import importlib
import importlib.util
import os
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[:] = sys.argv.pop().split(os.pathsep)
    spec = importlib.util.spec_from_file_location("forkpoint", Path(__file__).parents[3] / "__init__.py")
    assert spec and spec.loader
    sys.modules["forkpoint"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["forkpoint"])
    importlib.import_module("forkpoint.integrations.os_sandbox.inside.server").main(int(sys.argv.pop()))
