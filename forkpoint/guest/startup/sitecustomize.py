"""Starts recording in each Python that `forkpoint record` runs, which has this folder first on its PYTHONPATH.

Any version of Python must be able to read this file. It leaves `sys.path` as it would have been, runs the
`sitecustomize` that it hides, and loads the library from around itself, without the packages beside that.
"""

import os
import sys

_folder = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [it for it in sys.path if os.path.abspath(it) != _folder]
_ours = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    if getattr(error, "name", __name__) != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _ours)
    try:
        if sys.version_info >= (3, 10):  # noqa: UP036
            from importlib.machinery import PathFinder

            if "forkpoint" not in sys.modules:
                _spec = PathFinder.find_spec("forkpoint", [_folder.rsplit(os.sep, 3)[0]])
                assert _spec and _spec.loader
                # By hand, since `importlib.util` takes longer to import than all of this.
                _library = sys.modules["forkpoint"] = type(sys)("forkpoint")
                vars(_library).update(__spec__=_spec, __loader__=_spec.loader, __file__=_spec.origin)
                vars(_library).update(__path__=_spec.submodule_search_locations, __package__="forkpoint")
                _spec.loader.exec_module(_library)
            from forkpoint.guest.launcher import arrival

            arrival.start()
        else:
            _notes = os.open(os.environ["_FORKPOINT_NOTES"], os.O_RDWR | os.O_NONBLOCK)
            try:
                os.write(_notes, ("old\t" + sys.executable + "\n").encode())
            finally:
                os.close(_notes)
    except Exception:
        pass
