"""A run uses the agent's caches as it would without Forkpoint. A fork sees them as they were, and leaves them alone."""

import sqlite3
from contextlib import closing

import caching
import pytest

from tests.support.product import replace

PEN = {"sku": "pen"}


def entries(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("select * from cache").fetchall()


def empty(path):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("delete from cache")


def quotes(run):
    return run.logs().count("ran quote")


@pytest.fixture
def cache(tmp_path):
    return str(tmp_path / "cache")


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ("twice", {}),
        ("twice", {"clears": True}),
        ("nested", {"is_async": True}),
        ("unrecorded", {}),
        ("sent", {}),
        ("tasks", {}),
    ],
)
def test_every_unedited_fork_ends_as_its_parent_whatever_the_cache_holds_now(case, cache, shape, settings):
    cold, warm = (case(f"caching.{shape}", PEN, cache=cache, **settings).wait("finished") for _ in range(2))
    assert cold.output == warm.output and set(cold.output["seen"]) == {6}
    for parent in (cold, warm):
        if parent is warm:
            empty(cache)
        before = entries(cache)
        for row in parent.checkpoints()[1:-1] or parent.checkpoints()[:1]:
            fork = parent.fork(row["number"], tools="reuse").wait("finished")
            assert (fork.output, quotes(fork)) == (parent.output, 0), row
        assert entries(cache) == before


def test_a_run_uses_the_cache_as_a_bare_one_does(case, cache, tmp_path, capsys):
    bare = caching.twice({"cache": str(tmp_path / "bare")})
    for _ in range(2):
        output, run = bare.invoke(PEN), case("caching.twice", PEN, cache=cache).wait("finished")
        assert (run.output, quotes(run)) == (output, capsys.readouterr().out.count("ran quote"))
    assert len(entries(cache)) == len(entries(tmp_path / "bare")) == 1


@pytest.mark.parametrize("shape", ["twice", "tasks"])
def test_an_edit_inside_a_cached_node_reaches_its_later_uses_and_no_other_run(case, cache, shape):
    parent = case(f"caching.{shape}", PEN, cache=cache).wait("finished")
    inside = parent.fork(parent.before("double"), replace("/price", 100)).wait("finished")
    body = {"edits": [replace("", 50)]}
    result = parent.product.ask("POST", f"{parent.path}/calls/{parent.calls()[0]['id']}/fork", body, 201)
    assert inside.output["seen"] == [200, 200]
    assert type(parent)(parent.product, result).wait("finished").output["seen"] == [100, 100]
    assert inside.fork(inside.checkpoints()[-2]["number"]).wait("finished").output["seen"] == [200, 200]
    assert case(f"caching.{shape}", PEN, cache=cache).wait("finished").output["seen"] == [6, 6]


def test_a_stub_stays_in_its_fork(case, cache):
    parent = case("caching.twice", PEN, cache=cache).wait("finished")
    fork = parent.fork(0, replace("/sku", "book"), by_tool={"quote": {"stub": 1000}}).wait("finished")
    assert fork.output["seen"] == [2000, 2000] and len(fork.calls()) == 1
    assert fork.logs("note") == "pricing did not run. Its cached result stands in."
    assert case("caching.twice", {"sku": "book"}, cache=cache).wait("finished").output["seen"] == [8, 8]


@pytest.mark.parametrize("is_global", [True, False])
def test_a_models_cache_is_rewound_too(case, product, tmp_path, is_global):
    file = tmp_path / "reply"
    cold, warm = (case("caching.models", cache=str(file), is_global=is_global).wait("finished") for _ in range(2))
    reply = file.read_text()
    assert cold.output == warm.output == {"seen": [reply, reply]}
    assert [call["input_tokens"] for run in (cold, warm) for call in run.calls()] == [5, None, None, None]

    first, second = cold.fork(1).wait("finished").output["seen"]
    assert first == second != reply == file.read_text()
    edited = product.ask("POST", f"{cold.path}/calls/{cold.calls()[0]['id']}/fork", {"edits": [replace("", "no")]}, 201)
    assert type(cold)(product, edited).wait("finished").output["seen"] == ["no", "no"]

    file.unlink()
    for fork in (warm.fork(1), cold.fork(cold.before("second"))):
        assert fork.wait("finished").output == cold.output and "ran model" not in fork.logs()
    assert not file.exists()
