import pytest
from common import Echo, effect, record, say
from langchain.agents import create_agent
from support import lookup

record()


@pytest.fixture
def returned(tmp_path):
    return create_agent(Echo(), [lookup], system_prompt=f"Returned, in a folder: {tmp_path is not None}.")


@pytest.fixture
def yielded():
    effect("fixture")
    yield create_agent(Echo(), [lookup], system_prompt="Yielded.")


def test_both(returned, yielded):
    effect("test")
    print()
    for graph in (returned, yielded):
        say(graph.invoke({"messages": [("user", "hi")]}))
