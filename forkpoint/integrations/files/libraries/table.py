"""Which argument of which function is a path, and what the function does with it."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from forkpoint.integrations.files.libraries import chroma, duckdb_sql, lance, path_uses
from forkpoint.integrations.files.libraries.path_uses import Use
from forkpoint.integrations.patches import Patches

Choice = Callable[[tuple[Any, ...], dict[str, Any]], Use]  # takes the arguments after the path, and the keywords
Row = tuple[str, int, str, Choice]  # the functions, the path's position, the keywords that it may have, and its use
_POLARS_FORMATS = ("avro", "csv", "ipc", "ipc_stream", "json", "ndjson", "parquet")
_DBM_FILES = (".db", ".dir", ".pag")


def _reads(args: tuple[Any, ...], options: dict[str, Any]) -> Use:
    return path_uses.reading


def _writes(args: tuple[Any, ...], options: dict[str, Any]) -> Use:
    return path_uses.filling if options.get("partition_cols") or options.get("partition_by") else path_uses.writing


def _saves(args: tuple[Any, ...], options: dict[str, Any]) -> Use:
    return path_uses.writing


def _fills(args: tuple[Any, ...], options: dict[str, Any]) -> Use:
    return path_uses.filling


def _by_mode(keyword: str, suffixes: tuple[str, ...] = ()) -> Choice:
    def choose(args: tuple[Any, ...], options: dict[str, Any]) -> Use:
        mode = str(options.get(keyword, args[0] if args else "r"))
        is_read = mode.startswith("r") and "+" not in mode
        if is_read and not suffixes:
            return path_uses.reading
        return functools.partial(path_uses.read_only if is_read else path_uses.kept_open, suffixes=suffixes)

    return choose


def _connects(args: tuple[Any, ...], options: dict[str, Any]) -> Use:
    return duckdb_sql.attaching(is_read=bool(options.get("read_only", args and args[0])))


def _polars(*verbs: str) -> str:
    return " ".join(f"{verb}_{it}" for verb in verbs for it in _POLARS_FORMATS)


def _of(owner: str, names: str) -> str:
    return " ".join(f"{owner}.{it}" for it in names.split())


_DUCKDB_READERS = "read_csv from_csv_auto read_json read_parquet from_parquet"
_DUCKDB_SOURCE = "path_or_buffer file_glob file_globs name"
_ROWS: dict[str, list[Row]] = {
    "polars": [
        (_polars("DataFrame.write"), 1, "file", _writes),
        (_polars("LazyFrame.sink"), 1, "path", _writes),
        (_polars("read", "scan"), 0, "source", _reads),
    ],
    "pandas.io.parquet": [("PyArrowImpl.write", 2, "path", _writes), ("PyArrowImpl.read", 1, "path", _reads)],
    "pyarrow": [
        ("input_stream", 0, "source", _reads),
        ("output_stream", 0, "source", _writes),
        ("memory_map", 0, "path", _by_mode("mode")),
    ],
    "pyarrow.csv": [("write_csv", 1, "output_file", _writes), ("read_csv open_csv", 0, "input_file", _reads)],
    "pyarrow.json": [("read_json open_json", 0, "input_file", _reads)],
    "pyarrow.dataset": [("write_dataset", 1, "base_dir", _fills), ("dataset", 0, "source", _reads)],
    "pyarrow.feather": [("write_feather", 1, "dest", _writes), ("read_table read_feather", 0, "source", _reads)],
    "pyarrow.ipc": [
        ("RecordBatchFileWriter.__init__ RecordBatchStreamWriter.__init__", 1, "sink", _writes),
        ("RecordBatchFileReader.__init__ RecordBatchStreamReader.__init__", 1, "source", _reads),
    ],
    "pyarrow.orc": [("ORCWriter.__init__", 1, "where", _writes), ("ORCFile.__init__", 1, "source", _reads)],
    "pyarrow.parquet": [
        ("write_table ParquetWriter.__init__", 1, "where", _writes),
        ("read_table read_pandas read_schema read_metadata", 0, "source where", _reads),
        ("ParquetFile.__init__ ParquetDataset.__init__", 1, "source path_or_paths", _reads),
    ],
    "duckdb": [
        ("connect", 0, "database", _connects),
        (_DUCKDB_READERS, 0, _DUCKDB_SOURCE, _reads),
        (_of("DuckDBPyConnection", _DUCKDB_READERS), 1, _DUCKDB_SOURCE, _reads),
        ("write_csv", 1, "filename", _saves),
        (_of("DuckDBPyRelation", "to_csv write_csv to_parquet write_parquet"), 1, "file_name", _saves),
    ],
    "h5py": [("File.__init__", 1, "name", _by_mode("mode"))],
    "tables": [("File.__init__", 1, "filename", _by_mode("mode"))],
    "dbm.gnu": [("open", 0, "", _by_mode(""))],
    "dbm.ndbm": [("open", 0, "", _by_mode("", _DBM_FILES))],
    "faiss": [("write_index write_index_binary", 1, "", _writes), ("read_index read_index_binary", 0, "", _reads)],
    "cv2": [("imwrite", 0, "filename", _writes), ("imread", 0, "filename", _reads)],
    "torch": [("save", 1, "f", _writes)],
}


def patch(patches: Patches) -> None:
    for module, rows in _ROWS.items():
        patches.after_import(module, functools.partial(_hook, patches, rows))
    for module in ("dbm.gnu", "dbm.ndbm"):
        patches.after_import(module, lambda it: patches.wrap(it, "open", _with_text_path))
    for library in (chroma, duckdb_sql, lance):
        library.patch(patches)


def _hook(patches: Patches, rows: list[Row], module: Any) -> None:
    """What this version of the library lacks is left out."""
    for names, position, keywords, choose in rows:
        for inside, _, name in (it.rpartition(".") for it in names.split()):
            if (owner := getattr(module, inside, None) if inside else module) and hasattr(owner, name):
                patches.wrap(owner, name, functools.partial(_redirected, position, keywords.split(), choose))


def _redirected(position: int, keywords: list[str], choose: Choice, plain: Any) -> Any:
    def redirected(*args: Any, **kwargs: Any) -> Any:
        if kwargs.get("filesystem"):
            return plain(*args, **kwargs)
        use = choose(args[position + 1 :], kwargs)
        with ExitStack() as stack:
            if len(args) > position:
                args = (*args[:position], path_uses.replaced(stack, args[position], use), *args[position + 1 :])
            kwargs |= {it: path_uses.replaced(stack, kwargs[it], use) for it in keywords if it in kwargs}
            return plain(*args, **kwargs)

    return redirected


def _with_text_path(plain: Any) -> Any:
    """dbm takes bytes as a path too. For the others they are the content."""
    return lambda path, *args: plain(os.fsdecode(path) if isinstance(path, bytes) else path, *args)
