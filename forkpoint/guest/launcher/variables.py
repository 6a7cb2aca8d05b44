"""The environment variables that carry recording into a command's processes."""

import os

from forkpoint.guest import notes

STARTUP = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "startup")
OWN_PYTHON = "_FORKPOINT_PYTHON"  # set if it can fetch packages
OWN_PACKAGES = "_FORKPOINT_PACKAGES"
CACHE = "_FORKPOINT_CACHE"


def with_recording(variables: dict[str, str]) -> dict[str, str]:
    path = variables.get("PYTHONPATH")
    return {**variables, "PYTHONPATH": f"{STARTUP}{os.pathsep}{path}" if path else STARTUP}


def without_recording(variables: dict[str, str]) -> dict[str, str]:
    """Whichever install of Forkpoint has set it up."""
    if notes.PIPE not in variables:
        return variables
    ours = (notes.PIPE, OWN_PYTHON, OWN_PACKAGES, CACHE, "FORKPOINT_SPOOL", "PYTHONPATH")
    kept = {name: value for name, value in variables.items() if name not in ours}
    folders = variables.get("PYTHONPATH", "").split(os.pathsep)
    path = os.pathsep.join(it for it in folders if not it.endswith("/forkpoint/guest/startup"))
    return {**kept, "PYTHONPATH": path} if path else kept


def leave_out_children() -> None:
    """For a process of Forkpoint's own, which a recorded command may have started."""
    kept = without_recording(dict(os.environ))
    for name in os.environ.keys() - kept.keys():
        del os.environ[name]
    os.environ.update(kept)
