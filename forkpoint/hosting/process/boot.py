"""Calls a module's `main` in the user's interpreter: `python boot.py MODULE [EXTRA_PACKAGES]`, with a socket as input.

It loads the library from beside this file, so a `forkpoint` that the project has installed is never used.
"""

import importlib
import importlib.util
import os
import sys
from pathlib import Path

if __name__ == "__main__":
    own_folder = Path(os.path.abspath(__file__)).parent
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != str(own_folder)] + sys.argv[2:]
    spec = importlib.util.spec_from_file_location("forkpoint", own_folder.parents[1] / "__init__.py")
    assert spec and spec.loader
    library = sys.modules["forkpoint"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(library)
    importlib.import_module(sys.argv[1]).main()
