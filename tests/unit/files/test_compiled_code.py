"""Where DuckDB's SQL has paths, and which numbers the barrier's system calls have."""

import pyseccomp
import pytest

from forkpoint.integrations.files.barrier import system_calls
from forkpoint.integrations.files.libraries import sql_paths

SQL = {
    "COPY (SELECT 'é' FROM 'a.csv') TO 'it''s' (HEADER)": [("read", "a.csv"), ("write", "it's")],
    "copy t (x) from 'in' (delimiter ','); copy t to $out": [("read", "in"), ("write", "out")],
    "copy from database a to b": [],
    "select ?, x from read_csv([?, 'b'], delim = ',', names = ['c']) where y = ?": [("read", 1), ("read", "b")],
    """from a.csv, "b.json" b join 'c.parquet' using (x) where x in ('d.csv', 'e.csv')""": [
        ("read", "a.csv"),
        ("read", "b.json"),
        ("read", "c.parquet"),
    ],
    "select 'a.csv', x is distinct from 'a.csv', 'b.csv' from t -- from 'c.csv'": [],
    "select $$ from 'a.csv' $$ /* from 'b.csv' */ from read_csv('folder/' || 'c.csv')": [],
    "insert into t values ('copy t to ''a.csv''', 'b.csv')": [],
    "attach if not exists 'a.db' as a; attach 'b.db' (read_only)": [("attach", "a.db"), ("attach to read", "b.db")],
    "attach 'dbname=shop' as shop (type postgres); attach 'postgres:dbname=shop'": [],
    "export database 'out' (format parquet); import database 'in'": [("write", "out"), ("read", "in")],
    "export database shop to 'out'": [("write", "out")],
}


@pytest.mark.parametrize("sql", SQL)
def test_only_the_paths_in_sql_are_found(sql):
    assert [(it.verb, it.text or it.parameter) for it in sql_paths.paths_in(sql)] == SQL[sql]


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_the_system_calls_have_libseccomps_numbers(machine):
    architecture = getattr(pyseccomp.Arch, machine.upper())
    for name, call in system_calls.CALLS.items():
        number = pyseccomp.resolve_syscall(architecture, name)
        assert getattr(call, machine) == (number if number >= 0 else None), name
