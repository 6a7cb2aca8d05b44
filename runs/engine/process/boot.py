"""Run by path in the user's interpreter: `python boot.py [EXTRA_PACKAGES]`, with a socket as standard input.

The engine loads under a private name, because users have packages called `runs` too. Stored
pickles refer to that name, so it never changes.
"""

import importlib
import importlib.util
import os
import sys

NAME = "_forkpoint_engine"

if __name__ == "__main__":
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != here] + sys.argv[1:]
    spec = importlib.util.spec_from_file_location(NAME, os.path.join(os.path.dirname(here), "__init__.py"))
    assert spec and spec.loader
    sys.modules[NAME] = importlib.util.module_from_spec(spec)
    importlib.import_module(f"{NAME}.process.server").main()
