"""Libraries that reach files in ways of their own use a fork's files."""

import shutil
import subprocess

import pytest

from tests.support import filing
from tests.support.environments import environment_with
from tests.support.files import write
from tests.support.filing import bare, exactly, start
from tests.support.product import AGENTS, FORKPOINT, Product, Run, environment, replace, until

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
    "duckdb's sql": """
import duckdb, pandas as pd
frame = pd.DataFrame({"x": [word]})
old = "select * from 'a.csv' union all " if os.path.exists("a.csv") else ""
duckdb.sql(f"create or replace table t as {old} from frame; copy t to 'a.csv' (header)")
duckdb.execute("copy (from t) to ? (format parquet)", [f"{word}.parquet"])
duckdb.sql("copy (select x, length(x) n from t) to 'parts' (format csv, partition_by n, overwrite)")
see([duckdb.sql(f"select x from {it} order by x").fetchall() == duckdb.sql("from t order by x").fetchall() for it in (
    "read_csv('a.csv', header = true)", "a.csv", "'parts/**/*.csv'", f"read_parquet(['{word}.parquet'])"
)])
see([it for it, in duckdb.execute("from read_parquet($files) order by x", {"files": "*.parquet"}).fetchall()])
see(duckdb.sql("select 'a.csv', x is distinct from 'a.csv' from t").fetchall()[0][0])
""",
    "duckdb's other databases": """
import duckdb
with duckdb.connect() as database:
    database.execute("attach 'b.duckdb'; use b; create table if not exists t (x text)")
    database.execute("insert into t values (?)", [word]).execute("export database 'dump'")
with duckdb.connect() as database:
    database.execute("import database 'dump'; attach 'b.duckdb' as other (read_only)")
    see([it for it, in database.sql("from t union all from other.t").fetchall()])
""",
    "duckdb's relations": """
import duckdb, pandas as pd
def save():
    frame = pd.DataFrame({"x": [*(duckdb.read_csv("a.csv").df().x if os.path.exists("a.csv") else []), word]})
    duckdb.connect().sql("from frame").to_csv("a.csv", header=True)
    duckdb.sql("from frame").write_parquet(file_name="a.parquet")
save()
see(list(duckdb.connect().read_parquet("a.parquet").df().x))
""",
    "pyarrow's other formats": """
import pyarrow as pa, pyarrow.csv, pyarrow.dataset, pyarrow.feather, pyarrow.parquet as pq
old = pa.feather.read_table("a.feather")["x"].to_pylist() if os.path.exists("a.feather") else []
table = pa.table({"x": [*old, word]})
pa.feather.write_feather(table, "a.feather"); pa.csv.write_csv(table, "a.csv"); pq.write_to_dataset(table, "deep/parts")
with pq.ParquetWriter("a.parquet", table.schema) as file: file.write_table(table)
with pa.ipc.new_file("a.arrow", table.schema) as file: file.write_table(table)
found = [pa.csv.read_csv("a.csv"), pa.dataset.dataset("deep/parts").to_table(), pq.ParquetFile("a.parquet").read()]
see([sorted(it["x"].to_pylist()) for it in (*found, pa.ipc.open_file("a.arrow").read_all())])
""",
    "pytables": """
import pandas as pd
pd.DataFrame({"x": [word]}).to_hdf("a.h5", key="t", append=True, format="table")
see(list(pd.read_hdf("a.h5", "t").x))
""",
    "faiss": """
import faiss, numpy as np
index = faiss.read_index("a.faiss") if os.path.exists("a.faiss") else faiss.IndexFlatL2(1)
index.add(np.array([[ord(word[0])]], "float32")); faiss.write_index(index, "a.faiss")
see(faiss.read_index("a.faiss").reconstruct_n().tolist())
""",
    "opencv": """
import cv2, numpy as np
old = cv2.imread("a.png", 0).tolist() if os.path.exists("a.png") else []
see([cv2.imwrite("a.png", np.array([*old, [ord(word[0])]], "uint8")), cv2.imread("a.png", 0).tolist()])
""",
    "chroma": """
import chromadb
words = chromadb.PersistentClient("deep/store", chromadb.Settings(anonymized_telemetry=False))
words = words.get_or_create_collection("words", embedding_function=None)
words.add([f"{words.count()} {word}"], [[words.count(), 1.0]])
see(words.query([[0.0, 1.0]])["ids"])
""",
    "lancedb": """
import lancedb
database = lancedb.connect("deep/store")
if os.path.exists("deep/store/t.lance"): database.open_table("t").add([{"x": word}])
else: database.create_table("t", [{"x": word}])
see(database.open_table("t").to_arrow()["x"].to_pylist())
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
    "shelve": """
import shelve
with shelve.open("shelf") as shelf: shelf[f"{len(shelf)} {word}"] = 1
with shelve.open("shelf", "r") as shelf: see(sorted(shelf))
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


