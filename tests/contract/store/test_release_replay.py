"""The model calls that 0.1.0 recorded, which name fewer settings than today's, are still found."""

import gzip
import json

import psycopg

from tests.releases.keep import HERE, named
from tests.support.product import Product


def test_a_strict_replay_calls_no_model(product, tmp_path):
    with product.another_database("replayed_release") as database:
        with psycopg.connect(database) as connection:
            connection.execute(json.loads(gzip.decompress((HERE / "0.1.0.json.gz").read_bytes()))["sql"])
        with Product(HERE, data=tmp_path / "data", env={"FORKPOINT_DATABASE_URL": database}) as opened:
            for name, count in (("first", 1), ("coder", 3)):
                replay = named(opened, name).fork(0, models="strict", tools="strict").rest()
                assert [call["source"] for call in replay.calls() if call["kind"] == "model"] == ["recorded"] * count
