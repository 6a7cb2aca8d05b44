"""Today's version of the files that a run kept, from the disk of the web process."""

from __future__ import annotations

import functools
import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from forkpoint.errors import MissingSecretError, NotFoundError, WrongMomentError
from forkpoint.masking import Secrets, key_file, masks, source_text
from forkpoint.masking.masks import Parts
from forkpoint.store.source import Source
from runs.actions.secret_sealer import Sealer
from runs.models import Agent, Run
from runs.queries import kept_source

LARGEST = 2 << 20


class UnshownError(NotFoundError):
    """A file is there, and cannot be shown."""


@dataclass(frozen=True)
class TodaysFiles:
    run: Run
    kept: Source
    folder: str

    @classmethod
    def of(cls, run: Run, kept: Source, agent: Agent | None) -> TodaysFiles:
        """The names in a run that nobody trusts could be those of any files."""
        if not run.is_trusted:
            raise WrongMomentError("Its files are compared with today's only once a developer has trusted the run.")
        if not (root := agent and agent.target.get("root")):
            raise NotFoundError("Its program ran on another machine, and no folder here is known to have its files.")
        if not os.path.isdir(folder := kept_source.folder_here(kept.about, root)):
            raise NotFoundError(f"Today's files cannot be read: the machine that serves this page has no {folder}.")
        return cls(run, kept, folder)

    def changed(self) -> list[str]:
        """The names of those that differ, or are gone. It reads only files that were saved since it last looked."""
        return [name for name, digest in self.kept.about.digests.items() if digest not in self._digests(name)]

    def parts(self, name: str) -> Parts | None:
        """With the secrets taken out as they were from the kept file. None if it is gone."""
        if (stamp := _stamp(self.path(name))) is None:
            return None
        if (text := _read(self.path(name), stamp)) is None:
            raise UnshownError("Today's file cannot be read, or is too large to show.")
        if name in self._unopened:
            raise UnshownError("It held a secret that this server's key does not open, so today's text is not shown.")
        secrets = Secrets(self._secrets.keys)
        source_text.joined(secrets, self.kept.parts(name))  # first, so that they keep the names that they had here
        secrets.adopt(self._secrets)
        return source_text.split(secrets, text, is_python(name))

    def text(self, name: str) -> str | None:
        return None if (parts := self.parts(name)) is None else masks.masked(parts)

    def mentions(self, name: str, words: list[str]) -> bool:
        stamp = _stamp(self.path(name))
        text = stamp and _read(self.path(name), stamp)
        return bool(text and any(word in text for word in words))

    def path(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.folder, name))

    def _digests(self, name: str) -> frozenset[str]:
        stamp = _stamp(self.path(name))
        return _digests(self.path(name), stamp) if stamp else frozenset()

    @cached_property
    def _secrets(self) -> Secrets:
        """Those of the agent's environment, and of all the kept files: one may have moved to another file."""
        secrets = Sealer(self.run.agent).secrets
        self.kept.preload()
        for name in self.kept.files:
            with suppress(MissingSecretError):
                source_text.joined(secrets, self.kept.parts(name))
        return secrets

    @cached_property
    def _unopened(self) -> set[str]:
        keys = self._secrets.keys
        proofs = ((name, proof) for name in self.kept.files for _, proof in self.kept.parts(name)[1::2])
        return {name for name, proof in proofs if not any(key.has_made(proof) and key.open(proof) for key in keys)}


def is_python(name: str) -> bool:
    """A script may have no ending."""
    return os.path.splitext(name)[1] in (".py", "")


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return (status.st_size, status.st_mtime_ns, status.st_ctime_ns) if stat.S_ISREG(status.st_mode) else None


def _read(path: str, stamp: tuple[int, int, int]) -> str | None:
    with suppress(OSError), open(path, "rb") as file:
        return file.read().decode("utf-8", "surrogateescape") if stamp[0] <= LARGEST else None
    return None


@functools.lru_cache(maxsize=10_000)
def _digests(path: str, stamp: tuple[int, int, int]) -> frozenset[str]:
    """Each that a process could have given the file."""
    text = _read(path, stamp)
    return frozenset(() if text is None else (source_text.digest(text, key) for key in (None, *key_file.load())))
