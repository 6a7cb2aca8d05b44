"""NumPy's and pandas' values, taken apart into simpler data and put together again. It imports them only for that."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from typing import Any

from forkpoint.values.data_summaries import is_a


def parts_of(value: Any) -> tuple[Any, ...] | None:
    """A tag of `BUILDERS`, and the arguments for that."""
    if is_a(value, "numpy", "generic"):
        return "scalar", _numpy().asarray(value)
    if is_a(value, "numpy", "ndarray"):
        return _array_parts(value)
    return _pandas_parts(sys.modules["pandas"], value) if "pandas" in sys.modules else None


def _array_parts(array: Any) -> tuple[Any, ...] | None:
    if is_a(array, "numpy.ma", "MaskedArray"):
        return "masked array", array.data, _numpy().ma.getmaskarray(array)
    if array.dtype == object:
        return "objects", array.shape, *array.flat
    if array.dtype.hasobject:
        return None
    return "array", array.dtype.descr if array.dtype.names else array.dtype.str, array.shape, array.tobytes()


def _pandas_parts(pandas: Any, value: Any) -> tuple[Any, ...] | None:
    if value is pandas.NA or value is pandas.NaT:
        return "missing", value is pandas.NA
    if isinstance(value, pandas.DataFrame):
        return "DataFrame", value.index, value.columns, *(_values(column) for _, column in value.items())
    if isinstance(value, pandas.Series):
        return "Series", _values(value), value.index, value.name
    if isinstance(value, pandas.RangeIndex):
        return "RangeIndex", range(value.start, value.stop, value.step), value.name
    if isinstance(value, pandas.MultiIndex):
        return "MultiIndex", list(value.levels), list(value.codes), list(value.names)
    if isinstance(value, pandas.Index):
        is_regular = isinstance(value, (pandas.DatetimeIndex, pandas.TimedeltaIndex))
        return "Index", _values(value), value.name, value.freqstr if is_regular else None
    if isinstance(value, pandas.Timestamp):
        return "Timestamp", value.to_datetime64(), value.tz
    if isinstance(value, pandas.Timedelta):
        return "Timedelta", value.to_timedelta64()
    if isinstance(value, pandas.Period):
        return "Period", value.ordinal, value.freqstr
    if isinstance(value, pandas.Interval):
        return "Interval", value.left, value.right, value.closed
    return _column_parts(pandas, value) if isinstance(value, pandas.api.extensions.ExtensionArray) else None


def _column_parts(pandas: Any, column: Any) -> tuple[Any, ...] | None:
    kind = column.dtype
    if isinstance(kind, pandas.CategoricalDtype):
        return "categories", column.codes, column.categories, column.ordered
    if isinstance(kind, pandas.DatetimeTZDtype):
        return "zoned times", column.tz_convert(None).to_numpy(), kind.tz
    items = [None if is_missing else it for it, is_missing in zip(column.tolist(), column.isna(), strict=True)]
    return "column", str(kind), items


def _values(labelled: Any) -> Any:
    return labelled.to_numpy() if isinstance(labelled.dtype, _numpy().dtype) else labelled.array


def _numpy() -> Any:
    return importlib.import_module("numpy")


def _pandas() -> Any:
    return importlib.import_module("pandas")


def _array(kind: Any, shape: tuple[int, ...], data: bytes) -> Any:
    """NumPy refuses to read objects from bytes, which would be addresses."""
    return _numpy().frombuffer(data, _numpy().lib.format.descr_to_dtype(kind)).reshape(shape).copy()


def _objects(shape: tuple[int, ...], *items: Any) -> Any:
    return _numpy().fromiter(items, object, len(items)).reshape(shape)


def _series(values: Any, index: Any = None, name: Any = None) -> Any:
    return _pandas().Series(values, index, dtype=values.dtype, name=name)


def _frame(index: Any, names: Any, *columns: Any) -> Any:
    frame = _pandas().DataFrame(dict(enumerate(map(_series, columns))), index=None if columns else index)
    return frame.set_axis(index, axis=0).set_axis(names, axis=1)


def _index(values: Any, name: Any, frequency: str | None) -> Any:
    index = _pandas().Index(values, dtype=values.dtype, name=name, tupleize_cols=False)
    return type(index)(index, freq=frequency) if frequency else index


def _timestamp(moment: Any, zone: Any) -> Any:
    return _pandas().Timestamp(moment).tz_localize("UTC").tz_convert(zone) if zone else _pandas().Timestamp(moment)


BUILDERS: dict[str, Callable[..., Any]] = {
    "scalar": lambda array: array[()],
    "array": _array,
    "objects": _objects,
    "masked array": lambda data, mask: _numpy().ma.array(data, mask=mask),
    "missing": lambda is_general: _pandas().NA if is_general else _pandas().NaT,
    "DataFrame": _frame,
    "Series": _series,
    "RangeIndex": lambda numbers, name: _pandas().RangeIndex(numbers, name=name),
    "MultiIndex": lambda levels, codes, names: _pandas().MultiIndex(levels, codes, names=names),
    "Index": _index,
    "Timestamp": _timestamp,
    "Timedelta": lambda span: _pandas().Timedelta(span),
    "Period": lambda ordinal, frequency: _pandas().Period(ordinal=ordinal, freq=frequency),
    "Interval": lambda left, right, closed: _pandas().Interval(left, right, closed),
    "categories": lambda codes, names, is_ordered: _pandas().Categorical.from_codes(codes, names, is_ordered),
    "zoned times": lambda moments, zone: _pandas().DatetimeIndex(moments).tz_localize("UTC").tz_convert(zone).array,
    "column": lambda kind, items: _pandas().array(items, dtype=kind),
}
