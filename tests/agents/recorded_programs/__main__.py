"""`python -m recorded_programs FOLDER NAME...` runs each program in a fork.

One whose name is given with `bare:` before it runs with no Forkpoint. FOLDER/NAME gets its result, what it printed and
its spool.
"""

import json
import os
import signal
import sys
import traceback
from pathlib import Path

from recorded_programs import agents, faults, left_out, parts

PROGRAMS = vars(agents) | vars(faults) | vars(left_out)


def run_in_fork(folder, name):
    folder.mkdir()
    if child := os.fork():
        return os.waitpid(child, 0)
    signal.alarm(120)
    os.environ["FORKPOINT_SPOOL"] = str(folder / "spool")
    os.environ.pop("PYTEST_CURRENT_TEST", None)
    for number, stream in enumerate(("stdout", "stderr"), 1):
        os.dup2(os.open(folder / stream, os.O_WRONLY | os.O_CREAT), number)
    parts.IS_BARE = name.startswith("bare:")
    try:
        (folder / "result").write_text(json.dumps(PROGRAMS[name.removeprefix("bare:")]()))
    except BaseException:
        traceback.print_exc()
    sys.stdout.flush()
    return os._exit(0)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        run_in_fork(Path(sys.argv[1], name), name)
