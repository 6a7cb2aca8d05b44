"""What crosses into or out of the OS sandbox arrives as it left, and nothing else can be made from a message."""

import collections
import datetime as dt
import decimal
import json
import pathlib
import zoneinfo

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from forkpoint.integrations.os_sandbox import data

PARIS = zoneinfo.ZoneInfo("Europe/Paris")
DAYS = pd.date_range("2026-10-24", periods=3)
COLUMNS = {
    "whole": [1, 2, 3],
    "real": [1.5, np.nan, np.inf],
    "text": ["a", None, "\ud800"],
    "objects": pd.Series(["a", "b", "c"], dtype=object),
    "mixed": [[1], {"a": 2}, decimal.Decimal("1.10")],
    "nullable": pd.array([1, None, 3], dtype="Int8"),
    "flags": pd.array([True, None, False]),
    "string": pd.array(["a", None, "c"], dtype="string"),
    "days": DAYS,
    "zoned": DAYS.tz_localize(PARIS),
    "spans": DAYS - DAYS[0],
    "months": DAYS.to_period("M"),
    "kinds": pd.Categorical(["b", None, "a"], ["b", "a", "c"], ordered=True),
    "bins": pd.cut([1, 5, 9], 2),
    "ranges": pd.interval_range(0, 3),
}


def crossed(value):
    buffers = []
    return data.unpack(json.loads(json.dumps(data.pack(value, buffers))), [bytearray(it) for it in buffers])


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 1, -(2**9000), 1.5, float("inf"), "é\ud800", b"\0", bytearray(b"a"), 1j, range(1, 9, 2)],
        {(1, "a"): {2}, 3: frozenset([4]), "counts": collections.Counter("aab"), "path": pathlib.Path("a/b")},
        [dt.date(2026, 1, 2), dt.timedelta(1, 2, 3), dt.datetime(2026, 10, 25, 2, 30, tzinfo=PARIS, fold=1)],
        [dt.time(1, 2, tzinfo=dt.UTC), collections.namedtuple("Point", "x y")(1, 2), collections.OrderedDict(b=1, a=2)],
        [np.float32(1.5), np.str_("a"), np.bool_(True), np.datetime64("2026-01-02"), np.empty((0, 3))],
        [
            np.arange(6).reshape(2, 3).T,
            np.array([["a", None]]),
            np.array([(1, "a")], "i2,U3"),
            np.ma.array([1], mask=1),
        ],
        [pd.NA, pd.NaT, DAYS[0], DAYS.tz_localize(PARIS)[2], pd.Timedelta(1), pd.Period("2026Q1"), pd.Interval(1, 2)],
    ],
    ids=range(7),
)
def test_a_value_arrives_with_its_types(value):
    assert repr(crossed(value)) == repr(value)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).set_index(["kinds", "zoned"]),
        pd.DataFrame(COLUMNS).groupby("text").agg({"whole": ["sum", "max"]}),
        pd.DataFrame([[1, 2]] * 3, index=DAYS, columns=["twice", "twice"]),
        pd.DataFrame(index=["a"]),
        pd.DataFrame(COLUMNS).iloc[:0],
    ],
    ids=range(6),
)
def test_a_table_arrives_with_its_types_and_labels(frame):
    pd.testing.assert_frame_equal(crossed(frame), frame, check_exact=True)
    for _, column in frame.items():
        pd.testing.assert_series_equal(crossed(column), column, check_exact=True)


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA"])
def test_an_image_arrives_with_its_pixels(mode):
    image = Image.radial_gradient("L").convert("RGB").convert(mode)
    assert (found := crossed(image)).mode == mode and found.convert("RGBA").tobytes() == image.convert("RGBA").tobytes()


def test_what_is_not_data_is_named():
    loop = []
    loop.append(loop)
    for value, name in (
        ({"a": [len]}, "builtin_function"),
        (pd.Series([object()]), "object"),
        (loop, "contains itself"),
    ):
        with pytest.raises(data.UnfitError, match=name):
            data.pack(value, [])


@pytest.mark.parametrize(
    "packed",
    [
        ["array", "O", ["tuple", 1], ["bytes", 0]],
        ["pickle", ["bytes", 0]],
        ["image", "L", 10**5, 10**5, ["bytes", 0], None, None],
    ],
)
def test_a_forged_message_makes_no_object_from_bytes_and_no_huge_image(packed):
    with pytest.raises((ValueError, KeyError)):
        data.unpack(packed, [bytes(8)])
