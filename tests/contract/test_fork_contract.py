"""Every checkpoint of every shape, of both styles, is forked twice: as it is, and with an edit."""

import agent_shapes
import graph_shapes
import pytest

from tests.support.fork_contract import SHAPES, check


@pytest.mark.parametrize(("agent", "shape"), SHAPES, ids=[name for _, name in SHAPES])
def test_every_checkpoint_forks_exactly(product, agent, shape):
    check(product, agent, shape)


def test_there_are_enough_shapes_of_both_styles():
    assert len(graph_shapes.SHAPES) >= 15 and len(agent_shapes.SHAPES) >= 10