# Each opens a store on import, and has `add(word)` and `found()`.
STORES = {
    "chroma": """
import chromadb
from langchain_chroma import Chroma
from langchain_core.embeddings import DeterministicFakeEmbedding
settings = chromadb.Settings(anonymized_telemetry=False, is_persistent=True)
store = Chroma("words", DeterministicFakeEmbedding(size=4), str(HERE / "chroma"), client_settings=settings)
add = lambda word: store.add_texts([word])
found = lambda: sorted(it.page_content for it in store.similarity_search("any", 100))
""",
    "lance": """
import lancedb, pyarrow as pa
table = lancedb.connect(HERE / "lance").create_table("t", schema=pa.schema({"x": pa.string()}), exist_ok=True)
add = lambda word: table.add([{"x": word}])
found = lambda: sorted(table.search().limit(100).to_arrow()["x"].to_pylist())
""",
}
AROUND_A_STORE = """
from pathlib import Path
from filing import chain
from langchain_core.tools import tool
HERE = Path(__file__).parent
{}
found()
@tool
def remember(word: str) -> str:
    "Adds it."
    add(word)
    return "done"
steps = "add(word); see(found())", "remember.invoke('tool')", "see(found())"
graph = chain(*steps, add=add, found=found, remember=remember)
"""
RECORDED = ("parquet", "duckdb", "duckdb's other databases", "faiss", "h5py", "chroma", "lancedb")
PROGRAM = """
from filing import chain
graph = chain(*{!r})
if __name__ == "__main__":
    for word in ("one", "later"):
        graph.invoke({{"word": word}})
"""
MANIFEST = '{"graphs": {"agent": "./agent.py:graph"}}'
LIBRARIES = (
    "pandas pyarrow sqlalchemy polars duckdb h5py tables faiss-cpu opencv-python-headless langchain-chroma lancedb"
)


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    environment_with(folder := tmp_path_factory.mktemp("python"), "langgraph", *LIBRARIES.split())
    return folder / "bin/python"


@pytest.fixture(scope="module")
def product(tmp_path_factory, python):
    with filing.served(tmp_path_factory.mktemp("libraries"), f"--python={python}") as running:
        running.python = python
        yield running


@pytest.mark.parametrize("name", STEPS)
def test_a_fork_sees_what_the_bare_code_would(product, tmp_path, name):
    step = STEPS[name]
    run = start(product, step, step).wait("finished")
    before = exactly(run.folder)
    seen = [it for word in ("one", "two") for it in bare(tmp_path, step, word=word, python=product.python)]
    assert run.fork(run.before("step1"), replace("/word", "two")).wait("finished").output["seen"] == seen
    assert exactly(run.folder) == before


@pytest.fixture(scope="module")
def recorded(product, python):
    """The first of a program's two runs, and its folder."""
    folder = product.project.with_name("program")
    write(folder, {"program.py": PROGRAM.format([STEPS[it] for it in RECORDED] * 2)})
    for it in ("filing.py", "fakes.py"):
        shutil.copy(AGENTS / it, folder)
    command = [*FORKPOINT, "record", f"--data={product.data}", "--", python, "program.py"]
    done = subprocess.run(command, cwd=folder, env=environment(), capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    query = "select id::text from runs_run where recorded is not null and status = 'finished' order by created_at"
    keys = until(lambda: len(found := product.sql(query)) == 2 and found, "both runs")
    return Run(product, {"id": keys[0][0]}).read(), folder


def test_a_fork_of_a_programs_run_has_the_files_of_its_checkpoint(recorded, python, tmp_path):
    (run, folder), steps = recorded, [STEPS[it] for it in RECORDED] * 2
    assert run.output["seen"] == bare(tmp_path, *steps, python=python) and run["warnings"] == []
    before = exactly(folder)
    fork = run.fork(run.before(f"step{len(RECORDED)}")).wait("finished")
    assert fork.output["seen"] == run.output["seen"] and exactly(folder) == before


@pytest.mark.parametrize("name", STORES)
def test_a_store_that_is_opened_on_import(python, tmp_path, name):
    project = tmp_path / "project"
    write(project, {"agent.py": AROUND_A_STORE.format(STORES[name]), "langgraph.json": MANIFEST})
    for it in ("filing.py", "fakes.py"):
        shutil.copy(AGENTS / it, project)
    with Product(project, f"--python={python}", data=tmp_path / "data") as product:
        run = product.finished("agent", {"word": "one"})
        assert run.output["seen"] == [["one"], ["one", "tool"]]
        product.finished("agent", {"word": "later"})

        for step in ("step1", "step2"):  # the tool is reused, or had run already
            fork = run.fork(run.before(step)).wait("finished")
            assert fork.output["seen"] == run.output["seen"] and fork["warnings"] == []

        fork = run.fork(run.before("step0"), replace("/word", "two")).wait("waiting")
        assert "different in this fork" in fork.questions()[0]["description"]
        assert fork.decide("approve").wait("finished").output["seen"] == [["two"], ["tool", "two"]]
        assert fork.fork(fork.before("step2")).wait("finished").output["seen"][1] == ["tool", "two"]
    code = "import agent; print(*agent.found())"
    assert subprocess.check_output([python, "-c", code], cwd=project, text=True) == "later one tool tool\n"
