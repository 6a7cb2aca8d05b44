"""How Chroma and LanceDB lay out a store. Its files make sense only together, so they are never merged."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable

from forkpoint.store.files import FileChange
from forkpoint.values.blobs import digest

CHROMA_DATABASE = "chroma.sqlite3"
CHROMA_INDEX = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")  # a folder beside that
_CHROMA_INDEX_FILES = r"(header|length|link_lists|data_level0)\.bin|index_metadata\.pickle"
_ANY_FILE = re.compile(rf"(^|/)(chroma\.sqlite3|{CHROMA_INDEX.pattern}/({_CHROMA_INDEX_FILES})|.+\.lance/.+)$")
_COMMITTED = re.compile(r"(.*/|)chroma\.sqlite3|(.+\.lance/)_versions/.+\.manifest")  # each write changes one of these


def is_part(name: str) -> bool:
    return bool(_ANY_FILE.search(name))


def versions(changes: Iterable[FileChange]) -> dict[str, str]:
    """A digest for each store that these changes have written to, by its folder's name with a slash."""
    found: dict[str, dict[str, object]] = {}
    for change in changes:
        if change.before != change.after and (named := _COMMITTED.fullmatch(change.name())):
            after = change.after and (change.after.chunks or change.after.modified)
            found.setdefault(named[1] or named[2] or "./", {})[named[0]] = after
    return {store: digest(json.dumps(it, sort_keys=True).encode())[:12] for store, it in found.items()}
