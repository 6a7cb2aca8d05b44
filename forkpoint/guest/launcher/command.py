"""`forkpoint record`, but for the `serve` that the full install starts."""

from __future__ import annotations

import argparse
import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import platformdirs

from forkpoint.errors import ForkpointError
from forkpoint.guest import notes, options, remote_server
from forkpoint.guest.launcher import child, variables
from forkpoint.guest.launcher.tally import Tally, say
from forkpoint.store.spool import folders

SENDING_SECONDS = 1.5
PURPOSE = "run a command, and record every graph and agent that it runs"


class Destination:
    """Where a command's recordings go. This one only leaves them in the spool."""

    def __init__(self, spool: Path) -> None:
        self.spool = spool

    def announce(self) -> None:
        """Called once the command has started. It must not wait."""

    def directions(self, tally: Tally) -> str:
        """How to open what was recorded."""
        if not tally.count:
            return ""
        return f"To open the runs, use the full install: {folders.SETTING}={self.spool} forkpoint serve"


class _Remote(Destination):
    def __init__(self) -> None:
        self._address = remote_server.configured().address
        super().__init__(folders.for_program())

    def announce(self) -> None:
        say(f"Recording to {self._address}")

    def directions(self, tally: Tally) -> str:
        if self._has_unsent() and not tally.problems:  # a process that a signal ends cannot send its last batches
            from forkpoint.guest import sender

            sender.start(self.spool, self.spool / "record")
            sender.finish(SENDING_SECONDS)
        if self._has_unsent():
            return f"Not all has reached {self._address}. The rest is in {self.spool}, for the next process to send."
        path = f"recordings/{tally.only_recording}/" if tally.only_recording else ""
        return f"Open {self._address}/{path}" if tally.count else ""

    def _has_unsent(self) -> bool:
        return any(folders.parts(it) for it in folders.processes(self.spool) if not folders.is_alive(it))


def add_arguments(record: argparse.ArgumentParser) -> None:
    record.add_argument("words", nargs=argparse.REMAINDER, metavar="-- COMMAND", help="as you would run it otherwise")


def main(
    record: argparse.ArgumentParser, local: Callable[[argparse.Namespace], Destination], fetches: bool
) -> NoReturn:
    """`fetches` says whether this install can fetch packages."""
    add_arguments(record)
    given = record.parse_args(sys.argv[2:])
    words = given.words[given.words[:1] == ["--"] :]
    if not words:
        record.error("give the command to run, as in: forkpoint record -- python app.py")
    if not shutil.which(words[0]):
        hint = f" For a script, give: forkpoint record -- python {words[0]}" if words[0].endswith(".py") else ""
        say(f"{words[0]!r} is not a command that can be run.{hint}")
        sys.exit(126 if os.sep in words[0] and os.path.exists(words[0]) else 127)
    try:
        options.chosen(None, None, None)  # a wrong setting is refused before anything runs
        destination = _Remote() if remote_server.is_set() else local(given)
    except ForkpointError as error:
        sys.exit(f"forkpoint: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    child.end_like(_run(words, destination, fetches))


def main_of_light_install() -> NoReturn:
    record = argparse.ArgumentParser(prog="forkpoint record", description=PURPOSE)
    main(record, lambda given: Destination(folders.for_program()), fetches=False)


def _run(words: list[str], destination: Destination, fetches: bool) -> int:
    given = {
        folders.SETTING: str(destination.spool),
        variables.OWN_PACKAGES: os.pathsep.join(it for it in sys.path if it.endswith("-packages")),
        variables.CACHE: str(platformdirs.user_cache_path("forkpoint") / "packages" / "for-recording"),
        **({variables.OWN_PYTHON: sys.executable} if fetches else {}),
    }
    with contextlib.ExitStack() as stack:
        try:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="forkpoint-", ignore_cleanup_errors=True))
            tally = Tally(pipe := os.path.join(scratch, "notes"))
        except OSError as error:
            say(f"The command runs, but is not recorded: {error}")
            return child.Child(words, _as_given()).wait()
        command = child.Child(words, variables.with_recording({**_as_given(), **given, notes.PIPE: pipe}))
        tally.start()
        destination.announce()
        code = command.wait()
        tally.stop()
    say(f"{tally.summary()} {destination.directions(tally)}".replace(" \n", "\n").rstrip())
    return code


def _as_given() -> dict[str, str]:
    """The environment, without the LC_CTYPE that Python sets for itself in the C locale."""
    found = dict(os.environ)
    with contextlib.suppress(OSError), open("/proc/self/environ", "rb") as first:
        if b"\0LC_CTYPE=" not in b"\0" + first.read():
            found.pop("LC_CTYPE", None)
    return found
