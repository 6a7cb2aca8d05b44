import subprocess
import sys

import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver

from tests.support.product import ROOT, environment
from tests.support.stock_threads import Stock, in_threads


@pytest.fixture(scope="module")
def sources(product, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("source") / "état #1?.db")
    with (
        product.another_database("production") as address,
        in_threads(PostgresSaver).from_conn_string(address) as postgres,
        in_threads(SqliteSaver).from_conn_string(path) as sqlite,
    ):
        postgres.setup()
        yield {"postgres": (address, postgres), "sqlite": (path, sqlite)}


@pytest.fixture(scope="module")
def importer(product):
    command, pipe = [sys.executable, "-m", "tests.support.imports", product.data], subprocess.PIPE
    with subprocess.Popen(command, cwd=ROOT, env=environment(), stdin=pipe, stdout=pipe, text=True) as process:
        yield process


@pytest.fixture
def stock(product, importer, sources, request):
    return lambda shape, kind="sqlite": Stock(product, importer, *sources[kind], shape, f"{request.node.name} {shape}")
