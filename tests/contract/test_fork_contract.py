"""Every shape, of both styles, is forked at a third of its checkpoints. tests/slow/shapes forks the others."""

import agent_shapes
import graph_shapes
import pytest

from tests.support.fork_contract import SHAPES, check, is_sampled


@pytest.mark.parametrize(("agent", "shape"), SHAPES, ids=[name for _, name in SHAPES])
def test_every_third_checkpoint_forks_exactly(product, agent, shape):
    check(product, agent, shape, is_sampled)


def test_there_are_enough_shapes_of_both_styles():
    assert len(graph_shapes.SHAPES) >= 15 and len(agent_shapes.SHAPES) >= 10
