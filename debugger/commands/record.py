"""Runs a command and records it, with a `serve` in the background if the project has none.

The command must start at once, so this imports little. It opens the port itself, so the link works from the start.
"""

from __future__ import annotations

import argparse
import contextlib
import fcntl
import os
import shlex
import socket
import subprocess
import threading
from typing import NoReturn

from debugger import address, folders
from debugger.commands import data, serve_notices, spools
from debugger.commands.serve_notices import Notice
from forkpoint.errors import UnavailableError
from forkpoint.guest.launcher import command
from forkpoint.guest.launcher.tally import Tally, say

USUAL_PORT = 8642
LOG = "serve.log"


def main() -> NoReturn:
    record = argparse.ArgumentParser(prog="forkpoint record", description=command.PURPOSE)
    record.add_argument("--data", metavar="DIR", help="as for serve")
    command.main(record, lambda options: _Served(options.data), fetches=True)


class _Served(command.Destination):
    def __init__(self, given: str | None) -> None:
        self._folder = (None if given else spools.served_data()) or data.folder(given)
        super().__init__(self._folder / spools.NAME)
        self._flag = f" --data {shlex.quote(str(self._folder))}" if given else ""
        self._idle, self._is_over = spools.idle_seconds(), threading.Event()
        self._has_started_one = False
        try:
            with data.writing(self._folder):
                self._prepare()
        except (OSError, UnavailableError) as error:
            say(f"The command runs, but serve could not be started: {error}")

    def announce(self) -> None:
        if not self._has_announced():
            threading.Thread(target=self._announce_later, daemon=True).start()

    def directions(self, tally: Tally) -> str:
        self._is_over.set()
        notice = self._notice()
        if notice is None:
            log = f" The one that was started has ended: see {self._folder / LOG}" if self._has_started_one else ""
            return f"\nNo serve is running. For the runs, start `forkpoint serve{self._flag}`.{log}"
        lines = []
        if tally.count and notice.link:
            path = f"/recordings/{tally.only_recording}/?" if tally.only_recording else "/?"
            lines += ["Open", "", f"    {notice.link.replace('/?', path, 1)}", ""]
        elif tally.count:
            printed = f"writes to {self._folder / LOG}" if notice.is_in_background else "prints"
            lines += [f"Open the link that serve {printed} when it is ready."]
        if notice.is_in_background:
            idle = f"{self._idle / 60:g} minutes" if self._idle >= 120 else f"{self._idle:g} s"
            lines = [*(lines or [""]), f"serve stays in the background until it has been idle for {idle}."]
            lines[-1] += f" `forkpoint stop{self._flag}` ends it."
        return "\n".join(lines)

    def _prepare(self) -> None:
        self._in_use = data.open_lock(self._folder, spools.IN_USE)
        fcntl.flock(self._in_use, fcntl.LOCK_SH)
        self.spool.mkdir(mode=0o700, exist_ok=True)
        with serve_notices.turn(self._folder):
            if (old := self._notice()) and old.install != serve_notices.INSTALL:
                serve_notices.stop_background(self._folder)  # it might not be able to read what is recorded now
            if not self._notice():
                self._start_serve()
                self._has_started_one = True

    def _start_serve(self) -> None:
        is_shared = bool(os.environ.get("FORKPOINT_DATABASE_URL"))  # then the database has the token
        token = data.given_token() or ("" if is_shared else data.token(self._folder))
        with contextlib.ExitStack() as stack:
            listener = stack.enter_context(_listener())
            base = address.public() or f"http://127.0.0.1:{listener.getsockname()[1]}"
            stack.callback(os.close, notice := serve_notices.create(self._folder))
            stack.callback(os.close, log := os.open(self._folder / LOG, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600))
            flags = [f"--data={self._folder}", "--no-browser", "--no-examples"]
            self._serve = subprocess.Popen(
                [*folders.own_command(), "serve", *flags, f"--background={listener.fileno()},{notice}"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[listener.fileno(), notice],
                start_new_session=True,
            )
            serve_notices.write(notice, Notice(self._serve.pid, True, token and address.sign_in_link(base, token)))
            spools.leave_address([self.spool], base, self._folder)

    def _notice(self) -> Notice | None:
        return next(iter(serve_notices.running(self._folder).values()), None)

    def _has_announced(self) -> bool:
        notice = self._notice()
        if notice and notice.link:
            say(f"Recording. Sign in at\n\n    {notice.link}\n")
        return bool(notice and notice.link)

    def _announce_later(self) -> None:
        while not self._is_over.wait(0.2) and not self._has_announced():
            pass


def _listener() -> socket.socket:
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind(("127.0.0.1", USUAL_PORT))
    except OSError:
        listener.bind(("127.0.0.1", 0))
    listener.listen(128)
    return listener
