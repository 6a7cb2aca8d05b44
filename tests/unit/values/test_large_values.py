"""A large value that has not changed is not stored again, and any change in place is still found."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from forkpoint.values import data_summaries
from forkpoint.values.codec import ValueCodec

ROWS = 12_000


def table():
    return pd.DataFrame(
        {
            "real": np.arange(ROWS, dtype=float),
            "text": [f"row {it}" for it in range(ROWS)],
            "objects": pd.Series([f"row {it}" for it in range(ROWS)], dtype=object),
            "day": pd.date_range("2026-01-01", periods=ROWS),
            "kind": pd.Categorical(["a", "b"] * (ROWS // 2)),
            "nullable": pd.array(range(ROWS), dtype="Int64"),
        }
    )


class Measured(pd.DataFrame):
    _metadata = ["unit"]


class Tagged(np.ndarray):
    def __reduce__(self):
        return tagged, (np.asarray(self), self.tag)


def measured(unit="kg"):
    frame = Measured({"real": np.arange(ROWS, dtype=float), "text": [f"row {it}" for it in range(ROWS)]})
    object.__setattr__(frame, "unit", unit)
    return frame


def tagged(array=None, tag="raw"):
    made = (np.zeros(ROWS) if array is None else array).view(Tagged)
    made.tag = tag
    return made


def cell(column, value):
    return lambda it: it.iat.__setitem__((ROWS - 1, column), value)


def replace_twice(frame):
    """The second text may get the address that the first value had."""
    for text in ("x", "".join(["row ", "99999"])):
        frame.iat[ROWS - 1, 2] = text


CHANGES = [
    *((table, cell(at, it)) for at, it in enumerate([-1.0, "new", "new", pd.Timestamp(2000, 1, 1), "a", None])),
    (table, replace_twice),
    (table, lambda it: it.attrs.update(unit="kg")),
    (table, lambda it: setattr(it, "columns", it.columns.str.upper())),
    (table, lambda it: setattr(it, "index", it.index + 1)),
    (lambda: pd.DataFrame({"lists": [[it] for it in range(ROWS)]}), lambda it: it.iat[ROWS - 1, 0].append(1)),
    (lambda: pd.Series(np.zeros(ROWS)), lambda it: it.iat.__setitem__(-1, 1)),
    (lambda: np.zeros((ROWS, 4))[:, ::2], lambda it: it.__setitem__((-1, -1), 1)),
    (lambda: np.zeros((ROWS, 2), order="F"), lambda it: it.__setitem__((-1, -1), 1)),
    (measured, cell(0, -1.0)),
    (measured, lambda it: setattr(it, "unit", "g")),
    (lambda: measured({"real": ["kg"]}), lambda it: it.unit["real"].append("net")),
    (lambda: measured(SimpleNamespace(name="kg")), lambda it: setattr(it.unit, "name", "g")),
    (tagged, lambda it: it.__setitem__(-1, 1)),
    (tagged, lambda it: setattr(it, "tag", "clean")),
    (lambda: np.ma.masked_array(np.zeros(ROWS), mask=False), lambda it: it.mask.__setitem__(-1, True)),
    (lambda: Image.new("RGB", (200, 200)), lambda it: it.putpixel((199, 199), (1, 1, 1))),
]


def new_codec():
    return ValueCodec(lambda digests, new: {})


@pytest.mark.parametrize(("make", "change"), CHANGES, ids=range(len(CHANGES)))
def test_a_change_in_place_gives_the_cell_that_a_new_process_would(make, change):
    codec, value = new_codec(), make()

    def cells(codec):
        return codec.encoder().exact(value), codec.encoder().pickled({"held": value}, {"held": value})

    before = cells(codec)
    change(value)
    after = cells(codec)
    assert after == cells(new_codec()) and after[0] != before[0] and after[1] != before[1]


@pytest.mark.parametrize("make", [table, measured, tagged])
def test_an_unchanged_table_is_read_and_not_stored_again(monkeypatch, make):
    codec, frame = new_codec(), make()
    first = codec.encoder().pickled([frame, frame, 1], frame)
    monkeypatch.setattr(data_summaries, "summary", lambda value: pytest.fail("it was summed up again"))
    sizes, put = [], codec.blobs.put_chunks
    monkeypatch.setattr(codec.blobs, "put_chunks", lambda data: sizes.append(len(data)) or put(data))
    second = codec.encoder().pickled([frame, frame, 2], frame)
    one, other, number = codec.decode(second)
    assert first != second and sum(sizes) < 1000 and one is other and number == 2
    assert type(one) is type(frame) and pd.DataFrame(one).equals(pd.DataFrame(frame))


def test_a_subclass_keeps_the_aliases_of_its_attributes_and_its_class():
    class Local(pd.DataFrame):
        pass

    codec, shared = new_codec(), ["kg"]
    frame, inner, local, kind = codec.decode(
        codec.encoder().pickled([measured(shared), shared, Local(table()), Local], None)
    )
    assert frame.unit is inner and type(local) is kind


def test_an_array_of_objects_keeps_its_aliases():
    codec, shared = new_codec(), [1]
    (array := np.empty(ROWS, object)).fill(shared)
    found, inner = codec.decode(codec.encoder().pickled([array, shared], None))
    assert found[0] is inner
