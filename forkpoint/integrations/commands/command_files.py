"""The files that a command is given. Its process cannot be hooked, so they are looked at before and after it."""

from __future__ import annotations

import itertools
import os
import re
import stat
import tempfile
from pathlib import Path

from forkpoint.integrations.files import other_processes, process_files
from forkpoint.integrations.files.folder import path_of_descriptor
from forkpoint.store.calls import LARGEST_BODY
from forkpoint.values.blobs import digest

MOST_FILES = 100
_WORD = re.compile(r"[^\s'\"<>|;&=()\0]{1,255}")


class TemporaryFiles:
    """Those under the names that `tempfile` drew. Each such name is replaced by a number, which any run has too."""

    def __init__(self, texts: list[str]) -> None:
        self._start = os.path.join(tempfile.gettempdir(), "tmp")
        self._drawn = re.compile(rf"({re.escape(self._start)}[a-z0-9_]{{8}})([\w.-]*)")
        found = [it for text in texts for it in self._drawn.finditer(text)]
        self._numbered = {
            name: f"{self._start}#{at}" for at, name in enumerate(dict.fromkeys(it[1] for it in found), 1)
        }
        self._roots = list(dict.fromkeys(it[0] for it in found))
        self._before = self._read()

    def numbered(self, text: str) -> str:
        return self._drawn.sub(lambda it: self._numbered.get(it[1], it[1]) + it[2], text)

    def real(self, text: str) -> str:
        for name, numbered in reversed(self._numbered.items()):
            text = text.replace(numbered, name)
        return text

    def digests(self) -> dict[str, str]:
        return {name: digest(data)[:12] for name, data in self._before.items()}

    def written(self) -> dict[str, bytes]:
        return {name: data for name, data in self._read().items() if self._before.get(name) != data}

    def write_again(self, written: dict[str, bytes]) -> None:
        for name, data in written.items():
            if (path := Path(os.path.normpath(self.real(name)))).as_posix().startswith(tuple(self._roots)):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)

    def _read(self) -> dict[str, bytes]:
        found, left = {}, LARGEST_BODY
        paths = (it for root in map(Path, self._roots) for it in itertools.chain([root], root.rglob("*")))
        for path in sorted(itertools.islice(paths, MOST_FILES)):
            if path.is_file() and os.access(path, os.R_OK) and (left := left - path.stat().st_size) >= 0:
                found[self.numbered(str(path))] = path.read_bytes()
        return found


class RunFiles:
    """Has the run's files record what a live command does to those that it names, and to those that the run wrote."""

    def __init__(self, line: str, folder: str | None, outputs: list[int]) -> None:
        self._recorder, self._outputs = process_files.recorder(), list[str]()
        if self._recorder is None:
            return
        seen, written, self._author = self._recorder.folder, self._recorder.written(), self._recorder.author()
        self._outputs = [seen.seen_as(path_of_descriptor(it)) for it in outputs if stat.S_ISREG(os.fstat(it).st_mode)]
        words = [it for it in dict.fromkeys(_WORD.findall(line)) if not it.startswith("-")][:MOST_FILES]
        named = [os.path.abspath(os.path.join(folder or "", it)) for it in words]
        self._tell_end = self._recorder.expect([*written, *named])
        self._real_writes = other_processes.RealWrites(other_processes.COMMAND)

    def end(self) -> None:
        """Output that goes to a file counts as the caller's write, since a replay of the command writes it again."""
        if self._recorder:
            self._real_writes.take()
            self._tell_end()
        if self._recorder and self._outputs:
            with self._recorder.changing(self._outputs, appends=True, author=self._author):
                pass
