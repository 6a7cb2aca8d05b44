"""Turns the files that a process has loaded into a cell."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from forkpoint.masking import Secrets, source_text
from forkpoint.recording.source.loaded_files import LoadedFiles
from forkpoint.store import source
from forkpoint.store.source import About, Source
from forkpoint.values.blobs import putting_in


class _Encoded(NamedTuple):
    data: bytes
    cell: str
    digest: str
    blobs: dict[str, bytes]


class Snapshot(NamedTuple):
    cell: str
    blobs: dict[str, bytes]  # all that it names, less those of the source that it adds to


class Snapshots:
    """It masks each file once, and again only if the process has learnt a secret that the file holds."""

    def __init__(self, loaded: LoadedFiles) -> None:
        self._loaded = loaded
        self._encoded: dict[str, _Encoded] = {}
        self._known: set[str] = set()

    def take(
        self, about: About, secrets: Secrets, base: Source | None = None, why_not: Callable[[str], str] = lambda _: ""
    ) -> Snapshot:
        """`base` has files that are stored already. `why_not` gives the reason to leave out the file at a path."""
        self.prepare(secrets)
        texts = {name: it.text for name, it in base.files.items()} if base else {}
        digests, left_out = dict(base.about.digests if base else {}), dict(base.about.left_out if base else {})
        blobs: dict[str, bytes] = {}
        reasons = dict(self._loaded.left_out) | {path: it for path in self._encoded if (it := why_not(path))}
        left_out |= {source.name_of(path, about.folder): reason for path, reason in reasons.items()}
        for path, file in self._encoded.items():
            if path not in reasons:
                name = source.name_of(path, about.folder)
                texts[name], digests[name] = file.cell, file.digest
                blobs |= file.blobs
        about = replace(about, digests=digests, left_out={k: it for k, it in left_out.items() if k not in texts})
        return Snapshot(source.files_cell(about, texts, putting_in(blobs)), blobs)

    def prepare(self, secrets: Secrets) -> None:
        news = [it.encode("utf-8", "surrogatepass") for it in set(secrets.values()) - self._known]
        earlier, self._encoded, self._known = self._encoded, {}, set(secrets.values())
        for path, data in dict(self._loaded.contents).items():
            file = earlier.get(path)
            is_stale = file is None or file.data is not data or any(it in data for it in news)
            self._encoded[path] = self._encode(path, data, secrets) if is_stale or not file else file

    def _encode(self, path: str, data: bytes, secrets: Secrets) -> _Encoded:
        text, blobs = data.decode("utf-8", "surrogateescape"), dict[str, bytes]()
        parts = source_text.split(secrets, text, path in self._loaded.modules)
        key = secrets.keys[0] if len(parts) > 1 and secrets.keys else None
        known_by = source_text.digest(text, key) if key or len(parts) == 1 else ""
        return _Encoded(data, source.text_cell(parts, putting_in(blobs)), known_by, blobs)
