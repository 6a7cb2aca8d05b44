"""Every shape, of both styles, is forked at the checkpoints that tests/contract leaves out."""

import pytest

from tests.support.fork_contract import SHAPES, check, is_sampled


@pytest.mark.parametrize(("agent", "shape"), SHAPES, ids=[name for _, name in SHAPES])
def test_the_other_checkpoints_fork_exactly(product, agent, shape):
    check(product, agent, shape, lambda number: not is_sampled(number))
