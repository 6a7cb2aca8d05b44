"""Summaries of DataFrames, arrays and images. It imports none of their libraries."""

from __future__ import annotations

import base64
import io
import sys
from typing import Any

from forkpoint.masking import binary
from forkpoint.values.blobs import digest

ROWS = 50
COLUMNS = 40
ITEMS = 400
THUMBNAIL = (640, 640)


def is_a(value: Any, module: str, name: str) -> bool:
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and isinstance(value, kind)


def is_number(value: Any) -> bool:
    return is_a(value, "numpy", "generic") and type(value.item()) in (bool, int, float)


def is_frame(value: Any) -> bool:
    return is_a(value, "pandas", "DataFrame")


def summary(value: Any) -> dict[str, Any] | None:
    if is_frame(value):
        head = value.iloc[:ROWS, :COLUMNS]
        return {
            "shape": list(value.shape),
            "columns": [str(name) for name in head.columns],
            "index": [str(label) for label in head.index],
            "rows": [list(row) for row in head.itertuples(index=False, name=None)],
            "digest": _table_digest(value),
        }
    if is_a(value, "pandas", "Series"):
        head = value.iloc[:ROWS]
        return {
            "shape": list(value.shape),
            "index": [str(label) for label in head.index],
            "values": head.tolist(),
            "digest": _table_digest(value),
        }
    if is_a(value, "numpy", "ndarray"):
        return _array(value)
    if is_a(value, "PIL.Image", "Image"):
        return _picture(value.to_raw() if hasattr(value, "to_raw") else value)
    return None


def _array(array: Any) -> dict[str, Any]:
    shown = {"values": array.tolist()} if array.size <= ITEMS else {"first": array.flat[:ITEMS].tolist()}
    content = repr(array.tolist()).encode() if array.dtype.hasobject else array.tobytes()
    if (array.dtype.kind in "OSU" or array.itemsize == 1) and (hidden := binary.masked(content)) != content:
        content = hidden
        if array.dtype.kind in "iu":  # its numbers would spell the secret
            shown = {"text": hidden[:ITEMS].decode(errors="replace")}
    return {"shape": list(array.shape), "dtype": str(array.dtype), **shown, "digest": digest(content)}


def _table_digest(table: Any) -> str:
    """Tells tables apart that differ only past the rows which are shown."""
    try:
        return digest(sys.modules["pandas"].util.hash_pandas_object(table, categorize=False).to_numpy().tobytes())
    except TypeError:  # cells that hold lists or dicts
        return digest(table.to_csv().encode("utf-8", "surrogatepass"))


def _picture(image: Any) -> dict[str, Any]:
    small = image.convert("RGBA")
    small.thumbnail(THUMBNAIL)
    png = io.BytesIO()
    small.save(png, "png", compress_level=1)
    return {"size": list(image.size), "mode": image.mode, "png": base64.b64encode(png.getvalue()).decode()}
