"""Asks git for a folder's commit, without making the caller wait."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired  # by name, since a recorded test may mock the module

PATIENCE = 1  # seconds
_GIT = ("git", "--no-optional-locks", "-c", "core.fsmonitor=false")


class GitStatus:
    """`commit` and `is_dirty` stay None outside a repository, without git, and if git takes too long."""

    def __init__(self, commit: str | None = None, is_dirty: bool | None = None) -> None:
        self.commit, self.is_dirty = commit, is_dirty
        self._asked: list[Popen[bytes]] = []  # one, until it is collected

    def ask(self, folder: str) -> None:
        with suppress(OSError):
            if any(os.path.lexists(it / ".git") for it in (Path(folder), *Path(folder).parents)):
                words = [*_GIT, "status", "--porcelain=v2", "--branch", "--no-ahead-behind"]
                variables = {name: it for name, it in os.environ.items() if name not in ("GIT_DIR", "GIT_INDEX_FILE")}
                self._asked = [Popen(words, cwd=folder, env=variables, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL)]

    def collect(self, waits: bool) -> None:
        """Any thread may call it."""
        try:
            if not waits and self._asked[0].poll() is None:
                return
            process = self._asked.pop()
        except IndexError:
            return
        with process:
            try:
                said = process.communicate(timeout=PATIENCE)[0]
            except TimeoutExpired:
                process.kill()
                return
        if not process.returncode and (found := re.match(rb"# branch\.oid ([0-9a-f]+)\n", said)):
            self.commit, self.is_dirty = found[1].decode(), bool(re.search(rb"(?m)^[^#\n]", said))
