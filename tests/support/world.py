"""Fixtures for the tests of requests, commands and other effects."""

import pytest

from tests.support.shop import Shop


@pytest.fixture
def shop():
    with Shop() as running:
        yield running


@pytest.fixture
def script(case, shop, product):
    """Starts a graph with a node for each piece of code: see `script` in tests/agents/world.py."""

    def start(*code, value=None, options=None, **settings):
        given = {"code": code, "value": value}
        return case("world.script", given, options, url=shop.url, steps=len(code), **settings)

    yield start
    product.sql("delete from runs_allowedtool where agent = 'case' and strpos(tool, ' ') > 0")  # the server is shared


def seen(run):
    return run.wait("finished").output["seen"]


def fates(run, *kinds):
    return [(it["name"], it["source"]) for it in run.calls() if it["kind"] in kinds]


def whole(run, nth=0):
    return run.product.ask("GET", f"{run.path}/calls/{run.calls()[nth]['id']}")


def with_result(run, nth, *edits, expect=201, **options):
    path = f"{run.path}/calls/{run.calls()[nth]['id']}/fork"
    answer = run.product.ask("POST", path, {"edits": edits, **options}, expect)
    return type(run)(run.product, answer) if expect == 201 else answer["detail"]
