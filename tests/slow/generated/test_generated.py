"""Generated agents are recorded and forked, with the bare library as the oracle."""

import os

import pytest
from generated import middleware

from tests.support import oracle

# As in GENERATED_SEEDS=0-1999.
FIRST, LAST = map(int, os.environ.get("GENERATED_SEEDS", "0-11").split("-"))


@pytest.mark.filterwarnings("ignore:Pydantic serializer", "ignore:.* is in beta")
@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_a_recorded_run_and_every_unedited_fork_end_as_the_bare_run(product, tmp_path, seed):
    _, forked, checkpoints = oracle.check(product, seed, tmp_path)
    assert forked == checkpoints > 1


def test_every_stock_middleware_takes_part():
    base = middleware.stock.AgentMiddleware
    stock = {it for it in vars(middleware.stock).values() if isinstance(it, type) and issubclass(it, base)}
    assert stock - {base} == set(middleware.MAKERS)
