"""A path that a caller gave to a file function, and where it leads."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from forkpoint.integrations.files.folder import Folder
from forkpoint.integrations.files.overlay import Overlay
from forkpoint.recording.session import Session

_MISSING = "This fork does not have the content of {0}, because {1}"


@dataclass(frozen=True)
class GivenPath:
    folder: Folder
    given: Any  # as an error names it
    path: str  # in full, and without links

    @classmethod
    def of(cls, folder: Folder | None, given: Any, follows: bool = True, dir_fd: int | None = None) -> GivenPath | None:
        """None if the plain function is to have it: a descriptor, or something that it will refuse."""
        try:
            text = os.fsdecode(given := os.fspath(given)) if folder else ""
        except TypeError:
            return None
        if not folder or not text or "\0" in text:
            return None
        try:
            return cls(folder, given, folder.resolve(text, follows, dir_fd))
        except OSError as error:
            if folder.is_real:
                return None
            error.filename = given
            raise

    def spelt(self, located: str) -> Any:
        """A place on the disk, of the given type and with the given ending."""
        text = os.fsdecode(self.given)
        located += "/." if text == "." or text.endswith("/.") else "/" * text.endswith("/")
        return os.fsencode(located) if isinstance(self.given, bytes) else located

    def lack(self) -> str:
        """Says so, in a fork, if the file's content was not stored."""
        state = self.folder.missing(self.path) if isinstance(self.folder, Overlay) else None
        return _MISSING.format(self.folder.name_of(self.path), state.missing) if state else ""

    def check_content(self) -> None:
        """Raises if it was not."""
        if sentence := self.lack():
            if session := Session.current():
                session.warn(f"{sentence}.")
            raise OSError(errno.EIO, sentence)

    def check_all_content(self) -> None:
        """The same, with what a folder holds."""
        if isinstance(self.folder, Overlay) and self.folder.lacks_content:
            for path in (self.path, *self.folder.below(self.path)):
                GivenPath(self.folder, path, path).check_content()


@contextmanager
def naming(first: Any, second: Any = None) -> Iterator[None]:
    """An error in the block names the paths as the caller gave them."""
    try:
        yield
    except OSError as error:
        error.filename = first
        if second is not None:
            error.filename2 = second
        raise
