"""The key with which secrets are fingerprinted and encrypted. It is never in the database."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import secrets
import tempfile
from pathlib import Path

import platformdirs

from forkpoint.masking.keys import Key

SETTING = "FORKPOINT_SECRET_KEY"


@functools.cache
def load() -> list[Key]:
    """The setting's and then the key file's, which still opens what was stored before the setting was made.

    With neither, the file is made. Where that cannot be done, there is no key.
    """
    given, path = os.environ.get(SETTING, "").strip(), platformdirs.user_config_path("forkpoint") / "secret-key"
    texts = [given.encode(errors="surrogateescape")]
    with contextlib.suppress(OSError):
        if not given and not path.exists():
            _create(path)
        texts.append(path.read_bytes().strip())
    # Slow on purpose, since the setting may be something that a person made up.
    return [Key(hashlib.scrypt(it, salt=b"forkpoint", n=1 << 14, r=8, p=1, dklen=32)) for it in texts if it]


def _create(path: Path) -> None:
    """Readable only by its owner. Of several processes that start together, the first one's stays."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        print(secrets.token_urlsafe(32), file=draft, flush=True)
        os.fsync(draft.fileno())
        with contextlib.suppress(FileExistsError):
            os.link(draft.name, path)
