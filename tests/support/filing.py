"""A server whose working folder is the tests' own, and runs that use files there."""

import contextlib
import itertools
import json
import shutil
import subprocess
import sys

from tests.support.files import write
from tests.support.product import AGENTS, API_KEY, Product

_NUMBERS = itertools.count()
SALES = "region,amount\nNorth,3\nSouth,5\nNorth,4\n"
ON_IMPORT = """
    import sqlite3
    from filing import chain

    log = open("import.log", "w")
    log.write("imported\\n")
    database = sqlite3.connect("import.db", check_same_thread=False)
    database.execute("pragma journal_mode = wal")
    database.execute("create table if not exists words (word)")
    STEP = '''
    log.write(word + "\\\\n")
    with database: database.execute("insert into words values (?)", [word])
    log.flush()
    see([open("import.log").read(), [it for it, in database.execute("select word from words")]])
    '''
    graph = chain(STEP, STEP, log=log, database=database)
"""


@contextlib.contextmanager
def served(folder, *options):
    project = folder / "project"
    graphs = {"filing": "./filing.py:make", "analyst": "./analyst.py:make", "on-import": "./on_import.py:graph"}
    write(project, {"langgraph.json": json.dumps({"graphs": graphs}), "on_import.py": ON_IMPORT, "sales.csv": SALES})
    for name in ("filing.py", "fakes.py", "agent_shapes.py", "analyst.py"):
        shutil.copy(AGENTS / name, project)
    (folder / "temporary").mkdir()
    env = {"SERVICE_API_KEY": API_KEY, "MPLBACKEND": "Agg", "TMPDIR": folder / "temporary"}
    with Product(project, *options, data=folder / "data", env=env) as product:
        product.project = project
        yield product
    assert "Traceback" not in product.printed, product.printed
    assert list(folder.glob("temporary/forkpoint-files-*")) == []


def start(product, *steps, files=None, word="one", **options):
    """The run has a `folder` of its own, which starts with these files."""
    folder = product.project / f"run{next(_NUMBERS)}"
    folder.mkdir()
    write(folder, files or {})
    run = product.start("filing", {"word": word}, config={"folder": folder.name, "steps": steps}, **options)
    run.folder = folder
    return run


def bare(folder, *steps, files=None, word="one", python=sys.executable):
    """What the same graph sees without Forkpoint."""
    folder.mkdir(exist_ok=True)
    write(folder, files or {})
    code = f"import filing, json; print(json.dumps(filing.chain(*{steps!r}).invoke({{'word': {word!r}}})['seen']))"
    env = {"PYTHONPATH": str(AGENTS)}
    return json.loads(subprocess.check_output([python, "-c", code], cwd=folder, env=env))


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def exactly(folder):
    """Any write under the folder changes this."""
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_ctime_ns) for path in folder.rglob("*")}


def listed(run, number=None):
    """By the name within the run's own folder."""
    number = run.checkpoints()[-1]["number"] if number is None else number
    items = run.product.items(f"{run.path}/checkpoints/{number}/files")
    return {it["path"].partition("/")[2] if it["path"].startswith("run") else it["path"]: it for it in items}


def download(run, name, number=None, **query):
    number = run.checkpoints()[-1]["number"] if number is None else number
    path = listed(run, number)[name]["path"]
    return run.product.client.get(f"{run.path}/checkpoints/{number}/file", params={"path": path, **query})
