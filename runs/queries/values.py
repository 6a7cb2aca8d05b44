from __future__ import annotations

from collections.abc import Sequence

from runs.engine.values import blobs
from runs.engine.values.cells import Cells
from runs.engine.values.reading import Value
from runs.models import Blob


def _fetch(keys: Sequence[str]) -> dict[str, bytes]:
    rows = Blob.objects.filter(digest__in=keys).values_list("digest", "data")
    return blobs.complete({key: bytes(data) for key, data in rows}, keys)


def reader() -> Cells:
    """Share one between values that have parts in common."""
    return Cells(_fetch)


def read(cell: str, cells: Cells | None = None) -> Value:
    return Value.parse(cell, cells or reader())
