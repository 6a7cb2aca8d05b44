"""What a graph factory's parameters are given."""

import pytest
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore

from forkpoint.errors import LoadError
from forkpoint.hosting.loading import factories


def one(cfg=None): ...
def sized(size=3): ...
def two(runtime: "ServerRuntime", settings=None): ...  # noqa: F821
def optional(checkpointer=None, store=None, model=None): ...
def annotated(memory: BaseStore, saver: "AsyncPostgresSaver | None" = None): ...  # noqa: F821
def vectors(store: "VectorStore | None" = None, size=1): ...  # noqa: F821
def own(store=InMemoryStore(), size=1): ...  # noqa: B008


@pytest.mark.parametrize(
    ("factory", "wanted"),
    [
        (one, {"cfg": "config"}),
        (sized, {}),
        (two, {"runtime": "runtime", "settings": "config"}),
        (optional, {"checkpointer": "checkpointer", "store": "store"}),
        (annotated, {"memory": "store", "saver": "checkpointer"}),
        (vectors, {}),
        (own, {}),
    ],
)
def test_what_a_factorys_parameters_get(factory, wanted):
    assert factories.wants(factory, is_served=True) == wanted


def test_a_factory_that_needs_something_else_is_told_what_it_may_take():
    with pytest.raises(LoadError, match=r"needs 'model'.*`checkpointer`"):
        factories.wants(lambda checkpointer, model: None, is_served=True)
