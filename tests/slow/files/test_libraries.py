"""Libraries that reach files in ways of their own use a fork's files."""

import pytest

from tests.support import filing
from tests.support.environments import environment_with
from tests.support.filing import bare, exactly, start
from tests.support.product import replace

STEPS = {
    "parquet": """
import pandas as pd
old = list(pd.read_parquet("a.parquet").x) if os.path.exists("a.parquet") else []
pd.DataFrame({"x": [*old, word]}).to_parquet("a.parquet")
see(list(pd.read_parquet("a.parquet").x))
""",
    "partitions": """
import pandas as pd
pd.DataFrame({"x": [word], "part": [len(word)]}).to_parquet("parts", partition_cols=["part"])
see(sorted(pd.read_parquet("parts").x))
""",
    "pyarrow": """
import pyarrow as pa, pyarrow.parquet as pq
old = pq.read_table("a.parquet")["x"].to_pylist() if os.path.exists("a.parquet") else []
pq.write_table(pa.table({"x": [*old, word]}), where=Path("a.parquet"))
see(pq.read_table("a.parquet")["x"].to_pylist())
""",
    "polars": """
import polars as pl
old = pl.read_csv("a.csv")["x"].to_list() if os.path.exists("a.csv") else []
pl.DataFrame({"x": [*old, word]}).write_csv("a.csv")
pl.scan_csv("a.csv").sink_parquet(path="a.parquet")
see(pl.read_parquet("a.parquet")["x"].to_list())
""",
    "duckdb": """
import duckdb
with duckdb.connect("a.duckdb") as database:
    database.execute("create table if not exists t (x text)").execute("insert into t values (?)", [word])
with duckdb.connect(database="a.duckdb", read_only=True) as database:
    see([it for it, in database.sql("from t").fetchall()])
see(len(duckdb.connect(":memory:").sql("select 1").fetchall()))
""",
    "h5py": """
import h5py
with h5py.File("a.h5", "a") as file: file[f"{len(file)} {word}"] = [1]
with h5py.File("a.h5") as file: see(list(file))
""",
    "numpy": """
import numpy as np
np.savetxt("n.txt", [len(os.listdir())]); np.save("n", [ord(word[0])]); np.array([ord(word[0])]).tofile("n.bin")
see([np.loadtxt("n.txt").tolist(), np.load("n.npy").tolist(), np.fromfile("n.bin", int).tolist()])
""",
    "gzip": """
import gzip
with gzip.open("a.gz", "at") as file: file.write(word)
see(gzip.open("a.gz", "rt").read())
""",
    "sqlalchemy": """
import logging, sqlalchemy
logger = logging.Logger("own"); logger.addHandler(logging.FileHandler("own.log")); logger.error(word)
with sqlalchemy.create_engine("sqlite:///a.db").begin() as connection:
    connection.exec_driver_sql("create table if not exists t (x)")
    connection.exec_driver_sql("insert into t values (?)", (word,))
see([look(), sql("a.db", "select * from t")])
""",
}


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libraries")
    environment_with(folder / "python", "langgraph", "pandas", "pyarrow", "sqlalchemy", "polars", "duckdb", "h5py")
    with filing.served(folder, f"--python={folder}/python/bin/python") as running:
        running.python = folder / "python/bin/python"
        yield running


@pytest.mark.parametrize("name", STEPS)
def test_a_fork_sees_what_the_bare_code_would(product, tmp_path, name):
    step = STEPS[name]
    run = start(product, step, step).wait("finished")
    before = exactly(run.folder)
    seen = [it for word in ("one", "two") for it in bare(tmp_path, step, word=word, python=product.python)]
    assert run.fork(run.before("step1"), replace("/word", "two")).wait("finished").output["seen"] == seen
    assert exactly(run.folder) == before
