"""The files that a new run is given to work on: paths in its project, and uploads."""

from __future__ import annotations

import base64
import json
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

from forkpoint.errors import InvalidError, TooLargeError
from forkpoint.masking import Secrets, binary
from forkpoint.store import files
from forkpoint.store.files import FileState
from runs.actions import value_store
from runs.models import FileChange, Run

MOST = 100
MOST_BYTES = 20 << 20  # of all uploads, which in base64 must fit one request
_FORM = 'files is a list of paths in the project and of uploads, as in ["data", {"name": "a.csv", "base64": "…"}].'


@dataclass
class GivenFiles:
    paths: list[str] = field(default_factory=list)
    uploads: dict[str, bytes] = field(default_factory=dict)


def checked(given: Any, is_confined: bool) -> GivenFiles:
    if given is not None and not isinstance(given, list):
        raise InvalidError(_FORM)
    if given and not is_confined:
        raise InvalidError('Only the OS sandbox is given files. Choose it on the form, or send "sandbox": "os".')
    if len(given or ()) > MOST:
        raise TooLargeError(f"A run is given at most {MOST} files. Give it a folder of the project instead.")
    found, names = GivenFiles(), Counter[str]()
    for item in given or ():
        is_upload = isinstance(item, dict) and item.keys() == {"name", "base64"}
        if not all(isinstance(it, str) for it in (item.values() if is_upload else [item])):
            raise InvalidError(_FORM)
        names[name := files.checked_given_name(item["name"] if is_upload else item)] += 1
        if is_upload:
            found.uploads[name] = _content(name, item["base64"])
        else:
            found.paths.append(name)
    for name, count in names.items():
        if count > 1 or any(str(it) in names for it in PurePosixPath(name).parents):
            raise InvalidError(f"{name} is given twice, or lies in a folder that is given too.")
    check_size(sum(map(len, found.uploads.values())))
    return found


def check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise TooLargeError(f"Uploads may have {MOST_BYTES >> 20} MB in all. Put a larger file in the project.")


def store(run: Run, uploads: dict[str, bytes], secrets: Secrets) -> None:
    """As files that the run's sandbox has from its first checkpoint on."""
    for name, data in uploads.items():
        state = FileState(files.FILE, len(data), 0o644, time.time_ns())
        if found := binary.split(data, True, secrets):
            data, state = json.dumps(found[0]).encode(), replace(state, encoding=found[1])
        chunks = files.chunks_of(data)
        value_store.store_blobs(dict(chunks))
        FileChange.objects.create(
            run=run,
            number=0,
            path=json.dumps(secrets.mask(f"{files.SANDBOX}/{name}")),
            after=vars(replace(state, chunks=tuple(key for key, _ in chunks))),
            is_append=False,
            is_begun=False,
            tasks=[],
            calls=[],
            new_bytes=len(data),
        )


def _content(name: str, text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError as error:
        raise InvalidError(f"The content of {name} is not base64: {error}.") from None
